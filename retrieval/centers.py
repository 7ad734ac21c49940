"""Center nodes (Algorithm 1).

local importance  = degree / (nodes - 1)                       eq. 3
global importance = 1 / distance to the nearest cluster mean
importance        = the sum of the two, each scaled to [0, 1]  eq. 4
"""

from typing import NamedTuple

import numpy as np

from ..storage.arrays import Array
from ..storage.compiled import kernel
from .local_graph import LocalGraphs
from .settings import RetrievalSettings

ROUNDS = 8
NEAR = 0.1  # added to distances between unit vectors, or a cluster of one would have infinite importance
SILHOUETTE_SAMPLE = 512


class Centers(NamedTuple):
    """[graphs, centers], most important first."""

    node: Array  # position in the graph; -1 where the graph has too few nodes
    importance: Array
    cluster: Array

    def take(self, rows: Array) -> "Centers":
        """These graphs' centers. Row -1, the unknown user's, has none."""
        taken = Centers(*(np.zeros((len(rows), column.shape[1]), column.dtype) for column in self))
        taken.node[:] = -1
        taken.put(rows >= 0, Centers(*(column[rows[rows >= 0]] for column in self)))
        return taken

    def put(self, rows: Array, centers: "Centers") -> None:
        for column, values in zip(self, centers, strict=True):
            column[rows] = values


def find_centers(graphs: LocalGraphs, vectors: Array, seeds: Array, settings: RetrievalSettings) -> Centers:
    """`vectors` is indexed by the graphs' items. With a seed for each graph, no graph's result depends on another."""
    return Centers(*_centers(graphs, vectors, seeds, settings.centers, settings.clusters, settings.silhouette))


@kernel
def squared_distance(a: Array, b: Array) -> float:
    total = np.float32(0)
    for d in range(len(a)):
        total += (a[d] - b[d]) * (a[d] - b[d])
    return total  # type: ignore[return-value]


@kernel
def kmeans(points: Array, k: int, seed: int) -> tuple[Array, Array]:
    """Lloyd's rounds from a k-means++ start. Returns each point's cluster and its distance to that cluster's mean."""
    np.random.seed(seed)
    n, width = points.shape
    means = np.empty((k, width), np.float32)
    cluster, distance = np.zeros(n, np.int64), np.full(n, 1e9)
    for c in range(k):
        pick, left = 0, np.random.random() * distance.sum()
        while pick < n - 1 and left >= distance[pick]:
            left -= distance[pick]
            pick += 1
        for d in range(width):
            means[c, d] = points[pick, d]
        for i in range(n):
            gap = squared_distance(points[i], means[c])
            if gap < distance[i]:
                cluster[i], distance[i] = c, gap
    for _ in range(ROUNDS):
        sums, sizes = np.zeros((k, width), np.float32), np.zeros(k, np.int64)
        for i in range(n):
            sizes[cluster[i]] += 1
            for d in range(width):
                sums[cluster[i], d] += points[i, d]
        for c in range(k):
            for d in range(width if sizes[c] else 0):
                means[c, d] = sums[c, d] / sizes[c]
        moved = False
        for i in range(n):
            before, distance[i] = cluster[i], 1e9
            for c in range(k):
                gap = squared_distance(points[i], means[c])
                if gap < distance[i]:
                    cluster[i], distance[i] = c, gap
            moved |= cluster[i] != before
        if not moved:
            break
    return cluster, np.sqrt(distance)


@kernel
def silhouette(points: Array, cluster: Array, k: int) -> float:
    """Eq. 18, averaged over the points; a long history is thinned evenly first."""
    stride = -(-len(points) // SILHOUETTE_SAMPLE)
    total, counted = 0.0, 0
    for i in range(0, len(points), stride):
        sums, sizes = np.zeros(k), np.zeros(k)
        for j in range(0, len(points), stride):
            if j != i:
                sums[cluster[j]] += np.sqrt(squared_distance(points[i], points[j]))
                sizes[cluster[j]] += 1
        a, b = sums[cluster[i]] / sizes[cluster[i]], np.inf
        for c in range(k):
            if c != cluster[i] and sizes[c]:
                b = min(b, sums[c] / sizes[c])
        if sizes[cluster[i]] and 0 < max(a, b) < np.inf:
            total += (b - a) / max(a, b)
        counted += 1
    return total / counted


@kernel
def interest_clusters(points: Array, most: int, search: bool, seed: int) -> tuple[Array, Array]:
    """Cluster one user's items: into √(n/2) clusters up to `most`, or into as many as the silhouette favours."""
    k = max(1, min(most, int(np.sqrt(len(points) / 2) + 0.5)))
    if search:
        best = -np.inf
        for tried in range(2, min(most, len(points) // 2) + 1):
            score = silhouette(points, kmeans(points, tried, seed)[0], tried)
            if score > best:
                best, k = score, tried
    return kmeans(points, k, seed)


@kernel
def _add_scaled(total: Array, values: Array) -> None:
    low, high = values.min(), values.max()
    if high - low > 1e-6:
        for i in range(len(values)):
            total[i] += (values[i] - low) / (high - low)


@kernel
def _degrees(source: Array, target: Array, n: int) -> Array:
    """Distinct neighbours of each node: a pair joined both ways counts once."""
    keys = np.empty(len(source), np.int64)
    for e in range(len(source)):
        keys[e] = np.int64(min(source[e], target[e])) << 32 | max(source[e], target[e])
    keys.sort()
    degree = np.zeros(n)
    for e in range(len(keys)):
        if e == 0 or keys[e] != keys[e - 1]:
            degree[keys[e] >> 32] += 1
            degree[keys[e] & 0xFFFFFFFF] += 1
    return degree


@kernel
def _centers(
    graphs: LocalGraphs, vectors: Array, seeds: Array, keep: int, clusters: int, search: bool
) -> tuple[Array, Array, Array]:
    shape = (len(seeds), keep)
    node, importance, label = np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.zeros(shape, np.int8)
    for g in range(len(seeds)):
        items = graphs.item[graphs.offsets[g] : graphs.offsets[g + 1]]
        if len(items) == 0:
            continue
        first, last = graphs.edge_offsets[g], graphs.edge_offsets[g + 1]
        cluster, distance = interest_clusters(vectors[items], clusters, search, seeds[g])
        union = np.zeros(len(items))
        _add_scaled(union, _degrees(graphs.source[first:last], graphs.target[first:last], len(items)))
        _add_scaled(union, 1 / (distance + NEAR))
        for rank in range(min(keep, len(items))):
            best = np.argmax(union)
            node[g, rank], importance[g, rank], label[g, rank] = best, union[best], cluster[best]
            union[best] = -1
    return node, importance, label
