"""Real-time behaviour: what the user browsed, favourited or carted, and has not ordered since."""

from ...events.schema import Action
from .interface import Reach, Trigger

TRIGGER = Trigger(
    reason="looked at, and not ordered since",
    needs="clicks, favourites or carts",
    fit=lambda source: {} if (source.log.events.action < Action.ORDER).any() else None,
    propose=lambda asking, tables: Reach(asking.habits.scored(asking.habits.pending)),
)
