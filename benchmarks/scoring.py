"""Seven metrics on folders of maps, as whole processes, beside pysaliency."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image

import scenegaze as sg
from benchmarks.harness import Row, call
from benchmarks.simulation import read_all, write_study
from scenegaze.core.map import to_bytes

MIXED_SIZES = [(1024, 768), (768, 1024), *((1024, height) for height in range(600, 760, 7))]


def osie(bench, count=400):
    """The first images of OSIE, their fixations, and their GBVS maps as PNG files."""
    folder = bench.folder / "osie"
    whole = sg.load(bench.data / "osie")
    study = whole.select([name for name, s in whole.stimuli.items() if s.has_pixels][:count])
    for part in ("stimuli", "maps"):
        (folder / part).mkdir(parents=True)
    for name, stimulus in study.stimuli.items():
        shutil.copy(stimulus.source, folder / "stimuli")
        Image.fromarray(to_bytes(sg.predict(stimulus, "gbvs").values)).save(
            folder / "maps" / f"{name}.png"
        )
    study.fixations["observer", "stimulus", "x", "y"].write_csv(folder / "fixations.csv")
    (folder / "study.toml").write_text(
        'stimuli = "stimuli"\nfixations = "fixations.csv"\npx_per_deg = 24\n'
    )
    return folder


def beside_pysaliency(bench, what, folder):
    out, maps, study = folder / "scores.csv", folder / "maps", sg.load(folder)
    command = "score", folder, "--model", maps, "--out", out, "--jobs", 1
    ours = min((bench.command(*command) for _ in range(3)), key=lambda cost: cost.cpu_s)
    if bench.peers:
        place = pl.col("stimulus").cast(pl.Enum(sorted(study.stimuli))).to_physical()
        np.save(folder / "table.npy", study.kept.select("x", "y", place).to_numpy())
        sigma = next(iter(study.stimuli.values())).px_per_deg
        script = Path(__file__).with_name("pysaliency_peer.py")
        peer = bench.process(
            bench.peers,
            script,
            folder / "stimuli",
            maps,
            folder / "table.npy",
            sigma,
            folder / "peer.npy",
        )
        means = sg.summarize(pl.read_csv(out))["mean"].to_numpy()
        # The two must have done the same work. Only the baselines of information gain differ.
        np.testing.assert_allclose(means[:6], np.load(folder / "peer.npy")[:6], atol=1e-4)
        yield Row(
            f"`score`, {what}",
            ours.cpu_s,
            f"pysaliency ({peer.peak_mb:,.0f} MB)",
            peer.cpu_s,
            ours.peak_mb,
        )
    else:
        yield Row(f"`score`, {what}", ours.cpu_s, peak_mb=ours.peak_mb)
    api = call(lambda: sg.score(study, maps, jobs=1), 1).cpu_s
    yield Row(
        "The same through `sg.score`",
        api,
        "reading the maps",
        call(lambda: read_all(maps), 1).cpu_s,
    )


def run(bench):
    if bench.data:
        yield from beside_pysaliency(bench, "400 OSIE images, PNG maps", osie(bench))
    count = 200 if bench.large else 20
    for what, sizes, maps, images in (
        ("800×600, float maps", [(800, 600)], "npy", count),
        ("1920×1080, PNG maps", [(1920, 1080)], "png", count // 2),
        ("25 sizes, PNG maps", MIXED_SIZES, "png", count),
    ):
        folder = bench.folder / f"{sizes[0][0]}-{maps}"
        write_study(folder, images, sizes, maps=maps, distinct=images)
        yield from beside_pysaliency(bench, f"{images} simulated images, {what}", folder)

    random = np.random.default_rng(0)
    saliency, (x, y) = random.random((600, 800), np.float32), random.uniform(0, 600, (2, 140))
    truth = sg.maps.fixation_map(x, y, (600, 800), 24)
    for name, arguments in (
        ("auc", (x, y)),
        ("nss", (x, y)),
        ("cc", (truth,)),
        ("kl", (truth,)),
        ("emd", (truth,)),
    ):
        cost = call(
            lambda name=name, arguments=arguments: getattr(sg.metrics, name)(saliency, *arguments),
            5,
        )
        yield Row(f"`sg.metrics.{name}` on one 800×600 array", cost.cpu_s)
