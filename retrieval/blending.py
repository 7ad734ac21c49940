"""Blending: the triggers' lists become one set of candidates, in one of Meituan's four ways."""

from collections.abc import Mapping

import numpy as np

from ..storage.arrays import Array
from ..storage.compiled import kernel
from ..storage.slots import new_slots, slot_of
from .scored import Scored
from .triggers.settings import Blending

FLOOR = 0.015  # the least share: a trigger may serve a context that the held-out lists never had
BLOCK = 5


def grades(lists: Mapping[str, Scored], shares: Mapping[str, float]) -> list[str]:
    """The triggers, best first."""
    return sorted(lists, key=lambda name: (-shares.get(name, FLOOR), name))


def blend(lists: Mapping[str, Scored], shares: Mapping[str, float], method: Blending, size: int, least: int) -> Scored:
    """At most `size` candidates for each moment, from lists that are best first. Filtering leaves `least` or more."""
    names = grades(lists, shares)
    graded = [lists[name] for name in names]
    weights = np.array([shares.get(name, FLOOR) for name in names])
    weights /= weights.sum()
    if method == "weighted":
        return _weighted(graded, weights, size)
    if method == "filtering":
        return _filtered(graded, size, least)
    quotas, unlimited = np.ceil(weights * size - 0.5).clip(1), np.full(len(names), size)
    passes = {"modulated": [quotas], "graded": [unlimited], "modulated+graded": [quotas, unlimited]}[method]
    return Scored(*_by_quota(Scored.stacked(graded), np.array(passes, np.int64), size))


def _weighted(graded: list[Scored], weights: Array, size: int) -> Scored:
    """Each list is scaled to a top score of one, and the weighted sum ranks."""
    stacked, n = Scored.stacked(graded), graded[0].n_rows
    scaled = stacked.rescored(stacked.score / np.maximum(stacked.highest(), 1e-30)[stacked.row])
    rows = np.arange(stacked.n_rows)
    return Scored.grouped(rows % n, rows, weights[rows // n], n).times(scaled, size)


def _filtered(graded: list[Scored], size: int, least: int) -> Scored:
    """Each trigger keeps those of the candidates so far that it proposes too, unless too few would be left."""
    kept = graded[0]
    for other in graded[1:]:
        # Where the better triggers had nothing, this one starts the list.
        kept = Scored.stacked([kept, other]).take(np.arange(kept.n_rows) + kept.n_rows * (kept.sizes == 0))
        agreed = kept.find(other) >= 0
        kept = kept.where(agreed | (np.bincount(kept.row[agreed], minlength=kept.n_rows) < least)[kept.row])
    return kept.where(kept.place < size)


@kernel
def _by_quota(stacked: Scored, passes: Array, size: int) -> tuple[Array, Array, Array]:
    """In each pass, each trigger in turn adds up to its quota of items that are not candidates yet."""
    n_triggers = passes.shape[1]
    n = (len(stacked.offsets) - 1) // n_triggers
    offsets, item = np.zeros(n + 1, np.int64), np.empty(min(n * size, len(stacked.item)), np.int32)
    for row in range(n):
        slots, at = new_slots(min(size, len(stacked.item))), offsets[row]
        for quotas in passes:
            for trigger in range(n_triggers):
                stop = min(at + quotas[trigger], offsets[row] + size)
                for entry in range(stacked.offsets[trigger * n + row], stacked.offsets[trigger * n + row + 1]):
                    if at == stop:
                        break
                    slot = slot_of(slots, stacked.item[entry])
                    if slots[slot] < 0:
                        slots[slot] = item[at] = stacked.item[entry]
                        at += 1
        offsets[row + 1] = at
    return offsets, item[: offsets[-1]], np.zeros(offsets[-1], np.float32)


def learn_shares(lists: Mapping[str, Scored], wanted: Scored, size: int) -> dict[str, float]:
    """Shares from held-out hits; the scores of `wanted` say what each hit is worth.

    Places go, a few at a time, to the trigger whose next items hit most often among those that are not yet taken.
    So a trigger earns nothing for repeating another.
    """
    entries = np.concatenate([part.row.astype(np.int64) << 32 | part.item for part in lists.values()])
    distinct, pair = np.unique(entries, return_inverse=True)
    bounds = np.cumsum([len(part.item) for part in lists.values()])[:-1]
    pairs = dict(zip(lists, np.split(pair, bounds), strict=True))
    worth, taken = np.zeros(len(distinct)), np.zeros(len(distinct), bool)
    blocks = {}
    for name, part in lists.items():
        worth[pairs[name]] = part.lookup(wanted)
        block = part.place // BLOCK
        blocks[name] = np.split(pairs[name][np.argsort(block, kind="stable")], np.cumsum(np.bincount(block))[:-1])

    def promise(name: str) -> float:
        ahead = np.concatenate(blocks[name][:4])  # looking further than is taken steadies the estimate
        ahead = ahead[~taken[ahead]]
        return float(worth[ahead].mean()) if len(ahead) else np.inf

    given = dict.fromkeys(lists, 0)
    while sum(given.values()) < size * wanted.n_rows and (left := [name for name in lists if blocks[name]]):
        best = max(left, key=promise)
        block = blocks[best].pop(0)
        given[best] += int((~taken[block]).sum())
        taken[block] = True
    total = max(sum(given.values()), 1)
    return {name: max(count / total, FLOOR) for name, count in given.items()}
