"""glsm on a server that others use too."""

import socket
import time
from contextlib import ExitStack, closing

import pytest
from neo4j.exceptions import TransientError
from sample_graphs import breadth_first, centers_of, digest, expected, later, make_graph, random_histories, stored

from glsm.graphstore import loading, ownership
from glsm.graphstore.bolt import Transaction
from glsm.graphstore.neo4j_store import Neo4jStore
from glsm.graphstore.queries import prefixed
from glsm.graphstore.settings import GraphSettings
from glsm.storage.errors import GlsmError, UserError

OLD = random_histories(3, users=4, longest=20)
NEW = later(OLD, 4)
OLD_GRAPH, NEW_GRAPH = make_graph(OLD), make_graph(NEW)


@pytest.fixture
def connect(neo4j_graph):
    with ExitStack() as stores:
        yield lambda workspace="one": stores.enter_context(closing(Neo4jStore(neo4j_graph, workspace)))


@pytest.fixture
def run(neo4j_server, neo4j_graph):
    return lambda query, **values: neo4j_server.run(prefixed(query, neo4j_graph.prefix), **values)


def everything(server):
    return [
        server.run("MATCH (n) RETURN elementId(n) AS id, labels(n), properties(n) ORDER BY id"),
        server.run("MATCH ()-[r]->() RETURN elementId(r) AS id, type(r), properties(r) ORDER BY id"),
        server.run("SHOW CONSTRAINTS YIELD createStatement"),
        server.run("SHOW INDEXES YIELD createStatement"),
    ]


def test_other_users_items_and_schema_are_unchanged_by_load_and_drop(neo4j_server, neo4j_graph, connect, tmp_path):
    neo4j_server.run("CREATE CONSTRAINT their_users FOR (u:User) REQUIRE u.email IS UNIQUE")
    neo4j_server.run("CREATE (:User {id: 'u0', email: 'a'})-[:NEXT]->(:Item {id: 'i0'}), (:Item {id: 'i0'})")
    try:
        before = everything(neo4j_server)
        plain = Neo4jStore(GraphSettings(store=neo4j_server.uri), "one")
        with closing(plain), pytest.raises(UserError, match=r":User nodes .*--graph-prefix"):
            plain.load(OLD_GRAPH, tmp_path, None)
        assert everything(neo4j_server) == before
        store = connect()
        store.load(OLD_GRAPH, tmp_path, None)
        store.load(NEW_GRAPH, tmp_path, OLD_GRAPH)
        assert stored(store, neo4j_graph.prefix) == expected(NEW_GRAPH)
        ownership.drop(store.connect())
        assert everything(neo4j_server) == before
    finally:
        neo4j_server.run("MATCH (n:User|Item) DETACH DELETE n")
        neo4j_server.run("DROP CONSTRAINT their_users")


def test_labels_with_a_schema_of_their_own_are_refused(run, connect, tmp_path):
    run("CREATE INDEX FOR (i:Item) ON (i.sku)")
    with pytest.raises(UserError, match=r"schema of its own.*--graph-prefix"):
        connect().load(OLD_GRAPH, tmp_path, None)


def test_another_workspace_is_refused(connect, neo4j_graph, tmp_path):
    connect().load(OLD_GRAPH, tmp_path, None)
    with pytest.raises(UserError, match=r"another workspace.*--graph-prefix"):
        connect("two").load(NEW_GRAPH, tmp_path, None)
    assert stored(connect(), neo4j_graph.prefix) == expected(OLD_GRAPH)


def test_what_others_add_later_survives(run, connect, tmp_path):
    store = connect()
    store.load(OLD_GRAPH, tmp_path, None)
    run(
        "MATCH (i:Item {id: 'i0'}) CREATE (:Campaign {name: $name})-[:NEXT]->(i), (:User {id: 'x'})", name=str(tmp_path)
    )
    with pytest.raises(UserError, match="did not write"):
        store.load(NEW_GRAPH, tmp_path, OLD_GRAPH)
    ownership.drop(store.connect())
    assert run("MATCH (n:User) RETURN n") == [{"n": {"id": "x"}}]
    left = run("MATCH (:Campaign {name: $name})-[:NEXT]->(i) RETURN i, labels(i) AS labels", name=str(tmp_path))
    assert left == [{"i": {"id": "i0"}, "labels": []}]


def test_a_later_load_rewrites_nothing_that_is_unchanged(run, connect, tmp_path):
    store = connect()
    store.load(OLD_GRAPH, tmp_path, None)
    run("MATCH (a)-[r]->() WHERE a:UserItem OR a:Item SET r.seen = true")
    grown = OLD | {"u0": [*OLD["u0"], "brand new"]}
    store.load(make_graph(grown), tmp_path, OLD_GRAPH)
    query = "MATCH (a)-[r]->(b) WHERE (a:UserItem OR a:Item) AND r.seen IS NULL RETURN type(r) AS type ORDER BY type"
    assert [row["type"] for row in run(query)] == ["FOLLOWED_BY", "NEXT", "OF"]


