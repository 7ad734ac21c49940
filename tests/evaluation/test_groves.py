import numpy as np
import pytest

from glsm.ranker.groves import Groves, fit_grove, log_loss
from glsm.ranker.trees import Grower, summed


def squared_error(prediction, label):
    return label - prediction, np.ones(len(label))


def additive(x):
    return np.sin(3 * x[:, 0]) + 2 * x[:, 1] ** 2 + x[:, 2] + 2 * np.abs(x[:, 3]) + (x[:, 4] > 0) - x[:, 5] ** 3 - 2


@pytest.fixture(scope="module")
def points():
    return np.random.default_rng(0).uniform(-1, 1, (2, 3000, 6)).astype(np.float32)


def grove(x, y, trees, layers, loss=squared_error, shrinkage=0):
    return fit_grove(Grower(x, shrinkage, 1, 0), x, y, np.ones(len(x)), loss, trees, layers)


def test_a_grove_fits_an_additive_function_that_one_tree_fits_badly(points):
    x, fresh = points

    def unexplained(forest):
        return np.var(forest.predict(fresh) - additive(fresh)) / np.var(additive(fresh))

    backfitted = grove(x, additive(x), 6, (2, 4, 8, 16, 16))
    assert len(backfitted.roots) == 6  # a tree that is grown again replaces the old one
    assert unexplained(grove(x, additive(x), 1, (96,))) > 0.25  # with as many leaves
    assert unexplained(backfitted) < 0.05
    assert unexplained(backfitted) < unexplained(grove(x, additive(x), 6, (16,))) / 3  # the same trees, fitted once


def test_bagged_groves_recover_a_logit_better_than_any_one(points):
    (x, fresh), random = points, np.random.default_rng(1)
    label = random.random(len(x)) < 1 / (1 + np.exp(-additive(x)))
    bags = random.integers(len(x), size=(5, len(x)))
    groves = [grove(x[bag], label[bag], 6, (2, 4, 6), log_loss, 20) for bag in bags]
    bagged, *single = (
        np.mean((one.predict(fresh) - additive(fresh)) ** 2) for one in [Groves.bagged(groves).trees, *groves]
    )
    assert bagged < 0.8 * min(single)
    assert bagged < 0.2 * np.var(additive(fresh))


def test_stored_trees_predict_as_the_library_does(points):
    x, fresh = points
    grower = Grower(x, 1, 0.7, 0)
    forest = summed([grower.grow(additive(x), np.ones(len(x)), leaves) for leaves in (2, 9, 30)])
    assert (forest.column < 0).sum() == 2 + 9 + 30
    np.testing.assert_allclose(forest.predict(fresh), grower.booster.predict(fresh, num_threads=1), atol=1e-9)


@pytest.mark.parametrize("x", [np.zeros((100, 2)), np.arange(10.0).reshape(5, 2)], ids=["constant", "few rows"])
def test_with_nothing_to_split_a_grove_is_the_mean(x):
    x = x.astype(np.float32)
    np.testing.assert_allclose(grove(x, np.full(len(x), 3.0), 2, (2, 4)).predict(x), 3)
