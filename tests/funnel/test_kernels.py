"""The funnel's compiled kernels against plain references."""

import networkx as nx
import numpy as np
import pytest
from scipy.stats import chi2_contingency

from glsm.retrieval.likelihood import alike
from glsm.retrieval.scored import ALL, Scored
from glsm.retrieval.triggers.simrank import simrank

SEEDS = range(4)


def sparse(matrix):
    return Scored.of(*np.nonzero(matrix), matrix[matrix != 0], len(matrix))


def dense(lists, width):
    matrix = np.zeros((lists.n_rows, width))
    matrix[lists.row, lists.item] = lists.score
    return matrix


def counts(random, rows, columns, density):
    return random.integers(1, 4, (rows, columns)) * (random.random((rows, columns)) < density)


@pytest.mark.parametrize("seed", SEEDS)
def test_product_and_cut_equal_the_dense_ones(seed):
    random = np.random.default_rng(seed)
    left, right = counts(random, 20, 30, 0.1), counts(random, 30, 5000, 0.004)
    product = left @ right
    assert np.array_equal(dense(sparse(left).times(sparse(right)), 5000), product)
    for cut in (sparse(left).times(sparse(right), 7), sparse(product).best(7)):
        for row, items in zip(product, np.split(cut.item, cut.offsets[1:-1]), strict=True):
            assert items.tolist() == sorted(np.flatnonzero(row), key=lambda item: (-row[item], item))[:7]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("keep", [1, 100, 500])
def test_the_best_of_long_lists_equal_the_sorted_ones(seed, keep):
    random = np.random.default_rng(seed)
    row = np.repeat(np.arange(5), [0, 90, 161, 700, 3000])
    scores = np.round(random.random(len(row)) ** 4, seed * 2)  # from nearly all tied to nearly none
    lists = Scored.grouped(row, random.integers(1000, size=len(row)), scores, 5)
    order = np.lexsort((lists.item, -lists.score, row))[lists.place < keep]
    np.testing.assert_equal(lists.best(keep)[1:], (lists.item[order], lists.score[order]))


def test_a_seed_with_no_row_in_the_table_leads_nowhere():
    seeds = Scored(np.array([0, 3]), np.array([-1, 1, 2], np.int32), np.ones(3, np.float32))
    assert dense(seeds.times(sparse(np.array([[1, 0], [0, 5]]))), 2).tolist() == [[0, 5]]


@pytest.mark.parametrize("seed", SEEDS)
def test_lookup_stays_within_each_row(seed):
    random = np.random.default_rng(seed)
    wanted, other = sparse(counts(random, 20, 200, 0.05)), counts(random, 20, 200, 0.5)
    assert np.array_equal(wanted.lookup(sparse(other)), other[wanted.row, wanted.item])


@pytest.mark.parametrize("seed", SEEDS)
def test_log_likelihood_ratio_equals_scipys(seed):
    held = np.random.default_rng(seed).random((60, 14)) < np.linspace(0.6, 0.03, 14)  # busy things, and rare ones
    held[:, 0] |= ~held.any(1)
    expected = np.zeros((14, 14))
    for a, b in np.ndindex(14, 14):
        cells = [[np.sum((held[:, a] == x) & (held[:, b] == y)) for x in (1, 0)] for y in (1, 0)]
        if a != b and cells[0][0] * 60 > held[:, a].sum() * held[:, b].sum():
            expected[a, b] = chi2_contingency(cells, correction=False, lambda_="log-likelihood").statistic
    assert expected.any()
    np.testing.assert_allclose(dense(alike(sparse(held * 1.0), 14, 14), 14), expected, rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(alike(sparse(held * 1.0), 14, 2).score, sparse(expected).best(2).score, rtol=1e-5)


def test_old_co_occurrences_count_for_less():
    baskets = np.array([[1, 1, 0, 0]] * 3 + [[0, 0, 0.25, 1]] * 3)
    similar = dense(alike(sparse(baskets), 4, 4), 4)
    assert similar[2, 3] == pytest.approx(similar[0, 1] / 4) and similar[0, 1] > 0


@pytest.mark.parametrize("seed", SEEDS)
def test_simrank_equals_networkxs(seed):
    chosen = np.random.default_rng(seed).random((12, 15)) < 0.2
    graph = nx.empty_graph(27)
    graph.add_edges_from((15 + user, item) for user, item in zip(*np.nonzero(chosen), strict=True))
    similar = nx.simrank_similarity(graph, importance_factor=0.8, tolerance=1e-9)
    expected = np.array([[similar[a][b] * (a != b) for b in range(15)] for a in range(15)])
    np.testing.assert_allclose(dense(simrank(sparse(chosen * 1.0), 15, rounds=30, keep=15), 15), expected, atol=1e-4)


def test_pruned_tables_are_bounded():
    everything = sparse(counts(np.random.default_rng(0), 200, 300, 0.3) / 3)
    assert alike(everything, 300, 10).sizes.max() == 10
    assert simrank(everything, 300, rounds=2, keep=10).sizes.max() == 10
    assert everything.best(ALL).sizes.max() > 10
