"""Expanding center nodes by hops (Algorithm 2), over arrays. The graph stores answer the same question in Cypher."""

from typing import NamedTuple

import numpy as np

from ..storage.arrays import Array
from ..storage.compiled import kernel
from .centers import Centers
from .local_graph import LocalGraphs


class Expansion(NamedTuple):
    """What is reached in one graph a request, before any target is known."""

    graphs: LocalGraphs  # their edges give each target's own neighbours
    center: Array  # [requests, centers]: `Centers.node`
    reach: Array  # uint64 for each node: bit c is set if center c reaches it
    hops: Array  # int8 for each node: hops from the nearest center that reaches it
    ownable: Array  # bool for each node: whether a target may claim it as its own


def expand(graphs: LocalGraphs, centers: Centers, hops: int) -> Expansion:
    reach, fewest = _expand(graphs, centers.node, hops)
    return Expansion(graphs, centers.node, reach, fewest, np.ones(len(reach), np.bool_))


def neighborhoods(graph: LocalGraphs, starts: Array, hops: int) -> list[dict[int, int]]:
    """For each start node of one graph, the nodes within `hops` of it and their hops."""
    found = []
    for start in starts:
        reach, fewest = _expand(graph, np.full((1, 1), start, np.int32), hops)
        found.append(dict(zip(np.flatnonzero(reach).tolist(), fewest[reach != 0].tolist(), strict=True)))
    return found


@kernel
def _expand(graphs: LocalGraphs, center: Array, hops: int) -> tuple[Array, Array]:
    reach, fewest = np.zeros(len(graphs.item), np.uint64), np.zeros(len(graphs.item), np.int8)
    for g in range(len(center)):
        first, last = graphs.offsets[g], graphs.offsets[g + 1]
        bits = reach[first:last]
        for c in range(center.shape[1]):
            if center[g, c] >= 0:
                bits[center[g, c]] = np.uint64(1) << np.uint64(c)
        for hop in range(1, hops + 1):
            before = bits.copy()
            for e in range(graphs.edge_offsets[g], graphs.edge_offsets[g + 1]):
                bits[graphs.source[e]] |= before[graphs.target[e]]
                bits[graphs.target[e]] |= before[graphs.source[e]]
            for n in range(len(bits)):
                if bits[n] and not before[n]:
                    fewest[first + n] = hop
    return reach, fewest
