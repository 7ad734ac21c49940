"""`glsm ingest --no-build` of a 10-million-row CSV, beside polars reading it and writing Parquet. Whole processes."""

from pathlib import Path
from tempfile import TemporaryDirectory

import generated
from processes import glsm, measure

POLARS = "import sys, polars; polars.scan_csv(sys.argv[1]).sink_parquet(sys.argv[2])"


def run(options):
    with TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        generated.write_csv(generated.taobao_like(10_000_000), log)
        theirs = min(measure("-c", POLARS, log, Path(folder, "log.parquet")) for _ in range(2))
        ours = min(glsm("ingest", log, "--no-build", "--workspace", Path(folder, name)) for name in "ab")
    yield "ingest --no-build, 10 million rows", ours[0], theirs[0], ""
