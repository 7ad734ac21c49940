import numpy as np
import pytest

from glsm.ranker.buckets import SLOTS, Buckets
from glsm.ranker.proximal import Learner, Rates


def test_a_worked_example():
    """With alpha = 0.5, beta = 1, l1 = 0.2 and l2 = 1:

    {0, 1} → 1   p = 0.5, g = -0.5.  z0 = z1 = -0.5, n0 = n1 = 0.25, so w0 = w1 = 0.3 / (1.5/0.5 + 1) = 0.075.
    {0, 2} → 0   p = σ(0.075) = 0.518741 = g.  n0 = 0.25 + g² = 0.519092, σ0 = (0.720480 - 0.5)/0.5 = 0.440960,
                 z0 = -0.5 + g - 0.075 σ0 = -0.014331, which is within l1, so w0 = 0.
                 z2 = g, n2 = g² = 0.269092, so w2 = -0.318741 / (1.518741/0.5 + 1) = -0.078946.
    """
    learner = Learner.blank(3, Rates(alpha=0.5, beta=1, l1=0.2, l2=1))
    before = learner.learn(np.array([[0, 1], [0, 2]], np.int32), np.array([1, 0]))
    np.testing.assert_allclose(before, [0, 0.075])
    np.testing.assert_allclose(learner.state, [[-0.014331, 0.519092], [-0.5, 0.25], [0.518741, 0.269092]], atol=2e-6)
    weights = learner.logits(np.array([[0], [1], [2]], np.int32))
    np.testing.assert_allclose(weights, [0, 0.075, -0.078946], atol=2e-6)
    assert weights[0] == 0


def test_without_penalties_it_is_gradient_descent_with_a_rate_for_each_slot():
    random = np.random.default_rng(0)
    slots = (random.integers(0, 5, (300, 3)) + np.array([0, 5, 10])).astype(np.int32)
    label, weight, offset = random.integers(0, 2, 300), random.uniform(0, 2, 300), random.normal(size=300)
    w, n, expected = np.zeros(15), np.zeros(15), []
    for row, y, counts, given in zip(slots, label, weight, offset, strict=True):
        expected.append(given + w[row].sum())
        gradient = counts * (1 / (1 + np.exp(-expected[-1])) - y)
        n[row] += gradient**2
        w[row] -= 0.3 / (1 + np.sqrt(n[row])) * gradient
    learner = Learner.blank(15, Rates(alpha=0.3, beta=1, l1=0, l2=0))
    np.testing.assert_allclose(learner.learn(slots, label, weight, offset), expected, atol=1e-4)
    np.testing.assert_allclose(learner.logits(slots, offset), offset + w[slots].sum(1), atol=1e-4)


@pytest.mark.parametrize(("crosses", "low", "high"), [([], 0.45, 0.55), ([("a", "b")], 0.85, 1)])
def test_only_a_cross_learns_an_interaction(crosses, low, high):
    values = np.random.default_rng(0).normal(size=(8000, 2))
    label, learner = values.prod(1) > 0, Learner.blank(SLOTS)
    slots = Buckets.fit(["a", "b"], values, crosses).slots(["a", "b"], values)
    learner.learn(slots[:6000], label[:6000])
    assert low < ((learner.logits(slots[6000:]) > 0) == label[6000:]).mean() < high


def test_rare_counts_and_unknown_values_get_their_own_buckets():
    counts = np.concatenate([np.zeros(9900), np.repeat([1, 2, 3, 4], 25)])[:, None]
    slots = Buckets.fit(["count"], counts).slots(["count"], np.array([[0], [1], [2], [3], [4], [np.nan]]))
    assert len(set(slots[:, 1])) == 6


def test_slots_follow_names_not_positions():
    values = np.random.default_rng(0).normal(size=(50, 3))
    buckets = Buckets.fit(["a", "b"], values[:, :2], [("a", "b")])
    expected = buckets.slots(["a", "b"], values[:, :2])
    np.testing.assert_array_equal(buckets.slots(["new", "b", "a"], values[:, ::-1]), expected)
    unknown = buckets.slots(["a", "b"], values[:, :2] * [1, np.nan])
    np.testing.assert_array_equal(buckets.slots(["a"], values[:, :1]), unknown)
