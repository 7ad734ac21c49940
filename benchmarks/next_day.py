"""Adding a log's last day, beside a full build, in Python and as whole processes.

    python benchmarks/next_day.py LOG_FOLDER

LOG_FOLDER holds an `events.parquet` whose `time` is a timestamp, and perhaps an `items.parquet`.
"""

import argparse
import shutil
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import polars as pl
from processes import glsm as command
from processes import seconds

import glsm


def in_python(workspace, day):
    with glsm.Engine(workspace) as engine:
        return seconds(partial(engine.build, full=True)), seconds(partial(engine.ingest, day))


def as_processes(workspace, day):
    return [command(*words, "--workspace", workspace)[0] for words in (["build", "--full"], ["ingest", day])]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    events, last = pl.read_parquet(data / "events.parquet"), pl.col("time") > pl.max("time") - timedelta(days=1)
    with TemporaryDirectory() as scratch:
        folder, items = Path(scratch), data / "items.parquet"
        events.filter(last).write_parquet(day := folder / "day.parquet")
        glsm.Engine(folder / "stored").ingest(
            events.filter(~last), items=items if items.exists() else None, build=False
        )
        for way in (in_python, as_processes):
            runs = [way(shutil.copytree(folder / "stored", folder / f"{way.__name__}{n}"), day) for n in range(4)]
            full, added = map(median, zip(*runs[1:], strict=True))  # the first warms up
            print(f"{way.__name__:14}full build {full:.2f} s, the last day {added:.2f} s: {added / full:.0%}")


if __name__ == "__main__":
    main()
