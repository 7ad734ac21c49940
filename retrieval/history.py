"""The retrieved history that the ranker reads.

A request's candidates share one *pool* of nodes, so it is encoded once. Each candidate sees the part of the pool that
its nearest centers reach, and its *own* nodes: the user's node for that item and the strongest of its neighbours.
Nothing that a candidate sees depends on the other candidates.
"""

from typing import NamedTuple

import numpy as np

from ..storage.arrays import Array, groups_of
from ..storage.compiled import kernel
from .centers import squared_distance
from .expansion import Expansion
from .local_graph import LocalGraphs
from .settings import RetrievalSettings

OWN_NEIGHBORS = 6


class Nodes(NamedTuple):
    offsets: Array
    item: Array
    count: Array  # type: ignore[assignment]
    last_time: Array
    action: Array


class History(NamedTuple):
    pool: Nodes  # grouped by request
    reach: Array  # uint64 for each node of the pool: the centers that reach it
    nearest: Array  # uint64 for each candidate: its top-K centers
    own: Nodes  # grouped by candidate


def retrieve_history(
    found: Expansion, offsets: Array, items: Array, targets: Array, vectors: Array, category: Array,
    settings: RetrievalSettings,
) -> History:  # fmt: skip
    """Request r's candidates are `items[offsets[r]:offsets[r + 1]]`, and `targets` their rows of `vectors`."""
    graphs, mode, most = found.graphs, settings.history, settings.max_nodes
    if mode == "graph":
        relevance = _relevance(graphs, found.hops)
        pool = _strongest(graphs.offsets, found.reach != 0, relevance, most)
        reach = found.reach[pool[1]]
        nearest = nearest_centers(graphs, found.center, offsets, targets, vectors, settings.top_k)
        own = _own_nodes(graphs, found.ownable, relevance, offsets, items)
    else:
        recency = graphs.last_time.astype(np.float64)
        pool = _strongest(graphs.offsets, np.full(len(recency), mode == "recent"), recency, most)
        reach, nearest = np.ones(len(pool[1]), np.uint64), np.ones(len(items), np.uint64)
        own = _same_category(graphs, category, offsets, items, most if mode == "category" else 0)
    return History(_nodes(graphs, *pool), reach, nearest, _nodes(graphs, *own))


def _nodes(graphs: LocalGraphs, offsets: Array, rows: Array) -> Nodes:
    return Nodes(offsets, graphs.item[rows], graphs.count[rows], graphs.last_time[rows], graphs.action[rows])


def _relevance(graphs: LocalGraphs, hops: Array) -> Array:
    """Nodes that were chosen often and lately, and lie near a center, are the last to be cut."""
    starts = graphs.offsets[:-1][np.diff(graphs.offsets) > 0]
    if not len(starts):
        return np.zeros(0)
    graph = groups_of(np.append(starts, len(hops)))
    newest, oldest = (extreme.reduceat(graphs.last_time, starts)[graph] for extreme in (np.maximum, np.minimum))
    relevance: Array = np.log2(graphs.count) - 3 * (newest - graphs.last_time) / (newest - oldest + 1) - 0.25 * hops
    return relevance


@kernel
def _descending(scores: Array) -> Array:
    return np.argsort(-scores, kind="mergesort")


@kernel
def _strongest(offsets: Array, eligible: Array, score: Array, most: int) -> tuple[Array, Array]:
    """Each group's eligible nodes, or the `most` of them with the highest score."""
    kept, rows = np.zeros(len(offsets), np.int64), np.empty(len(eligible), np.int64)
    for g in range(len(offsets) - 1):
        nodes = offsets[g] + np.flatnonzero(eligible[offsets[g] : offsets[g + 1]])
        if len(nodes) > most:
            nodes = nodes[_descending(score[nodes])[:most]]
        for i in range(len(nodes)):
            rows[kept[g] + i] = nodes[i]
        kept[g + 1] = kept[g] + len(nodes)
    return kept, rows[: kept[-1]]


