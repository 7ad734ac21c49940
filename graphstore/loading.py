"""A load over Bolt: it writes the difference between what the server holds and the new graph.

No rename can switch Neo4j, so a digest is cleared, and that committed, before anything that it covers changes, and is
set again with the last change. A load cut short leaves parts that are old, new, or marked as neither, and the next
load starts from there.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeAlias
from uuid import uuid4

import polars as pl

from ..storage.errors import GlsmError
from ..storage.progress import track
from . import ownership, tables
from .bolt import Connection, Transaction
from .local_graphs import LocalGraphs
from .model import Graph
from .ownership import ROWS_A_TRANSACTION, USERS_A_TRANSACTION
from .queries import MARKER
from .user_writes import EACH, Change, apply_changes

Job: TypeAlias = Callable[[], None]

WRITERS = 2
NODES_A_TRANSACTION = 5_000
RETITLED_A_TRANSACTION = 100  # each takes its user items with it

CLAIM = """
MERGE (g:GlsmGraph {name: $name}) ON CREATE SET g.workspace = $workspace, g.format = $format
WITH g WHERE g.workspace = $workspace SET g.writer = $writer RETURN g.digest"""
CREATE_ITEMS = EACH + "CREATE (:Item {id: $id[k], category: $category[k], title: $title[k], glsm: true})"
UPDATE_ITEMS = (
    EACH + "MATCH (i:Item {id: $id[k]}) SET i.category = $category[k], i.title = $title[k] "
    "WITH i, coalesce(i.title, i.id) AS title MATCH (i)<-[:OF]-(n:UserItem) WHERE n.title <> title SET n.title = title"
)
PAIRS = (
    EACH + "MATCH (a:Item {id: $source[k]}) UNWIND range(0, size($target[k]) - 1) AS j "
    "MATCH (b:Item {id: $target[k][j]}) "
)
CREATE_NEXT = PAIRS + "CREATE (a)-[:NEXT {count: $count[k][j]}]->(b)"
UPDATE_NEXT = PAIRS + "WITH a, b, k, j MATCH (a)-[r:NEXT]->(b) SET r.count = $count[k][j]"
DELETE_NEXT = PAIRS + "WITH a, b MATCH (a)-[r:NEXT]->(b) DELETE r"


def load(connection: Connection, workspace_id: str, graph: Graph, previous: Graph | None) -> None:
    ownership.check_labels(connection, workspace_id)
    ownership.constrain(connection)
    _Load(connection, graph, previous).run(workspace_id)


class _Load:
    def __init__(self, connection: Connection, graph: Graph, previous: Graph | None) -> None:
        self._connection = connection
        self._graph = graph
        self._previous = previous
        self._writer = uuid4().hex

    def run(self, workspace_id: str) -> None:
        claimed = self._connection.write(
            CLAIM, name=MARKER, workspace=workspace_id, format=tables.FORMAT, writer=self._writer
        )
        if not claimed:
            ownership.check_labels(self._connection, workspace_id)  # another workspace won the race: say so
        stored = claimed[0][0]
        gone: list[str] = []
        if not self._holds(self._graph, stored):
            known = self._previous if self._previous and self._holds(self._previous, stored) else None
            self._write("MATCH (g:GlsmGraph) REMOVE g.digest")
            gone = self._write_global_graph(known)
        self._write_users()
        self._run("Removing items", self._deletions(ownership.delete_items, gone, ROWS_A_TRANSACTION))
        self._write("MATCH (g:GlsmGraph) SET g.digest = $digest", digest=self._graph.digest)

    def _holds(self, graph: Graph, digest: int | None) -> bool:
        """The count tells when someone has deleted items by hand, which later writes would stumble on."""
        return digest == graph.digest and self._connection.read("MATCH (i:Item) RETURN count(i)")[0][0] == len(
            graph.items
        )

    def _write_global_graph(self, known: Graph | None) -> list[str]:
        """Returns the items to delete, which must wait until no user's node points at them."""
        items, following = tables.items(self._graph), tables.next_items(self._graph)
        if known is not None:
            old_items, old_following = tables.items(known), tables.next_items(known)
        else:
            old_items, old_following = self._read_global_graph(items.schema, following.schema)
        added, changed, gone = _difference(old_items, items, ["id"])
        jobs = [
            *(self._job(CREATE_ITEMS, rows) for rows in added.iter_slices(ROWS_A_TRANSACTION)),
            *(self._job(UPDATE_ITEMS, rows) for rows in changed.iter_slices(RETITLED_A_TRANSACTION)),
        ]
        self._run("Writing items", jobs)
        differences = _difference(old_following, following, ["source", "target"])
        # One kind after another: an update would stumble on the edges that a deletion beside it takes away.
        for query, table in zip((CREATE_NEXT, UPDATE_NEXT, DELETE_NEXT), differences, strict=True):
            parts = table.sort("source").iter_slices(ROWS_A_TRANSACTION)
            jobs = [self._job(query, rows.group_by("source").agg("target", "count")) for rows in parts]
            self._run("Writing transitions", jobs)
        return gone["id"].to_list()

    def _read_global_graph(self, items: pl.Schema, following: pl.Schema) -> tuple[pl.DataFrame, pl.DataFrame]:
        rows = self._connection.read("MATCH (i:Item) RETURN i.id, i.category, i.title")
        stored = pl.DataFrame(rows, schema=items, orient="row")
        parts = [pl.DataFrame(schema=following)]
        for ids in stored.iter_slices(ROWS_A_TRANSACTION):
            [columns] = self._connection.read(
                "UNWIND $ids AS id MATCH (:Item {id: id})-[r:NEXT]->(b:Item) "
                "RETURN collect(id), collect(b.id), collect(coalesce(r.count, 0))",
                ids=ids["id"].to_list(),
            )
            parts.append(pl.DataFrame(list(columns), schema=following, orient="col"))
        return stored, pl.concat(parts)

    def _write_users(self) -> None:
        [columns] = self._connection.read("MATCH (u:User) RETURN collect([u.id, u.digest])")
        stored = pl.DataFrame(columns[0], schema={"id": pl.String, "stored": pl.Int64}, orient="row")
        previous = self._previous or self._graph  # no changed user has a digest of the new graph
        before = previous.users.select("id", stored="digest").with_row_index("old_row")
        changed = (
            self._graph.users.with_row_index("row")
            .join(stored, on="id", how="left")
            .filter(pl.col("digest").ne_missing(pl.col("stored")))
            .join(before, on=["id", "stored"], how="left")
            .select("id", "digest", "row", "old_row")
            .sort("row")
        )
        gone = stored.join(self._graph.users, on="id", how="anti")["id"].to_list()
        self._run("Removing users", self._deletions(self._delete_users, gone, USERS_A_TRANSACTION))
        if changed.height:
            new, old = LocalGraphs(self._graph), LocalGraphs(previous)
            sizes = pl.Series(new.sizes).gather(changed["row"]) + 1
            batches = changed.with_columns(batch=sizes.cum_sum() // NODES_A_TRANSACTION).partition_by("batch")
            self._run("Writing users", [partial(self._write_batch, batch, old, new) for batch in batches])

    def _write_batch(self, batch: pl.DataFrame, old: LocalGraphs, new: LocalGraphs) -> None:
        changes = [
            Change(user, digest, None if old_row is None else old.of(old_row), new.of(row))
            for user, digest, row, old_row, _ in batch.iter_rows()
        ]
        self._clear_digests(batch["id"].to_list())
        self._transact(partial(apply_changes, changes=changes))

    def _delete_users(self, transaction: Transaction, users: Sequence[str]) -> None:
        self._clear_digests(users)
        ownership.delete_users(transaction, users)

    def _clear_digests(self, users: Sequence[str]) -> None:
        self._write("UNWIND $users AS id MATCH (u:User {id: id}) REMOVE u.digest", users=users)

    def _deletions(self, delete: Callable[[Transaction, Sequence[str]], None], ids: list[str], size: int) -> list[Job]:
        def job(start: int) -> None:
            self._transact(lambda transaction: delete(transaction, ids[start : start + size]))

        return [partial(job, start) for start in range(0, len(ids), size)]

    def _job(self, query: str, rows: pl.DataFrame) -> Job:
        return lambda: self._write(query, size=rows.height, **rows.to_dict(as_series=False))

    def _write(self, query: str, **parameters: Any) -> None:
        self._transact(lambda transaction: transaction.run(query, **parameters))

    def _transact(self, work: Callable[[Transaction], object]) -> None:
        """Commit only while this load is the newest. Copies of a workspace share its id, but not its lock."""

        def checked(transaction: Transaction) -> None:
            work(transaction)
            if not transaction.run("MATCH (g:GlsmGraph {writer: $writer}) RETURN 1", writer=self._writer):
                raise GlsmError(
                    "A copy of this workspace, or a drop, took over the graph during this load. "
                    "Run it again, and give a copy its own --graph-prefix."
                )

        self._connection.transact(checked)

    @staticmethod
    def _run(name: str, jobs: Sequence[Job]) -> None:
        if not jobs:
            return
        pool = ThreadPoolExecutor(WRITERS)
        try:
            for _ in track(pool.map(lambda job: job(), jobs), name, len(jobs)):
                pass
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _difference(old: pl.DataFrame, new: pl.DataFrame, key: list[str]) -> tuple[pl.DataFrame, ...]:
    """The rows added, changed and gone."""
    fresh = new.join(old, on=new.columns, how="anti", nulls_equal=True)
    return fresh.join(old, on=key, how="anti"), fresh.join(old, on=key, how="semi"), old.join(new, on=key, how="anti")
