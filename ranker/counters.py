"""Counts and recencies in a user's own events: user × item, user × category, and the user alone.

They read every event before the moment, built or not, up to a bound that keeps a request's cost level.
"""

import numpy as np

from ..events.log import Events
from ..events.moments import Moments
from ..events.schema import DAY, SECOND, Action
from ..storage.arrays import Array
from ..storage.compiled import kernel
from ..storage.slots import new_slots, slot_of

SCANNED_EVENTS = 4000
PAIR_COLUMNS = (
    "share", "visit_share", "hour_share", "count", "visits", "since", "since_first", "visits_since", "events_since",
    "last_2_visits", "last_8_visits", "last_32_visits", "last_3_days", "last_30_days", "due", "visit_rate",
    "weekday_share", "favorites", "carts", "orders", "negatives", "impressions", "since_impression", "last_strength",
)  # fmt: skip
USER_COLUMNS = (
    "events", "visits", "variety", "since", "tenure", "visit_size", "order_share", "impressions", "price", "this_visit"
)  # fmt: skip
(
    _COUNT, _VISITS, _LAST, _FIRST, _LAST_VISIT, _FIRST_VISIT, _EVENTS_SINCE, _V2, _V8, _V32, _D3, _D30, _HOUR,
    _WEEKDAY, _FAVORITES, _CARTS, _ORDERS, _NEGATIVES, _IMPRESSIONS, _LAST_IMPRESSION, _LAST_STRENGTH, _SUMS,
) = range(22)  # fmt: skip
_IMPRESSION, _FAVORITE, _ORDER = int(Action.IMPRESSION), int(Action.FAVORITE), int(Action.ORDER)
_HOUR_NEARNESS = np.exp(3 * (np.cos(np.arange(24) * np.pi / 12) - 1))


def pair_counters(moments: Moments, offsets: Array, items: Array, key: Array, gap: int) -> Array:
    """[candidates, PAIR_COLUMNS] over the events whose item has the candidate's `key`; a key below 0 matches none."""
    return _pairs(moments.events, moments.start, moments.end, moments.time, moments.hour, offsets, items, key, gap)


def user_counters(moments: Moments, price: Array, gap: int) -> Array:
    """[requests, USER_COLUMNS]. `price` is the mean log price of what the user chose: their spending level."""
    return _users(moments.events, moments.start, moments.end, moments.time, price, gap)


@kernel
def _pairs(
    events: Events,
    start: Array,
    end: Array,
    time: Array,
    hour: Array,
    offsets: Array,
    items: Array,
    key: Array,
    gap: int,
) -> Array:
    out = np.empty((len(items), len(PAIR_COLUMNS)), np.float32)
    for r in range(len(start)):
        table = new_slots(offsets[r + 1] - offsets[r])
        sums, whole = np.zeros((offsets[r + 1] - offsets[r] + 1, _SUMS)), np.zeros(_SUMS)
        owner = np.full(len(table), -1)  # each key's row of `sums`; the last row stays empty
        for row in range(offsets[r], offsets[r + 1]):
            if key[items[row]] >= 0:
                slot = slot_of(table, key[items[row]])
                table[slot], owner[slot] = key[items[row]], row - offsets[r]
        visit, later, decay = 0, np.int64(0), np.zeros(5)
        for e in range(end[r] - 1, max(start[r], end[r] - SCANNED_EVENTS) - 1, -1):
            age, chosen = time[r] - events.time[e], events.strength[e] > 0
            near, weekday = 0.0, False
            if chosen:
                if visit == 0 or later - events.time[e] > gap:
                    decay[0], decay[1], decay[2] = 0.5 ** (visit / 2), 0.5 ** (visit / 8), 0.5 ** (visit / 32)
                    decay[3], decay[4] = 0.5 ** (age / (3 * DAY)), 0.5 ** (age / (30 * DAY))
                    visit += 1
                    for k in range(5):
                        whole[_V2 + k] += decay[k]
                later = events.time[e]
                near = _HOUR_NEARNESS[(np.int64(events.hour[e]) - np.int64(hour[r])) % 24]
                weekday = events.hour[e] // 24 == hour[r] // 24
                whole[_COUNT] += 1
                whole[_HOUR] += near
                whole[_WEEKDAY] += weekday
            found = owner[slot_of(table, key[events.item[e]])]
            if found < 0:
                continue
            own = sums[found]
            if own[_LAST_STRENGTH] == 0:
                own[_LAST_STRENGTH] = events.strength[e]
            if chosen:
                if own[_COUNT] == 0:
                    own[_LAST], own[_LAST_VISIT], own[_EVENTS_SINCE] = age, visit, whole[_COUNT]
                if own[_FIRST_VISIT] != visit:
                    own[_VISITS] += 1
                    for k in range(5):
                        own[_V2 + k] += decay[k]
                own[_FIRST], own[_FIRST_VISIT] = age, visit
                own[_COUNT] += 1
                own[_HOUR] += near
                own[_WEEKDAY] += weekday
                if _FAVORITE <= events.action[e] <= _ORDER:
                    own[_FAVORITES + events.action[e] - _FAVORITE] += 1
            elif events.strength[e] < 0:
                own[_NEGATIVES] += 1
            elif events.action[e] == _IMPRESSION:
                if own[_IMPRESSIONS] == 0:
                    own[_LAST_IMPRESSION] = age
                own[_IMPRESSIONS] += 1
        whole[_VISITS] = visit
        for row in range(offsets[r], offsets[r + 1]):
            _describe(sums[owner[slot_of(table, key[items[row]])]], whole, out[row])
    return out


