"""Similarity by log-likelihood ratio (Dunning 1993).

Of N baskets, a hold the one thing, b the other and k both. With f(x) = x ln x:

    G² = 2 [f(k) + f(a-k) + f(b-k) + f(N-a-b+k) - f(a) - f(N-a) - f(b) - f(N-b) + f(N)]

Only positive associations count: k N > a b.
"""

import numpy as np

from ..storage.arrays import Array
from ..storage.compiled import kernel
from ..storage.executor import in_threads
from .scored import Scored, score_of, smallest, sort_key, write_best

BLOCKS = 16


def alike(baskets: Scored, n_things: int, keep: int) -> Scored:
    """For each thing, the `keep` that share baskets with it most surprisingly, best first.

    A basket's scores are freshness, between 0 and 1. G² is multiplied by the mean, over the shared baskets, of the
    pair's lesser freshness.
    """
    holders = baskets.transposed(n_things)
    count = holders.sizes.astype(np.int32)
    x = np.arange(np.count_nonzero(baskets.sizes) + 1)
    f = x * np.log(np.maximum(x, 1))
    margin = f[count] + f[len(f) - 1 - count]
    bounds = np.linspace(0, n_things, BLOCKS + 1).astype(np.int64)

    def block(k: int) -> Scored:
        return Scored(*_alike(holders, baskets, count, f, margin, bounds[k], bounds[k + 1], keep))

    return Scored.stacked(in_threads(block, range(BLOCKS)))


@kernel
def _alike(
    holders: Scored, baskets: Scored, count: Array, f: Array, margin: Array, first: int, last: int, keep: int
) -> tuple[Array, Array, Array]:
    n, room = len(f) - 1, keep * np.count_nonzero(count[first:last])
    offsets, item, score = np.zeros(last - first + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32)
    sums = np.zeros((len(count), 2), np.float32)  # shared baskets, and their freshness
    met, keys = np.empty(len(count) + 1, np.uint32), np.empty(4 * keep, np.int64)
    for one in range(first, last):
        found = _count_shared(holders, baskets, one, sums, met)
        a, held, floor = np.int64(count[one]), 0, 0.0
        for other in met[:found]:
            both, b, fresh = np.int64(sums[other, 0]), np.int64(count[other]), sums[other, 1]
            sums[other, 0] = sums[other, 1] = 0
            cells = (
                f[np.uint32(both)] + f[np.uint32(a - both)] + f[np.uint32(b - both)] + f[np.uint32(n - a - b + both)]
            )
            total = 2 * (cells - margin[one] - margin[other] + f[n]) * fresh
            if total <= floor * both or both * n <= a * b or other == one:
                continue
            keys[held] = sort_key(total / both, other)
            held += 1
            if held == len(keys):  # most pairs then fail the test above, and are never sorted
                best = smallest(keys, keep)
                keys[: len(best)], held, floor = best, len(best), score_of(best.max()) * 1.000001
        offsets[one - first + 1] = write_best(keys[:held], keep, item, score, offsets[one - first])
    return offsets, item[: offsets[-1]], score[: offsets[-1]]


@kernel
def _count_shared(holders: Scored, baskets: Scored, one: int, sums: Array, met: Array) -> int:
    """Add up what `one` shares with each other thing. Lists in `met` those that it meets, and counts them."""
    first, last = holders.offsets[one], holders.offsets[one + 1]
    work = found = 0
    for basket in holders.item[first:last]:
        work += baskets.offsets[basket + 1] - baskets.offsets[basket]
    busy = work > len(sums)  # then one look at everything costs less than a note at each step
    for entry in range(first, last):
        basket, fresh = holders.item[entry], holders.score[entry]
        for k in range(np.uint64(baskets.offsets[basket]), np.uint64(baskets.offsets[basket + 1])):
            other = np.uint32(baskets.item[k])
            if not busy:
                met[np.uint32(found)] = other
                found += sums[other, 0] == 0
            sums[other, 0] += np.float32(1)
            sums[other, 1] += min(fresh, baskets.score[k])
    for thing in range(np.uint64(len(sums) if busy else 0)):
        met[np.uint32(found)] = thing
        found += sums[thing, 0] != 0
    return found
