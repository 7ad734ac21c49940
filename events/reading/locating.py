"""From what a user names (files, folders, globs or frames) to sources."""

import glob
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from ...storage.errors import UserError
from .delimited import delimited_batches, distinct_names
from .options import ReadOptions
from .packing import PACKED, inner_suffix, unpacked
from .records import json_batches, record_source, written
from .source import BATCH_ROWS, Batch, Source, numbered

PARQUET = (".parquet", ".pq")
JSON = (".jsonl", ".ndjson", ".json")
TABLES = (".csv", ".tsv", ".tab", *PARQUET, *JSON)
UNREAD = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz", ".pkl", ".pdf")


def locate(given: Any, kind: str, options: ReadOptions) -> list[Source]:
    """`given` is a path, a pandas, polars or Arrow table, a list of dicts, or a list of any of these."""
    if isinstance(given, str | os.PathLike):
        root = Path(given).expanduser()
        sources = [_file_source(path, root, kind, options) for path in _files(root)]
        return [replace(source, piece=number > 0) for number, source in enumerate(sources)]
    if isinstance(given, list | tuple):
        if given and isinstance(given[0], Mapping):
            return [replace(record_source(given), name=f"the list of {kind}")]
        return [source for one in given for source in locate(one, kind, options)]
    return [Source(f"the {kind} frame", partial(_frame_batches, _as_polars(given)))]


def _files(root: Path) -> list[Path]:
    if root.is_file():
        return [root]
    if root.is_dir():
        files = [
            path
            for path in sorted(root.rglob("*"))
            if path.is_file() and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(root).parts)
        ]
        # A README.txt beside the tables is not one of them.
        files = [path for path in files if inner_suffix(path) in TABLES] or files
        if not files:
            raise UserError(f"The folder {root} has no files. Name a file, or a folder of like files.")
        return files
    if root.exists():
        raise UserError(f"{root} is a pipe or a device, and glsm must read its input twice. Save it to a file first.")
    matches = sorted(glob.glob(str(root), recursive=True))  # noqa: PTH207 (the pattern may be absolute)
    if not matches:
        raise UserError(f"There is no file {root}. Check the path.")
    return list(dict.fromkeys(path for match in matches for path in _files(Path(match))))


def _file_source(path: Path, root: Path, kind: str, options: ReadOptions) -> Source:
    suffix = inner_suffix(path)
    if suffix in UNREAD:
        raise UserError(f"glsm does not read {suffix} files such as {path}. Save it as CSV or Parquet.")
    if suffix in JSON:
        return Source(str(path), partial(json_batches, path, options.encoding), "line", sparse=True)
    if suffix in PARQUET:
        return Source(str(path), partial(_parquet_batches, path, root))
    return Source(str(path), partial(delimited_batches, path, kind, options), "line")


def _parquet_batches(path: Path, root: Path) -> Iterator[Batch]:
    with unpacked(path) as stream:
        data = stream.read() if path.suffix.lower() in PACKED else path
    # Spark and its kin keep a column in folder names: `action=click/part-0.parquet`.
    folders = path.relative_to(root).parts[:-1] if root.is_dir() else ()
    keys = dict(folder.split("=", 1) for folder in folders if "=" in folder)
    try:
        table = pl.scan_parquet(data, glob=False, hive_partitioning=False)
        for name in keys.keys() - set(table.collect_schema()):
            value = None if keys[name] == "__HIVE_DEFAULT_PARTITION__" else unquote(keys[name])
            table = table.with_columns(pl.lit(value, pl.String).alias(name))
        for start in range(0, max(1, table.select(pl.len()).collect().item()), BATCH_ROWS):
            yield _named(table.slice(start, BATCH_ROWS).collect(), start)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"Cannot read {path} as Parquet ({reason}). If it is cut short, copy it again.") from None


def _frame_batches(frame: pl.DataFrame) -> Iterator[Batch]:
    for start in range(0, max(1, frame.height), BATCH_ROWS):
        yield _named(frame.slice(start, BATCH_ROWS), start)


def _named(cells: pl.DataFrame, start: int) -> Batch:
    cells.columns = distinct_names(cells.columns)
    return numbered(cells, start + 1)


def _as_polars(table: Any) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy().collect()
    if type(table).__module__.startswith("pandas") and hasattr(table, "columns"):
        if any(name is not None and name not in table.columns for name in table.index.names):
            table = table.reset_index()
        names = distinct_names([str(name) for name in table.columns])
        return pl.DataFrame([_from_pandas(table.iloc[:, number]).alias(name) for number, name in enumerate(names)])
    if hasattr(table, "__arrow_c_stream__") or isinstance(table, dict):
        return pl.DataFrame(table, strict=False)
    raise UserError(f"Cannot read a {type(table).__name__}. Give a path, or a pandas, polars or Arrow table.")


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype == object:  # any mix of Python values
        cells = zip(column, column.isna(), strict=True)
        return pl.Series([None if missing else written(value) for value, missing in cells], dtype=pl.String)
    return pl.Series(pl.from_pandas(column))
