"""Periods: the slices of time that a model learns from, each with a private build made before it starts.

A build holds whatever events it was made from, labels included. So a list only ever sees a build that is older than
its moment, and just as in serving, that build grows stale as the period goes on.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..events.log import Log
from ..retrieval.build import Build
from ..retrieval.making import Recipe, make_build
from ..storage.progress import quietly, step
from .settings import RankerSettings


@dataclass(frozen=True)
class Period:
    start: int
    stop: int
    build: Build  # of the events before `start`, numbered as the whole log is


def periods(log: Log, recipe: Recipe, settings: RankerSettings) -> Iterator[Period]:
    """The log's latest slices, oldest first. Only one build is held at a time."""
    shares = 1 - min(settings.period_share, 0.9 / settings.periods) * np.arange(settings.periods, 0, -1)
    cuts = np.unique(np.quantile(log.events.time, shares, method="lower")).tolist()
    build, embedded = None, 0
    for number, (start, stop) in enumerate(zip(cuts, [*cuts[1:], log.end + 1], strict=True), 1):
        with step(f"Building the past, {number} of {len(cuts)}"), quietly():
            past = log.before(start)
            if len(past) > embedded * (1 + recipe.retrieval.retrain_growth):
                build, embedded = None, len(past)
            build = make_build(past, recipe, build)
        yield Period(start, stop, build)
