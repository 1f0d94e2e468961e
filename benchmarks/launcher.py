"""Run a command, and print its wall time, CPU time and peak memory.

A child's peak memory starts at its parent's, so the parent has to be this small process.
"""

import os
import subprocess
import sys
import time

started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=sys.stderr)
if hasattr(os, "wait4"):
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_mb)
else:  # Windows tells only the wall time.
    child.wait()
    print(*[time.perf_counter() - started] * 2)
sys.exit(child.returncode)
