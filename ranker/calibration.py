"""From logits to probabilities (Platt scaling)."""

from typing import NamedTuple

import numpy as np

from ..storage.arrays import Array

LIMIT = 30.0  # of a calibrated logit, so that a score is never exactly 0 or 1


class Calibration(NamedTuple):
    slope: float
    intercept: float

    def probabilities(self, logits: Array) -> Array:
        return np.asarray(
            1 / (1 + np.exp(-np.clip(self.slope * logits.astype(np.float64) + self.intercept, -LIMIT, LIMIT)))
        )


def calibrate(logits: Array, label: Array, exposure: Array, slope: float | None = None) -> Calibration:
    """The line with the least log loss, or the best one of a given slope. It rises, so a list keeps its order."""
    from scipy.optimize import minimize
    from scipy.special import expit

    logits = logits.astype(np.float64)

    def loss(line: Array) -> tuple[float, Array]:
        z, pull = line[0] * logits + line[1], line - (1, 0)  # the pull matters only with a handful of lists
        error = exposure * (expit(z) - label)
        value = exposure @ (np.logaddexp(0, z) - label * z) + pull @ pull / 2
        return value / len(z), (np.array([error @ logits, error.sum()]) + pull) / len(z)

    bounds = [(0.05, 5) if slope is None else (slope, slope), (None, None)]
    return Calibration(*minimize(loss, np.array([slope or 1.0, 0.0]), jac=True, bounds=bounds).x.tolist())
