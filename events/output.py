"""Tables that glsm writes for people and other programs."""

from pathlib import Path

import polars as pl

from ..storage.atomic import replacing
from ..storage.disk import disk_errors
from ..storage.errors import UserError

SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson")


def check_output(path: Path) -> None:
    """Refuse a path that `write_table` cannot write. Call it before long work."""
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"Cannot tell a format from the name {path}. End it in .csv, .tsv, .parquet or .jsonl.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent}. Make it, or write somewhere else.")


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    """Write `frame`, whole or not at all, in the format that the suffix names."""
    path = Path(path).expanduser()
    check_output(path)
    suffix = path.suffix.lower()
    with disk_errors(), replacing(path) as draft:
        if suffix == ".parquet":
            frame.write_parquet(draft)
        elif suffix in (".jsonl", ".ndjson"):
            frame.write_ndjson(draft)
        else:
            spreadsheet_safe(frame).write_csv(draft, separator="\t" if suffix == ".tsv" else ",")


def spreadsheet_safe(frame: pl.DataFrame) -> pl.DataFrame:
    """Write lists as JSON, and put an apostrophe before text that a spreadsheet would run as a formula."""
    columns = []
    for column in frame:
        if column.dtype.is_nested():
            wrapped = column.alias("v").to_frame().to_struct().struct.json_encode()
            column = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").alias(column.name)
        elif column.dtype in (pl.String, pl.Categorical, pl.Enum):
            column = inert(column.cast(pl.String))
        columns.append(column.alias(inert(pl.Series([column.name]))[0]))
    return pl.DataFrame(columns)


def inert(text: pl.Series) -> pl.Series:
    formula = text.str.contains(r"^(\s*[=+\-@]|[\t\r])") & ~text.str.contains(r"^[+-]?\d+(\.\d+)?$")
    return ("'" + text).zip_with(formula, text).alias(text.name) if formula.any() else text