@kernel
def _rate(part: float, whole: float) -> float:
    """On a log scale that is 0 for none."""
    return np.log1p(100 * part / (whole + 1)) if part else 0.0


@kernel
def _describe(own: Array, whole: Array, out: Array) -> None:
    for column in range(len(out)):
        out[column] = 0
    out[5] = out[6] = out[7] = out[8] = out[14] = out[22] = np.nan
    if own[_COUNT]:
        out[0], out[1] = _rate(own[_COUNT], whole[_COUNT]), _rate(own[_VISITS], whole[_VISITS])
        out[2] = _rate(own[_HOUR], whole[_HOUR])
        out[3], out[4] = np.log1p(own[_COUNT]), np.log1p(own[_VISITS])
        out[5], out[6] = np.log1p(own[_LAST] / SECOND), np.log1p(own[_FIRST] / SECOND)
        out[7], out[8] = np.log(own[_LAST_VISIT]), np.log(own[_EVENTS_SINCE])
        for k in range(5):
            out[9 + k] = _rate(own[_V2 + k], whole[_V2 + k])
        if own[_VISITS] > 1:  # the time since, against the user's usual interval
            out[14] = np.log((own[_LAST] + SECOND) * (own[_VISITS] - 1) / (own[_FIRST] - own[_LAST] + SECOND))
        out[15], out[16] = (own[_VISITS] - 1) / own[_FIRST_VISIT], _rate(own[_WEEKDAY], whole[_WEEKDAY])
    for k in range(5):
        if own[_FAVORITES + k]:
            out[17 + k] = np.log1p(own[_FAVORITES + k])
    if own[_IMPRESSIONS]:
        out[22] = np.log1p(own[_LAST_IMPRESSION] / SECOND)
    out[23] = own[_LAST_STRENGTH]


@kernel
def _users(events: Events, start: Array, end: Array, time: Array, price: Array, gap: int) -> Array:
    out = np.full((len(start), len(USER_COLUMNS)), np.nan, np.float32)
    for r in range(len(start)):
        first = max(start[r], end[r] - SCANNED_EVENTS)
        table = new_slots(end[r] - first)
        count = visits = distinct = orders = impressions = priced = this_visit = 0
        spent, later = 0.0, time[r]
        for e in range(end[r] - 1, first - 1, -1):
            impressions += events.action[e] == _IMPRESSION
            if events.strength[e] > 0:
                if count == 0:
                    out[r, 3] = np.log1p((time[r] - events.time[e]) / SECOND)
                visits += later - events.time[e] > gap
                this_visit += visits == 0
                later = events.time[e]
                count += 1
                orders += events.action[e] == _ORDER
                slot = slot_of(table, events.item[e])
                distinct += table[slot] == -1
                table[slot] = events.item[e]
                if not np.isnan(price[events.item[e]]):
                    spent += np.log1p(max(price[events.item[e]], 0))
                    priced += 1
        out[r, 0], out[r, 1], out[r, 7], out[r, 9] = (
            np.log1p(count),
            np.log1p(visits),
            np.log1p(impressions),
            np.log1p(this_visit),
        )
        if count:
            out[r, 2], out[r, 4] = distinct / count, np.log1p((time[r] - later) / SECOND)
            out[r, 5], out[r, 6] = np.log(count / max(visits, 1)), orders / count
        if priced:
            out[r, 8] = spent / priced
    return out
