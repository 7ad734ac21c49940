"""A build's graphs as the tables that a graph store loads."""

import numpy as np
import polars as pl

from ..events.schema import ACTION_NAMES
from ..graphstore.model import Graph
from ..storage.arrays import Array, blocks, groups_of
from ..storage.executor import in_threads
from ..storage.hashing import hash_repeated, hash_texts, mix, sums_of
from .build import Build
from .centers import Centers
from .local_graph import LocalGraphs

BLOCK = 200_000  # nodes, or edges, that are hashed at once


def _center_rows(graphs: LocalGraphs, centers: Centers) -> Array:
    """Each center as a row among the nodes of all graphs."""
    return np.asarray((graphs.offsets[:-1, None] + centers.node)[centers.node >= 0])


def digests(build: Build) -> Array:
    """A digest of each user's subgraph, then one of the global graph. They depend on ids, never on numbers."""
    table, following = build.log.catalogue.table, build.next
    item = hash_texts(table["item"])

    def of_users(rows: slice) -> Array:
        graphs, centers = build.graphs.part(rows), Centers._make(column[rows] for column in build.centers)
        node, real = item[graphs.item], centers.node >= 0
        by_center = np.zeros(real.shape, np.uint64)
        standing = centers.importance[real].view(np.uint32), centers.cluster[real]
        by_center[real] = mix(node[_center_rows(graphs, centers)], *standing)
        return np.asarray(
            sums_of(mix(node, graphs.count, graphs.last_time, graphs.action), graphs.offsets)
            + sums_of(mix(*(node[end] for end in graphs.ends()), graphs.edge_count), graphs.edge_offsets)
            + by_center.sum(1, dtype=np.uint64)
        )

    def of_items(rows: slice) -> Array:
        offsets = following.offsets[rows.start : rows.stop + 1]
        edges = slice(offsets[0], offsets[-1])
        hashes = mix(item[rows].repeat(np.diff(offsets)), item[following.target[edges]], following.count[edges])
        return np.asarray(hashes.sum(dtype=np.uint64, keepdims=True))

    shared = in_threads(of_items, blocks(following.offsets, BLOCK))
    shared.append(mix(item, hash_repeated(table["category"]), hash_repeated(table["title"])))
    users = np.concatenate(in_threads(of_users, blocks(build.graphs.offsets, BLOCK)))
    return np.append(users, np.concatenate(shared).sum(dtype=np.uint64)).view(np.int64)


def graph_tables(build: Build, digests: Array) -> Graph:
    graphs, centers = build.graphs, build.centers
    (source, target), center, real = graphs.ends(), _center_rows(graphs, centers), centers.node >= 0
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
                "action": pl.Series(ACTION_NAMES, dtype=pl.Enum(ACTION_NAMES)).gather(graphs.action),
            }
        ),
        edges=pl.DataFrame({"source": source, "target": target, "count": graphs.edge_count}),
        centers=pl.DataFrame(
            {"node": center, "importance": centers.importance[real], "cluster": centers.cluster[real].astype(np.int32)}
        ),
    )
