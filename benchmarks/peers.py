"""glsm beside peers from PyPI: the same data, the same number of threads, in one run.

    pip install torch-rechub implicit
    python -m venv pecan && pecan/bin/pip install pecanpy "numpy<2"      # it needs an environment of its own
    python benchmarks/peers.py LOG_FOLDER --pecanpy pecan/bin/python [--only din ingest]

LOG_FOLDER holds an `events.parquet`. It gives the graph for node2vec, item-based filtering and SimRank.
"""

import argparse
import os
from importlib import import_module
from pathlib import Path

CONTESTS = ("din", "node2vec", "item_cf", "simrank", "ingest", "startup")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=CONTESTS, default=CONTESTS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--pecanpy", default="python", help="a Python that has PecanPy")
    options = parser.parse_args()
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ[name] = str(options.threads)  # before any library is imported
    for contest in options.only:
        for work, ours, theirs, note in import_module(f"contests.{contest}").run(options):
            versus = f"peer {theirs:9.4g} s {theirs / ours:6.1f}×" if theirs else ""
            print(f"{work:48} glsm {ours:9.4g} s  {versus}  {note}", flush=True)


if __name__ == "__main__":
    main()
