"""The user's whole history, projected on the low-rank factors of who chose what."""

from .interface import Trigger
from .nearest import nearest, pool

TRIGGER = Trigger(
    reason="fits the user's overall taste",
    needs="items that share users",
    fit=lambda source: pool(source, source.build.spaces.item_factors, lean=0.5),
    propose=lambda asking, tables: nearest(asking, tables, asking.liked, asking.build.spaces.item_factors),
)
