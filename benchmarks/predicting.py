"""The classic models, reading and writing included."""

import os
import shutil

import scenegaze as sg
from benchmarks.harness import Row, call
from benchmarks.simulation import read_all, write_study

# The GBVS toolbox in Octave, over Pillow's decoding of the same 800×600 JPEG, on one machine.
TOOLBOX_DECODES = {"gbvs": 324, "itti-koch": 112}


def run(bench):
    count = 600 if bench.large else 50
    if bench.data and bench.large:
        what, images = "600 OSIE images", bench.data / "osie" / "stimuli"
    else:
        what = f"{count} simulated 800×600 images"
        images = write_study(bench.folder / "study", count, distinct=count) / "stimuli"
    decoding = call(lambda: read_all(images)).cpu_s
    out = bench.folder / "maps"
    for model in ("gbvs", "itti-koch", "aws"):
        command = "predict", images, "--model", model, "--format", "npy", "--out", out
        cost = bench.command(*command, "--jobs", 1)
        shutil.rmtree(out)
        beside = "decoding the images", decoding
        if model in TOOLBOX_DECODES:
            beside = (
                f"the toolbox, as {TOOLBOX_DECODES[model]} decodings",
                TOOLBOX_DECODES[model] * decoding,
            )
        yield Row(
            f"`predict --model {model} --format npy`, {what}", cost.cpu_s, *beside, cost.peak_mb
        )
        if model == "gbvs":
            two = bench.command(*command, "--jobs", 2)
            shutil.rmtree(out)
            yield Row("The same on two cores (wall time)", two.wall_s, "one core", cost.wall_s)
        api = call(lambda m=model: all(sg.predict(file, m) for file in images.iterdir()), 1)
        yield Row("The same through `sg.predict`, writing nothing", api.cpu_s, *beside)

    os.environ["SCENEGAZE_CACHE_GB"], limit = "0", os.environ["SCENEGAZE_CACHE_GB"]
    for width, height in ((256, 192), (3840, 2160)):
        folder = write_study(bench.folder / str(width), 1, [(width, height)]) / "stimuli"
        floor = "decoding the image", call(lambda folder=folder: read_all(folder)).cpu_s
        for model in ("gbvs", "itti-koch", "aws"):
            cost = call(lambda folder=folder, model=model: sg.predict(folder / "00000.jpg", model))
            yield Row(f"`sg.predict`, {model}, one {width}×{height} image", cost.cpu_s, *floor)
    os.environ["SCENEGAZE_CACHE_GB"] = limit
