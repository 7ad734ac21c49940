"""FTRL-Proximal logistic regression on hashed slots (McMahan et al. 2013, Algorithm 1).

An example is a row of slots, each a feature with the value 1. A slot keeps two sums, and its weight follows from them:

    w = 0                                            if |z| ≤ l1
    w = -(z - sign(z)·l1) / ((beta + √n)/alpha + l2)   otherwise
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..storage.arrays import Array
from ..storage.compiled import kernel


class Rates(NamedTuple):
    alpha: float = 0.02  # the learning rate; rows of many slots want a small one
    beta: float = 1.0
    l1: float = 0.1
    l2: float = 1.0


@dataclass(frozen=True)
class Learner:
    state: Array  # float32 [slots, 2]: z and n. Learning changes it in place.
    rates: Rates

    @staticmethod
    def blank(slots: int, rates: Rates | None = None) -> "Learner":
        return Learner(np.zeros((slots, 2), np.float32), rates or Rates())

    def copy(self) -> "Learner":
        return Learner(self.state.copy(), self.rates)

    def logits(self, slots: Array, offset: Array | None = None) -> Array:
        """A logit for each row of `slots`, on top of `offset`: another model's logit."""
        return _logits(self.state, self._rates, slots, _column(offset, len(slots), 0))

    def learn(self, slots: Array, label: Array, weight: Array | None = None, offset: Array | None = None) -> Array:
        """Learn from the rows in order. Returns the logit that each got before it was learned, which is a fair test."""
        n = len(slots)
        return _learn(
            self.state, self._rates, slots, _column(label, n, 0), _column(weight, n, 1), _column(offset, n, 0)
        )

    @property
    def _rates(self) -> Rates:
        return Rates(*map(float, self.rates))


def _column(values: Array | None, rows: int, default: float) -> Array:
    return np.array(np.broadcast_to(default if values is None else values, rows), np.float64)


@kernel
def _weight(z: float, n: float, rates: Rates) -> float:
    return float(-np.sign(z) * max(abs(z) - rates.l1, 0) / ((rates.beta + np.sqrt(n)) / rates.alpha + rates.l2))


@kernel
def _logits(state: Array, rates: Rates, slots: Array, offset: Array) -> Array:
    logits = offset.copy()
    for row in range(len(slots)):
        for slot in slots[row]:
            logits[row] += _weight(state[slot, 0], state[slot, 1], rates)
    return logits


@kernel
def _learn(state: Array, rates: Rates, slots: Array, label: Array, weight: Array, offset: Array) -> Array:
    logits, weights = offset.copy(), np.empty(slots.shape[1])
    for row in range(len(slots)):
        for k, slot in enumerate(slots[row]):
            weights[k] = _weight(state[slot, 0], state[slot, 1], rates)
        logits[row] += weights.sum()
        gradient = weight[row] * (1 / (1 + np.exp(-logits[row])) - label[row])
        for k, slot in enumerate(slots[row]):
            before = np.float64(state[slot, 1])
            after = before + gradient * gradient
            state[slot, 0] += gradient - (np.sqrt(after) - np.sqrt(before)) / rates.alpha * weights[k]
            state[slot, 1] = after
    return logits
