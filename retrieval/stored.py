"""Algorithm 2 through a graph store: the same `Expansion` as the array kernel's, from Cypher's answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from ..graphstore.model import GraphStore, Neighborhoods
from ..storage.arrays import Array
from .build import Build
from .expansion import Expansion
from .local_graph import LocalGraphs

CACHED_USERS = 2048


@dataclass
class _Fetched:
    """What the store has said about one user."""

    graph: LocalGraphs
    reach: Array
    hops: Array
    own: dict[int, Array | None] = field(default_factory=dict)  # node → its neighbours; None if the store lacks it


class _OtherBuild(Exception):
    """The store holds another build of this user. Raised, not returned, so that it is never cached."""


class StoredHistory:
    """Asks the store once for each user and once for each of their own nodes, until the next build."""

    def __init__(self, build: Build, digests: Array, store: GraphStore) -> None:
        self.build, self.digests, self.store = build, digests, store
        self.fetched = lru_cache(CACHED_USERS)(self._fetch)

    def expand(self, user: int, items: Array, hops: int) -> Expansion | None:
        """One request's expansion, or None where the store holds another build of the user."""
        try:
            fetched = self.fetched(user, hops)
            nodes = np.flatnonzero(np.isin(fetched.graph.item, items)).tolist()
            self._fetch_own(user, fetched, [node for node in nodes if node not in fetched.own])
        except _OtherBuild:
            return None
        owned = {node: found for node in nodes if (found := fetched.own[node]) is not None}
        ownable = np.zeros(len(fetched.reach), np.bool_)
        ownable[list(owned)] = True
        source = np.repeat(np.array(list(owned), np.int32), [len(found) for found in owned.values()])
        target = np.concatenate([source[:0], *owned.values()])
        graph = fetched.graph._replace(
            edge_offsets=np.array([0, len(source)]), source=source, target=target, edge_count=np.ones_like(source)
        )
        return Expansion(graph, self.build.centers.node[user : user + 1], fetched.reach, fetched.hops, ownable)

    def _fetch(self, user: int, hops: int) -> _Fetched:
        graph, center = self.build.graphs.take(np.array([user])), self.build.centers.node[user]
        names = self.build.log.catalogue.items.names(graph.item[center[center >= 0]])
        answer = self.store.around_centers(*self._identity(user), names, hops) if names else {}
        start, node, distance = self._numbered(graph, names, answer)
        reach, fewest = np.zeros(len(graph.item), np.uint64), np.full(len(graph.item), hops, np.int8)
        np.bitwise_or.at(reach, node, np.uint64(1) << start.astype(np.uint64))
        np.minimum.at(fewest, node, distance)
        return _Fetched(graph, reach, np.where(reach != 0, fewest, np.int8(0)))

    def _fetch_own(self, user: int, fetched: _Fetched, nodes: list[int]) -> None:
        if nodes:
            names = self.build.log.catalogue.items.names(fetched.graph.item[nodes])
            answer = self.store.around_items(*self._identity(user), names)
            start, node, distance = self._numbered(fetched.graph, names, answer)
            bounds = np.searchsorted(start, np.arange(len(nodes) + 1)).tolist()
            for own, first, last in zip(nodes, bounds, bounds[1:], strict=False):
                fetched.own[own] = node[first:last][distance[first:last] > 0] if last > first else None

    def _identity(self, user: int) -> tuple[str, int]:
        return self.build.log.users.ids[user], int(self.digests[user])

    def _numbered(
        self, graph: LocalGraphs, starts: Sequence[str], answer: Neighborhoods | None
    ) -> tuple[Array, Array, Array]:
        """For each node in an answer: the position of its start among `starts`, its own in `graph`, and its hops."""
        if answer is None:
            raise _OtherBuild
        reached = [answer.get(name, {}) for name in starts]
        start = np.repeat(np.arange(len(starts)), [len(found) for found in reached])
        position = {name: n for n, name in enumerate(self.build.log.catalogue.items.names(graph.item))}
        node = np.array([position.get(name, -1) for found in reached for name in found], np.int32)
        hops = np.array([hop for found in reached for hop in found.values()], np.int8)
        return start[node >= 0], node[node >= 0], hops[node >= 0]
