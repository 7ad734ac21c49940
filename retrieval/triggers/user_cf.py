"""User-based collaborative filtering: what users with the same items chose, by log-likelihood ratio."""

from ..likelihood import alike
from .interface import Source, Tables, Trigger, from_similar_users, similar_table

PER_ITEM = 256  # an item's latest users; pairs grow with its square


def fit(source: Source) -> Tables | None:
    audiences = source.pairs.transposed(source.log.n_items).best(PER_ITEM)
    return similar_table(alike(audiences, len(source.log.users), source.settings.neighbors // 2 + 1))


TRIGGER = Trigger(
    reason="chosen by similar users",
    needs="users who share items",
    fit=fit,
    propose=from_similar_users,
    similar="users",
)
