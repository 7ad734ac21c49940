"""A log with planted answers: five towns, each with its own users, items, category, place, query and review word."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from glsm.events.log import number_log
from glsm.events.moments import moments_in
from glsm.events.scenes import SceneSettings
from glsm.events.schema import DAY, EVENTS, ITEMS, SECOND, USERS, Action
from glsm.events.settings import EventSettings
from glsm.retrieval.embedding import EmbeddingSettings
from glsm.retrieval.funnel import Proposals, stock
from glsm.retrieval.making import Kept, Recipe, make_build
from glsm.retrieval.rules import Filters
from glsm.retrieval.settings import RetrievalSettings
from glsm.retrieval.triggers.interface import Asking
from glsm.retrieval.triggers.registry import fit_triggers
from glsm.retrieval.triggers.settings import FunnelSettings

TOWNS = ["ash", "birch", "cedar", "damson", "elder"]
START = 1_700_000_000 * SECOND
RECIPE = Recipe(RetrievalSettings(), EmbeddingSettings(tokens=20_000), None, 0)
SETTINGS = FunnelSettings()


def table(rows, schema):
    given = pl.DataFrame(rows, infer_schema_length=None)
    return given.with_columns(
        (pl.col(name) if name in given else pl.lit(None)).cast(kind).alias(name) for name, kind in schema.items()
    ).head(len(rows))


def event(user, item, day, action=Action.CLICK, **more):
    return {"user": user, "item": item, "time": START + int(day * DAY), "action": int(action), **more}


def build_of(events, items=(), users=(), previous=None):
    log = number_log(
        table(events, EVENTS).lazy(), table(items, ITEMS), table(users, USERS), EventSettings(), SceneSettings()
    )
    build = make_build(log, RECIPE, previous and Kept.of(previous))
    return replace(build, triggers=fit_triggers(build, SETTINGS, previous))


def town_items():
    return [
        {"item": f"{town}{k}", "category": town, "city": town.title(), "lat": 10.0 + t, "lon": 20 + k / 1e4, "price": k}
        for t, town in enumerate(TOWNS)
        for k in range(16)
    ]


def town_events():
    """Each user tries eight of their town's items. `ash0` is rated best, and `craze` is the latest fashion."""
    random, events = np.random.default_rng(0), []
    for town in TOWNS:
        for user in (f"{town}-{k}" for k in range(20)):
            for item in (f"{town}{k}" for k in random.permutation(16)[:8]):
                day = random.uniform(0, 50)
                events += [event(user, None, day, Action.SEARCH, query=town), event(user, item, day + 0.001)]
                events.append(event(user, item, day + 0.002, Action.ORDER))
                stars = 5 if item == "ash0" else 3
                events.append(event(user, item, day + 0.1, Action.REVIEW, rating=stars, text=f"It was so {town}y"))
    events += [event(f"passer-{k}", "craze", 51) for k in range(30)]
    # One user has left an item in the cart, ordered another three times, and searched in vain.
    events += [event("birch-0", "birch15", 50.5, Action.CART)]
    events += [event("birch-0", "birch14", day, Action.ORDER) for day in (48, 49, 50)]
    return [*events, event("birch-0", None, 50.9, Action.SEARCH, query="Birch")]


@cache
def towns():
    return build_of(town_events(), town_items())


def proposals_for(build, users, settings=SETTINGS, successors=None, **context):
    numbers = build.log.users.numbers(users)
    moments = moments_in(build.log, numbers, np.full(len(users), build.end + 1))
    given = {
        name: np.array([value] * len(users), np.float32 if name == "place" else object)
        for name, value in context.items()
    }
    return Proposals(Asking(build, build.log.catalogue, replace(moments, **given), settings, successors))


def gate_for(proposals, **filters):
    asking = proposals.asking
    return proposals.gate(stock(asking.build, asking.catalogue, asking.settings.rules), Filters(**filters))


def named(build, lists):
    return [build.log.catalogue.items.names(items) for items in np.split(lists.item, lists.offsets[1:-1])]


def proposed(build, trigger, user, depth=5, filters=None, **context):
    proposals = proposals_for(build, [user], **context)
    return named(build, proposals.lists(gate_for(proposals, **filters or {}), depth)[trigger])[0]
