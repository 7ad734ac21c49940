"""Totals for each item, in one pass over a log. The statistics derive from them."""

import numpy as np

from ..events.log import Events, Log
from ..events.schema import SECOND, Action
from ..storage.arrays import Array
from ..storage.compiled import kernel
from .local_graph import LocalGraphs

HALF_LIVES = (1 / 1024, 1 / 256, 1 / 64, 1 / 16, 1 / 4)  # as shares of the log's events
RECENT = 2  # the one of them by which impressions, and their clicks, decay
PACE_STEPS = 4096
DAY_PARTS = 8  # of three hours each

SUMS = (
    *("chosen", "users", "repeaters", "orders", "negatives", "ratings", "stars", "repeats", "log_gaps"),
    *("shown", "clicked", "recent_shown", "recent_clicked"),
)
_CHOSEN, _USERS, _REPEATERS, _ORDERS, _NEGATIVES, _RATINGS, _STARS, _REPEATS, _LOG_GAPS = range(9)
_SHOWN, _CLICKED, _RECENT_SHOWN, _RECENT_CLICKED, _HOT = range(9, 14)
_CLOCK = _HOT + len(HALF_LIVES)
_WIDTH = _CLOCK + DAY_PARTS + 2
_ORDER, _IMPRESSION = int(Action.ORDER), int(Action.IMPRESSION)


def item_totals(log: Log, graphs: LocalGraphs) -> tuple[Array, Array]:
    """For each item and then the unknown: the sums that `named` names, and three ages in seconds.

    The ages are those of its first choice or impression, its last choice and its last impression, or NaN.
    """
    time = log.events.time
    marks = np.quantile(time[:: 1 + len(time) // 1_000_000], np.linspace(0, 1, PACE_STEPS)) if len(time) else time * 1.0
    newer = (1 - np.arange(PACE_STEPS + 1) / PACE_STEPS).astype(np.float32)
    decay = np.column_stack([np.exp2(-newer / half) for half in HALF_LIVES])
    rating = log.details["rating"].to_numpy(writable=True) if "rating" in log.details else np.zeros(0)
    # Clicks can only be set against impressions from the time when impressions were logged.
    shown_from = time[log.events.action == _IMPRESSION].min(initial=log.end + 1)
    gap = float(log.numbering.settings.visit_gap)
    sums, ages = _totals(log.events, log.offsets, graphs, rating, marks, decay, log.n_items, log.end, shown_from, gap)
    return sums, ages / SECOND


def named(sums: Array) -> dict[str, Array]:
    """`SUMS`; `hot`, choices under each half-life; `clock`, choices by part of the day, then by kind of day."""
    return dict(zip(SUMS, sums.T, strict=False)) | {"hot": sums[:, _HOT:_CLOCK], "clock": sums[:, _CLOCK:]}


@kernel
def _totals(
    events: Events, offsets: Array, graphs: LocalGraphs, rating: Array, marks: Array, decay: Array, n_items: int,
    end: int, shown_from: int, gap: float,
) -> tuple[Array, Array]:  # fmt: skip
    sums, ages = np.zeros((n_items + 1, _WIDTH)), np.full((n_items + 1, 3), np.nan)
    latest = np.full(n_items, -1, np.int64)  # the last event so far at which each item was chosen
    for user in range(len(offsets) - 1):
        for node in range(graphs.offsets[user], graphs.offsets[user + 1]):
            sums[graphs.item[node], _USERS] += 1
            sums[graphs.item[node], _REPEATERS] += graphs.count[node] > 1
        pace = 0
        for e in range(offsets[user], offsets[user + 1]):
            item, time = events.item[e], events.time[e]
            if item < 0:
                continue
            if pace < len(marks) and marks[pace] <= time:
                pace = np.searchsorted(marks, time, side="right")
            sums[item, _ORDERS] += events.action[e] == _ORDER
            sums[item, _NEGATIVES] += events.strength[e] < 0
            if len(rating) and not np.isnan(rating[e]):
                sums[item, _RATINGS] += 1
                sums[item, _STARS] += rating[e]
            if events.action[e] == _IMPRESSION:
                sums[item, _SHOWN] += 1
                sums[item, _RECENT_SHOWN] += decay[pace, RECENT]
                ages[item, 0], ages[item, 2] = np.fmax(ages[item, 0], end - time), np.fmin(ages[item, 2], end - time)
            if events.strength[e] <= 0:
                continue
            ages[item, 0], ages[item, 1] = np.fmax(ages[item, 0], end - time), np.fmin(ages[item, 1], end - time)
            sums[item, _CHOSEN] += 1
            sums[item, _CLOCK + events.hour[e] % 24 // 3] += 1
            sums[item, _CLOCK + DAY_PARTS + (events.hour[e] >= 5 * 24)] += 1
            for half in range(len(HALF_LIVES)):
                sums[item, _HOT + half] += decay[pace, half]
            if time >= shown_from:
                sums[item, _CLICKED] += 1
                sums[item, _RECENT_CLICKED] += decay[pace, RECENT]
            if latest[item] >= offsets[user] and time - events.time[latest[item]] > gap:  # back in a later visit
                sums[item, _REPEATS] += 1
                sums[item, _LOG_GAPS] += np.log((time - events.time[latest[item]]) / SECOND)
            latest[item] = e
    return sums, ages
