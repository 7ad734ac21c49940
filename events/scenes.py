"""Scenes: the parts of the day by which recent behaviour is split (GLSM §3.3.1)."""

from functools import lru_cache
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from ..storage.arrays import Array
from ..storage.settings import Section
from .schema import MINUTE


class SceneSettings(Section):
    starts: dict[str, Annotated[int, Field(ge=0, le=23)]] = Field(
        {"breakfast": 5, "lunch": 10, "afternoon": 14, "supper": 17, "night": 21},
        min_length=1,
        description="Each scene's first local hour, for events and requests that name no scene.",
    )

    def by_hour(self) -> list[str]:
        """The scene of each hour of the day."""
        return [min(self.starts, key=lambda name: (hour - self.starts[name]) % 24) for hour in range(24)]


def hours_of_week(times: Array, zone: str) -> Array:
    """The local hour of each time, from 0 (Monday's first) to 167."""
    if len(times) == 1:  # a request's, which most often falls in the minute of the last
        return np.full(1, _hour_in(int(times[0]) // MINUTE, zone), np.uint8)
    return _hours(times, zone)


@lru_cache(maxsize=1024)
def _hour_in(minute: int, zone: str) -> int:
    return int(_hours(np.array([minute * MINUTE]), zone)[0])


def _hours(times: Array, zone: str) -> Array:
    local = pl.Series(values=times).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone).dt
    return np.asarray((local.weekday().to_numpy().astype(np.int16) - 1) * 24 + local.hour().to_numpy(), np.uint8)
