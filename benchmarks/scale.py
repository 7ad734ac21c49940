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
    head = pl.read_csv(log, n_rows=200)
    items = head["item_id"].unique()
    requests = head.select(request=pl.int_range(200), user="user_id").join(items.to_frame("item"), how="cross")
    requests.write_parquet(folder / "requests.parquet")
    return {
        "ingest --no-build": ["ingest", log, "--no-build"],
        "build": ["build"],
        "train": ["train"],
        "retrieve": ["retrieve", "--user", 0, "--item", items[0]],
        "rank": ["rank", "--user", 0, *items],
        f"rank --requests ({len(requests):,} rows)": [
            "rank", "--requests", folder / "requests.parquet", "--output", folder / "scores.parquet"
        ],
        "recommend": ["recommend", "--user", 0],
    }  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="+", help=f"a percentage, or one of {', '.join(generated.SHAPES)}")
    for name in parser.parse_args().logs:
        with TemporaryDirectory() as scratch:
            folder, shaped = Path(scratch), name in generated.SHAPES
            pieces = generated.skewed(name) if shaped else generated.taobao_like(int(float(name) * 1_000_000))
            generated.write_csv(pieces, folder / "log.csv")
            for stage, words in stages(folder / "log.csv", folder).items():
                seconds, memory = glsm(*words, "--workspace", folder / "workspace")
                print(f"{name:12}{stage:34}{seconds:8.1f} s{memory:6.1f} GB", flush=True)


if __name__ == "__main__":
    main()
