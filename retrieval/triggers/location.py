"""Each region's hot lists, for visits and for orders, weighted over the user's current, home, work and usual places."""

import numpy as np

from ...events.catalogue import numeric
from ...events.schema import Action
from ...storage.arrays import Array
from ..scored import Scored
from .interface import Asking, Reach, Source, Tables, Trigger
from .regions import asked_keys, cell_keys, numbers_of, usual_regions, visits

CURRENT, HOME, WORK, USUAL = 3.0, 0.5, 0.5, 1.0
ADJACENT = 0.3  # a cell beside the current one, relative to it
PER_REGION = 100
PER_USER = 20


def fit(source: Source) -> Tables | None:
    log, grid = source.log, source.settings.grid
    found = visits(source, grid)
    if not len(found.keys):
        return None
    item, user = log.events.item[found.event], log.user[found.event]
    # Row 2r is region r's list for visits, and 2r + 1 its list for orders.
    row = 2 * found.region + (log.events.action[found.event] == Action.ORDER)
    # A regular's many visits would otherwise make their own haunt the region's favourite.
    _, pair, repeats = np.unique(user.astype(np.int64) << 32 | item, return_inverse=True, return_counts=True)
    weight = source.freshness(log.events.time[found.event], 2) / repeats[pair]
    hot = Scored.of(row, item, weight, 2 * len(found.keys)).best(PER_REGION)
    hot = hot.rescored(hot.score / np.sqrt(np.bincount(hot.row, hot.score)[hot.row]))

    usual, everyone = usual_regions(source, found, PER_USER), np.arange(len(log.users))
    parts = [(usual.row, usual.item, USUAL * usual.score)]
    for name, share in (("home", HOME), ("work", WORK)):
        region = numbers_of(found.keys, cell_keys(numeric(log.profiles, f"{name}_lat", f"{name}_lon")[:-1], grid))
        parts.append((everyone, region, np.full(len(everyone), share)))
    return {
        "keys": found.keys,
        "grid": np.array([grid]),
        **hot.named("hot"),
        **_joined(parts, len(everyone)).named("places"),
    }


def propose(asking: Asking, tables: Tables) -> Reach:
    from h3.api.basic_int import grid_ring

    moments, places = asking.moments, asking.users.times(Scored.read(tables, "places"))
    cells, rows = cell_keys(moments.place, int(tables["grid"][0])), np.arange(len(asking))
    parts = [(places.row, places.item, places.score)]
    for keys in (asked_keys(moments.region), cells):
        parts.append((rows, numbers_of(tables["keys"], keys), np.full(len(rows), CURRENT)))
    for row in np.flatnonzero(cells):
        ring = numbers_of(tables["keys"], np.array(grid_ring(int(cells[row]), 1), np.uint64))
        parts.append((np.full(len(ring), row), ring, np.full(len(ring), CURRENT * ADJACENT)))
    regions = _joined(parts, len(asking)).shares()
    lists = (2 * regions.item[:, None] + np.arange(2, dtype=np.int32)).ravel()
    return Reach(Scored(2 * regions.offsets, lists, np.repeat(regions.score, 2)), Scored.read(tables, "hot"))


def _joined(parts: list[tuple[Array, Array, Array]], n_rows: int) -> Scored:
    row, region, weight = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Scored.grouped(row[region >= 0], region[region >= 0], weight[region >= 0], n_rows)


TRIGGER = Trigger(
    reason="popular near the user's places",
    needs="a region, or lat and lon, on events or items",
    fit=fit,
    propose=propose,
)
