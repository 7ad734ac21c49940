"""Statistics of items and categories, as they stood at a build's end.

No window is set in days: a news log turns over in hours and a shop's in months. Decay follows the log's own pace
instead, with half-lives that are shares of its events.
"""

from typing import NamedTuple

import numpy as np

from ..events.catalogue import members
from ..events.log import Log
from ..storage.arrays import Array
from .local_graph import LocalGraphs
from .totals import DAY_PARTS, HALF_LIVES, item_totals, named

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


class Statistics(NamedTuple):
    """Each table ends with a row for the unknown. NaN means that there is nothing to go by."""

    item: Array  # [items + 1, STATISTICS]
    category: Array  # [categories + 1, STATISTICS + 1]; the extra column counts its items
    item_clock: Array  # [items + 1, DAY_PARTS + 2]: log lift in each part of the day, on weekdays, at weekends
    category_clock: Array


def statistics(log: Log, graphs: LocalGraphs) -> Statistics:
    category = log.catalogue.category
    filing, filed = members(category, len(log.catalogue.categories)), np.flatnonzero(category >= 0)
    sums, ages = item_totals(log, graphs)
    by_item, categories = named(sums), named(filing @ sums)
    for age, name, extreme in zip(ages.T, ("first", "last", "last_shown"), (np.fmax, np.fmin, np.fmin), strict=True):
        by_item[name], categories[name] = age, np.full(filing.shape[0], np.nan)
        extreme.at(categories[name], category[filed], age[filed])
    sizes = np.log1p(filing @ (by_item["chosen"] > 0).astype(np.float64))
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
