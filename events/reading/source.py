"""A table as it was given, before its values are understood."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

BATCH_ROWS = 1_000_000


@dataclass(frozen=True)
class Batch:
    cells: pl.DataFrame
    lines: pl.Series  # where each row starts, counted from 1
    faults: pl.Series | None = None  # why a row could not be split into its cells
    ends_open: bool = False  # no line break follows the last row, so it may be cut short
    semicolons: bool = False  # they separate the cells, as where the comma is the decimal mark


def numbered(cells: pl.DataFrame, first: int) -> Batch:
    return Batch(cells, pl.int_range(first, first + cells.height, eager=True))


@dataclass(frozen=True)
class Source:
    """One file or frame. It can be read many times, since some questions are about a whole column."""

    name: str
    batches: Callable[[], Iterator[Batch]]
    unit: str = "row"  # what `Batch.lines` counts
    sparse: bool = False  # rows are objects, so a null may be an absent key
    live: bool = False  # rows come from a program, so their text is exact
    piece: bool = False  # a later file of a folder or glob

    def column(self, name: str) -> Iterator[pl.Series]:
        return (batch.cells[name] for batch in self.batches() if name in batch.cells)
