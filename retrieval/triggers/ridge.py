"""Ridge regression of the user's history on other users' histories, in the manner of EASE (Steck 2019).

    scores = Xᵀ (X Xᵀ + λ)⁻¹ X q        X [users, items] is sparse, and q is the asking user's history

Unlike a sum over neighbours, it does not count twice what many users have in common. The inverse is never formed: it
is exact along the leading eigenvectors of X Xᵀ, and the other eigenvalues are taken to be the mean.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ...storage.arrays import Array, sparse
from ...storage.compiled import kernel
from ..build import Build
from ..factors import leading_basis
from ..scored import Scored
from .interface import Asking, Reach, Source, Tables, Trigger

PENALTY = 4  # λ, in mean eigenvalues
RANK = 48
PER_USER = 512
MAX_USERS, MAX_PAIRS = 10_000, 600_000  # they bound a request's work; a larger log gives a sample of its users
KEEP = 1000
BLOCK = 32  # requests solved together

_by_item: WeakKeyDictionary[Build, Any] = WeakKeyDictionary()  # making the matrix costs more than using it


def _matrix(lists: Scored, width: int) -> Any:
    return sparse(lists.offsets, lists.item, lists.score.astype(np.float64), width)


@kernel
def _overlap(history: Scored, holders: Scored, users: int) -> Array:
    """X q for each request, [requests, users]."""
    sums = np.zeros((len(history.offsets) - 1, users), np.float32)
    for row in range(len(sums)):
        for entry in range(history.offsets[row], history.offsets[row + 1]):
            item, weight = history.item[entry], history.score[entry]
            for k in range(holders.offsets[item], holders.offsets[item + 1]):
                sums[row, holders.item[k]] += weight * holders.score[k]
    return sums


def fit(source: Source) -> Tables | None:
    random, pairs = np.random.default_rng(0), source.pairs
    users = random.permutation(np.flatnonzero(pairs.sizes > 1))[:MAX_USERS]
    sample = pairs.take(users[np.cumsum(np.minimum(pairs.sizes[users], PER_USER)) <= MAX_PAIRS]).best(PER_USER)
    sample = sample.where(np.bincount(sample.item)[sample.item] > 1)
    if not len(sample.item):
        return None
    sample = sample.take(np.flatnonzero(sample.sizes))
    items, column = np.unique(sample.item, return_inverse=True)
    # A heavy user says less of each item.
    weight = sample.score / np.bincount(sample.row, sample.score)[sample.row] ** 0.25
    holders = Scored.of(column, sample.row, weight, len(items))
    values, basis = leading_basis(_matrix(holders, sample.n_rows).T, RANK, random)
    mean = weight @ weight / sample.n_rows
    shrink = (PENALTY + 1) * mean / (values + PENALTY * mean) - 1
    return {"items": items, "basis": basis, "shrink": shrink, **holders.named("holders")}


def propose(asking: Asking, tables: Tables) -> Reach:
    items, basis, liked = tables["items"], tables["basis"], asking.liked
    holders = Scored.read(tables, "holders")
    column = np.minimum(np.searchsorted(items, liked.item), len(items) - 1)
    history = Scored(liked.offsets, column.astype(np.int32), liked.score**0.3).where(items[column] == liked.item)
    if (by_item := _by_item.get(asking.build)) is None:
        by_item = _by_item[asking.build] = _matrix(holders, len(basis))
    keep, parts = min(KEEP, len(items)), []
    for first in range(0, len(asking), BLOCK):
        rows = np.arange(first, min(first + BLOCK, len(asking)))
        own = history.take(rows)
        users = _overlap(own, holders, len(basis)).astype(np.float64)
        users += users @ basis * tables["shrink"] @ basis.T
        scores = np.ascontiguousarray((by_item @ users.T).T, np.float32)
        best = np.argpartition(-scores, keep - 1, axis=1)[:, :keep]
        found = Scored(
            np.arange(len(rows) + 1) * keep, items[best.ravel()], np.take_along_axis(scores, best, 1).ravel()
        )
        # The user's own items fit best by far, so the scale is that of the best new one.
        scores[own.row, own.item] = 0
        scale = np.maximum(scores.max(1), found.highest() / 1000)
        found = found.where(found.score > 0)
        parts.append(found.rescored(found.score / scale[found.row]))
    return Reach(Scored.stacked(parts))


TRIGGER = Trigger(
    reason="completes the user's history, going by other users'",
    needs="items that share users",
    fit=fit,
    propose=propose,
)
