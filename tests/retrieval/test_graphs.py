from collections import Counter
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from logs import START, numbered, random_events
from sklearn.metrics import silhouette_score

from glsm.retrieval.centers import NEAR, find_centers, interest_clusters, kmeans, silhouette
from glsm.retrieval.expansion import expand
from glsm.retrieval.global_graph import global_graph
from glsm.retrieval.history import OWN_NEIGHBORS, retrieve_history
from glsm.retrieval.local_graph import local_graphs
from glsm.retrieval.settings import RetrievalSettings

SEEDS = range(5)


def graphs_of(log):
    return local_graphs(log.events, log.offsets[:-1], log.offsets[1:])


def chosen(log, user):
    span = slice(*log.offsets[user : user + 2])
    return log.events.item[span][log.events.strength[span] > 0].tolist()


def plain_graph(log, user):
    graph = nx.Graph((a, b) for a, b in pairwise(chosen(log, user)) if a != b)
    graph.add_nodes_from(chosen(log, user))
    return graph


def unit_vectors(n, seed):
    vectors = np.random.default_rng(seed).standard_normal((n, 8), np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_graphs_count_consecutive_positive_actions(seed):
    log, everyone = numbered(random_events(seed)), Counter()
    graphs = graphs_of(log)
    for user in range(len(log.users)):
        one, steps = graphs.take(np.array([user])), Counter(p for p in pairwise(chosen(log, user)) if p[0] != p[1])
        assert dict(zip(one.item, one.count, strict=True)) == Counter(chosen(log, user))
        edges = zip(one.item[one.source], one.item[one.target], strict=True)
        assert dict(zip(edges, one.edge_count, strict=True)) == steps
        everyone += steps
    summed = global_graph(graphs, log.n_items)
    edges = zip(np.repeat(np.arange(log.n_items), np.diff(summed.offsets)), summed.target, strict=True)
    assert dict(zip(edges, summed.count, strict=True)) == everyone


def test_the_order_of_rows_does_not_matter():
    rows = random_events(0)
    first, second = numbered(rows), numbered(rows.sample(fraction=1, shuffle=True, seed=1))
    for a, b in zip(first.events, second.events, strict=True):
        np.testing.assert_array_equal(a, b)


def test_events_a_millisecond_apart_keep_their_order():
    log = numbered([{"user": "u", "item": item, "time": START + 1000 * k} for k, item in enumerate("dbeac")])
    assert log.catalogue.items.names(chosen(log, 0)) == list("dbeac")


def test_a_low_review_makes_no_node():
    rows = [{"user": "u", "item": f"i{stars}", "time": START, "action": "review", "rating": stars} for stars in (1, 5)]
    log = numbered(rows)
    assert log.catalogue.items.names(graphs_of(log).item) == ["i5"]


def test_clusters_and_silhouette():
    random = np.random.default_rng(0)
    truth = np.repeat(np.arange(4), 25)
    points = (np.eye(8)[truth] + random.normal(0, 0.03, (100, 8))).astype(np.float32)
    cluster, distance = interest_clusters(points, 10, True, 0)
    assert len(set(zip(cluster, truth, strict=True))) == len(set(cluster)) == 4
    means = np.array([points[cluster == c].mean(0) for c in cluster])
    np.testing.assert_allclose(distance, np.linalg.norm(points - means, axis=1), atol=1e-5)
    rough = kmeans(points, 9, 0)[0]
    assert silhouette(points, rough, 9) == pytest.approx(silhouette_score(points, rough), abs=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_centers_are_the_most_important_nodes(seed):
    def scaled(values):
        return (values - values.min()) / np.ptp(values) if np.ptp(values) > 1e-6 else 0 * values

    log, settings = numbered(random_events(seed)), RetrievalSettings(centers=5)
    vectors, seeds = unit_vectors(log.n_items, seed), np.arange(len(log.users), dtype=np.uint32)
    centers = find_centers(graphs_of(log), vectors, seeds, settings)
    for user in range(len(log.users)):
        centrality = nx.degree_centrality(plain_graph(log, user))
        items = sorted(centrality)
        distance = interest_clusters(vectors[items], settings.clusters, False, seeds[user])[1]
        union = scaled(np.array([centrality[item] for item in items])) + scaled(1 / (distance + NEAR))
        nodes = centers.node[user][centers.node[user] >= 0]
        np.testing.assert_allclose(union[nodes], np.sort(union)[::-1][:5], atol=1e-5)
        np.testing.assert_allclose(centers.importance[user, : len(nodes)], union[nodes], atol=1e-5)


@pytest.mark.parametrize(("seed", "hops"), [(0, 0), (1, 1), (2, 2), (3, 3)])
def test_retrieved_history_equals_a_breadth_first_search(seed, hops):
    log = numbered(random_events(seed, items=120))
    settings = RetrievalSettings(centers=6, top_k=3, hops=hops)
    graphs, vectors, n = graphs_of(log), unit_vectors(log.n_items, seed), len(log.users)
    centers = find_centers(graphs, vectors, np.zeros(n, np.uint32), settings)
    items = np.tile(np.arange(log.n_items, dtype=np.int32), n)
    offsets, found = np.arange(n + 1) * log.n_items, expand(graphs, centers, hops)
    history = retrieve_history(found, offsets, items, items, vectors, log.catalogue.category, settings)
    for row, item in enumerate(items):
        user = row // log.n_items
        if item == 0:
            graph = plain_graph(log, user)
            starts = [sorted(graph)[node] for node in centers.node[user] if node >= 0]
            around = {start: set(nx.single_source_shortest_path_length(graph, start, hops)) for start in starts}
        nearest = sorted(starts, key=lambda start: np.linalg.norm(vectors[start] - vectors[item]))[:3]
        pool = slice(*history.pool.offsets[user : user + 2])
        seen = history.pool.item[pool][history.reach[pool] & history.nearest[row] != 0]
        assert set(seen) == set().union(*(around[start] for start in nearest))
        own = history.own.item[slice(*history.own.offsets[row : row + 2])].tolist()
        if item in graph:
            assert own[0] == item and set(own[1:]) <= set(graph[item])
            assert len(set(own[1:])) == len(own) - 1 == min(len(graph[item]), OWN_NEIGHBORS)
        else:
            assert own == []


@pytest.mark.parametrize(
    ("mode", "pool", "own"), [("recent", ["c", "d"], []), ("category", [], ["a", "c"]), ("none", [], [])]
)
def test_histories_for_comparison(mode, pool, own):
    rows = [{"user": "u", "item": item, "time": START + k} for k, item in enumerate("ebacd")]
    log = numbered(rows, [{"item": item, "category": "odd" if item in "ace" else "even"} for item in "abcde"])
    settings, vectors, items = RetrievalSettings(history=mode, max_nodes=2), unit_vectors(5, 0), np.array([4], np.int32)
    found = expand(graphs_of(log), find_centers(graphs_of(log), vectors, np.zeros(1, np.uint32), settings), 2)
    history = retrieve_history(found, np.array([0, 1]), items, items, vectors, log.catalogue.category, settings)
    assert sorted(log.catalogue.items.names(history.pool.item)) == pool
    assert sorted(log.catalogue.items.names(history.own.item)) == own
