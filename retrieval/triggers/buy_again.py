"""What the user has ordered, the more often and the more lately the better."""

from ...events.schema import Action
from .interface import Reach, Trigger

TRIGGER = Trigger(
    reason="ordered before",
    needs="orders",
    fit=lambda source: {} if (source.log.events.action == Action.ORDER).any() else None,
    propose=lambda asking, tables: Reach(asking.habits.scored(asking.habits.ordered)),
)
