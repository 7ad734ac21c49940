"""Fallback: the best rated items. A few good reviews do not beat many."""

import numpy as np

from ..scored import Scored
from .hot import propose
from .interface import Source, Tables, Trigger

PRIOR = 10  # reviews at the log's mean, added to each item's own


def fit(source: Source) -> Tables | None:
    log = source.log
    if "rating" not in log.details.columns:
        return None
    rating = log.details["rating"].to_numpy()
    rated = np.flatnonzero(~np.isnan(rating) & (log.events.item >= 0))
    if not len(rated):
        return None
    item, stars = log.events.item[rated], rating[rated] - min(rating[rated].min(), 0)
    reviews = np.bincount(item)
    mean = (np.bincount(item, stars) + PRIOR * stars.mean()) / (reviews + PRIOR)
    items = np.flatnonzero(reviews)
    return Scored.grouped(np.zeros_like(items), items, mean[items], 1).best().named("ranking")


TRIGGER = Trigger(reason="well rated", needs="ratings", fit=fit, propose=propose, general=True)
