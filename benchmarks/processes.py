"""Timing one call, or a whole process with its start-up."""

import os
import subprocess
import sys
from time import perf_counter


def seconds(work):
    start = perf_counter()
    work()
    return perf_counter() - start


def measure(*arguments):
    """Seconds, and peak memory in GB, of `python ARGUMENTS`."""
    start = perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    notices = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{notices}")
    return perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def glsm(*arguments):
    return measure("-m", "glsm", *arguments)
