"""Dense features as hashed slots, so that a linear model can bend and combine them.

Each column is cut at its quantiles, with a bucket of its own for an unknown value. A cross is the pair of two columns'
buckets, made coarser. Slots are hashed from the columns' names, so they keep their meaning when columns are added.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ..storage.arrays import Array
from ..storage.compiled import kernel
from ..storage.hashing import hash_texts, mix

SLOTS = 1 << 20
BUCKETS = 16
COARSER = 3  # buckets of a column that make one in a cross
SAMPLE = 100_000


@dataclass(frozen=True, eq=False)
class Buckets:
    """Both tables can be stored as Parquet."""

    columns: pl.DataFrame  # name, edges (BUCKETS - 1 ascending values, padded with infinity)
    crosses: pl.DataFrame  # first, second: names of columns

    @staticmethod
    def fit(names: Sequence[str], values: Array, crosses: Sequence[tuple[str, str]] = ()) -> "Buckets":
        edges = np.array([_edges(column) for column in values[:: 1 + len(values) // SAMPLE].T], np.float32)
        pairs = pl.DataFrame(list(crosses), {"first": pl.String, "second": pl.String}, orient="row")
        return Buckets(pl.DataFrame({"name": list(names), "edges": edges}), pairs)

    def slots(self, names: Sequence[str], values: Array, ids: Sequence[Array] = ()) -> Array:
        """int32 [rows, 1 + columns + crosses + ids], each under SLOTS. The first is the intercept.

        `values` is [rows, names]. A column that was fitted and is not among the names counts as unknown. Each of `ids`
        is a column of integers that is taken as it is: an item, or `mix(user, category)`.
        """
        position = {name: k for k, name in enumerate(names)}
        source = np.array([position.get(name, -1) for name in self.columns["name"]], np.int64)
        slots = _slots(np.ascontiguousarray(values, np.float32), source, *self._plan, len(ids))
        for k, column in enumerate(ids, 1):
            slots[:, -k] = mix(column, np.full(len(column), k)) % SLOTS
        return slots

    @cached_property
    def _plan(self) -> tuple[Array, Array, Array]:
        """The edges, the columns of each cross, and where each column's and each cross's run of slots starts."""
        names = self.columns["name"].to_list()
        pairs = np.array([[names.index(name) for name in pair] for pair in self.crosses.rows()], np.int64)
        keys = pl.Series([*names, *(" × ".join(pair) for pair in self.crosses.rows())], dtype=pl.String)
        starts = 1 + mix(hash_texts(keys)) % (SLOTS - BUCKETS**2)
        return self.columns["edges"].to_numpy(writable=True), pairs.reshape(-1, 2), starts.astype(np.int32)


def _edges(column: Array) -> Array:
    """Quantiles of the values. Where one value is most of them, as 0 is for a count, of the others."""
    known = column[np.isfinite(column)]
    edges = np.full(BUCKETS - 1, np.inf)
    if len(known):
        distinct, counts = np.unique(known, return_counts=True)
        mass = np.cumsum(np.minimum(counts, max((len(known) - counts.max()) / 4, 1)))
        cuts = np.unique(distinct[np.searchsorted(mass, mass[-1] * np.arange(1, BUCKETS) / BUCKETS)])
        edges[: len(cuts)] = cuts
    return edges


@kernel
def _slots(values: Array, source: Array, edges: Array, pairs: Array, starts: Array, spare: int) -> Array:
    slots = np.zeros((len(values), 1 + len(starts) + spare), np.int32)
    coarse = np.empty(len(source), np.int32)
    for row in range(len(values)):
        for c in range(len(source)):
            value, bucket = values[row, source[c]] if source[c] >= 0 else np.float32(np.nan), 0
            if not np.isnan(value):
                bucket = 1
                for k in range(edges.shape[1]):
                    bucket += value > edges[c, k]
            slots[row, 1 + c] = starts[c] + bucket
            coarse[c] = bucket if bucket < 2 else 2 + (bucket - 2) // COARSER
        for k in range(len(pairs)):
            c = len(source) + k
            slots[row, 1 + c] = starts[c] + coarse[pairs[k, 0]] * BUCKETS + coarse[pairs[k, 1]]
    return slots
