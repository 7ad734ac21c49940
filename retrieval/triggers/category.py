"""What is hot in the categories that the user chooses from."""

import numpy as np

from ..scored import Scored
from .interface import Asking, Reach, Source, Tables, Trigger

CATEGORIES = 40
PER_CATEGORY = 50


def fit(source: Source) -> Tables | None:
    catalogue = source.log.catalogue
    items = np.flatnonzero((catalogue.category[:-1] >= 0) & (source.heat > 0))
    if not len(items):
        return None
    members = Scored.of(catalogue.category[items], items, source.heat[items], len(catalogue.categories))
    return members.shares().best(PER_CATEGORY).named("hot")


def propose(asking: Asking, tables: Tables) -> Reach:
    liked = asking.liked
    category = asking.catalogue.category[liked.item]
    filed = category >= 0
    interests = Scored.of(liked.row[filed], category[filed], liked.score[filed], len(asking))
    return Reach(interests.shares().best(CATEGORIES), Scored.read(tables, "hot"))


TRIGGER = Trigger(reason="popular in the user's categories", needs="categories", fit=fit, propose=propose)
