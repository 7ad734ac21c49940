"""Ids and their numbers. An *id* is always the outside name, and a *number* always the position."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat

import numpy as np
import polars as pl

from ..storage.arrays import Array

UNKNOWN = -1  # tables indexed by number end with a row for the unknown, which this number reaches
FEW, SHORT = 4096, 300_000  # so few ids are looked up in a dict, where the vocabulary is short enough to keep one


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Ids numbered in the order of their text, so ties broken by number are broken by id.

    Ids that are added later follow at the end, and earlier numbers hold.
    """

    ordered: pl.Series
    added: dict[str, int] = field(default_factory=dict)
    _positions: dict[str | None, int] = field(default_factory=dict, repr=False)  # of `ordered`; filled on first use

    @staticmethod
    def of(*columns: pl.Series) -> "Vocabulary":
        ids = pl.concat([column.cast(pl.String).alias("id") for column in columns])
        return Vocabulary(ids.drop_nulls().unique().sort())

    def __len__(self) -> int:
        return len(self.ordered) + len(self.added)

    @cached_property
    def ids(self) -> pl.Series:
        return pl.concat([self.ordered, pl.Series("id", list(self.added), pl.String)]) if self.added else self.ordered

    def numbers(self, ids: pl.Series | Sequence[str | None]) -> Array:
        """The number of each id, or `UNKNOWN`."""
        if len(ids) <= FEW and len(self.ordered) <= SHORT:
            return self._looked_up(ids.cast(pl.String).to_list() if isinstance(ids, pl.Series) else ids)
        wanted = ids.cast(pl.String) if isinstance(ids, pl.Series) else pl.Series(values=ids, dtype=pl.String)
        numbers = np.full(len(wanted), UNKNOWN, np.int32)
        if len(self.ordered) and len(wanted):
            place = np.minimum(self.ordered.search_sorted(wanted).to_numpy(), len(self.ordered) - 1)
            found = self.ordered[place].eq_missing(wanted).to_numpy()
            numbers[found] = place[found]
        if self.added:
            missing = np.flatnonzero(numbers == UNKNOWN)
            numbers[missing] = [self.added.get(name, UNKNOWN) for name in wanted.gather(missing)]
        return numbers

    def _looked_up(self, ids: Sequence[str | None]) -> Array:
        """A request's few ids: each call into polars would cost more than all of this."""
        if not self._positions:
            self._positions.update({name: number for number, name in enumerate(self.ordered.to_list())})
        added = map(self.added.get, ids, repeat(UNKNOWN)) if self.added else repeat(UNKNOWN)  # type: ignore[arg-type]
        return np.fromiter(map(self._positions.get, ids, added), np.int32, len(ids))

    def number(self, name: str | None) -> int:
        return int(self.numbers([name])[0])

    def numbering(self, column: pl.Expr) -> pl.Expr:
        """`numbers` as an expression, for columns far longer than the vocabulary."""
        return column.cast(pl.Enum(self.ids), strict=False).to_physical().cast(pl.Int32).fill_null(UNKNOWN)

    def names(self, numbers: Array | Iterable[int]) -> list[str]:
        return self.ids[np.asarray(numbers, np.int64)].to_list()

    def extended(self, ids: pl.Series) -> "Vocabulary":
        """This vocabulary with the ids that it lacks added; itself if there are none."""
        distinct = ids.drop_nulls().unique(maintain_order=True)
        new = distinct.filter(pl.Series(self.numbers(distinct) == UNKNOWN))
        if new.is_empty():
            return self
        return replace(self, added=self.added | {name: len(self) + i for i, name in enumerate(new)})
