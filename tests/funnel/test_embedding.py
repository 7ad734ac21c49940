import numpy as np
import pytest
from scipy.sparse import csr_array

from glsm.retrieval.embedding import EmbeddingSettings, embed, extend, repeatable
from glsm.retrieval.global_graph import GlobalGraph
from glsm.retrieval.node2vec import walk_from

METHODS = [EmbeddingSettings(tokens=20_000), EmbeddingSettings(method="graphsage", steps=40, neighbors=4)]


def graph_of(counts):
    return GlobalGraph.of(csr_array(np.array(counts, np.int32)))


def walk(counts, walks, length, p=1.0, q=1.0):
    graph = graph_of(counts)
    running = np.cumsum(graph.count, dtype=np.int64)
    return walk_from(graph.offsets, graph.target, running, np.zeros(walks, np.int64), length, p, q, 0)


def test_a_walk_stops_at_a_dead_end():
    assert walk([[0, 1, 0], [0, 0, 1], [0, 0, 0]], 1, 5).tolist() == [[0, 1, 2, -1, -1]]


@pytest.mark.parametrize(("p", "q"), [(1.0, 1.0), (0.25, 2.0), (4.0, 0.5)])
def test_steps_follow_counts_p_and_q(p, q):
    # From 0 by way of 1: item 0 is a step back, 2 is also next to 0, and 3 is further out.
    paths = walk([[0, 9, 1, 0], [1, 0, 2, 3], [0] * 4, [0] * 4], 20_000, 3, p, q)
    third, weights = paths[paths[:, 1] == 1, 2], np.array([1 / p, 0, 2, 3 / q])
    assert len(third) / len(paths) == pytest.approx(0.9, abs=0.01)
    np.testing.assert_allclose(np.bincount(third) / len(third), weights / weights.sum(), atol=0.015)


@pytest.mark.parametrize("settings", METHODS, ids=lambda settings: settings.method)
def test_linked_items_lie_together_and_a_seed_repeats(settings):
    # Three groups of 20, then an item with a category but no edge, and one with neither.
    group = np.arange(60) // 20
    linked = (group[:, None] == group) & (np.random.default_rng(0).random((60, 60)) < 0.3) & ~np.eye(60, dtype=bool)
    graph = graph_of(np.pad(linked, (0, 2)))
    category = np.array([*np.where(np.arange(60) % 2 | (group == 2), -1, group), 1, -1], np.int32)
    vectors = embed(graph, category, 2, settings, seed=1)
    assert vectors.shape == (65, 32) and vectors.dtype == np.float32 and not vectors[-1].any()
    np.testing.assert_allclose(np.linalg.norm(vectors[:61], axis=1), 1, atol=1e-5)
    nearest = (vectors[:61] @ vectors[:60].T - 9 * np.eye(61, 60)).argmax(1)
    assert group[nearest].tolist() == [*group, 1]
    np.testing.assert_allclose(vectors[60], vectors[62 + 1], atol=1e-5)
    assert repeatable(graph, settings) and np.array_equal(vectors, embed(graph, category, 2, settings, seed=1))


@pytest.mark.parametrize("settings", METHODS, ids=lambda settings: settings.method)
def test_a_graph_with_no_edges(settings):
    assert not embed(graph_of(np.zeros((3, 3))), np.zeros(3, np.int32), 1, settings, seed=0).any()


def test_only_the_busiest_items_are_trained_and_their_neighbours_place_the_rest():
    # Two groups of 20, and for each of their items a rare one that leads to it alone.
    counts, group = np.zeros((80, 80)), np.arange(40) // 20
    counts[:40, :40] = (group[:, None] == group) & ~np.eye(40, dtype=bool)
    counts[np.arange(40, 80), np.arange(40)] = 1
    vectors = embed(graph_of(counts), np.full(80, -1, np.int32), 0, EmbeddingSettings(tokens=20_000, max_items=40), 0)
    np.testing.assert_allclose(vectors[40:80], vectors[:40], atol=1e-6)
    assert group[(vectors[:40] @ vectors[:40].T - 9 * np.eye(40)).argmax(1)].tolist() == group.tolist()


def test_extending_keeps_known_rows_and_places_the_rest():
    rows, known = np.float32([[1, 0], [0, 1], [9, 9], [9, 9], [9, 9]]), np.arange(5) < 2
    counts = np.zeros((5, 5))
    counts[0, 2] = counts[3, 2] = 1
    vectors = extend(rows, known, graph_of(counts), np.int32([-1, 0, -1, -1, 0]), 1)
    assert vectors.tolist() == [[1, 0], [0, 1], [1, 0], [1, 0], [0, 1], [0, 1], [0, 0]]
