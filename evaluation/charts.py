"""The geometry of the report's charts. `report.html` draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LEFT, RIGHT, TOP, BOTTOM = 62, 508, 12, 256  # of the plotting area, in a picture of 520 × 300


class Point(NamedTuple):
    x: float
    y: float
    tip: str = ""
    low: float | None = None  # an interval on y
    high: float | None = None
    ringed: bool = False


class Series(NamedTuple):
    name: str
    points: Sequence[Point]
    joined: bool = True


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]

    @staticmethod
    def over(title: str, values: Sequence[float], style: str = "g") -> "Axis":
        """A few round numbers that span the values."""
        low, high = min(values), max(*values, min(values) + 1e-3)
        rough = (high - low) / 6
        step = next(size for size in 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10]) if size >= rough)
        ticks = np.round(np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step, 10) + 0.0
        return Axis(title, ticks[0], ticks[-1], {tick: f"{tick:{style}}" for tick in ticks})

    @staticmethod
    def of_names(title: str, names: Sequence[str]) -> "Axis":
        """Name k lies at k."""
        return Axis(title, -0.5, len(names) - 0.5, dict(enumerate(names)))

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Chart:
    across: Axis
    up: Axis
    series: Sequence[Series]
    guide: tuple[Point, Point] | None = None  # a dashed line to read the series against

    def x(self, value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * self.across.share(value), 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * self.up.share(value), 1)


def heights(series: Sequence[Series]) -> list[float]:
    """Every y that these series reach."""
    return [y for one in series for point in one.points for y in (point.y, point.low, point.high) if y is not None]
