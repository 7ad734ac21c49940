"""SimRank on the user-item graph, in Jeh and Widom's (2002) bipartite form.

    s(A, B) = C / (|O(A)| |O(B)|) Σ s(c, d)   over A's items c and B's items d
    s(c, d) = C / (|I(c)| |I(d)|) Σ s(A, B)   over c's users A and d's users B
    s(x, x) = 1

Each step is two sparse products, whose rows are cut to their largest entries as they are made.
"""

import numpy as np

from ..scored import Scored
from .interface import Source, Tables, Trigger, from_similar_items, similar_table

DECAY = 0.8
PER_USER = 32
PER_ITEM = 64
KEEP = 24
ROUNDS = 2


def simrank(chosen: Scored, n_items: int, rounds: int, keep: int, decay: float = DECAY) -> Scored:
    """Each item's `keep` most similar others, from each user's `chosen` items."""
    users = chosen.rescored(np.ones(len(chosen.item))).shares()
    items = chosen.rescored(np.ones(len(chosen.item))).transposed(n_items).shares()
    to_users, to_items = users.transposed(n_items), items.transposed(chosen.n_rows)
    similar = Scored(np.arange(n_items + 1), np.arange(n_items, dtype=np.int32), np.ones(n_items, np.float32))
    for _ in range(rounds):
        similar = _step(items, _step(users, similar, to_users, keep, decay), to_items, keep, decay)
    return similar.blockwise(lambda part, first: part.where(part.item != first + part.row))


def _step(means: Scored, similar: Scored, back: Scored, keep: int, decay: float) -> Scored:
    """C · means · similar · meansᵀ, with ones on the diagonal."""

    def block(part: Scored, first: int) -> Scored:
        product = part.times(similar, 2 * keep).times(back, keep + 1)
        others = product.where(product.item != first + product.row)
        others, own = others.where(others.place < keep), first + np.arange(part.n_rows)
        starts = others.offsets[:-1]
        item, score = np.insert(others.item, starts, own), np.insert(decay * others.score, starts, 1)
        return Scored(others.offsets + np.arange(part.n_rows + 1), item, score)

    return means.blockwise(block)


def fit(source: Source) -> Tables | None:
    pairs, n_items = source.pairs, source.log.n_items
    shared = pairs.where(np.bincount(pairs.item)[pairs.item] > 1).best(PER_USER)
    bounded = shared.transposed(n_items).best(PER_ITEM).transposed(pairs.n_rows)
    similar = simrank(bounded, n_items, ROUNDS, KEEP)
    # SimRank is highest between the rarest items, which few would want.
    return similar_table(similar.rescored(similar.score * np.sqrt(source.heat[similar.item])))


TRIGGER = Trigger(
    reason="near the user's items in the user-item graph",
    needs="items that share users",
    fit=fit,
    propose=from_similar_items,
    from_items=True,
    similar="items",
)
