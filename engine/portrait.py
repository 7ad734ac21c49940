"""One user at a glance, for the console: their interests, their recent scenes and their explained list."""

from typing import Any

import numpy as np

from ..events.requests import format_time
from ..events.schema import ACTION_NAMES, DAY, Action
from .context import request_row
from .engine import Engine
from .served import now

LENGTH = 8
SUGGESTED = 30
STALE = 7 * DAY


def busy_users(engine: Engine) -> list[str]:
    """Some users with much history."""
    log = engine.present().build.log
    return log.users.names(np.argsort(-np.diff(log.offsets), kind="stable")[:SUGGESTED])


def portrait(engine: Engine, user: str, new_only: bool) -> dict[str, Any]:
    """A log that has stood still for a week is shown as it ended, since by now its users have no recent history."""
    present, zone = engine.present(), engine.settings.events.time_zone
    ended = now() - present.newest > STALE
    time = format_time(present.newest + 1 if ended else engine.default_time(present, user), zone)
    return {
        "ended": ended,
        "list": engine.recommend(user, LENGTH, new_only=new_only, explain=True, time=time),
        "centers": engine.retrieve(user, hops=1, time=time)["centers"],
        "recent": _recent(engine, user, time),
    }


def _recent(engine: Engine, user: str, time: str) -> list[dict[str, Any]]:
    """The actions that make the short-term history, newest first."""
    present, zone = engine.present(), engine.settings.events.time_zone
    moment, scenes = present.moments(request_row(user, {"time": time}, zone)), present.build.log.numbering.scenes
    rows = np.arange(moment.end[0] - 1, moment.start[0] - 1, -1)
    acted = (moment.events.action[rows] != Action.IMPRESSION) & (moment.events.item[rows] >= 0)
    events = moment.events.take(rows[acted][: engine.settings.ranker.short_term])
    columns = {
        "item": present.catalogue.items.names(events.item),
        "title": present.catalogue.titles(events.item),
        "action": [ACTION_NAMES[action] for action in events.action],
        "scene": [scenes.ids[scene] if scene >= 0 else "other" for scene in events.scene.tolist()],
        "time": [format_time(time, zone) for time in events.time],
        "built": (events.time <= present.build.end).tolist(),
    }
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
