"""Turning users' local graphs from one build's into another's, inside one transaction."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .bolt import Transaction
from .local_graphs import LocalGraph
from .ownership import clear_users, delete_user_items

# Rows travel as one list for each column, which packs and unpacks faster than a map for each row.
EACH = "UNWIND range(0, $size - 1) AS k "
NODE = "MATCH (n) WHERE elementId(n) = $node[k] "
ENDS = "MATCH (a) WHERE elementId(a) = $source[k] MATCH (b) WHERE elementId(b) = $target[k] "
TIME = "datetime.fromepoch($seconds[k], $nanoseconds[k])"

MERGE_USERS = EACH + "MERGE (u:User {id: $user[k]}) SET u.glsm = true, u.digest = $digest[k] RETURN u.id, elementId(u)"
FIND_NODES = (
    EACH + "MATCH (:User {id: $user[k]})-[:TOUCHED]->(n:UserItem) WHERE $wanted[k][n.item] "
    "RETURN $user[k], collect(n.item), collect(elementId(n))"
)
CREATE_NODES = (
    EACH + "MATCH (u) WHERE elementId(u) = $user[k] MATCH (i:Item {id: $item[k]}) "
    "CREATE (u)-[:TOUCHED]->(n:UserItem {item: $item[k], title: coalesce(i.title, $item[k]), action: $action[k], "
    f"count: $count[k], last_time: {TIME}}})-[:OF]->(i) RETURN collect(k), collect(elementId(n))"
)
UPDATE_NODES = EACH + NODE + f"SET n.count = $count[k], n.action = $action[k], n.last_time = {TIME}"
CREATE_EDGES = EACH + ENDS + "CREATE (a)-[:FOLLOWED_BY {count: $count[k]}]->(b)"
UPDATE_EDGES = EACH + ENDS + "MATCH (a)-[r:FOLLOWED_BY]->(b) SET r.count = $count[k]"
DELETE_EDGES = EACH + ENDS + "MATCH (a)-[r:FOLLOWED_BY]->(b) DELETE r"
CREATE_CENTERS = (
    EACH + ENDS + "CREATE (a)-[:CENTER {importance: $importance[k], cluster: $cluster[k]}]->(b) SET b:Center"
)
UPDATE_CENTERS = (
    EACH + NODE + "MATCH (:User)-[r:CENTER]->(n) SET r.importance = $importance[k], r.cluster = $cluster[k]"
)
DELETE_CENTERS = EACH + NODE + "MATCH (:User)-[r:CENTER]->(n) DELETE r REMOVE n:Center"


@dataclass(frozen=True)
class Change:
    user: str
    digest: int
    old: LocalGraph | None  # what the store holds; None if that is unknown, so that it must be cleared first
    new: LocalGraph

    def needed(self) -> set[str]:
        """The stored nodes that the change touches."""
        old, new = self.old or LocalGraph(), self.new
        if not old.nodes:
            return set()
        items = {
            item for item, _ in (old.nodes.items() ^ new.nodes.items()) | (old.centers.items() ^ new.centers.items())
        }
        return (items | {item for ends, _ in old.edges.items() ^ new.edges.items() for item in ends}) & old.nodes.keys()


class _Rows:
    """The rows of several queries, sent a query at a time."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self.of: dict[str, list[tuple[Any, ...]]] = defaultdict(list)

    def send(self, query: str, *names: str) -> Sequence[Sequence[Any]]:
        rows = self.of[query]
        if not rows:
            return []
        columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        return self._transaction.run(query, size=len(rows), **columns)


def apply_changes(transaction: Transaction, changes: Sequence[Change]) -> None:
    rows = _Rows(transaction)
    rows.of[MERGE_USERS] = [(change.user, change.digest) for change in changes]
    users: dict[str, str] = {row[0]: row[1] for row in rows.send(MERGE_USERS, "user", "digest")}
    needed = {change.user: change.needed() for change in changes}
    rows.of[FIND_NODES] = [(user, dict.fromkeys(items, True)) for user, items in needed.items() if items]
    nodes: dict[str, dict[str, str]] = defaultdict(dict)  # user → item → element id
    for user, items, ids in rows.send(FIND_NODES, "user", "wanted"):
        nodes[user] = dict(zip(items, ids, strict=True))
    # A node that someone deleted by hand cannot be patched: its user is written afresh.
    changes = [c if nodes[c.user].keys() == needed[c.user] else replace(c, old=None) for c in changes]
    if unknown := [change.user for change in changes if change.old is None]:
        clear_users(transaction, unknown)
    _write_nodes(rows, changes, users, nodes)
    _write_edges(rows, changes, nodes)
    _write_centers(rows, changes, users, nodes)
    gone = [nodes[c.user][item] for c in changes if c.old for item in c.old.nodes.keys() - c.new.nodes.keys()]
    delete_user_items(transaction, gone)


def _write_nodes(
    rows: _Rows, changes: Sequence[Change], users: dict[str, str], nodes: dict[str, dict[str, str]]
) -> None:
    created = []
    for change in changes:
        old, ids = (change.old or LocalGraph()).nodes, nodes[change.user]
        for item, values in change.new.nodes.items():
            if old.get(item) != values:
                count, time, action = values
                fields = (count, time // 1_000_000, time % 1_000_000 * 1000, action)
                if item in old:
                    rows.of[UPDATE_NODES].append((ids[item], *fields))
                else:
                    rows.of[CREATE_NODES].append((users[change.user], item, *fields))
                    created.append((ids, item))
    names = ("count", "seconds", "nanoseconds", "action")
    rows.send(UPDATE_NODES, "node", *names)
    for positions, new_ids in rows.send(CREATE_NODES, "user", "item", *names):
        for position, new_id in zip(positions, new_ids, strict=True):
            ids, item = created[position]
            ids[item] = new_id


def _write_edges(rows: _Rows, changes: Sequence[Change], nodes: dict[str, dict[str, str]]) -> None:
    for change in changes:
        old, new, ids = (change.old or LocalGraph()).edges, change.new.edges, nodes[change.user]
        for ends, count in new.items():
            if old.get(ends) != count:
                rows.of[UPDATE_EDGES if ends in old else CREATE_EDGES].append((ids[ends[0]], ids[ends[1]], count))
        rows.of[DELETE_EDGES] += [(ids[source], ids[target]) for source, target in old.keys() - new.keys()]
    rows.send(DELETE_EDGES, "source", "target")
    rows.send(UPDATE_EDGES, "source", "target", "count")
    rows.send(CREATE_EDGES, "source", "target", "count")


def _write_centers(
    rows: _Rows, changes: Sequence[Change], users: dict[str, str], nodes: dict[str, dict[str, str]]
) -> None:
    for change in changes:
        old, new, ids = (change.old or LocalGraph()).centers, change.new.centers, nodes[change.user]
        for item, values in new.items():
            if item not in old:
                rows.of[CREATE_CENTERS].append((users[change.user], ids[item], *values))
            elif old[item] != values:
                rows.of[UPDATE_CENTERS].append((ids[item], *values))
        rows.of[DELETE_CENTERS] += [(ids[item],) for item in old.keys() - new.keys()]
    rows.send(DELETE_CENTERS, "node")
    rows.send(UPDATE_CENTERS, "node", "importance", "cluster")
    rows.send(CREATE_CENTERS, "source", "target", "importance", "cluster")
