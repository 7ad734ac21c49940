"""Similarity by log-likelihood ratio (Dunning 1993).

Of N baskets, a hold the one thing, b the other and k both. With f(x) = x ln x:

    G² = 2 [f(k) + f(a-k) + f(b-k) + f(N-a-b+k) - f(a) - f(N-a) - f(b) - f(N-b) + f(N)]

Only positive associations count: k N > a b.
"""

import numpy as np

from ..storage.arrays import Array
from ..storage.compiled import kernel
from ..storage.executor import in_threads
from .scored import Scored, sort_key, write_best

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
    met, keys = np.empty(len(count) + 1, np.uint32), np.empty(3 * keep, np.int64)
    for one in range(first, last):
        found = 0
        for entry in range(holders.offsets[one], holders.offsets[one + 1]):
            basket, fresh = holders.item[entry], holders.score[entry]
            for k in range(np.uint64(baskets.offsets[basket]), np.uint64(baskets.offsets[basket + 1])):
                other = np.uint32(baskets.item[k])
                met[np.uint32(found)] = other
                found += sums[other, 0] == 0
                sums[other, 0] += np.float32(1)
                sums[other, 1] += min(fresh, baskets.score[k])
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
            if held == len(keys):
                # Most pairs then fail the test above, and are never sorted.
                keys[:] = np.partition(keys, keep - 1)
                held, floor = (
                    keep,
                    np.float64(np.int32(0x7FFFFFFF - (keys[keep - 1] >> 32)).view(np.float32)) * 1.000001,
                )
        offsets[one - first + 1] = write_best(keys[:held], keep, item, score, offsets[one - first])
    return offsets, item[: offsets[-1]], score[: offsets[-1]]
