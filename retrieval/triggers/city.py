"""Fallback: what is hot in the request's city."""

import numpy as np

from ...storage.arrays import Array
from ..scored import Scored
from .interface import Asking, Fallback, Source, Tables, Trigger
from .regions import asked_keys, cell_keys, name_keys, numbers_of

RESOLUTIONS = (4, 6)  # cells about 50 and 7 km across; the finer decides where it has items


def fit(source: Source) -> Tables | None:
    log, catalogue = source.log, source.log.catalogue
    named = name_keys(catalogue.table["city"])
    items = np.flatnonzero(named)
    if not len(items):
        return None
    names, city = np.unique(named[items], return_inverse=True)
    # A request finds its city by the city's name, by a region's, or by a cell, whichever most of its items are in.
    clues = [named, name_keys(catalogue.table["region"]), *(cell_keys(catalogue.place, size) for size in RESOLUTIONS)]
    keys, clue = np.unique(np.concatenate([column[items] for column in clues]), return_inverse=True)
    by_key = _commonest(clue, np.tile(city, len(clues)), len(keys))
    by_key[keys == 0] = -1
    visited = numbers_of(names, named)[source.pairs.item]
    by_user = _commonest(source.pairs.row[visited >= 0], visited[visited >= 0], len(log.users) + 1)
    rankings = Scored.grouped(city, items, source.heat[items], len(names)).best()
    return {"keys": keys, "by_key": np.append(by_key, -1), "by_user": by_user, **rankings.named("ranking")}


def _commonest(row: Array, value: Array, n_rows: int) -> Array:
    best = Scored.of(row, value, np.ones(len(row)), n_rows).best(1)
    commonest = np.full(n_rows, -1, np.int32)
    commonest[best.row] = best.item
    return commonest


def propose(asking: Asking, tables: Tables) -> Fallback:
    moments = asking.moments
    city = tables["by_user"][moments.user]
    for keys in (*(cell_keys(moments.place, size) for size in RESOLUTIONS), asked_keys(moments.region)):
        found = tables["by_key"][numbers_of(tables["keys"], keys)]
        city = np.where(found < 0, city, found)
    return Fallback(Scored.read(tables, "ranking"), city)


TRIGGER = Trigger(reason="popular in the city", needs="a city on items", fit=fit, propose=propose)
