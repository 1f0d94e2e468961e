"""Timing tools. A benchmark is a module with ``run(bench)``, which yields rows."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float | None = None


@dataclass(frozen=True)
class Row:
    """One result. `against` names a peer or a floor, whose time in this run is `against_s`."""

    what: str
    seconds: float
    against: str = ""
    against_s: float | None = None
    peak_mb: float | None = None

    def __str__(self):
        cells = [self.what, f"{self.seconds:.3g}", f"{self.peak_mb:,.0f}" if self.peak_mb else ""]
        cells += [self.against, "", ""]
        if self.against_s:
            ratio = self.against_s / self.seconds
            verdict = f"{ratio:.1f}× faster" if ratio >= 1 else f"{1 / ratio:.1f}× the time"
            cells[-2:] = f"{self.against_s:.3g}", verdict
        return f"| {' | '.join(cells)} |"


@dataclass(frozen=True)
class Bench:
    """A run's settings.

    Attributes
    ----------
    folder
        Scratch space, removed afterwards.
    large
        Whether to run the large inputs too.
    data
        The folder of real studies, if there is one.
    peers
        A Python that has pysaliency and pymovements, if there is one.
    """

    folder: Path
    large: bool = False
    data: Path | None = None
    peers: Path | None = None

    def process(self, *command, cache=None):
        """Time a whole process and its workers, with an empty cache unless one is named."""
        with tempfile.TemporaryDirectory(dir=self.folder) as empty, tempfile.TemporaryFile() as log:
            environment = os.environ | {"SCENEGAZE_CACHE": str(cache or empty)}
            launcher = sys.executable, "-S", Path(__file__).with_name("launcher.py"), *command
            done = subprocess.run(
                list(map(str, launcher)), env=environment, stdout=subprocess.PIPE, stderr=log
            )
            if done.returncode:
                log.seek(0)
                raise RuntimeError(f"{command} failed:\n{log.read().decode(errors='replace')}")
        return Cost(*map(float, done.stdout.split()))

    def command(self, *arguments, cache=None):
        """Time a scenegaze command as a whole process."""
        return self.process(sys.executable, "-m", "scenegaze", *arguments, cache=cache)


def call(function, repeats=3):
    """Time a function in this process: the best of a few calls."""
    costs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        function()
        costs.append(Cost(time.perf_counter() - wall, time.process_time() - cpu))
    return min(costs, key=lambda cost: cost.cpu_s)