@kernel
def nearest_centers(
    graphs: LocalGraphs, center: Array, offsets: Array, targets: Array, vectors: Array, top_k: int
) -> Array:
    """For each candidate, a bit for each of the `top_k` centers nearest to it. Ties go to the more important."""
    nearest, distance = np.zeros(len(targets), np.uint64), np.empty(center.shape[1], np.int32)
    for g in range(len(center)):
        n = (center[g] >= 0).sum()
        points = vectors[graphs.item[graphs.offsets[g] + center[g, :n]]]
        for row in range(offsets[g], offsets[g + 1]):
            for c in range(n):
                # Rounded, so that centers which are equally far but for floating-point noise do tie.
                distance[c] = np.int32(squared_distance(points[c], vectors[targets[row]]) * 1e5 + 0.5) << 6 | c
            for c in range(n):
                nearer = 0
                for other in range(n):
                    nearer += distance[other] < distance[c]
                if nearer < top_k:
                    nearest[row] |= np.uint64(1) << np.uint64(c)
    return nearest


@kernel
def _own_nodes(graphs: LocalGraphs, ownable: Array, score: Array, offsets: Array, items: Array) -> tuple[Array, Array]:
    kept, rows = np.zeros(len(items) + 1, np.int64), np.empty(len(items) * (1 + OWN_NEIGHBORS), np.int64)
    for g in range(len(offsets) - 1):
        first, nodes = graphs.offsets[g], graphs.item[graphs.offsets[g] : graphs.offsets[g + 1]]
        own, slot = np.searchsorted(nodes, items[offsets[g] : offsets[g + 1]]), np.full(len(nodes), -1)
        for i in range(len(own)):
            if own[i] < len(nodes) and nodes[own[i]] == items[offsets[g] + i] and ownable[first + own[i]]:
                slot[own[i]] = i
            else:
                own[i] = -1
        best = np.full((len(own), OWN_NEIGHBORS), -1)
        for e in range(graphs.edge_offsets[g], graphs.edge_offsets[g + 1]):
            for a, b in ((graphs.source[e], graphs.target[e]), (graphs.target[e], graphs.source[e])):
                if slot[a] >= 0:
                    _offer(best[slot[a]], first + b, score)
        for i in range(len(own)):
            size = kept[offsets[g] + i]
            if own[i] >= 0:
                rows[size] = first + own[i]
                size += 1
                for node in best[slot[own[i]]]:
                    rows[size] = node
                    size += node >= 0
            kept[offsets[g] + i + 1] = size
    return kept, rows[: kept[-1]]


@kernel
def _offer(best: Array, node: int, score: Array) -> None:
    """Insert `node` into a short list that is in order of falling score, then of number, and padded with -1."""
    for place in range(len(best)):
        held = best[place]
        if held == node:
            return
        if held < 0 or score[node] > score[held] or (score[node] == score[held] and node < held):
            best[place], node = node, held
            if held < 0:
                return


@kernel
def _same_category(
    graphs: LocalGraphs, category: Array, offsets: Array, items: Array, most: int
) -> tuple[Array, Array]:
    """For each candidate, the `most` latest nodes of its category."""
    kept, rows = np.zeros(len(items) + 1, np.int64), [np.int64(0) for _ in range(0)]
    for g in range(len(offsets) - 1 if most else 0):
        first = graphs.offsets[g]
        latest = first + _descending(graphs.last_time[first : graphs.offsets[g + 1]].astype(np.float64))
        for row in range(offsets[g], offsets[g + 1]):
            wanted = category[items[row]]
            for node in latest:
                if wanted >= 0 and category[graphs.item[node]] == wanted and len(rows) - kept[row] < most:
                    rows.append(node)
            kept[row + 1] = len(rows)
    return kept, np.array(rows, np.int64)
