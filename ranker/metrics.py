"""Measures of scored lists. Tied scores count at chance."""

import numpy as np
import polars as pl

from ..storage.arrays import Array, groups_of


def list_aucs(offsets: Array, label: Array, score: Array) -> Array:
    """The AUC of each list; NaN for one with a single class."""
    group, n = groups_of(offsets), len(offsets) - 1
    rank = pl.DataFrame({"group": group, "score": score}).select(pl.col("score").rank().over("group"))["score"]
    hits, sizes = np.bincount(group, label, n), np.diff(offsets)
    won, pairs = np.bincount(group, rank.to_numpy() * label, n) - hits * (hits + 1) / 2, hits * (sizes - hits)
    return np.asarray(np.divide(won, pairs, out=np.full(n, np.nan), where=pairs > 0))


def gauc(offsets: Array, label: Array, score: Array) -> float | None:
    """The mean AUC of the lists that have both classes; None if there is no such list."""
    aucs = list_aucs(offsets, label, score)
    return None if np.isnan(aucs).all() else float(np.nanmean(aucs))
