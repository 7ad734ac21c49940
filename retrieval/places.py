"""Where a user has been, lives and works: from the users table, or mined from their events."""

import numpy as np

from ..events.catalogue import EARTH_KM, Catalogue, numeric
from ..events.log import Events
from ..events.moments import Moments
from ..storage.arrays import Array
from ..storage.compiled import kernel

PLACES = ("current", "last", "usual", "home", "work")
MINED_EVENTS = 96
SCANNED_EVENTS = 2000


def user_places(moments: Moments, catalogue: Catalogue) -> Array:
    """Lat and lon [requests, PLACES, 2], NaN where unknown. An event with no place of its own is at its item's."""
    places = _mine(moments.events, moments.start, moments.end, catalogue.place)
    places[:, 0] = moments.place
    given = numeric(moments.profile, "home_lat", "home_lon", "work_lat", "work_lon")[:-1].reshape(-1, 2, 2)
    places[:, 3:] = np.where(np.isnan(given), places[:, 3:], given)
    return places


@kernel
def _mine(events: Events, start: Array, end: Array, item_place: Array) -> Array:
    """Each mined place is the visited one with most visits around it: at any hour, out of and in working hours."""
    places = np.full((len(start), len(PLACES), 2), np.nan, np.float32)
    lat, lon = np.empty(MINED_EVENTS, np.float32), np.empty(MINED_EVENTS, np.float32)
    working = np.empty(MINED_EVENTS, np.float32)
    for row in range(len(start)):
        n = 0
        for e in range(end[row] - 1, max(start[row], end[row] - SCANNED_EVENTS) - 1, -1):
            placed = len(events.place) and not np.isnan(events.place[e, 0])
            at = events.place[e] if placed else item_place[events.item[e]]
            if events.strength[e] > 0 and not np.isnan(at[0] + at[1]):
                lat[n], lon[n], working[n] = at[0], at[1], events.hour[e] < 5 * 24 and 9 <= events.hour[e] % 24 < 18
                n += 1
                if n == MINED_EVENTS:
                    break
        if n:
            places[row, 1, 0], places[row, 1, 1] = lat[0], lon[0]
        best = np.zeros(len(PLACES))
        for i in range(n):
            north = np.float32(np.radians(EARTH_KM))
            east = north * np.float32(np.cos(np.radians(lat[i])))
            around = at_work = np.float32(0)
            for j in range(n):
                near = np.float32(1) / (
                    np.float32(1) + ((lat[i] - lat[j]) * north) ** 2 + ((lon[i] - lon[j]) * east) ** 2
                )
                around += near
                at_work += near * working[j]
            for place, density in ((2, around), (4, at_work) if working[i] else (3, around - at_work)):
                if density > best[place]:
                    best[place], places[row, place, 0], places[row, place, 1] = density, lat[i], lon[i]
    return places
