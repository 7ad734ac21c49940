"""Run a glsm command again and again, each time on a new copy of a workspace and with a fault at a later write.

    python crashing.py WORKSPACE COPIES POINTS COMMAND...

Each run is a fork, so the libraries load once. It prints, as JSON, the copies and how their runs ended.
"""

import errno
import json
import os
import shutil
import signal
import sys
import traceback
from importlib import import_module
from pathlib import Path


def run(workspace, copy, command, point=None, fault=None):
    """Every durable step ends in an fsync or a rename, so those are the points. Gives the exit code and their count."""
    shutil.copytree(workspace, copy)
    counter = copy.with_suffix(".count")
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), len(counter.read_bytes())

    def faulty(call):
        def write(*arguments, **options):
            with counter.open("ab") as file:
                file.write(b".")
                if file.tell() == point:
                    file.flush()
                    if fault == "kill":
                        os.kill(os.getpid(), signal.SIGKILL)
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return call(*arguments, **options)

        return write

    os.fsync, os.replace, os.rename = faulty(os.fsync), faulty(os.replace), faulty(os.rename)
    os.dup2(2, 1)
    try:
        import_module("glsm.cli.main").main([*command, "--workspace", str(copy)])
    except SystemExit as stopped:
        os._exit(stopped.code or 0)
    except BaseException:
        traceback.print_exc()
    os._exit(99)


if __name__ == "__main__":
    workspace, copies, wanted, *command = sys.argv[1:]
    # Only libraries that start no threads on import: a fork would not inherit those.
    for name in {"ingest": [], "build": ["gensim"], "train": ["gensim", "torch._dynamo"]}[command[0]] + [
        "numba",
        "pydantic",
    ]:
        import_module(name)
    code, points = run(workspace, Path(copies, "whole"), command)
    assert code == 0
    # The last points are where the new state takes over.
    chosen = sorted({*range(1, points, max(1, points // (int(wanted) - 2))), points - 1, points})[-int(wanted) :]
    ends = {}
    for point, fault in [*((point, "kill") for point in chosen), (points // 2, "full")]:
        copy = Path(copies, f"{fault}{point}")
        ends[str(copy)] = run(workspace, copy, command, point, fault)[0]
    print(json.dumps(ends))
