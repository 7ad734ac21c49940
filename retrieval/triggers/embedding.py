"""Neighbours, among the graph embeddings, of what the user has chosen lately."""

from .interface import Trigger
from .nearest import nearest, pool

TRIGGER = Trigger(
    reason="near the user's items among the graph embeddings",
    needs="users who went from one item to another",
    fit=lambda source: pool(source, source.build.vectors, lean=0.1),
    propose=lambda asking, tables: nearest(asking, tables, asking.seeds, asking.build.vectors),
)
