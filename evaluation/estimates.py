"""Estimates with 95% intervals that take the user as the unit, since one user's lists are alike.

An estimate keeps each user's *pull*: to first order, how far that user moves it. Its variance is the sum of the squared
pulls. Pulls subtract, so the difference between two models on the same lists gets its own, narrower, interval.
"""

from dataclasses import dataclass

import numpy as np

from ..ranker.metrics import placements
from ..storage.arrays import Array

Interval = dict[str, float | None]


@dataclass(frozen=True)
class Estimate:
    value: float  # NaN if nothing was measured
    pulls: Array
    users: int  # who took part

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.pulls - other.pulls, min(self.users, other.users))

    def interval(self, least: float = -np.inf, most: float = np.inf) -> Interval | None:
        """`value`, `low` and `high`, within these limits. One user alone gives no interval."""
        from scipy.special import stdtrit

        if not np.isfinite(self.value):
            return None
        if self.users < 2:
            return {"value": self.value, "low": None, "high": None}
        error = np.sqrt(self.pulls @ self.pulls * self.users / (self.users - 1))
        margin = float(stdtrit(self.users - 1, 0.975) * error)
        return {"value": self.value, "low": max(self.value - margin, least), "high": min(self.value + margin, most)}


def ratio(top: Array, bottom: Array, user: Array) -> Estimate:
    """Σ top / Σ bottom. `user` numbers each row's user."""
    top, bottom = np.bincount(user, top), np.bincount(user, bottom)
    if not bottom.sum():
        return Estimate(np.nan, top, 0)
    value = float(top.sum() / bottom.sum())
    return Estimate(value, (top - value * bottom) / bottom.sum(), int(np.count_nonzero((top != 0) | (bottom != 0))))


def mean(values: Array, user: Array) -> Estimate:
    """Of the values that are not NaN."""
    return ratio(np.nan_to_num(values), ~np.isnan(values), user)


def auc(label: Array, score: Array, user: Array) -> Estimate:
    """Over all rows together. The pulls are DeLong's, summed by user."""
    shares = placements(label, score)
    positives, negatives = (mean(np.where(rows, shares, np.nan), user) for rows in (label > 0, label == 0))
    return Estimate(positives.value, positives.pulls + negatives.pulls, min(positives.users, negatives.users))
