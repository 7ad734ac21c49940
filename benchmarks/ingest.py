"""`glsm ingest --no-build` of a generated CSV, beside polars reading it and writing Parquet.

    python benchmarks/ingest.py [--rows 10000000] [--repeats 3]

Each is timed as a whole process, start-up included. The log has Taobao's columns, 100 events a user and 25 an item.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import polars as pl

ROWS_AT_ONCE = 1_000_000
POLARS = "import sys, polars; polars.scan_csv(sys.argv[1]).sink_parquet(sys.argv[2])"
GLSM = "from glsm.cli.main import main; main()"


def write_log(path, rows):
    chance = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, ROWS_AT_ONCE):
            count = min(ROWS_AT_ONCE, rows - start)
            item = (chance.random(count) ** 3 * (rows // 25)).astype(int)
            columns = {
                "user_id": chance.integers(rows // 100, size=count),
                "item_id": item,
                "category": item % 9000,
                "behavior_type": pl.Series(["pv", "fav", "cart", "buy"]).gather(chance.geometric(0.8, count) % 4),
                "timestamp": 1_511_000_000 + (start + np.arange(count)) * 800_000 // rows,
            }
            pl.DataFrame(columns).write_csv(file, include_header=start == 0)


def measure(*arguments):
    """Seconds, and peak memory in GB."""
    start = perf_counter()
    process = subprocess.Popen([sys.executable, "-c", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The command failed.")
    return perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        write_log(log, options.rows)
        ingest = [GLSM, "ingest", log, "--no-build", "--workspace"]
        runs = {
            "polars": [measure(POLARS, log, Path(folder, "log.parquet")) for _ in range(options.repeats)],
            "glsm": [measure(*ingest, Path(folder, str(number))) for number in range(options.repeats)],
            "glsm, the same file again": [measure(*ingest, Path(folder, "0"))],
        }
    for name, figures in runs.items():
        print("{:28}{:7.1f} s{:7.1f} GB".format(name, *min(figures)))


if __name__ == "__main__":
    main()
