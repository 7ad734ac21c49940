"""Loading a build's graph into Neo4j, against plain UNWIND and MERGE of the same graph, and retrieving from it.

    python benchmarks/graph_loads.py DATA

DATA is a folder with events.parquet and items.parquet. The first graph holds all but the log's last day, and the second
the whole log. Each contender gets a new private server with the same settings. Only the importer's time includes the
server's start. Every time includes making the tables from the build's arrays.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import neo4j
import numpy as np
import polars as pl
from processes import seconds

from glsm.engine.built import Built
from glsm.engine.engine import Engine
from glsm.graphstore import loading, queries, tables
from glsm.graphstore.bolt import Connection
from glsm.graphstore.model import Graph, GraphStore
from glsm.graphstore.neo4j_store import PrivateStore
from glsm.graphstore.settings import GraphSettings

SETTINGS = GraphSettings(store="neo4j")
PARTS = ("plain", "bolt", "private", "retrieval")

PLAIN_CONSTRAINTS = ["(n:Item) REQUIRE n.id", "(n:User) REQUIRE n.id", "(n:UserItem) REQUIRE n.key"]
PLAIN_WRITES = {
    "items": "MERGE (i:Item {id: row.id}) SET i.category = row.category, i.title = row.title",
    "users": "MERGE (u:User {id: row.id}) SET u.digest = row.digest",
    "next": "MATCH (a:Item {id: row.source}), (b:Item {id: row.target}) "
    "MERGE (a)-[r:NEXT]->(b) SET r.count = row.count",
    "nodes": "MATCH (u:User {id: row.user}), (i:Item {id: row.item}) MERGE (n:UserItem {key: row.key}) "
    "SET n.item = row.item, n.title = row.title, n.count = row.count, n.action = row.action, "
    "n.last_time = datetime.fromepochmillis(row.last_time / 1000) MERGE (u)-[:TOUCHED]->(n) MERGE (n)-[:OF]->(i)",
    "edges": "MATCH (a:UserItem {key: row.source}), (b:UserItem {key: row.target}) "
    "MERGE (a)-[r:FOLLOWED_BY]->(b) SET r.count = row.count",
    "centers": "MATCH (u:User {id: row.user}), (n:UserItem {key: row.key}) "
    "MERGE (u)-[r:CENTER]->(n) SET r.importance = row.importance, r.cluster = row.cluster, n:Center",
}


def two_builds(data: Path, folder: Path, share: float) -> tuple[Built, Built]:
    engine = Engine(folder)
    if engine.builds.current() != "2":
        events = pl.read_parquet(data / "events.parquet").filter(pl.col("user").hash() % 1000 < share * 1000)
        last_day = pl.col("time") > pl.col("time").max() - timedelta(days=1)
        engine.ingest(events.filter(~last_day), items=data / "items.parquet")
        engine.ingest(events.filter(last_day))
    return Built(engine, "1"), Built(engine, "2")


@contextmanager
def new_server(folder: Path, build: Built) -> Iterator[PrivateStore]:
    store = PrivateStore(SETTINGS, folder, "benchmark", build.graph)
    try:
        with closing(store):
            yield store
    finally:
        store.server.stop()
        shutil.rmtree(folder, ignore_errors=True)


def plain_load(session: neo4j.Session, graph: Graph) -> None:
    for constraint in PLAIN_CONSTRAINTS:
        session.run(f"CREATE CONSTRAINT FOR {constraint} IS UNIQUE").consume()
    rows = {
        "items": tables.items(graph),
        "users": graph.users,
        "next": tables.next_items(graph),
        "nodes": tables.user_items(graph),
        "edges": tables.edges(graph),
        "centers": tables.centers(graph),
    }
    for name, write in PLAIN_WRITES.items():
        for batch in rows[name].iter_slices(10_000):
            session.run(f"UNWIND $rows AS row {write}", rows=batch.to_dicts()).consume()


@contextmanager
def bare_session(store: PrivateStore) -> Iterator[neo4j.Session]:
    address = store.server.address()
    auth = (address.username, address.password)
    with (
        neo4j.GraphDatabase.driver(address.uri, auth=auth, notifications_min_severity="OFF") as driver,
        driver.session(database="neo4j") as session,
    ):
        session.run("RETURN 1").consume()
        yield session


def size(graph: Graph) -> tuple[int, int]:
    nodes = len(graph.items) + len(graph.users) + len(graph.nodes)
    return nodes, len(graph.next) + 2 * len(graph.nodes) + len(graph.edges) + len(graph.centers)


def verify(connection: Connection, graph: Graph) -> None:
    [(nodes,)] = connection.read("MATCH (n) WHERE NOT n:GlsmGraph RETURN count(n)")
    [(relationships,)] = connection.read("MATCH ()-[r]->() RETURN count(r)")
    if (nodes, relationships) != size(graph):
        raise SystemExit(f"The server holds {nodes, relationships}, and the graph has {size(graph)}.")


def retrieval(session: neo4j.Session, store: GraphStore, embedded: GraphStore, graph: Graph) -> None:
    """15 centers and 2 hops for 300 users, in turns. The last three of eight rounds count."""
    centers = tables.centers(graph).with_columns(item=tables.user_items(graph)["item"].gather(graph.centers["node"]))
    asked = centers.group_by("user").agg(pl.col("item").head(15)).join(graph.users, left_on="user", right_on="id")
    asked = asked.sort("user").sample(min(300, len(asked)), seed=0)
    text = queries.around_centers(2)
    ways = {
        "bare query through the driver": lambda user, items, _: session.run(text, user=user, items=items).values(),
        "glsm on Neo4j": lambda user, items, digest: store.around_centers(user, digest, items, 2),
        "glsm on the embedded store": lambda user, items, digest: embedded.around_centers(user, digest, items, 2),
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    for turn in range(8):
        for name, ask in ways.items():
            if turn >= 4 or "embedded" not in name:  # only the JVM needs the long warm-up
                times[name] += [seconds(lambda row=row, ask=ask: ask(*row)) for row in asked.iter_rows()]
    for name, taken in times.items():
        p50, p99 = np.percentile(taken[-3 * len(asked) :], [50, 99]) * 1000
        print(f"{name:<44}p50 {p50:.2f} ms, p99 {p99:.2f} ms")


def megabytes(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()) // 10**6


def run(first: Built, second: Built, folder: Path, parts: list[str]) -> None:
    before, after = first.graph(), second.graph()
    changed = after.users.join(before.users, on=["id", "digest"], how="anti").height
    print("{:,} nodes and {:,} relationships;".format(*size(before)), f"the last day changes {changed} users")
    plain = None

    def report(name: str, work: Callable[[], object]) -> float:
        taken = seconds(work)
        print(f"{name:<44}{taken:6.1f} s" + (f"  {plain / taken:.1f}× as fast" if plain else ""), flush=True)
        return taken

    if "plain" in parts:
        with new_server(folder / "plain", first) as store, bare_session(store) as session:
            plain = report("plain UNWIND and MERGE", lambda: plain_load(session, first.graph()))
            verify(store.connect(), before)
    if "bolt" in parts:
        with new_server(folder / "bolt", first) as store:
            bolt = store.connect()
            bolt.read("RETURN 1")
            report("first load over Bolt", lambda: loading.load(bolt, "benchmark", first.graph(), None))
            verify(bolt, before)
            report(
                "one more day, on that server", lambda: loading.load(bolt, "benchmark", second.graph(), first.graph())
            )
            verify(bolt, after)
    if "private" in parts:
        with new_server(folder / "private", first) as store:
            report("first load into the private server, start too", lambda: store.load(first.graph(), folder, None))
            verify(store.connect(), before)
            report("one more day, on that server", lambda: store.load(second.graph(), folder, first.graph()))
            verify(store.connect(), after)
            if "retrieval" in parts:
                with bare_session(store) as session:
                    retrieval(session, store, second.store, after)
            embedded = megabytes(first.folder / "graph.lbug")
            print(f"on disk: Neo4j {megabytes(store.server.data)} MB, the embedded store {embedded} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--share", type=float, default=1.0, help="of the users")
    parser.add_argument("--builds", type=Path, help="keep the two builds in this folder, to use them again")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        builds = two_builds(arguments.data, arguments.builds or Path(scratch) / "builds", arguments.share)
        run(*builds, Path(scratch), arguments.parts)


if __name__ == "__main__":
    main()
