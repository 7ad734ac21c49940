"""The questions of `GraphStore`, answered by Cypher on whichever store runs it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from heapq import nsmallest
from typing import Any, TypeAlias

from . import queries
from .model import Neighborhoods

Rows: TypeAlias = Sequence[Sequence[Any]]


class CypherReader(ABC):
    embedded = False

    @abstractmethod
    def read(self, query: str, parameters: Mapping[str, Any]) -> Rows:
        """Run one of `queries`."""

    def around_centers(self, user: str, digest: int, centers: Sequence[str], hops: int) -> Neighborhoods | None:
        rows = self._of_user(queries.around_centers(hops, self.embedded), user, digest, centers)
        if rows is None:
            return None
        return {center: dict(zip(items, distances, strict=True)) for center, items, distances, _ in rows}

    def around_items(self, user: str, digest: int, items: Sequence[str]) -> Neighborhoods | None:
        rows = self._of_user(queries.AROUND_ITEMS, user, digest, items)
        if rows is None:
            return None
        return {item: {**dict.fromkeys(neighbors or (), 1), item: 0} for item, neighbors, _ in rows}

    def successors(self, digest: int, items: Sequence[str], limit: int) -> dict[str, dict[str, int]] | None:
        rows = self._following(items) if items else []
        if not self._holds(digest, self._graph_digests()):
            return None
        return {
            item: dict(nsmallest(limit, zip(following, counts, strict=True), key=lambda pair: (-pair[1], pair[0])))
            for item, following, counts in rows
        }

    def _of_user(self, query: str, user: str, digest: int, items: Sequence[str]) -> Rows | None:
        """The query's rows, if they come from the subgraph that the reader's build has for this user."""
        rows = self.read(query, {"user": user, "items": list(items)}) if items else []
        stored = [row[-1] for row in rows or self.read(queries.USER_DIGEST, {"user": user})]
        return rows if self._holds(digest, stored) else None

    def _following(self, items: Sequence[str]) -> Rows:
        return self.read(queries.SUCCESSORS, {"items": list(items)})

    def _graph_digests(self) -> list[int | None]:
        return [row[0] for row in self.read(queries.GRAPH_DIGEST, {})]

    def _holds(self, digest: int, stored: list[int | None]) -> bool:
        return set(stored) == {digest}
