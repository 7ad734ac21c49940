"""The stores as users meet them: through workspaces, the command line and a browser."""

import json
import re
import secrets
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from glsm.engine import graphs
from glsm.engine.engine import Engine
from glsm.engine.picture import write_picture
from glsm.graphstore.queries import prefixed
from glsm.storage.errors import UserError

USER = "a&b#c+d%20 <b>'"
MARKUP = "</script><img src=x onerror=\"document.title='run'\">"
QUERIES = re.findall(r"```cypher\n(.*?)```", (Path(__file__).parents[2] / "docs/cypher.md").read_text("utf-8"), re.S)


def make_log():
    rng, start = np.random.default_rng(0), datetime(2024, 1, 1, tzinfo=UTC)
    rows = [
        (user, f"i{item}", start + timedelta(hours=7 * step, seconds=number))
        for number, user in enumerate([USER, *(f"u{n}" for n in range(29))])
        for step, item in enumerate(rng.zipf(1.2, 90) % 60)
    ]
    items = [(f"i{n}", f"c{n % 5}", MARKUP if n == 1 else f"Dish {n}") for n in range(61)]
    return (
        pl.DataFrame(rows, schema=["user", "item", "time"], orient="row"),
        pl.DataFrame(items, schema=["item", "category", "title"], orient="row"),
    )


EVENTS, ITEMS = make_log()


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("embedded") / "workspace") as engine:
        engine.ingest(EVENTS, items=ITEMS, time_zone="Asia/Shanghai")
        yield engine


def moved(embedded, folder, **choice):
    engine = Engine(shutil.copytree(embedded.path, folder / "workspace"))
    engine.build(**choice)
    return engine


