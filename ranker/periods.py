"""Periods: the slices of time that a model learns from, each with a private build made before it starts.

A build holds whatever events it was made from, labels included. So a list only ever sees a build that is older than
its moment, and just as in serving, that build grows stale as the period goes on.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..events.log import Log
from ..retrieval.build import Build
from ..retrieval.making import Kept, Recipe, make_build
from ..storage.progress import quietly, step
from .settings import RankerSettings


class Past:
    """Makes builds of a log's earlier states. Like a workspace's, each keeps the last one's vectors for a while."""

    def __init__(self, log: Log, recipe: Recipe) -> None:
        self.log, self.recipe = log, recipe
        self._kept: Kept | None = None
        self._built = self._embedded = 0  # events in the last build, and in the last full one

    def before(self, time: int) -> Build:
        log = self.log.before(time)
        # Vectors from a longer log would have seen this one's future.
        if not self._built <= len(log) <= self._embedded * (1 + self.recipe.retrieval.retrain_growth):
            self._kept, self._embedded = None, len(log)
        with step(f"Building the past from {len(log):,} events"), quietly():
            build = make_build(log, self.recipe, self._kept)
        self._kept, self._built = Kept.of(build), len(log)
        return build


@dataclass(frozen=True)
class Period:
    start: int
    stop: int
    past: Past

    @cached_property
    def build(self) -> Build:
        """Of the events before `start`, numbered as the whole log is. It is made on first use."""
        return self.past.before(self.start)


def periods(log: Log, recipe: Recipe, settings: RankerSettings) -> Iterator[Period]:
    """The log's latest slices, oldest first. A build lives only as long as the caller holds its period."""
    shares = 1 - min(settings.period_share, 0.9 / settings.periods) * np.arange(settings.periods, 0, -1)
    cuts, past = np.unique(np.quantile(log.events.time, shares, method="lower")).tolist(), Past(log, recipe)
    return (Period(start, stop, past) for start, stop in zip(cuts, [*cuts[1:], log.end + 1], strict=True))
