"""Algorithm 2 through a graph store: the same `Expansion` as the array kernel's, from Cypher's answers."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import chain, repeat
from threading import Lock
from typing import NamedTuple

import numpy as np

from ..graphstore.model import GraphStore, Neighborhoods
from ..storage.arrays import Array
from .build import Build
from .expansion import Expansion
from .local_graph import LocalGraphs

CACHE_BYTES = 128 * 2**20
ENTRY_BYTES = 3000  # the objects around one user's arrays
LOCKS = 64
AHEAD = 512  # own nodes that a query fetches before they are needed: a query costs more than these do


class _Fetched(NamedTuple):
    """What the store has said about one user. The expansion's edges are those of the nodes that were `asked` about."""

    expansion: Expansion
    asked: Array

    def lacking(self, items: Array) -> Array:
        """The user's nodes for these items whose neighbours have not been fetched."""
        nodes = self.expansion.graphs.item
        if not len(nodes):
            return nodes
        place = np.minimum(nodes.searchsorted(items), len(nodes) - 1)
        return np.asarray(place[(nodes[place] == items) & ~self.asked[place]])

    def likeliest(self) -> Array:
        """Of the nodes not yet asked about, those that the user chose most often."""
        nodes = np.flatnonzero(~self.asked)
        return nodes[np.argsort(-self.expansion.graphs.count[nodes], kind="stable")[:AHEAD]]

    @property
    def size(self) -> int:
        return ENTRY_BYTES + 11 * len(self.asked) + 8 * len(self.expansion.graphs.source)


class StoredHistory:
    """Asks the store about each user's centers, and about each of their own nodes, once until the next build.

    The users who were served longest ago leave the cache first.
    """

    def __init__(self, build: Build, digests: Array, store: GraphStore, cache_bytes: int = CACHE_BYTES) -> None:
        self.build, self.digests, self.store, self.cache_bytes = build, digests, store, cache_bytes
        self.size = 0
        self._cache: OrderedDict[tuple[int, int], _Fetched] = OrderedDict()
        self._lock = Lock()
        self._fetching = [Lock() for _ in range(LOCKS)]  # so that a request joins the fetch that was started for it

    def cached(self, user: int, items: Array, hops: int) -> Expansion | None:
        """One request's expansion, if it takes no query."""
        fetched = self._recall((user, hops))
        return None if fetched is None or len(fetched.lacking(items)) else fetched.expansion

    def expand(self, user: int, items: Array, hops: int) -> Expansion | None:
        """One request's expansion, or None where the store holds another build of the user."""
        with self._fetching[user % LOCKS]:
            fetched = self._recall((user, hops)) or self._around_centers(user, hops)
            if fetched is None:
                return None
            self._keep((user, hops), fetched)
            if len(nodes := fetched.lacking(items)) or not fetched.asked.any():
                if (fetched := self._with_own(user, fetched, np.union1d(nodes, fetched.likeliest()))) is None:
                    return None
                self._keep((user, hops), fetched)
            return fetched.expansion

    def _recall(self, key: tuple[int, int]) -> _Fetched | None:
        with self._lock:
            if key in self._cache:
                self._cache.move_to_end(key)
            return self._cache.get(key)

    def _keep(self, key: tuple[int, int], fetched: _Fetched) -> None:
        with self._lock:
            old = self._cache.pop(key, None)
            self._cache[key] = fetched
            self.size += fetched.size - (old.size if old else 0)
            while self.size > self.cache_bytes:
                self.size -= self._cache.popitem(last=False)[1].size

    def _around_centers(self, user: int, hops: int) -> _Fetched | None:
        graphs, center = self.build.graphs, self.build.centers.node[user : user + 1]
        first, last = graphs.offsets[user : user + 2].tolist()
        n, no_edges = last - first, np.zeros(0, np.int32)
        nodes = [column[first:last] for column in graphs[1:5]]
        graph = LocalGraphs._make([np.array([0, n]), *nodes, np.array([0, 0]), no_edges, no_edges, no_edges])
        names = self.build.log.catalogue.items.names(graph.item)
        starts = [names[node] for node in center[center >= 0].tolist()]
        answer = self.store.around_centers(*self._identity(user), starts, hops) if starts else {}
        if answer is None:
            return None
        start, node, distance = _numbered(names, starts, answer)
        reach, fewest = np.zeros(n, np.uint64), np.full(n, hops, np.int8)
        np.bitwise_or.at(reach, node, np.uint64(1) << start.astype(np.uint64))
        np.minimum.at(fewest, node, distance)
        fewest[reach == 0] = 0
        return _Fetched(Expansion(graph, center, reach, fewest, np.zeros(n, np.bool_)), np.zeros(n, np.bool_))

    def _with_own(self, user: int, fetched: _Fetched, nodes: Array) -> _Fetched | None:
        graph = fetched.expansion.graphs
        names = self.build.log.catalogue.items.names(graph.item)
        starts = [names[node] for node in nodes.tolist()]
        answer = self.store.around_items(*self._identity(user), starts) if starts else {}
        if answer is None:
            return None
        start, node, distance = _numbered(names, starts, answer)
        asked, ownable = fetched.asked.copy(), fetched.expansion.ownable.copy()
        asked[nodes], ownable[nodes[start]] = True, True
        source = np.concatenate([graph.source, nodes[start[distance > 0]]], dtype=np.int32)
        target = np.concatenate([graph.target, node[distance > 0]])
        # Nothing that reads an expansion weighs its edges, so `source` fills the place of their counts.
        graph = graph._replace(edge_offsets=np.array([0, len(source)]), source=source, target=target, edge_count=source)
        return _Fetched(fetched.expansion._replace(graphs=graph, ownable=ownable), asked)

    def _identity(self, user: int) -> tuple[str, int]:
        return self.build.log.users.ids[user], int(self.digests[user])


def _numbered(names: list[str], starts: Sequence[str], answer: Neighborhoods) -> tuple[Array, Array, Array]:
    """For each node in an answer: the position of its start among `starts`, its own among `names`, and its hops."""
    reached = [answer.get(name, {}) for name in starts]
    start = np.repeat(np.arange(len(starts)), [len(found) for found in reached])
    position = dict(zip(names, range(len(names)), strict=True))
    node = np.fromiter(map(position.get, chain.from_iterable(reached), repeat(-1)), np.int32, len(start))
    hops = np.fromiter(chain.from_iterable(found.values() for found in reached), np.int8, len(start))
    return start[node >= 0], node[node >= 0], hops[node >= 0]
