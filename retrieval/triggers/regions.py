"""Regions, for the triggers that go by place. A region is a name or a cell of the H3 grid; either has a 64-bit key."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ...storage.arrays import Array
from ...storage.hashing import hash_repeated
from ..scored import Scored
from .interface import Source

NOWHERE = np.uint64(0)


class Visits(NamedTuple):
    """Positive actions by region. One that has both a name and a cell is there twice."""

    keys: Array  # sorted; a region's number is its place here
    region: Array
    event: Array


def name_keys(names: pl.Series) -> Array:
    """Names match in any letter case."""
    return np.where(names.is_null().to_numpy(), NOWHERE, hash_repeated(names.str.strip_chars().str.to_lowercase()))


def asked_keys(names: Array) -> Array:
    """`name_keys` for a column of moments, which is most often empty."""
    given = names.tolist()
    return name_keys(pl.Series(values=given, dtype=pl.String)) if any(given) else np.zeros(len(given), np.uint64)


def cell_keys(places: Array, resolution: int) -> Array:
    keys, known = np.zeros(len(places), np.uint64), np.flatnonzero(~np.isnan(places).any(1))
    if len(known):
        from h3.api.basic_int import latlng_to_cell

        # Rounding to about 10 m bounds the calls by the area covered, not by the events.
        points, inverse = np.unique(
            np.round(places[known].astype(np.float64), 4).view(np.complex128), return_inverse=True
        )
        cells = np.array([latlng_to_cell(point.real, point.imag, resolution) for point in points.tolist()], np.uint64)
        keys[known] = cells[inverse.ravel()]
    return keys


def numbers_of(keys: Array, wanted: Array) -> Array:
    """Where the sorted `keys` hold each wanted one, or -1."""
    place = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[place] == wanted, place, -1).astype(np.int32)


def visits(source: Source, resolution: int) -> Visits:
    """An action takes place where the event says, or else where its item is."""
    log, by_item = source.log, name_keys(source.log.catalogue.table["region"])
    placeless = not (by_item.any() or log.catalogue.has_places or len(log.events.place) or "region" in log.details)
    chosen = np.zeros(0, np.int64) if placeless else source.chosen
    item = log.events.item[chosen]
    named = by_item[item]
    if "region" in log.details.columns:
        own = name_keys(log.details["region"])[chosen]
        named = np.where(own == NOWHERE, named, own)
    cell = cell_keys(log.catalogue.place, resolution)[item]
    if len(log.events.place):
        placed = np.flatnonzero(~np.isnan(log.events.place[chosen, 0]))
        cell[placed] = cell_keys(log.events.place[chosen[placed]], resolution)
    with_name, with_cell = np.flatnonzero(named), np.flatnonzero(cell)
    keys, region = np.unique(np.concatenate([named[with_name], cell[with_cell]]), return_inverse=True)
    return Visits(keys, region, chosen[np.concatenate([with_name, with_cell])])


def usual_regions(source: Source, found: Visits, keep: int) -> Scored:
    """Each user's regions, by how often and how lately they were there."""
    log = source.log
    fresh = source.freshness(log.events.time[found.event], 2)
    usual = Scored.of(log.user[found.event], found.region, fresh, len(log.users)).best(keep)
    return usual.rescored(np.sqrt(usual.score)).shares()
