"""Focal and ambient viewing: labels for a million fixations, and the whole command."""

import numpy as np
import polars as pl

import scenegaze as sg
from benchmarks.harness import Row, call


def simulated(images, observers=20, length=10):
    """Stimuli, and a table of simulated fixations that cluster around their centers."""
    random, count = np.random.default_rng(0), images * observers * length
    stimuli = [sg.Stimulus(f"image{i}", 1024, 768, sg.Geometry(35)) for i in range(images)]
    image, observer, _ = np.indices((images, observers, length)).reshape(3, -1)
    table = pl.DataFrame(
        {
            "observer": pl.Series([f"o{i}" for i in range(observers)]).gather(observer),
            "stimulus": pl.Series([stimulus.name for stimulus in stimuli]).gather(image),
            "x": 1024 * random.beta(8, 8, count),
            "y": 768 * random.beta(8, 8, count),
            "duration_ms": 60 + random.gamma(4, 50, count).round(),
        }
    )
    return stimuli, table


def run(bench):
    stimuli, table = simulated(5000)
    study = sg.Study.build(stimuli, table, initial_fixation="keep")
    folder = bench.folder / "million"
    folder.mkdir()
    table.write_csv(folder / "fixations.csv", float_precision=1)
    floor = "reading them with polars", call(lambda: pl.read_csv(folder / "fixations.csv")).cpu_s

    def from_table():
        return sg.modes.focalness(sg.Study.build(stimuli, table, initial_fixation="keep"))

    labelling = call(lambda: sg.modes.focalness(sg.modes.label(study)))
    yield Row("Labels and focalness, a million fixations", labelling.cpu_s, *floor)
    yield Row("The same from a bare table, with amplitudes", call(from_table).cpu_s, *floor)
    for method in ("follet", "krejtz"):
        cost = call(lambda method=method: sg.modes.focalness(sg.modes.label(study, method=method)))
        yield Row(f"Labels by {method} and focalness, a million fixations", cost.cpu_s, *floor)

    studies = {"MIT1003": bench.data / "mit1003"} if bench.data else {}
    if bench.large or not studies:
        study.stimulus_table["stimulus", "width", "height"].write_csv(folder / "stimuli.csv")
        (folder / "study.toml").write_text(
            'stimulus_table = "stimuli.csv"\nfixations = "fixations.csv"\npx_per_deg = 35\n'
        )
        studies["a million simulated fixations on 5,000 images"] = folder
    for name, path in studies.items():
        command = "modes", path, "--out", bench.folder / "modes", "--jobs", 1
        for when in ("figures included", "again"):
            cost = bench.command(*command, cache=bench.folder / "modes-cache")
            yield Row(f"`modes` on {name}, {when}", cost.cpu_s, peak_mb=cost.peak_mb)
