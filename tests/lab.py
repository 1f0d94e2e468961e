"""A small simulated study, which tests write out in each tracker's format."""

import numpy as np
import polars as pl
from PIL import Image
from polars.testing import assert_frame_equal

SIZES = {"beach": (320, 240), "kitchen": (320, 240), "street": (300, 200), "tower": (240, 320)}


class Lab:
    """Images in `folder`, and `clean` fixations in their pixels."""

    def __init__(self, folder):
        self.folder, self.sizes = folder, SIZES
        random = np.random.default_rng(0)
        (folder / "images").mkdir(parents=True)
        rows = []
        for name, (width, height) in SIZES.items():
            coarse = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8))
            coarse.resize((width, height)).save(folder / "images" / f"{name}.png")
        for observer in ("007", "p2", "p3"):
            for name, (width, height) in SIZES.items():
                onset = 20
                for _ in range(12):
                    # Quarters of a pixel survive doubling and an export's one decimal exactly.
                    x, y = (int(random.beta(3, 3) * side) + 0.25 for side in (width, height))
                    duration = int(random.integers(120, 400))
                    rows.append((observer, name, x, y, float(duration), float(onset)))
                    onset += duration + 30
        names = ["observer", "stimulus", "x", "y", "duration_ms", "onset_ms"]
        self.clean = pl.DataFrame(rows, names, orient="row")

    def on_screen(self, scale=2, screen=(1280, 1024)):
        """The fixations as a tracker saw them, with each image centered and enlarged."""
        return self.clean.with_columns(
            pl.col(axis) * scale
            + pl.col("stimulus").replace_strict(
                {name: (screen[i] - size[i] * scale) / 2 for name, size in SIZES.items()}
            )
            for i, axis in enumerate("xy")
        )

    def write_asc(self, announce="!V IMGLOAD CENTER ..\\images\\{name}.png 640 512 {w} {h}"):
        (self.folder / "data").mkdir(exist_ok=True)
        for (observer,), rows in self.on_screen().group_by("observer"):
            lines = ["** CONVERTED FROM x.edf", "MSG\t10 DISPLAY_COORDS 0 0 1279 1023"]
            for number, (name, (width, height)) in enumerate(SIZES.items(), 1):
                start = 10_000 * number
                lines += [f"MSG\t{start - 400} TRIALID {number}", f"START\t{start - 300} \tRIGHT"]
                message = announce.format(name=name, w=2 * width, h=2 * height)
                lines.append(f"MSG\t{start} {message}")
                lines.append(f"EFIX R {start - 290}\t{start + 9}\t300\t640.0\t512.0\t900")
                for *_, x, y, duration, onset in rows.filter(stimulus=name).iter_rows():
                    begin = start + int(onset)
                    lines.append(f"{begin}\t{x}\t{y}\t900.0\t...")
                    lines.append(
                        f"EFIX R   {begin}\t{begin + duration - 1:.0f}\t{duration:.0f}\t"
                        f"{x:7.1f}\t{y:7.1f}\t    900"
                    )
                lines += [f"END\t{start + 6000} ", f"MSG\t{start + 6010} !V TRIAL_VAR pic {name}"]
            (self.folder / "data" / f"{observer}.asc").write_text("\n".join(lines) + "\n")

    def study(self, extra="px_per_deg = 12", table=None, fixations="fixations.csv"):
        if fixations == "fixations.csv":
            (self.clean if table is None else table).write_csv(self.folder / fixations)
        path = self.folder / "study.toml"
        path.write_text(f'stimuli = "images"\nfixations = "{fixations}"\n{extra}\n', "utf-8")
        return path

    def assert_clean(self, study):
        assert_frame_equal(
            study.kept.select(self.clean.columns), self.clean, abs_tol=1e-6, rel_tol=0
        )
