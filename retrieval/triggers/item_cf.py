"""Item-based collaborative filtering: items that the same users chose, by log-likelihood ratio."""

from ..likelihood import alike
from .interface import Source, Tables, Trigger, from_similar_items, similar_table

PER_USER = 256  # a user's latest items; pairs grow with its square


def fit(source: Source) -> Tables | None:
    similar = alike(source.pairs.best(PER_USER), source.log.n_items, source.settings.neighbors)
    # G² grows with an item's popularity. Its root keeps a user's commonest items from drowning the rest.
    return similar_table(similar.rescored(similar.score**0.5))


TRIGGER = Trigger(
    reason="chosen by people who chose the same items",
    needs="items that share users",
    fit=fit,
    propose=from_similar_items,
    from_items=True,
    similar="items",
)
