"""Searches that did not convert, times the items that each query leads to. The request's own query counts most.

An action belongs to the query that it carries, or else to the search before it in the same visit. A search has
converted once an order belongs to its query.
"""

import numpy as np

from ...events.log import Events
from ...events.schema import Action
from ...storage.arrays import Array, spans
from ...storage.compiled import kernel
from ..scored import Scored
from .interface import Asking, Reach, Source, Tables, Trigger
from .regions import asked_keys, name_keys, numbers_of

PER_QUERY = 100
PER_USER = 20
LOOK_BACK = 2000  # events
ASKED = 10.0


@kernel
def queries_of(events: Events, start: Array, end: Array, gap: float) -> Array:
    """The query that each event of these spans belongs to, or -1."""
    found, at = np.empty((end - start).sum(), np.int32), 0
    for row in range(len(start)):
        searched = -1
        for event in range(start[row], end[row]):
            if event > start[row] and events.time[event] - events.time[event - 1] > gap:
                searched = -1
            if events.action[event] == Action.SEARCH:
                searched = events.query[event]
            found[at] = events.query[event] if events.query[event] >= 0 else searched
            at += 1
    return found


def fit(source: Source) -> Tables | None:
    log, events = source.log, source.log.events
    if not len(log.numbering.queries):
        return None
    gap = float(log.numbering.settings.visit_gap)
    query = queries_of(events, log.offsets[:-1], log.offsets[1:], gap)
    led = source.chosen[query[source.chosen] >= 0]
    if not len(led):
        return None
    keys, row_of = np.unique(name_keys(log.numbering.queries.ids), return_inverse=True)
    weight = events.strength[led] * source.freshness(events.time[led], 2)
    items = Scored.of(row_of[query[led]], events.item[led], weight, len(keys)).shares().best(PER_QUERY)
    return {"keys": keys, "row_of": np.append(row_of, -1), "gap": np.array([gap]), **items.named("items")}


def propose(asking: Asking, tables: Tables) -> Reach:
    moments, events = asking.moments, asking.moments.events
    start = np.maximum(moments.start, moments.end - LOOK_BACK)
    event, offsets = spans(start, moments.end)
    # A query that is newer than the build has no items yet, and takes the last row.
    query = np.minimum(queries_of(events, start, moments.end, tables["gap"][0]), len(tables["row_of"]) - 1)
    mentions = Scored(offsets, tables["row_of"][query].astype(np.int32), np.zeros(len(event), np.float32))
    searched, ordered = (
        (events.action[event] == action) & (mentions.item >= 0) for action in (Action.SEARCH, Action.ORDER)
    )
    searches = mentions.where(searched)
    last_order = np.append(event[ordered], -1)[searches.find(mentions.where(ordered))]
    age = (moments.time[searches.row] - events.time[event[searched]]) / asking.half_life
    waiting = searches.rescored(np.exp2(-np.minimum(age, 60))).where(event[searched] > last_order).best(PER_USER)

    asked = numbers_of(tables["keys"], asked_keys(moments.query))
    rows = np.flatnonzero(asked >= 0)
    seeds = Scored.grouped(
        np.concatenate([waiting.row, rows]),
        np.concatenate([waiting.item, asked[rows]]),
        np.concatenate([waiting.score, np.full(len(rows), ASKED)]),
        len(asking),
    )
    return Reach(seeds, Scored.read(tables, "items"))


TRIGGER = Trigger(
    reason="matches a search of the user's", needs="searches followed by actions", fit=fit, propose=propose
)
