"""A build's graphs as the tables that a graph store loads."""

import numpy as np
import polars as pl

from ..events.schema import ACTION_NAMES
from ..graphstore.model import Graph
from ..storage.arrays import Array, groups_of
from ..storage.hashing import hash_texts, mix
from .build import Build


def _ends(build: Build) -> tuple[Array, Array, Array]:
    """As rows among all users' nodes: each edge's source and target, and each center."""
    graphs, node = build.graphs, build.centers.node
    first = graphs.offsets[groups_of(graphs.edge_offsets)]
    return first + graphs.source, first + graphs.target, (graphs.offsets[:-1, None] + node)[node >= 0]


def _sums(hashes: Array, offsets: Array) -> Array:
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes, dtype=np.uint64)])
    return np.diff(running[offsets])


def digests(build: Build) -> Array:
    """A digest of each user's subgraph, then one of the global graph. They depend on ids, never on numbers."""
    graphs, centers, table = build.graphs, build.centers, build.log.catalogue.table
    item = hash_texts(table["item"])
    node = item[graphs.item]
    source, target, center = _ends(build)
    real = centers.node >= 0
    by_center = np.zeros(real.shape, np.uint64)
    by_center[real] = mix(node[center], centers.importance[real].view(np.uint32), centers.cluster[real])
    users = (
        _sums(mix(node, graphs.count, graphs.last_time, graphs.action), graphs.offsets)
        + _sums(mix(node[source], node[target], graphs.edge_count), graphs.edge_offsets)
        + by_center.sum(1, dtype=np.uint64)
    )
    shared = np.concatenate(
        [
            mix(item, hash_texts(table["category"]), hash_texts(table["title"])),
            mix(item[groups_of(build.next.offsets)], item[build.next.target], build.next.count),
        ]
    )
    return np.append(users, shared.sum(dtype=np.uint64)).view(np.int64)


def graph_tables(build: Build, digests: Array) -> Graph:
    graphs, centers = build.graphs, build.centers
    source, target, center = _ends(build)
    real = centers.node >= 0
    return Graph(
        digest=int(digests[-1]),
        items=build.log.catalogue.table.select(pl.col("item").alias("id"), "category", "title"),
        next=pl.DataFrame(
            {"source": groups_of(build.next.offsets), "target": build.next.target, "count": build.next.count}
        ),
        users=pl.DataFrame({"id": build.log.users.ids, "digest": digests[:-1]}),
        nodes=pl.DataFrame(
            {
                "user": groups_of(graphs.offsets),
                "item": graphs.item,
                "count": graphs.count,
                "last_time": graphs.last_time,
                "action": pl.Series(ACTION_NAMES).gather(graphs.action),
            }
        ),
        edges=pl.DataFrame({"source": source, "target": target, "count": graphs.edge_count}),
        centers=pl.DataFrame(
            {"node": center, "importance": centers.importance[real], "cluster": centers.cluster[real].astype(np.int32)}
        ),
    )
