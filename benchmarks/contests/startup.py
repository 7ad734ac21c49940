"""Short commands as whole processes. They have no peer."""

from tempfile import TemporaryDirectory

import polars as pl
from processes import glsm


def run(options):
    yield "glsm --help", min(glsm("--help")[0] for _ in range(3)), None, ""
    first = pl.read_parquet(options.data / "events.parquet", n_rows=1)
    with TemporaryDirectory() as folder:
        glsm("ingest", options.data / "events.parquet", "--workspace", folder)
        for words in (["status"], ["retrieve", "--user", first["user"][0], "--item", first["item"][0]]):
            yield f"glsm {words[0]}", min(glsm(*words, "--workspace", folder)[0] for _ in range(3)), None, ""
