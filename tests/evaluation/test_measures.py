"""Metrics against scikit-learn, and intervals against repeated draws."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, ndcg_score, roc_auc_score

from glsm.evaluation.estimates import auc, mean, ratio
from glsm.ranker.metrics import gauc, list_aucs, list_ndcgs, log_losses
from glsm.storage.arrays import groups_of, offsets_of


@pytest.fixture(params=["distinct", "tied", "constant"])
def lists(request):
    random = np.random.default_rng(0)
    offsets = offsets_of(random.integers(1, 25, 60))
    label = (random.random(offsets[-1]) < 0.3).astype(np.float32)
    score = random.normal(label)
    return offsets, label, {"distinct": score, "tied": score.round(), "constant": score * 0}[request.param]


def each(offsets, label, score, measure):
    parts = zip(np.split(label, offsets[1:-1]), np.split(score, offsets[1:-1]), strict=True)
    return np.array([measure(y, s) if np.ptp(y) else np.nan for y, s in parts])


def test_gauc_is_the_mean_auc_of_lists_with_both_classes(lists):
    expected = each(*lists, roc_auc_score)
    assert np.isnan(expected).any()
    np.testing.assert_allclose(list_aucs(*lists), expected)
    assert gauc(*lists) == pytest.approx(np.nanmean(expected))


@pytest.mark.parametrize("depth", [1, 10])
def test_ndcg(lists, depth):
    expected = each(*lists, lambda y, s: ndcg_score([y], [s], k=depth))
    np.testing.assert_allclose(list_ndcgs(*lists, depth), expected, atol=1e-9)


def test_auc(lists):
    offsets, label, score = lists
    assert auc(label, score, groups_of(offsets)).value == pytest.approx(roc_auc_score(label, score))


def test_log_loss_stays_finite_for_a_sure_mistake():
    label, chance = np.array([1, 0, 1, 0, 1, 0]), np.array([0.9, 0.2, 0.01, 0.5, 0.0, 1.0])
    assert log_losses(label, chance).mean() == pytest.approx(log_loss(label, chance))


def draw(random, users, rows=20):
    """Users differ, so their rows are far from independent."""
    user = np.repeat(np.arange(users), rows)
    label = (random.random(len(user)) < random.beta(1, 3, users)[user]).astype(np.float64)
    score = random.normal(label * random.normal(1, 1, users)[user]) + random.normal(0, 1, users)[user]
    other = score + random.normal(0, 0.5, users)[user]
    return mean(label, user), ratio(score, label, user), auc(label, score, user) - auc(label, other, user)


def test_intervals_cover_the_truth_95_times_in_100():
    random = np.random.default_rng(0)
    truths = [estimate.value for estimate in draw(random, 30_000)]
    trials = [[estimate.interval() for estimate in draw(random, 120)] for _ in range(400)]
    for truth, intervals in zip(truths, zip(*trials, strict=True), strict=True):
        assert 0.92 < np.mean([one["low"] <= truth <= one["high"] for one in intervals]) < 0.98


def test_one_user_gives_no_interval_and_nothing_gives_no_value():
    user = np.zeros(2, np.int64)
    assert mean(np.array([1.0, 2.0]), user).interval() == {"value": 1.5, "low": None, "high": None}
    assert mean(np.full(2, np.nan), user).interval() is None
