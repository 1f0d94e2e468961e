"""How scoring grows with images, pixels, fixations and cores. All studies here are simulated."""

import polars as pl

from benchmarks.harness import Row, call
from benchmarks.simulation import read_all, write_study


def score(bench, folder, jobs=1):
    out = folder / "scores.csv"
    return bench.command("score", folder, "--model", folder / "maps", "--out", out, "--jobs", jobs)


def run(bench):
    few = 700 if bench.large else 30
    small, large = (write_study(bench.folder / str(n), n) for n in (few, 10 * few))
    first, second = score(bench, small), score(bench, large)
    what = f"`score`, {10 * few:,} images of 800×600"
    yield Row(what, second.cpu_s, f"{few:,} images", first.cpu_s, second.peak_mb)
    yield Row(
        "The same on two cores (wall time)",
        score(bench, large, 2).wall_s,
        "one core",
        second.wall_s,
    )

    sizes = [(750 + index % 100, 565 + index // 100) for index in range(10 * few)]
    first, second = (
        score(bench, write_study(bench.folder / f"sizes{n}", n, sizes[:: 10 * few // n]))
        for n in (few, 10 * few)
    )
    what = f"`score`, {10 * few:,} images, each of its own size"
    yield Row(what, second.cpu_s, f"{few:,} images", first.cpu_s, second.peak_mb)

    cases = [(10, (256, 192), 140), (10, (3840, 2160), 140)]
    if bench.large:
        cases += [(10_000, (256, 192), 140), (2000, (800, 600), 5000)]
    for index, (images, size, fixations) in enumerate(cases):
        folder = write_study(bench.folder / f"case{index}", images, [size], fixations=fixations)
        cost = score(bench, folder)
        floor = call(lambda f=folder: (read_all(f / "maps"), pl.read_csv(f / "fixations.csv")), 1)
        what = (
            f"`score`, {images:,} images of {size[0]}×{size[1]}, {images * fixations:,} fixations"
        )
        yield Row(what, cost.cpu_s, "reading the input", floor.cpu_s, cost.peak_mb)
