"""What each asking user has done with each item, from their events up to the moment, built or not."""

from typing import NamedTuple

import numpy as np

from ..events.log import Events
from ..events.moments import Moments
from ..events.schema import Action
from ..storage.arrays import Array
from ..storage.compiled import kernel
from .scored import Scored


class Habits(NamedTuple):
    """A row a moment, and an entry for each item with any event but an impression, in order of number.

    Decay runs from the user's latest such event, so someone who has been away keeps their tastes.
    """

    offsets: Array
    item: Array
    liked: Array  # positive actions, decayed
    ordered: Array  # orders, decayed
    pending: Array  # clicks, favourites and carts since the last order, decayed and weighted by strength
    latest: Array  # the place of the last positive action among the user's events, counted from one
    disliked: Array  # a dislike or low review with no later positive action

    def scored(self, score: Array) -> Scored:
        """The entries for which this column is positive."""
        return Scored(self.offsets, self.item, score).where(score > 0)

    def has(self, items: Scored) -> Array:
        """Whether the user has a history with each of these items."""
        return items.find(Scored(self.offsets, self.item, self.liked)) >= 0


def habits_at(moments: Moments, half_life: float) -> Habits:
    return Habits(*_habits(moments.events, moments.start, moments.end, half_life))


@kernel
def by_item(events: Events, start: int, end: int) -> Array:
    """The span's events on items, less impressions, in order of item and then of time."""
    keys, found = np.empty(end - start, np.int64), 0
    for event in range(start, end):
        if events.item[event] >= 0 and events.action[event] != Action.IMPRESSION:
            keys[found] = np.int64(events.item[event]) << 32 | (event - start)
            found += 1
    return (np.sort(keys[:found]) & 0xFFFFFFFF) + start


@kernel
def _habits(events: Events, start: Array, end: Array, half_life: float) -> tuple[Array, ...]:
    room = (end - start).sum()
    offsets, item, disliked = np.zeros(len(start) + 1, np.int64), np.empty(room, np.int32), np.zeros(room, np.bool_)
    liked, ordered = np.zeros(room, np.float32), np.zeros(room, np.float32)
    pending, latest = np.zeros(room, np.float32), np.zeros(room, np.float32)
    at = -1
    for row in range(len(start)):
        own = by_item(events, start[row], end[row])
        now = events.time[own.max()] if len(own) else 0
        disliked_at = ordered_at = np.iinfo(np.int64).min
        for k, event in enumerate(own):
            if k == 0 or events.item[event] != item[at]:
                at += 1
                item[at] = events.item[event]
                disliked_at = ordered_at = np.iinfo(np.int64).min
            time, action = events.time[event], events.action[event]
            if events.strength[event] > 0:
                fresh = np.exp2(max((time - now) / half_life, -60.0))
                liked[at] += fresh
                latest[at] = event - start[row] + 1
                disliked[at] &= time <= disliked_at
                if action == Action.ORDER:
                    ordered[at] += fresh
                    pending[at], ordered_at = 0, time
                elif action < Action.ORDER and time > ordered_at:
                    pending[at] += fresh * events.strength[event]
            elif action == Action.DISLIKE or action == Action.REVIEW:
                disliked[at], disliked_at = True, time
        offsets[row + 1] = at + 1
    n = at + 1
    return offsets, item[:n], liked[:n], ordered[:n], pending[:n], latest[:n], disliked[:n]
