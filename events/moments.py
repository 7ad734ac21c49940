"""Moments: who asks, when and where, with the history that was known by then."""

from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from ..storage.arrays import Array
from ..storage.compiled import kernel
from .log import Events, Log


@dataclass(frozen=True)
class Moments:
    """One entry a request. Training and serving both describe their requests this way."""

    user: Array  # int32, the user's number in the build, or UNKNOWN
    time: Array  # int64
    hour: Array  # uint8, local hour of the week
    scene: Array  # int32
    place: Array  # float32 [requests, 2]: lat and lon, or NaN
    region: Array  # objects: text or None
    query: Array  # the same
    device: Array  # the same
    profile: pl.DataFrame  # the user's row of the users table, or nulls
    start: Array  # int64: the user's events before `time`, built or not, are start:end of `events`, oldest first
    end: Array
    events: Events

    def __len__(self) -> int:
        return len(self.user)

    def take(self, rows: Array | slice) -> "Moments":
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self) if f.name != "events"})


def moments_in(log: Log, user: Array, time: Array) -> Moments:
    """Requests by users of `log` that give no context but their time."""
    start, nothing = log.offsets[user], np.full(len(user), None)
    end = ends_before(log.events.time, start, log.offsets[user + 1], time)
    hour, scene = log.numbering.clock(time, pl.Series(values=nothing.tolist(), dtype=pl.Int32))
    place = np.full((len(user), 2), np.nan, np.float32)
    return Moments(
        user, time, hour, scene, place, nothing, nothing, nothing, log.profiles[user], start, end, log.events
    )


@kernel
def ends_before(times: Array, start: Array, end: Array, moment: Array) -> Array:
    """Where each ordered span of `times` reaches its moment. An event at the moment itself is not history."""
    cut = np.empty(len(start), np.int64)
    for row in range(len(start)):
        cut[row] = start[row] + np.searchsorted(times[start[row] : end[row]], moment[row])
    return cut
