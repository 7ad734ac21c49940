"""Regression trees: grown by LightGBM, then kept and run as plain arrays, so that scoring needs no library."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..storage.arrays import Array, offsets_of
from ..storage.compiled import kernel

BLOCK = 256  # rows that go through one tree before the next, so that both stay in the cache


class Forest(NamedTuple):
    """A sum of trees. Each one's nodes lie in pre-order, so a left child follows its parent."""

    roots: Array
    column: Array  # -1 for a leaf
    value: Array  # a split's threshold (at or under it goes left), or a leaf's output
    right: Array  # how far after a split its right child lies

    def predict(self, values: Array) -> Array:
        return _predict(self, values)

    def scaled(self, factor: float) -> "Forest":
        return self._replace(value=np.where(self.column < 0, self.value * factor, self.value))


def summed(parts: Sequence[Forest]) -> Forest:
    starts = offsets_of(np.array([len(part.column) for part in parts]))
    roots = np.concatenate([part.roots + start for part, start in zip(parts, starts, strict=False)])
    return Forest(roots, *map(np.concatenate, list(zip(*parts, strict=True))[1:]))


class Grower:
    """Grows one tree after another on the same rows, which are binned once. `values` has no NaN."""

    def __init__(self, values: Array, shrinkage: float, column_share: float, seed: int) -> None:
        import lightgbm

        options = {
            "objective": "none",
            "learning_rate": 1.0,
            "lambda_l2": shrinkage,
            "feature_fraction": column_share,
            "max_bin": 63,
            "bin_construct_sample_cnt": 20_000,
            "use_missing": False,
            "force_col_wise": True,
            "num_threads": 1,  # groves grow side by side, and one thread repeats its result
            "seed": seed,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(values, np.zeros(len(values)), params=options).construct()
        splittable = any(data.feature_num_bin(column) > 1 for column in range(values.shape[1]))
        self.booster = lightgbm.Booster(options, data) if splittable else None

    def grow(self, pull: Array, weight: Array, leaves: int) -> Forest:
        """The least-squares tree for the targets `pull / weight`."""
        root: dict[str, Any] = {"leaf_value": pull.sum() / max(weight.sum(), 1)}
        if (booster := self.booster) is not None:
            booster.reset_parameter({"num_leaves": leaves})
            if not booster.update(fobj=lambda *_: (-pull, weight)):  # true if it found no split
                root = booster.dump_model(1, booster.current_iteration() - 1)["tree_info"][0]["tree_structure"]
        column, value, right = zip(*_nodes(root), strict=True)
        return Forest(np.zeros(1, np.int64), np.array(column, np.int32), np.array(value), np.array(right, np.int32))


def _nodes(node: dict[str, Any]) -> list[tuple[int, float, int]]:
    if "leaf_value" in node:
        return [(-1, float(node["leaf_value"]), 0)]
    left = _nodes(node["left_child"])
    return [(node["split_feature"], float(node["threshold"]), 1 + len(left)), *left, *_nodes(node["right_child"])]


@kernel
def _predict(trees: Forest, values: Array) -> Array:
    total = np.zeros(len(values))
    for first in range(0, len(values), BLOCK):
        for root in trees.roots:
            for row in range(first, min(first + BLOCK, len(values))):
                node = root
                while trees.column[node] >= 0:
                    node += 1 if values[row, trees.column[node]] <= trees.value[node] else trees.right[node]
                total[row] += trees.value[node]
    return total
