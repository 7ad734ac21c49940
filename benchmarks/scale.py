"""Time and memory of each command, as a whole process, on generated logs.

python benchmarks/scale.py 1 10                  percentages of 100 million events
python benchmarks/scale.py heavy-user hot-item many-users
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import generated
import polars as pl
from processes import glsm


def stages(log, folder):
    head = pl.read_csv(log, n_rows=1000)
    items = head["item_id"].unique(maintain_order=True).head(200)
    requests = head.select(request=pl.int_range(1000), user="user_id").join(items.to_frame("item"), how="cross")
    requests.write_parquet(folder / "requests.parquet")
    return {
        "ingest --no-build": ["ingest", log, "--no-build"],
        "build": ["build"],
        "train": ["train"],
        "retrieve": ["retrieve", "--user", 0, "--item", items[0]],
        "rank": ["rank", "--user", 0, *items],
        "rank --requests": ["rank", "--requests", folder / "requests.parquet", "--output", folder / "scores.parquet"],
        "recommend": ["recommend", "--user", 0],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="+", help=f"a percentage, or one of {', '.join(generated.SHAPES)}")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep each log's workspace, for width.py")
    options = parser.parse_args()
    for name in options.logs:
        with TemporaryDirectory() as scratch:
            folder, shaped = Path(scratch), name in generated.SHAPES
            pieces = generated.skewed(name) if shaped else generated.taobao_like(int(float(name) * 1_000_000))
            generated.write_csv(pieces, folder / "log.csv")
            for stage, words in stages(folder / "log.csv", folder).items():
                seconds, memory = glsm(*words, "--workspace", (options.keep or folder) / name)
                print(f"{name:12}{stage:20}{seconds:8.1f} s{memory:6.1f} GB", flush=True)


if __name__ == "__main__":
    main()
