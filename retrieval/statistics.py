"""Statistics of items and categories, as they stood at a build's end.

No window is set in days: a news log turns over in hours and a shop's in months. Decay follows the log's own pace
instead, with half-lives that are shares of its events.
"""

from typing import NamedTuple

import numpy as np

from ..events.log import Log
from ..events.schema import SECOND, Action
from ..storage.arrays import Array
from .local_graph import LocalGraphs

HALF_LIVES = (1 / 1024, 1 / 256, 1 / 64, 1 / 16, 1 / 4)
PACE_STEPS = 4096
STATISTICS = (
    "share",
    "users",
    "repeat_rate",
    "order_rate",
    "negative_rate",
    "rating",
    "age",
    "idle",
    "interval",
    "shown",
    "shown_idle",
    "ctr",
    "recent_shown",
    "recent_ctr",
    *(f"hot_{i}" for i in range(len(HALF_LIVES))),
)
DAY_PARTS = 8  # of three hours each


class Statistics(NamedTuple):
    """Each table ends with a row for the unknown. NaN means that there is nothing to go by."""

    item: Array  # [items + 1, STATISTICS]
    category: Array  # [categories + 1, STATISTICS + 1]; the extra column counts its items
    item_clock: Array  # [items + 1, DAY_PARTS + 2]: log lift in each part of the day, on weekdays, at weekends
    category_clock: Array


def statistics(log: Log, graphs: LocalGraphs) -> Statistics:
    n_categories = len(log.catalogue.categories)
    category = log.catalogue.category
    age = _ages(log.events.time)
    by_item = _sums(log, graphs, age)

    def by_category(values: Array, reduce: np.ufunc = np.add, start: float = 0) -> Array:
        totals = np.full((n_categories + 1, *values.shape[1:]), start, np.float64)
        filed = np.flatnonzero(category >= 0)
        reduce.at(totals, category[filed], values[filed])
        return totals

    extremes = {"first": (np.fmax, np.nan), "last": (np.fmin, np.nan), "last_shown": (np.fmin, np.nan)}
    categories = {name: by_category(values, *extremes.get(name, ())) for name, values in by_item.items()}
    sizes = np.log1p(by_category((by_item["chosen"] > 0).astype(np.float64)))
    overall = by_item["clock"].sum(0, keepdims=True) + 1
    overall = overall / overall[:, :DAY_PARTS].sum()
    category_clock = _smoothed(categories["clock"], overall)
    item_clock = _smoothed(by_item["clock"], category_clock[category])
    return Statistics(
        _table(by_item),
        np.column_stack([_table(categories), sizes]).astype(np.float32),
        np.log(item_clock / overall).astype(np.float32),
        np.log(category_clock / overall).astype(np.float32),
    )


