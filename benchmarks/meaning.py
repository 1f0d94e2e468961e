"""Meaning maps: pooling against SciPy's spline, the commands, the site under load, the model."""

import os
import shutil
from unittest import mock

import numpy as np
import polars as pl
from PIL import Image
from scipy.interpolate import RBFInterpolator

import scenegaze as sg
from benchmarks import crowd
from benchmarks.harness import Row, call
from benchmarks.simulation import read_all
from scenegaze.core.extras import deep_is_installed

SHAPE = (524, 688)


def _scenes(folder, count):
    """Smooth noise with grain, which compresses about as badly as a photograph."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(count):
        blobs = Image.fromarray(random.integers(20, 230, (40, 52, 3), np.uint8)).resize(SHAPE[::-1])
        grain = random.integers(0, 16, (*SHAPE, 3), np.uint8)
        Image.fromarray(np.asarray(blobs) // 8 * 7 + grain).save(folder / f"scene{number}.jpg")
    return folder


def _pooling():
    patches = sg.meaning.patch_grid(SHAPE, "pedziwiatr")
    patches = patches.with_columns(rating=np.random.default_rng(0).uniform(1, 6, patches.height))
    pixels = np.indices(SHAPE).reshape(2, -1).T + 0.5

    def scipy_splines():
        for scale in patches.partition_by("scale"):
            RBFInterpolator(scale.select("y", "x").to_numpy(), scale["rating"].to_numpy())(pixels)

    ours = call(lambda: sg.meaning.meaning_map(patches, SHAPE), repeats=5)
    yield Row(
        "A 688×524 meaning map, all five steps",
        ours.cpu_s,
        "SciPy's RBFInterpolator, the last step alone",
        call(scipy_splines).cpu_s,
    )


def _commands(bench, count):
    scenes, patches = _scenes(bench.folder / "scenes", count), bench.folder / "patches"
    cost = bench.command("meaning", "cut", scenes, "--preset", "pedziwiatr", "--out", patches)
    floor = "decoding its pictures", call(lambda: read_all(patches / "images"), 1).cpu_s
    yield Row(f"meaning cut, {count} scenes of 168 patches", cost.cpu_s, *floor, cost.peak_mb)
    address, out = "https://example.org/images", bench.folder / "survey"
    cost = bench.command("meaning", "survey", patches, "--image-url", address, "--out", out)
    copying = call(lambda: shutil.copytree(patches, bench.folder / "copy"), 1).cpu_s
    yield Row("meaning survey, the same", cost.cpu_s, "copying its pictures", copying, cost.peak_mb)
    names = pl.read_csv(patches / "patches.csv").drop_nulls().select("patch")
    simulated = names.join(pl.DataFrame({"rater": ["a", "b", "c"]}), how="cross")
    ratings = np.random.default_rng(0).integers(1, 7, simulated.height)
    simulated.with_columns(rating=ratings).write_csv(bench.folder / "simulated.csv")
    cost = bench.command(
        *("meaning", "build", "--stimuli", scenes, "--patches", patches / "patches.csv"),
        *("--ratings", bench.folder / "simulated.csv", "--out", bench.folder / "maps"),
    )
    yield Row(f"meaning build, {count} scenes", cost.cpu_s, peak_mb=cost.peak_mb)


def _site(folder):
    (folder / "task.toml").write_text("raters_per_patch = 100")
    outcome = crowd.rate_through_a_crash(folder, raters=100, ratings_each=20, think_s=1.0)
    if sorted(crowd.stored(folder, folder / "export")) != sorted(outcome.acknowledged):
        raise RuntimeError("The site lost or doubled an acknowledged rating.")
    yield Row(
        "Rating site, 95th-percentile response: 100 raters, one rating a second each, one crash",
        float(np.percentile(outcome.response_s, 95)),
    )


def _model(scene):
    stimulus = sg.Stimulus.of(np.asarray(Image.open(scene).resize((1024, 768))))
    with mock.patch.dict(os.environ, SCENEGAZE_CACHE_GB="0"):
        for name in ("auto-meaning", "auto-meaning-patch"):
            rater = sg.meaning.AutoMeaning(name)
            cost = call(lambda rater=rater: rater.predict(stimulus), repeats=2)
            yield Row(f"{name}, a 1024×768 scene", cost.cpu_s)


def run(bench):
    yield from _pooling()
    yield from _commands(bench, 72 if bench.large else 10)
    yield from _site(bench.folder / "patches")
    if deep_is_installed():
        yield from _model(bench.folder / "scenes" / "scene0.jpg")