@pytest.fixture(scope="module")
def shared(embedded, neo4j_server, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEO4J_PASSWORD", neo4j_server.password)
        choice = {"graph": neo4j_server.uri, "graph_prefix": f"T{secrets.token_hex(4)}"}
        with moved(embedded, tmp_path_factory.mktemp("shared"), **choice) as engine:
            yield engine


@pytest.fixture
def glsm(run):
    return lambda workspace, *arguments: run(*arguments, "--workspace", workspace)


def without_build(answer):
    return answer | {"build": None}


def test_both_stores_retrieve_the_same(embedded, shared):
    for user in (USER, "u1", "u2", "u3"):
        for item in (None, "i1", "i7", "i60", "unknown"):
            answer = shared.retrieve(user, item)
            assert answer["source"] == "cypher"
            assert without_build(answer) == without_build(embedded.retrieve(user, item))


def test_single_ranks_through_neo4j_equal_the_embedded_stores_and_the_batch(
    trained, neo4j_server, neo4j_graph, tmp_path
):
    items = [f"d{n}" for n in range(1, 60)]

    def scores(engine, user):
        found = {row["item"]: row["score"] for row in engine.rank(user, items)["items"]}
        return [found[item] for item in items]

    with moved(trained, tmp_path, graph=neo4j_graph.store, graph_prefix=neo4j_graph.prefix) as engine:
        for user in ("u1", "u2", "u3"):
            batch = engine.rank_requests(pl.DataFrame({"request": "r", "user": user, "item": items}))["score"]
            assert scores(engine, user) == scores(trained, user) == pytest.approx(batch.to_list(), abs=1e-5)
        neo4j_server.run(prefixed("MATCH (:User {id: 'u4'})-->()-[r:FOLLOWED_BY]->() DELETE r", neo4j_graph.prefix))
        assert scores(engine, "u4") != pytest.approx(scores(trained, "u4"), abs=1e-5)


def test_deleting_a_users_edges_in_neo4j_changes_that_users_answer(embedded, neo4j_server, neo4j_graph, tmp_path):
    with moved(embedded, tmp_path, graph=neo4j_graph.store, graph_prefix=neo4j_graph.prefix) as engine:
        neo4j_server.run(prefixed("MATCH (:User {id: 'u1'})-->()-[r:FOLLOWED_BY]->() DELETE r", neo4j_graph.prefix))
        assert {len(center["neighbors"]) for center in engine.retrieve("u1", "i1")["centers"]} == {1}
        assert min(len(center["neighbors"]) for center in embedded.retrieve("u1", "i1")["centers"]) > 1
        assert without_build(engine.retrieve("u2", "i1")) == without_build(embedded.retrieve("u2", "i1"))


def test_the_manual_has_its_queries():
    assert len(QUERIES) >= 10


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_the_manuals_queries_give_one_answer_on_both_stores(embedded, shared, query):
    values = {name: value for name, value in {"user": "u1", "item": "i1", "other": "i2"}.items() if f"${name}" in query}

    def unordered(rows):
        return [{name: sorted(cell) if isinstance(cell, list) else cell for name, cell in row.items()} for row in rows]

    rows = embedded.cypher(query, values)
    assert rows
    assert unordered(rows) == unordered(shared.cypher(prefixed(query, shared.settings.graph.prefix), values))


def test_the_manuals_shortest_paths_run(embedded, shared):
    manual = (Path(__file__).parents[2] / "docs/cypher.md").read_text("utf-8")
    for name, engine in (("embedded", embedded), ("Neo4j", shared)):
        query = prefixed(re.search(rf"\| {name} \| `(.*)`", manual)[1], engine.settings.graph.prefix)
        [[path]] = [row.values() for row in engine.cypher(query, {"item": "i1", "other": "i2"})]
        assert [node["id"] for node in path] == ["i1", "i2"]


def test_the_shown_query_runs_as_pasted(embedded, shared, glsm):
    for engine in (embedded, shared):
        query = glsm(engine.path, "retrieve", "--user", USER, "--item", "i7", "--show-cypher")[1]
        rows = json.loads(glsm(engine.path, "cypher", query, "--json")[1])
        centers = engine.retrieve(USER, "i7")["centers"]
        assert {row["center"]: set(row["items"]) for row in rows} == {
            center["item"]: {node["item"] for node in center["neighbors"]} for center in centers
        }


def test_cypher_prints_times_in_the_workspaces_zone_and_refuses_writes(embedded, shared, glsm):
    for engine in (embedded, shared):
        prefix = engine.settings.graph.prefix
        query = prefixed("MATCH (:User {id: $user})-[:TOUCHED]->(n) RETURN max(n.last_time) AS last", prefix)
        assert glsm(engine.path, "cypher", query, "--param", f"user={USER}")[1] == "last\n2024-01-27T07:00:00+08:00\n"
        code, _, message = glsm(engine.path, "cypher", prefixed("MATCH (u:User) DETACH DELETE u", prefix))
        assert (code, "read-only" in message) == (2, True)


def test_the_estimate_is_near_the_graph_and_changes_nothing(embedded, neo4j_server, neo4j_graph, tmp_path):
    engine = Engine(tmp_path / "new", {"graph.store": neo4j_graph.store, "graph.prefix": neo4j_graph.prefix})
    estimate = graphs.check(engine, embedded.store.events())
    [nodes], [links] = (embedded.cypher(f"MATCH {what} RETURN count(*) AS n") for what in ("(n)", "()-[r]->()"))
    assert estimate["nodes"] == pytest.approx(nodes["n"], rel=0.02)
    assert estimate["relationships"] == pytest.approx(links["n"], rel=0.05)
    assert not engine.path.exists()
    assert graphs.neo4j_status(engine)["graph"] is None
    neo4j_server.run(prefixed("CREATE (:Item)", neo4j_graph.prefix))
    with pytest.raises(UserError, match="--graph-prefix"):
        graphs.check(engine, embedded.store.events())


def test_history_days_bounds_the_graph(embedded, tmp_path):
    with Engine(shutil.copytree(embedded.path, tmp_path / "short"), {"graph.history_days": 3}) as engine:
        engine.build()
        [row] = engine.cypher("MATCH (n:UserItem) RETURN min(n.last_time) AS first")
    assert timedelta(days=2) < EVENTS["time"].max() - datetime.fromisoformat(row["first"]) <= timedelta(days=3)


def test_drop_asks_and_needs_no_workspace(embedded, neo4j_graph, glsm, tmp_path, monkeypatch):
    server = ("--graph", neo4j_graph.store, "--graph-prefix", neo4j_graph.prefix)
    with moved(embedded, tmp_path, graph=neo4j_graph.store, graph_prefix=neo4j_graph.prefix) as engine:
        monkeypatch.setattr("typer.confirm", lambda *_, **__: False)
        assert glsm(tmp_path / "lost", "neo4j", "drop", *server)[0] == 2
        assert json.loads(glsm(engine.path, "neo4j", "status", "--json")[1])["graph"]["users"] == 30
        assert glsm(tmp_path / "lost", "neo4j", "drop", "--yes", *server)[0] == 0
        assert json.loads(glsm(engine.path, "neo4j", "status", "--json")[1])["graph"] is None
        answer = engine.retrieve("u1", "i1")
    assert answer["source"] == "arrays"
    assert answer["centers"] == embedded.retrieve("u1", "i1")["centers"]
    assert not (tmp_path / "lost").exists()


@pytest.mark.parametrize(("user", "item"), [(USER, "i1"), ("u1", "i60"), ("u1", None), ("stranger", "unknown")])
def test_the_picture_draws_the_answer_with_no_network(embedded, page, tmp_path, user, item):
    answer = embedded.retrieve(user, item, top_k=3, hops=1)
    write_picture(embedded, answer, tmp_path / "picture.html")
    page.goto((tmp_path / "picture.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    roles = {node["item"]: node["role"] for node in page.evaluate("graph.nodes")}
    assert roles.keys() == {*EVENTS.filter(user=user)["item"], item} - {None}
    for center in answer["centers"]:
        assert roles[center["item"]] == ("target" if center["item"] == item else "chosen")
        assert "other" not in {roles[node["item"]] for node in center["neighbors"]}
    assert [name for name, role in roles.items() if role == "target"] == ([item] if item else [])
    assert page.title() == f"User {user} · glsm"
    assert (MARKUP in page.inner_text("h1")) == (item == "i1")
    assert (page.outside, page.errors) == ([], [])


def test_browser_logs_in_from_browses_address_and_draws_the_graph(embedded, page, glsm, tmp_path, private_servers):
    workspace = shutil.copytree(embedded.path, tmp_path / "workspace")
    assert glsm(workspace, "neo4j", "browse")[0] == 2
    assert glsm(workspace, "build", "--graph", "neo4j")[0] == 0
    assert glsm(workspace, "neo4j", "browse", "--user", "stranger")[0] == 2
    address = json.loads(glsm(workspace, "neo4j", "browse", "--user", USER, "--json")[1])
    page.goto(address["url"])
    page.get_by_test_id("password").fill(Path(address["password_file"]).read_text().strip())
    page.get_by_test_id("connect").click()
    page.get_by_text("You are connected as user").first.wait_for()
    page.get_by_test_id("editor-Run").click()
    page.locator("g.relationship").first.wait_for(state="attached")
    assert page.locator("g.node").count() == EVENTS.filter(user=USER)["item"].n_unique()
    assert "Dish" in "".join(page.locator("g.node").all_text_contents())
    colors = {circle.get_attribute("fill") for circle in page.locator("g.node circle.b-outline").all()}
    assert len(colors) == 2  # centers stand out
    assert page.outside == []
    assert json.loads(glsm(workspace, "neo4j", "status", "--json")[1])["graph"]["complete"]
    assert json.loads(glsm(workspace, "neo4j", "stop", "--json")[1]) == {"stopped": True}
    assert not json.loads(glsm(workspace, "neo4j", "status", "--json")[1])["running"]