def _ages(time: Array) -> Array:
    """For each event, the share of the log that is newer."""
    if not len(time):
        return np.zeros(0, np.float32)
    marks = np.quantile(time[:: 1 + len(time) // 1_000_000], np.linspace(0, 1, PACE_STEPS))
    return (1 - np.searchsorted(marks, time, side="right") / PACE_STEPS).astype(np.float32)


def _sums(log: Log, graphs: LocalGraphs, age: Array) -> dict[str, Array]:
    """Totals for each item, from which both tables derive."""
    events, rows = log.events, log.n_items + 1
    chosen, shown = np.flatnonzero(events.strength > 0), np.flatnonzero(events.action == Action.IMPRESSION)
    ago = (log.end - events.time) / SECOND

    def total(where: Array, weights: Array | None = None) -> Array:
        return np.bincount(events.item[where], weights, rows).astype(np.float64)

    def extreme(where: Array, reduce: np.ufunc) -> Array:
        found = np.full(rows, np.nan)
        reduce.at(found, events.item[where], ago[where])
        return found

    rating = log.details["rating"].to_numpy() if "rating" in log.details.columns else np.zeros(0)
    rated = np.flatnonzero(~np.isnan(rating))
    rated = rated[events.item[rated] >= 0]
    # Clicks can only be set against impressions from the time when impressions were logged.
    counted = chosen[events.time[chosen] >= events.time[shown].min()] if len(shown) else shown
    repeats = _repeat_gaps(log, chosen)
    hour, cell = events.hour[chosen].astype(np.int64), events.item[chosen].astype(np.int64) * (DAY_PARTS + 2)
    clock = sum(
        np.bincount(cell + part, minlength=rows * (DAY_PARTS + 2))
        for part in (hour % 24 // 3, DAY_PARTS + (hour >= 5 * 24))
    )
    return {
        "chosen": total(chosen),
        "users": np.bincount(graphs.item, minlength=rows).astype(np.float64),
        "repeaters": np.bincount(graphs.item, graphs.count > 1, rows),
        "orders": total(np.flatnonzero(events.action == Action.ORDER)),
        "negatives": total(np.flatnonzero(events.strength < 0)),
        "ratings": total(rated),
        "stars": total(rated, rating[rated]),
        "first": extreme(np.concatenate([chosen, shown]), np.fmax),
        "last": extreme(chosen, np.fmin),
        "last_shown": extreme(shown, np.fmin),
        "repeats": total(repeats[0]),
        "log_gaps": total(*repeats),
        "shown": total(shown),
        "clicked": total(counted),
        "recent_shown": total(shown, np.exp2(-age[shown] / HALF_LIVES[2])),
        "recent_clicked": total(counted, np.exp2(-age[counted] / HALF_LIVES[2])),
        "hot": np.column_stack([total(chosen, np.exp2(-age[chosen] / half)) for half in HALF_LIVES]),
        "clock": np.reshape(clock, (rows, -1)).astype(np.float64),
    }


def _repeat_gaps(log: Log, chosen: Array) -> tuple[Array, Array]:
    """The events at which a user came back to an item in a later visit, and the log of the seconds since."""
    pair = log.user[chosen].astype(np.int64) << 32 | log.events.item[chosen]
    order = np.argsort(pair, kind="stable")
    gaps = np.diff(log.events.time[chosen[order]]) / SECOND
    again = (np.diff(pair[order]) == 0) & (gaps > log.numbering.settings.visit_gap / SECOND)
    return chosen[order[1:][again]], np.log(gaps[again])


def _smoothed(counts: Array, prior: Array) -> Array:
    shares: Array = (counts + 10 * prior) / (counts[:, :DAY_PARTS].sum(1, keepdims=True) + 10)
    return shares


def _table(sums: dict[str, Array]) -> Array:
    def rate(part: str, whole: str, prior: float) -> Array:
        """A ratio drawn towards the log's own, as if there were `prior` more cases."""
        overall = sums[part].sum() / sums[whole].sum() if sums[whole].any() else np.nan
        smoothed: Array = (sums[part] + prior * overall) / (sums[whole] + prior)
        return smoothed

    def share(counts: Array) -> Array:
        """Relative to the mean of those in use, so that the figure does not grow with the log."""
        used = sums["chosen"] + sums["shown"] > 0
        mean = counts[used].mean(0) if used.any() else 1
        relative: Array = np.log(counts / np.maximum(mean, 1e-9) + 0.01)
        return relative

    columns = [
        share(sums["chosen"]),
        np.log1p(sums["users"]),
        rate("repeaters", "users", 3),
        rate("orders", "chosen", 5),
        rate("negatives", "chosen", 10),
        rate("stars", "ratings", 3),
        sums["first"],
        sums["last"],
        rate("log_gaps", "repeats", 2),
        share(sums["shown"]),
        sums["last_shown"],
        rate("clicked", "shown", 20),
        share(sums["recent_shown"]),
        rate("recent_clicked", "recent_shown", 10),
        share(sums["hot"]),
    ]
    return np.column_stack(columns).astype(np.float32)
