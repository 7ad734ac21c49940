"""A table as it was given, before its values are understood."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

BATCH_ROWS = 1_000_000

T = TypeVar("T")


@dataclass(frozen=True)
class Batch:
    cells: pl.DataFrame
    lines: pl.Series  # where each row starts, counted from 1
    faults: pl.Series | None = None  # why a row could not be split into its cells
    ends_open: bool = False  # no line break follows the last row, so it may be cut short
    semicolons: bool = False  # they separate the cells, as where the comma is the decimal mark


def ahead(steps: Iterator[T]) -> Iterator[T]:
    """Make the next batch on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, steps, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, steps, None)
            yield batch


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
