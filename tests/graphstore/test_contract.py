"""What every store must do."""

import secrets
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from sample_graphs import (
    AWKWARD,
    breadth_first,
    centers_of,
    digest,
    expected,
    later,
    make_graph,
    random_histories,
    stored,
    transitions,
)

from glsm.graphstore.queries import prefixed
from glsm.graphstore.settings import GraphSettings
from glsm.graphstore.stores import open_store, retrieval_query
from glsm.storage.errors import UserError

HISTORIES = random_histories(0)
GRAPH = make_graph(HISTORIES)


@pytest.fixture(scope="module", params=["embedded", "neo4j"])
def new_store(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        name = "embedded"
        if request.param == "neo4j":
            server = request.getfixturevalue("neo4j_server")
            patch.setenv("NEO4J_PASSWORD", server.password)
            name = server.uri

        def make():
            settings = GraphSettings(store=name, prefix=f"T{secrets.token_hex(4)}")
            folder = tmp_path_factory.mktemp("it's [a] build 店")
            store = open_store(settings, folder, "workspace", folder, lambda: GRAPH)
            return SimpleNamespace(store=store, settings=settings, folder=folder, prefix=settings.label_prefix)

        yield make


@pytest.fixture(scope="module")
def loaded(new_store):
    made = new_store()
    with closing(made.store):
        made.store.load(GRAPH, made.folder, None)
        yield made


def test_holds_the_graph_as_given(loaded):
    assert stored(loaded.store, loaded.prefix) == expected(GRAPH)


@pytest.mark.parametrize("hops", [0, 1, 2, 3, 6])
def test_around_centers_equals_breadth_first_search(loaded, hops):
    for user, history in HISTORIES.items():
        centers = centers_of(history)[:3]
        answer = loaded.store.around_centers(user, digest(history), [*centers, "no such item"], hops)
        assert answer == {center: breadth_first(history, center, hops) for center in centers}


def test_around_items_gives_own_nodes_and_their_neighbors(loaded):
    asked = [*AWKWARD, "i0", "no such item"]
    for user, history in HISTORIES.items():
        answer = loaded.store.around_items(user, digest(history), asked)
        assert answer == {item: breadth_first(history, item, 1) for item in asked if item in history}


def test_successors_are_the_most_frequent_with_ties_to_the_smaller_id(loaded):
    following = sum(map(transitions, HISTORIES.values()), Counter())
    answer = loaded.store.successors(GRAPH.digest, [*AWKWARD, "no such item"], 3)
    assert answer.keys() == set(AWKWARD)
    for item in AWKWARD:
        best = sorted((-count, target) for (source, target), count in following.items() if source == item)[:3]
        assert list(answer[item].items()) == [(target, -count) for count, target in best]


def test_nothing_found_differs_from_another_build(loaded):
    store, mine = loaded.store, digest(HISTORIES["loner"])
    for items in ([], ["no such item"]):
        assert store.around_centers("loner", mine, items, 2) == {}
        assert store.around_items("loner", mine, items) == {}
        assert store.successors(GRAPH.digest, items, 5) == {}
    for items in ([], ["no such item"], ["i0"]):
        assert store.around_centers("loner", mine + 1, items, 2) is None
        assert store.around_items("loner", mine + 1, items) is None
        assert store.around_centers("stranger", mine, items, 2) is None
        assert store.successors(GRAPH.digest + 1, items, 5) is None


def test_threads_get_their_own_answers(loaded):
    def ask(user):
        return loaded.store.around_centers(user, digest(HISTORIES[user]), centers_of(HISTORIES[user]), 2)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, [*HISTORIES] * 3)) == list(map(ask, HISTORIES)) * 3


def test_the_shown_query_runs_as_pasted_whatever_the_ids(loaded):
    for user in AWKWARD:
        centers = centers_of(HISTORIES[user])
        rows = loaded.store.cypher(retrieval_query(loaded.settings, user, [*centers, *AWKWARD], 2))
        answer = {row["center"]: dict(zip(row["items"], row["hops"], strict=True)) for row in rows}
        assert answer == {center: breadth_first(HISTORIES[user], center, 2) for center in centers}


def test_cypher_gives_nodes_as_their_properties(loaded):
    query = "MATCH p = (u:User {id: $user})-[r:CENTER]->(n) RETURN u, r, n, p; // a comment"
    [row] = loaded.store.cypher(prefixed(query, loaded.prefix), {"user": "loner"})
    assert row["u"] == {"id": "loner", "digest": digest(["i0"])}
    assert row["r"] == {"importance": 1.0, "cluster": 0}
    assert row["n"].keys() == {"item", "title", "count", "last_time", "action"}
    assert row["p"] == [row["u"], row["n"]]


@pytest.mark.parametrize(
    "query",
    [
        "CREATE (:User {id: 'x'})",
        "MATCH (u:User) SET u.digest = 1",
        "MATCH (u:User) DETACH DELETE u",
        "WITH 1 AS x MERGE (:Item {id: 'x'})",
        "DROP TABLE User",
        "COPY (MATCH (u:User) RETURN u.id) TO 'FILE'",
        "RETURN 1; COPY (RETURN 1) TO 'FILE'",
        "/* ' */ PROFILE COPY (RETURN 1) TO 'FILE' // '",
        "RETURN 1 /* **/ ' */; COPY (RETURN 1) TO \"FILE\" // '",
        "EXPORT DATABASE 'FILE'",
        "MATCH (u:User) RETRUN u",
        "",
    ],
)
def test_cypher_writes_neither_the_graph_nor_a_file(loaded, query, tmp_path):
    with pytest.raises(UserError) as refusal:
        loaded.store.cypher(prefixed(query, loaded.prefix).replace("FILE", str(tmp_path / "out.csv")))
    assert "\n" not in str(refusal.value)
    assert not list(tmp_path.iterdir())
    assert loaded.store.around_items("loner", digest(["i0"]), ["i0"]) == {"i0": {"i0": 0}}


def test_each_later_load_leaves_exactly_the_new_graph(new_store):
    made = new_store()
    second = later(HISTORIES, 1)
    third = later(second, 2)
    steps = [
        (GRAPH, None),
        (make_graph(second), GRAPH),
        (make_graph(third, titles={"7": "Renamed", "007": None}), make_graph(second)),
        (make_graph(second), GRAPH),  # the store does not hold `previous`
        (make_graph({"loner": ["i0"]}), None),
        (make_graph({}), None),
    ]
    with closing(made.store):
        for graph, previous in steps:
            made.store.load(graph, made.folder, previous)
            assert stored(made.store, made.prefix) == expected(graph)