def test_nodes_deleted_by_hand_do_not_spoil_a_later_load(run, connect, neo4j_graph, tmp_path):
    store = connect()
    store.load(OLD_GRAPH, tmp_path, None)
    run("MATCH (:User {id: 'u0'})-[:TOUCHED]->(n {item: $item}) DETACH DELETE n", item=OLD["u0"][-1])
    grown = make_graph(OLD | {"u0": [*OLD["u0"], "brand new"]})
    store.load(grown, tmp_path, OLD_GRAPH)
    assert stored(store, neo4j_graph.prefix) == expected(grown)


def test_at_every_write_of_a_load_answers_are_wholly_old_or_new(connect, neo4j_graph, tmp_path, monkeypatch):
    writer, reader = connect(), connect()
    writer.load(OLD_GRAPH, tmp_path, None)
    changed = [user for user in OLD if OLD[user] != NEW.get(user)][::4]
    transact, seen = loading._Load._transact, set()

    def look_after(self, work):
        transact(self, work)
        for build, histories in (("old", OLD), ("new", NEW)):
            for user in histories.keys() & changed:
                history = histories[user]
                answer = reader.around_centers(user, digest(history), centers_of(history), 2)
                assert answer in (None, {item: breadth_first(history, item, 2) for item in centers_of(history)})
                seen.add((build, answer is None))

    monkeypatch.setattr(loading, "NODES_A_TRANSACTION", 100)
    monkeypatch.setattr(loading._Load, "_transact", look_after)
    writer.load(NEW_GRAPH, tmp_path, OLD_GRAPH)
    assert len(seen) == 4


@pytest.mark.parametrize("writes", [4, 9, 20])
def test_a_load_cut_short_is_finished_by_the_next(connect, neo4j_graph, tmp_path, monkeypatch, writes):
    store = connect()
    store.load(OLD_GRAPH, tmp_path, None)
    run, left = Transaction.run, iter(range(writes))

    def failing(self, query, **parameters):
        if "$size" in query and next(left, None) is None:
            raise GlsmError("cut short")
        return run(self, query, **parameters)

    with monkeypatch.context() as patch, pytest.raises(GlsmError, match="cut short"):
        patch.setattr(loading, "NODES_A_TRANSACTION", 50)
        patch.setattr(Transaction, "run", failing)
        store.load(NEW_GRAPH, tmp_path, OLD_GRAPH)
    assert store.successors(OLD_GRAPH.digest, ["i0"], 3) is None
    store.load(NEW_GRAPH, tmp_path, OLD_GRAPH)
    assert stored(store, neo4j_graph.prefix) == expected(NEW_GRAPH)


def test_of_two_copies_loading_at_once_the_earlier_stops(connect, neo4j_graph, tmp_path, monkeypatch):
    write_users = loading._Load._write_users

    def overtaken(self):
        monkeypatch.setattr(loading._Load, "_write_users", write_users)
        connect().load(NEW_GRAPH, tmp_path, None)
        write_users(self)

    monkeypatch.setattr(loading._Load, "_write_users", overtaken)
    with pytest.raises(GlsmError, match="copy of this workspace"):
        connect().load(OLD_GRAPH, tmp_path, None)
    assert stored(connect(), neo4j_graph.prefix) == expected(NEW_GRAPH)


@pytest.mark.parametrize(
    ("variable", "value", "mend"),
    [
        ("NEO4J_PASSWORD", "not-the-password", "NEO4J_PASSWORD"),
        ("NEO4J_PASSWORD", "", "NEO4J_PASSWORD"),
        ("NEO4J_DATABASE", "absent", "NEO4J_DATABASE"),
    ],
)
def test_a_wrong_log_in_names_the_variable(connect, neo4j_server, tmp_path, monkeypatch, variable, value, mend):
    monkeypatch.setenv(variable, value)
    with pytest.raises(UserError, match=mend) as refusal:
        connect().load(OLD_GRAPH, tmp_path, None)
    assert "not-the-password" not in str(refusal.value)
    assert neo4j_server.password not in str(refusal.value)


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
@pytest.mark.parametrize("listening", [False, True])
def test_an_absent_or_silent_server_is_reported_without_retries(scheme, listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        uri = f"{scheme}://127.0.0.1:{port.getsockname()[1]}"
        start = time.monotonic()
        store = Neo4jStore(GraphSettings(store=uri, timeout_seconds=0.2), "one")
        with closing(store), pytest.raises(GlsmError, match=uri) as failure:
            store.around_items("u", 1, ["i"])
    assert "\n" not in str(failure.value)
    assert time.monotonic() - start < 20  # the driver's own retries and timeouts take 30 s and more


def test_a_write_that_conflicts_with_another_is_tried_again(connect, neo4j_graph, monkeypatch):
    run, conflicts = Transaction.run, [TransientError("The transaction read outdated data")] * 2

    def conflicting(transaction, query, **parameters):
        rows = run(transaction, query, **parameters)
        if query == loading.CREATE_NEXT and conflicts:
            raise conflicts.pop()
        return rows

    monkeypatch.setattr(Transaction, "run", conflicting)
    store = connect()
    store.load(OLD_GRAPH, None, None)
    assert not conflicts and stored(store, neo4j_graph.prefix) == expected(OLD_GRAPH)
