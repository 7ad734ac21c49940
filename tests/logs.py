"""Small made-up logs."""

import numpy as np
import polars as pl

from glsm.events.log import number_log
from glsm.events.scenes import SceneSettings
from glsm.events.schema import ACTION_NAMES, EVENTS, HOUR, ITEMS, USERS
from glsm.events.settings import EventSettings

START = 1_750_000_000_000_000


def numbered(rows, items=()):
    """A `Log` from rows with action names and times in microseconds."""
    rows = rows.to_dicts() if isinstance(rows, pl.DataFrame) else rows
    events = pl.DataFrame([row | {"action": ACTION_NAMES.index(row.get("action", "click"))} for row in rows], EVENTS)
    tables = pl.DataFrame(list(items), ITEMS), pl.DataFrame(schema=USERS)
    return number_log(events.lazy(), *tables, EventSettings(), SceneSettings())


def random_events(seed, users=12, items=40, events=600):
    """Skewed users and items, every kind of action, and many events that share an instant."""
    random = np.random.default_rng(seed)
    actions = ["click"] * 6 + ["order", "cart", "favorite", "impression", "dislike", "refund"]
    return pl.DataFrame(
        {
            "user": [f"u{int(users * x**2)}" for x in random.random(events)],
            "item": [f"i{int(items * x**1.5)}" for x in random.random(events)],
            "time": START + random.integers(0, events // 3, events) * HOUR // 3,
            "action": random.choice(actions, events),
        }
    )
