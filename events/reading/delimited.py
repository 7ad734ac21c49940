"""CSV and its kin: finding the header, and splitting lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import polars as pl

from ...storage.errors import UserError
from ..limits import MAX_COLUMNS
from .names import plain, recognised
from .options import ReadOptions
from .source import Batch
from .text import blocks, wrong_encoding

SEPARATORS = ",\t;|"
HEAD_LINES = 50
LINES_IN_A_CELL = 1000


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    skipped: int  # lines above the first row


def delimited_batches(path: Path, kind: str, options: ReadOptions) -> Iterator[Batch]:
    texts = blocks(path, options.encoding)
    first = next(texts, "")
    if first[:200].count("\0") * 3 > len(first[:200]):  # UTF-16 with no byte-order mark
        raise wrong_encoding(path, options.encoding)
    if not first.strip():
        return
    layout = find_layout(first, kind, options, str(path))
    line = layout.skipped + 1
    unread = "".join(first.split("\n", layout.skipped)[layout.skipped :])
    for following in chain(texts, [""]):
        batch = _split_regular(unread, layout, line)
        rest = ""
        if batch is None:
            batch, rest = _split_irregular(unread, layout, line, last=not following)
            line += unread.count("\n") - rest.count("\n")
        else:
            line += batch.cells.height
        yield replace(batch, semicolons=layout.separator == ";")
        unread = rest + following


def find_layout(text: str, kind: str, options: ReadOptions, source: str) -> Layout:
    """The header is the line, among the first few, that names the most known columns."""
    lines = [line[: 2**16] for line in text.split("\n", HEAD_LINES)[:HEAD_LINES]]
    tables = {
        separator: [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
        for separator in SEPARATORS
    }
    widths = {
        separator: Counter(len(row) for row in rows if row).most_common(1) or [(0, 0)]
        for separator, rows in tables.items()
    }
    separator = max(SEPARATORS, key=lambda one: (widths[one][0][0] > 1, widths[one][0][1], widths[one][0][0]))
    width = widths[separator][0][0]
    if width > MAX_COLUMNS:
        raise UserError(f"{source} has over {MAX_COLUMNS:,} columns, which is the limit. Export fewer.")
    if options.header:
        names = list(options.header)
        separator = next((one for one in SEPARATORS if widths[one][0][0] == len(names)), separator)
        rows = tables[separator]
        if not any(len(row) >= len(names) and not any(row[len(names) :]) for row in rows):
            raise UserError(f"--header names {len(names)} columns, and {source} has {width}. Name each, in order.")
        has_header = recognised(kind, rows[0], {}) * 2 > len(names) or [*map(plain, rows[0])] == [*map(plain, names)]
        return Layout(separator, distinct_names(names), int(has_header))

    def claim(place: tuple[str, int]) -> tuple[int, bool, int, bool]:
        row = tables[place[0]][place[1]]
        known = recognised(kind, row, options.columns)
        return known, sum(map(bool, row)) * 2 > width, -place[1], place[0] == separator

    separator, number = max(((one, number) for one in SEPARATORS for number in range(len(lines))), key=claim)
    return Layout(separator, distinct_names(tables[separator][number]), number + 1)


def distinct_names(names: Sequence[str]) -> list[str]:
    """A column with no name gets `(column 3)`. A second `price` is `price ` with a space, and so still a rival."""
    found: list[str] = []
    for number, name in enumerate(names, 1):
        # pandas keeps its row numbers in a column, and polars takes `*` or `^a$` for a pattern.
        name = re.sub(r"^__index_level_\d+__$|^[\ufeff^]+|^\*$", "", name.strip()) or f"(column {number})"
        while name in found:
            name += " "
        found.append(name)
    return found


def _split_regular(text: str, layout: Layout, line: int) -> Batch | None:
    """Split with polars, provided that each line is one row and every quote is where the CSV standard puts it."""
    if not text.endswith("\n") and text.rpartition("\n")[2].count(layout.separator) != len(layout.names) - 1:
        return None
    data = text.encode()
    if b'"' in data:
        separator = re.escape(layout.separator) if layout.separator == "|" else layout.separator
        cell = f'("([^"]|"")*"|[^"{separator}]*)'
        if (
            not pl.scan_lines(data)
            .select(pl.all().str.contains(f"^{cell}({separator}{cell})*$").all())
            .collect()
            .item()
        ):
            return None
    schema = {f"{number}": pl.String for number in range(len(layout.names))}
    try:
        # The made-up header keeps polars from skipping empty lines at the start.
        header = layout.separator.join(schema).encode() + b"\n"
        cells = pl.read_csv(header + data, separator=layout.separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    cells.columns = layout.names
    return Batch(cells, pl.int_range(line, line + cells.height, eager=True), ends_open=not text.endswith("\n"))


def _split_irregular(text: str, layout: Layout, line: int, last: bool) -> tuple[Batch, str]:
    """Split line by line. Also returns the end of the text, if a quoted cell may run on into the next block."""
    lines = text.removesuffix("\n").split("\n")
    width, split = len(layout.names), _splitter(lines, layout)
    stop = len(lines) if last or '"' not in text else len(lines) - LINES_IN_A_CELL
    rows: list[list[str]] = []
    starts, faults = [], []
    at = 0
    while at < stop:
        row, taken = split(at)
        fault = None
        if len(row) > width and any(cell.strip() for cell in row[width:]):
            fault = "more cells than the header"
            row[width - 1] = layout.separator.join(row[width - 1 :])
        elif at == len(lines) - 1 and not text.endswith("\n") and (len(row) < width or lines[at].count('"') % 2):
            fault = "the last line is cut short" if _is_cut(lines[at], row, rows) else None
        rows.append(row if len(row) == width else (row + [""] * width)[:width])
        starts.append(line + at)
        faults.append(fault)
        at += taken
    cells = pl.DataFrame(rows, dict.fromkeys(layout.names, pl.String), orient="row")
    batch = Batch(cells, pl.Series(starts, dtype=pl.Int64), pl.Series(faults, dtype=pl.String), text[-1:] != "\n")
    return batch, "".join(f"{rest}\n" for rest in lines[at:])


def _is_cut(line: str, row: list[str], above: list[list[str]]) -> bool:
    """Whether a last line ends inside quotes, or lacks a cell that every row above it has."""
    if row[-1].startswith('"') and line.count('"') % 2:
        return True
    return bool(above) and len(row) < len(above[0]) and all(any(other[len(row) :]) for other in above[-1000:])


def _splitter(lines: list[str], layout: Layout) -> Callable[[int], tuple[list[str], int]]:
    """A function from a line's index to the row that starts there, and the number of lines that the row takes."""
    separator = layout.separator
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')

    def split(at: int) -> tuple[list[str], int]:
        if '"' in lines[at]:
            for tidy in (str, lambda text: padding.sub('"', text)):
                onward = (tidy(lines[number]) + "\n" for number in range(at, min(at + LINES_IN_A_CELL, len(lines))))
                reader = csv.reader(onward, delimiter=separator, skipinitialspace=True, strict=True)
                try:
                    row = next(reader)
                except csv.Error:
                    continue
                # Two stray quotes would pass for one long cell, and swallow the rows between them.
                inside = lines[at : at + reader.line_num]
                if len(inside) == 1 or not all(0 < one.count(separator) == len(layout.names) - 1 for one in inside):
                    return row, reader.line_num
        return lines[at].split(separator), 1

    return split
