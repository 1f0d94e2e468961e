"""Start-up, the demo and whole runs, in wall time on all cores."""

import sys

from benchmarks.harness import Row
from benchmarks.simulation import write_study

CLASSIC = "--model", "gbvs", "--model", "aws", "--model", "itti-koch"


def run(bench):
    bare = min(bench.process(sys.executable, "-c", "pass").wall_s for _ in range(5))
    helping = min(bench.command("--help").wall_s for _ in range(5))
    yield Row("`--help` (wall time)", helping, "starting Python", bare)
    cost = bench.command("demo", "--no-learned", "--out", bench.folder / "demo")
    yield Row("`demo --no-learned` (wall time)", cost.wall_s, peak_mb=cost.peak_mb)

    if bench.data and bench.large:
        what, study = "OSIE", bench.data / "osie"
    else:
        what, study = "30 simulated images", write_study(bench.folder / "study", 30)
    command = "run", study, *CLASSIC, "--out", bench.folder / "results"
    first, second = (bench.command(*command, cache=bench.folder / "cache") for _ in range(2))
    yield Row(f"`run` on {what}, three models (wall time)", first.wall_s, peak_mb=first.peak_mb)
    yield Row(
        "The same again (wall time)", second.wall_s, "the first run", first.wall_s, second.peak_mb
    )
