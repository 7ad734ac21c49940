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


def list_ndcgs(offsets: Array, label: Array, score: Array, depth: int) -> Array:
    """NDCG@depth of each list; NaN for one with a single class. Tied items share their places' discounts."""
    group, n = groups_of(offsets), len(offsets) - 1
    place = pl.col("score").rank("ordinal", descending=True).over("group")
    discounts = (
        pl.DataFrame({"group": group, "score": score + 0.0})  # -0.0 ties with 0.0
        .with_columns(discount=(place <= depth) / (place + 1).log(2))
        .select(pl.mean("discount").over("group", "score"))["discount"]
    )
    hits = np.bincount(group, label, n).astype(np.int64)
    ideal = np.append(0, np.cumsum(1 / np.log2(2 + np.arange(depth))))[np.minimum(hits, depth)]
    gained, mixed = np.bincount(group, discounts.to_numpy() * label, n), (hits > 0) & (hits < np.diff(offsets))
    return np.asarray(np.divide(gained, ideal, out=np.full(n, np.nan), where=mixed))


def placements(label: Array, score: Array) -> Array:
    """For each row, the share of the other class that it is rightly ordered against. Either class's mean is the AUC."""
    positive = label > 0

    def below(rows: Array, others: Array) -> Array:
        ordered = np.sort(score[others])
        left, right = (np.searchsorted(ordered, score[rows], side) for side in ("left", "right"))
        return np.asarray((left + right) / (2 * len(ordered)))

    shares = np.empty(len(label))
    shares[positive], shares[~positive] = below(positive, ~positive), 1 - below(~positive, positive)
    return shares


def log_losses(label: Array, probability: Array) -> Array:
    """Each row's log loss."""
    given = np.where(label > 0, probability, 1 - probability.astype(np.float64))
    return np.asarray(-np.log(np.maximum(given, np.finfo(np.float64).eps)))
