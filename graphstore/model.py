"""The graph that a build hands to a store, and the questions that a store answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import polars as pl

Neighborhoods: TypeAlias = dict[str, dict[str, int]]  # start item → item reached → hops; the start is hop 0


@dataclass(frozen=True)
class Graph:
    """One build's graphs. Tables refer to each other by row number; numbers differ between builds, ids do not."""

    digest: int  # of `items` and `next` together
    items: pl.DataFrame  # id, category, title
    next: pl.DataFrame  # source, target (rows of `items`), count; sorted by source
    users: pl.DataFrame  # id, digest (Int64, of the user's nodes, edges and centers)
    nodes: pl.DataFrame  # user, item (rows), count, last_time (microseconds, UTC), action (text); sorted by user, item
    edges: pl.DataFrame  # source, target (rows of `nodes`), count; sorted by source, target
    centers: pl.DataFrame  # node (row of `nodes`), importance, cluster; grouped by user


class GraphStore(Protocol):
    """A store, as the reader of one build sees it. Safe to call from several threads.

    A reader passes the digest that its build has. Where the store holds another, the answer is None, and the reader
    answers from the build's arrays.
    """

    def load(self, graph: Graph, folder: Path, previous: Graph | None) -> None:
        """Make the store hold `graph`. `folder` is the new build's draft.

        A server compares it with `previous`, the last build's graph. A store of files that was opened on another
        folder takes over those of its files that still hold.
        """

    def around_centers(self, user: str, digest: int, centers: Sequence[str], hops: int) -> Neighborhoods | None:
        """Algorithm 2: the nodes within `hops` of each of these center nodes, along edges in either direction."""

    def around_items(self, user: str, digest: int, items: Sequence[str]) -> Neighborhoods | None:
        """The user's own node for each of these items that has one, with its neighbours at one hop."""

    def successors(self, digest: int, items: Sequence[str], limit: int) -> dict[str, dict[str, int]] | None:
        """For each item, its `limit` most frequent `NEXT` items with their counts; ties go to the smaller id."""

    def cypher(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
        """Run a user's query, which can write neither to the graph nor to a file. Nodes come as their properties."""

    def close(self) -> None: ...
