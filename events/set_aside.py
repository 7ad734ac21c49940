"""The file of an input's bad rows, which people open in a spreadsheet."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from .output import spreadsheet_safe
from .reading.rows import BAD_ROWS


def add_rows(path: Path, bad: pl.DataFrame) -> None:
    first = not path.exists()
    with path.open("ab") as file:
        spreadsheet_safe(bad).write_csv(file, include_header=first)


def read_rows(path: Path) -> pl.DataFrame:
    return pl.read_csv(path.read_bytes(), schema=BAD_ROWS) if path.exists() else pl.DataFrame(schema=BAD_ROWS)


def without_users(bad: pl.DataFrame, is_gone: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """Drop the rows that hold such a user in any cell, since a broken row may have its id in the wrong place."""
    row = pl.col("row")
    cells = pl.concat_list(
        "user", row.str.split(","), row.str.extract_all(r'[^,;\t|"]+'), row.str.extract_all(r'[^,;|"\s:{}]+')
    )
    words = bad.select(pl.row_index(), word=cells).explode("word")
    word = words["word"].str.strip_chars()
    gone = is_gone(word) | is_gone(word.str.strip_prefix("'")) | is_gone(word.str.replace_all(r"^'|\.0+$", ""))
    return bad.filter(~pl.row_index().is_in(words["index"].filter(gone).implode()))
