"""Cells as text, numbers and flags. A cell that cannot be read becomes null, and `unread` finds those."""

from collections.abc import Callable, Iterable

import polars as pl

from .records import written

# What people and databases write for "nothing". It never applies to ids or text, where `NA` may be Namibia.
NOTHING = r"(?i)^(na|n/a|#n/a|nan|nat|null|none|nil|\\n|<na>|-+|–|—|\?)$"
FLAGS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "x", "on", "wahr", "vrai", "ja", "是"], True)
FLAGS |= dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "off", "falsch", "faux", "nein", "否"], False)

# For each decimal mark, the numbers that can be read with it.
NUMBERS = {
    ".": r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][+-]?\d+)?$",
    ",": r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?$",
}


def as_text(cells: pl.Series) -> pl.Series:
    """Text without the spaces around it, and null for an empty cell."""
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration):
        cells = pl.Series(cells.name, [written(value) for value in cells.to_list()], pl.String)
    elif cells.dtype == pl.Binary:
        cells = pl.Series(cells.name, [_decoded(value) for value in cells], pl.String)
    text = cells.cast(pl.String).str.strip_chars()
    if text.str.ends_with("\0").any():  # the padding of a fixed-width export
        text = text.str.strip_chars_end("\0 ")
    return text.replace("", None) if (text == "").any() else text


def as_label(cells: pl.Series) -> pl.Series:
    """Text that is not an id. Spellings that look alike, as macOS and web pages make them, become one."""
    text = as_text(cells)
    if cells.dtype.is_numeric() or text.str.len_bytes().equals(text.str.len_chars()):
        return text
    return text.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)


def _decoded(value: bytes | None) -> str | None:
    """Some writers store text as bytes; others store a UUID that way."""
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return value.hex() if value else None


def unread(cells: pl.Series, values: pl.Series) -> pl.Series | None:
    """Where a cell holds something and its value is null, or None if nowhere."""
    if values.null_count() == cells.null_count():
        return None
    return values.is_null() & ~as_text(cells).str.contains(NOTHING).fill_null(True)


def spelled_as_floats(column: Iterable[pl.Series]) -> bool:
    """Whether every id is a whole number spelled as a float, which is how pandas saves ids with gaps among them."""
    return all(as_text(cells).str.contains(r"^-?\d+\.0+$").all() for cells in column)


def as_flags(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)


def as_numbers(cells: pl.Series, decimal_mark: Callable[[], str]) -> pl.Series:
    """Read `1,234.50`, `1.234,50 €`, `(3)` or `15%`. `decimal_mark` is asked only if a cell has a point or a comma."""
    if cells.dtype.is_numeric():
        numbers = cells.cast(pl.Float64)
    else:
        text = as_text(cells)
        mark = decimal_mark() if text.str.contains_any([".", ","]).any() else "."
        numbers = text.cast(pl.Float64, strict=False)
        if mark == "," or numbers.null_count() > text.null_count():
            digits = bare(text)
            numbers = (
                standard(digits, mark).cast(pl.Float64, strict=False).set(~digits.str.contains(NUMBERS[mark]), None)
            )
            numbers = (numbers / 100).zip_with(text.str.ends_with("%"), numbers)
    return numbers.set(~numbers.is_finite(), None) + 0.0


def bare(text: pl.Series) -> pl.Series:
    """A number without its currency, percent sign and grouping spaces, and with its minus in front."""
    units = r"(US|R|A|C|HK)?\p{Sc}|USD|EUR|GBP|CNY|RMB|JPY|CHF|INR|元|%$|^'"
    text = (
        text.str.normalize("NFKC").str.replace_all(units, "").str.replace_all(r"[\s'’](\d{3})", "$1").str.strip_chars()
    )
    return text.str.replace(r"^\(\s*(.*?)\s*\)$|^[−–-]\s*(.*)$|^(.*)-$", "-${1}${2}${3}")


def standard(digits: pl.Series, mark: str) -> pl.Series:
    return digits.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".", literal=True)


def shown_mark(column: Iterable[pl.Series]) -> tuple[str | None, str | None]:
    """The decimal mark that a column's values show, or else a value, such as `1,234`, that either mark would fit."""
    doubtful = None
    for cells in column:
        if cells.dtype == pl.String:
            text = as_text(cells)
            digits = bare(text.filter(text.str.contains_any([".", ","])).unique(maintain_order=True))
            point, comma = (digits.str.contains(NUMBERS[mark]) for mark in ".,")
            points, commas = (point & ~comma).sum(), (comma & ~point).sum()
            if points or commas:
                return "." if points >= commas else ",", None
            doubtful = doubtful or next(iter(digits.filter(point & comma).sort()), None)
    return None, doubtful
