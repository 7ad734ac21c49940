"""`--model groves`: Additive Groves (Sorokina, Caruana and Riedewald 2007).

A *grove* is a sum of a few trees, fitted by backfitting: each tree in turn is thrown away and grown again on what the
others leave unexplained. Trees start small and grow layer by layer, so that the first does not take everything.
Groves are bagged. The paper fits squared error. Here the sum is a logit, so each tree fits the working response of a
Newton step on log loss.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..storage.arrays import Array, load_arrays, save_arrays
from ..storage.executor import in_threads
from .dense import dense, drawn, pieces
from .encoding import Encoded, Encoding
from .scorer import Lesson
from .settings import RankerSettings
from .trees import Forest, Grower, summed

TREES = 20  # in a grove
LAYERS = (4, 16, 16)  # leaves of a tree, in each cycle of backfitting
EARLY_GROVES, LATE_GROVES = 10, 4
BAG_ROWS = 120_000
SHRINKAGE = 100.0  # weight added to each leaf, which pulls a small one towards zero
COLUMN_SHARE = 0.3  # of the columns that one tree may use
FLATTEST = 0.01  # least curvature of a row's loss, which bounds a Newton step

Loss = Callable[[Array, Array], tuple[Array, Array]]  # (prediction, label) to the negative gradient and the curvature


def log_loss(logits: Array, label: Array) -> tuple[Array, Array]:
    chance = 1 / (1 + np.exp(-logits))
    return label - chance, np.maximum(chance * (1 - chance), FLATTEST)


def fit_grove(
    grower: Grower, values: Array, label: Array, weight: Array, loss: Loss, trees: int, layers: Sequence[int]
) -> Forest:
    grove: dict[int, Forest] = {}
    outputs, total = np.zeros((trees, len(values))), np.zeros(len(values))
    for leaves in layers:
        for k in range(trees):
            error, curvature = loss(total, label)
            grove[k] = grower.grow(weight * (curvature * outputs[k] + error), weight * curvature, leaves)
            total -= outputs[k]
            outputs[k] = grove[k].predict(values)
            total += outputs[k]
    return summed(list(grove.values()))


@dataclass(frozen=True)
class Groves:
    trees: Forest  # of all groves, scaled so that their sum is the groves' mean

    @staticmethod
    def bagged(groves: Sequence[Forest]) -> "Groves":
        return Groves(summed(groves).scaled(1 / len(groves)))

    def logits(self, encoded: Encoded, requests: Array, shown: Array) -> Array:
        logits = np.zeros(len(encoded.item), np.float32)
        for piece in pieces(encoded, requests, shown):
            logits[piece.rows] = self.trees.predict(piece.values)
        return logits

    def save(self, folder: Path) -> None:
        save_arrays(folder, self.trees._asdict())


def load(folder: Path, encoding: Encoding, settings: RankerSettings) -> Groves:
    return Groves(Forest(**load_arrays(folder)))


def fit(lesson: Lesson) -> tuple[Groves, Groves]:
    """Most groves learn from the early lists, and make the proof. A few more learn from the latest."""
    examples, early, late = lesson.examples, lesson.early, lesson.late
    latest = np.concatenate([early[np.argsort(examples.time[early], kind="stable")[-len(late) :]], late])

    def grove(number: int) -> Forest:
        random, lists = np.random.default_rng([lesson.seed, number]), early if number < EARLY_GROVES else latest
        bag = dense(lesson.encoded, drawn(lesson.encoded, random.choice(lists, len(lists)), BAG_ROWS), examples.shown)
        grower = Grower(bag.values, SHRINKAGE, COLUMN_SHARE, int(random.integers(2**31)))
        label, weight = examples.label[bag.rows], examples.weight[bag.rows]
        return fit_grove(grower, bag.values, label, weight, log_loss, TREES, LAYERS)

    groves = in_threads(grove, range(EARLY_GROVES + LATE_GROVES))
    return Groves.bagged(groves), Groves.bagged(groves[:EARLY_GROVES])
