"""Paths that explain an item: from one of the user's centers, through their local graph, then along `NEXT`."""

import numpy as np

from ..storage.arrays import Array
from .global_graph import GlobalGraph
from .local_graph import LocalGraphs
from .scored import Scored

STARTS = 256  # of the user's items, how many are tried as the start of a `NEXT` step


class Paths:
    """One user's. A path is a list of items, each with the edge that leads to it; the first has none."""

    def __init__(self, graph: LocalGraphs, centers: Array, transitions: GlobalGraph, liked: Scored) -> None:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        self.nodes, self.liked = graph.item, liked.best(STARTS)
        self.next = Scored(transitions.offsets, transitions.target, transitions.count)
        self.before = np.full(len(graph.item), -1)
        if (centers >= 0).any():
            links = csr_array((graph.edge_count, (graph.source, graph.target)), (len(graph.item),) * 2)
            found = dijkstra(
                links, False, centers[centers >= 0], return_predecessors=True, unweighted=True, min_only=True
            )
            self.before = found[1]
        starts = self.liked.where(self.liked.item < self.next.n_rows)
        steps = self.next.take(starts.item).shares()
        self.start, self.end, self.weight = starts.item[steps.row], steps.item, starts.score[steps.row] * steps.score

    def to(self, item: int) -> list[tuple[int, str | None]]:
        """Empty for an item that is neither the user's own nor one `NEXT` step from one that is."""
        if item in self.nodes:
            return self._within(item)
        steps = np.flatnonzero(self.end == item)
        if not len(steps):
            return []
        return [*self._within(int(self.start[steps[self.weight[steps].argmax()]])), (item, "NEXT")]

    def _within(self, item: int) -> list[tuple[int, str | None]]:
        walk: list[tuple[int, str | None]] = []
        if item in self.nodes:
            node = int(np.searchsorted(self.nodes, item))
            while self.before[node] >= 0:
                walk.append((int(self.nodes[node]), "FOLLOWED_BY"))
                node = self.before[node]
            item = int(self.nodes[node])
        return [(item, None), *reversed(walk)]
