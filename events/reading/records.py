"""Rows that are objects: JSON Lines, and lists of dicts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from ...storage.errors import UserError
from ..limits import MAX_COLUMNS
from .delimited import distinct_names
from .source import Batch, Source, numbered
from .text import blocks


def record_source(rows: Sequence[Mapping[str, Any]], first_row: int = 1) -> Source:
    if not all(isinstance(row, Mapping) for row in rows):
        raise UserError("Each row must be an object of names and values.")
    batch = numbered(_cells(rows), first_row)
    return Source("The request", lambda: iter([batch]), sparse=True, live=True)


def json_batches(path: Path, encoding: str) -> Iterator[Batch]:
    texts = blocks(path, encoding)
    first = next(texts, "")
    if first.lstrip().startswith("["):
        try:
            yield from record_source(json.loads("".join(chain([first], texts)), parse_float=_as_written)).batches()
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is not JSON ({error}). Write one object on each line.") from None
        return
    line = 1
    seen = pl.DataFrame()
    for text in chain([first] if first.strip() else [], texts):
        batch = _parse_regular(text, line) or _parse_irregular(text, line)
        absent = [pl.lit(None, pl.String).alias(name) for name in seen.columns if name not in batch.cells]
        seen = batch.cells.with_columns(absent)
        yield Batch(seen, batch.lines, batch.faults)
        line += text.count("\n")


def _parse_regular(text: str, line: int) -> Batch | None:
    """Parse with polars, provided that each line is one object and no number loses digits."""
    try:
        cells = pl.read_ndjson(text.encode(), infer_schema_length=None)
    except pl.exceptions.PolarsError:
        return None
    cells.columns = distinct_names(cells.columns)
    rounded = any((column.abs() >= 2**53).any() for column in cells if column.dtype.is_float())
    return None if rounded or cells.height != text.removesuffix("\n").count("\n") + 1 else numbered(cells, line)


def _parse_irregular(text: str, line: int) -> Batch:
    rows, faults = [], []
    for one in text.removesuffix("\n").split("\n"):
        try:
            row = json.loads(one.strip() or "{}", parse_float=_as_written)
        except (ValueError, RecursionError):
            row = None
        rows.append(row if isinstance(row, dict) else {"(column 1)": one})
        faults.append(None if isinstance(row, dict) else "not a JSON object")
    return Batch(_cells(rows), pl.int_range(line, line + len(rows), eager=True), pl.Series(faults, dtype=pl.String))


def _as_written(number: str) -> str:
    return number.removesuffix(".0")


def _cells(rows: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    names = dict.fromkeys(name for row in rows for name in row) or {"(column 1)": None}
    if len(names) > MAX_COLUMNS:
        raise UserError(f"The rows have over {MAX_COLUMNS:,} different keys, which is the limit. Send fewer.")
    try:
        labels = zip(distinct_names([str(name) for name in names]), names, strict=True)
        return pl.DataFrame(
            [pl.Series(label, [written(row.get(name)) for row in rows], pl.String) for label, name in labels]
        )
    except (UnicodeError, TypeError):
        raise UserError("A row holds half of a surrogate pair, which is not text. Send valid Unicode.") from None


def written(value: Any) -> str | None:
    """A Python value as a file would hold it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return None if value != value else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list | tuple):
        return "|".join(written(one) or "" for one in value)
    return json.dumps(value, default=str, ensure_ascii=False) if isinstance(value, Mapping) else str(value)
