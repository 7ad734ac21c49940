"""One user's part of a `Graph`, keyed by ids, so that two builds can be compared."""

from dataclasses import dataclass, field

import numpy as np

from .model import Graph


@dataclass(frozen=True)
class LocalGraph:
    nodes: dict[str, tuple[int, int, str]] = field(default_factory=dict)  # item → count, last time, action
    edges: dict[tuple[str, str], int] = field(default_factory=dict)  # source item, target item → count
    centers: dict[str, tuple[float, int]] = field(default_factory=dict)  # item → importance, cluster


class LocalGraphs:
    """Finds a user's rows by their sorted order, in time that grows with that user alone."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._centers = graph.centers.sort("node").select("node", "importance", "cluster")
        self._first_node = np.searchsorted(graph.nodes["user"].to_numpy(), np.arange(graph.users.height + 1))
        self._first_edge = np.searchsorted(graph.edges["source"].to_numpy(), self._first_node)
        self._first_center = np.searchsorted(self._centers["node"].to_numpy(), self._first_node)
        self.sizes = np.diff(self._first_node)

    def of(self, user: int) -> LocalGraph:
        """`user` is a row of the graph's users."""
        first = int(self._first_node[user])
        nodes = self._graph.nodes[first : self._first_node[user + 1]]
        edges = self._graph.edges[self._first_edge[user] : self._first_edge[user + 1]]
        centers = self._centers[self._first_center[user] : self._first_center[user + 1]]
        items = self._graph.items["id"].gather(nodes["item"]).to_list()
        values = zip(*(nodes[name].to_list() for name in ("count", "last_time", "action")), strict=True)
        links = zip(*(edges[name].to_list() for name in ("source", "target", "count")), strict=True)
        return LocalGraph(
            dict(zip(items, values, strict=True)),
            {(items[source - first], items[target - first]): count for source, target, count in links},
            {items[node - first]: (importance, cluster) for node, importance, cluster in centers.iter_rows()},
        )
