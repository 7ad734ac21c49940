"""The second head, which orders the funnel's candidates. `rank` never uses it.

    logit = slope × (the first head's logit) + intercept + trees(the ranker's features, the triggers' scores)

Items that the user has a history with and new ones have a set of trees each, because the few hits among new items
would be lost beside the repeats. Both sets estimate one probability, so their scores compare.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..retrieval.funnel import Proposals
from ..retrieval.scored import Scored
from ..storage.arrays import Array
from ..storage.manifest import read_manifest, write_manifest
from .calibration import Calibration
from .inputs import Inputs

FORMAT = 1
FOLDER = "second-head"
KINDS = {"own": True, "new": False}


class Evidence(NamedTuple):
    """All that the head knows of each candidate."""

    names: tuple[str, ...]
    values: Array  # float32 [candidates, names]
    first: Array  # the first head's logit
    own: Array  # whether the user has a history with the item

    def columns(self, names: list[str], rows: Array) -> Array:
        """A column that is absent, as when a trigger has been turned off, is unknown."""
        source = _places(self.names, tuple(names))
        values = self.values[rows].take(source, 1)
        values[:, source < 0] = np.nan
        return values


@lru_cache(maxsize=32)
def _places(names: tuple[str, ...], wanted: tuple[str, ...]) -> Array:
    place = {name: column for column, name in enumerate(names)}
    return np.array([place.get(name, -1) for name in wanted], np.int64)


def evidence_of(inputs: Inputs, first: Array, proposals: Proposals, items: Scored) -> Evidence:
    """Each trigger's score comes as it is, and against that trigger's top score for the request."""
    row, names, columns = items.row, [], []
    for name, scores in proposals.scores.items():
        score = items.lookup(scores)
        names += [f"{name}.score", f"{name}.relative"]
        columns += [score, score / np.maximum(scores.highest(), 1e-30)[row]]
    values = np.column_stack([inputs.features, inputs.request_features[row], *columns])
    return Evidence((*inputs.names, *inputs.request_names, *names), values, first, proposals.asking.habits.has(items))


@dataclass(frozen=True, eq=False)
class Trees:
    line: Calibration  # of the first head's logit
    names: list[str]
    text: str  # LightGBM's own format; empty where there was too little to learn from

    @cached_property
    def _booster(self) -> Any:
        from lightgbm import Booster

        return Booster(model_str=self.text)

    def logits(self, evidence: Evidence, rows: Array) -> Array:
        logits: Array = self.line.slope * evidence.first[rows].astype(np.float64) + self.line.intercept
        if self.text and len(rows):
            logits += self._booster.predict(evidence.columns(self.names, rows), raw_score=True, num_threads=1)
        return logits


@dataclass(frozen=True, eq=False)
class SecondHead:
    shares: dict[str, dict[str, float]]  # for lists of "all" items and of "new" ones: each trigger's share
    trees: dict[str, Trees]  # for each of `KINDS`

    def scores(self, evidence: Evidence) -> Array:
        """For each candidate, a score between 0 and 1."""
        logits = np.empty(len(evidence.own))
        for kind, own in KINDS.items():
            rows = np.flatnonzero(evidence.own == own)
            logits[rows] = self.trees[kind].logits(evidence, rows)
        return Calibration(1, 0).probabilities(logits)

    def save(self, model_folder: Path) -> None:
        folder = model_folder / FOLDER
        folder.mkdir()
        for kind, trees in self.trees.items():
            (folder / f"{kind}.txt").write_bytes(trees.text.encode())
        kinds = {kind: {"line": trees.line, "names": trees.names} for kind, trees in self.trees.items()}
        write_manifest(folder, "second head", FORMAT, {"shares": self.shares, "kinds": kinds})


def load_second_head(model_folder: Path) -> SecondHead | None:
    folder = model_folder / FOLDER
    if not folder.exists():
        return None
    fields = read_manifest(folder, "second head", FORMAT)
    trees = {
        kind: Trees(Calibration(*one["line"]), one["names"], (folder / f"{kind}.txt").read_bytes().decode())
        for kind, one in fields["kinds"].items()
    }
    return SecondHead(fields["shares"], trees)
