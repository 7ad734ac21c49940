"""What a kind of model is. Each kind is a module with `fit` and `load`."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import numpy as np

from ..storage.arrays import Array
from .encoding import Encoded, Encoding
from .examples import Examples
from .metrics import list_aucs
from .settings import RankerSettings


class Scorer(Protocol):
    def logits(self, encoded: Encoded, requests: Array, shown: Array) -> Array:
        """A logit for every candidate, of which only those of `requests` need be right. `shown` is for each request."""

    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Lesson:
    """All that a kind learns from."""

    settings: RankerSettings
    encoding: Encoding
    examples: Examples
    encoded: Encoded
    early: Array  # the lists to learn from
    late: Array  # the latest period's, to stop on
    seed: int

    def aucs(self, logits: Array) -> Array:
        """The AUC of each late list."""
        return np.asarray(list_aucs(self.encoded.inputs.offsets, self.examples.label, logits)[self.late])

    def judge(self, scorer: Scorer) -> float:
        return float(np.nanmean(self.aucs(scorer.logits(self.encoded, self.late, self.examples.shown))))


class Kind(Protocol):
    def fit(self, lesson: Lesson) -> tuple[Scorer, Scorer]:
        """The scorer to serve, and its *proof*: the same before it learned from the late lists, if it ever did."""

    def load(self, folder: Path, encoding: Encoding, settings: RankerSettings) -> Scorer: ...


def kind_of(settings: RankerSettings) -> Kind:
    module = settings.model if settings.model in ("groves", "ftrl") else "neural"
    return cast(Kind, import_module(f".{module}", __package__))
