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
            started = time.perf_counter()
            child = subprocess.Popen(
                list(map(str, command)), env=environment, stdout=log, stderr=log
            )
            if hasattr(os, "wait4"):
                _, status, usage = os.wait4(child.pid, 0)
                child.returncode = os.waitstatus_to_exitcode(status)
                peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
                cost = Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_mb)
            else:
                child.wait()
                cost = Cost(*[time.perf_counter() - started] * 2)
            if child.returncode:
                log.seek(0)
                raise RuntimeError(f"{command} failed:\n{log.read().decode(errors='replace')}")
        return cost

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
