import networkx as nx
import numpy as np
import polars as pl
import pytest
from small import EVENTS, ITEMS, SMALL

import glsm

DISHES = [f"d{number}" for number in range(1, 121, 3)]
USERS = ["u1", "u7", "u33", "u90"]


def scores(engine, user, items=DISHES, **context):
    found = {one["item"]: one["score"] for one in engine.rank(user, items, **context)["items"]}
    return np.array([found[item] for item in items])


def batch_scores(engine, users=USERS, **context):
    rows = [{"request": f"r{user}", "user": user, "item": item, **context} for user in users for item in DISHES]
    return engine.rank_requests(pl.DataFrame(rows))["score"].to_numpy().reshape(len(users), -1)


@pytest.fixture(params=["embedded", "neo4j"])
def on_each_store(request, trained_copy):
    if request.param == "embedded":
        return trained_copy
    graph = request.getfixturevalue("neo4j_graph")
    trained_copy.build(graph=graph.store, graph_prefix=graph.prefix)
    return trained_copy


def test_cypher_the_kernel_and_a_breadth_first_search_agree(on_each_store):
    engine = on_each_store
    events = pl.read_csv(EVENTS).filter(pl.col("action") != "search", pl.col("rating").fill_null(5) > 1)
    for user, hops in zip(USERS, (0, 1, 2, 3), strict=True):
        chosen = events.filter(user=user)["item"].to_list()
        graph = nx.path_graph(chosen)
        answer = engine.retrieve(user, chosen[0], hops=hops, top_k=5)
        assert answer["source"] == "cypher" and len(answer["centers"]) == 5
        for center in answer["centers"]:
            reached = {node["item"]: node["hops"] for node in center["neighbors"]}
            assert reached == nx.single_source_shortest_path_length(graph, center["item"], hops)
        assert {node["item"] for node in answer["own"]} == {chosen[0], *graph[chosen[0]]}
        by_kernel = engine.retrieve(user, chosen[0], hops=hops, top_k=5, time=engine.status()["last_time"])
        assert by_kernel["source"] == "arrays"
        assert (by_kernel["centers"], by_kernel["own"]) == (answer["centers"], answer["own"])


def test_single_calls_through_cypher_equal_the_batch(on_each_store, monkeypatch):
    engine, batch = on_each_store, batch_scores(on_each_store)
    monkeypatch.setattr(type(engine.present()), "expansion", None)  # the array kernel may not answer
    np.testing.assert_allclose([scores(engine, user) for user in USERS], batch, atol=1e-5)
    assert batch.std(1).min() > 0.01


def test_faiss_finds_the_nearest_centers(trained):
    build, everyone = trained.present().build, [center["item"] for center in trained.retrieve("u7")["centers"]]
    vectors = build.vectors[build.log.catalogue.items.numbers([*everyone, "d5"])]
    distances = np.sort(np.linalg.norm(vectors[:-1] - vectors[-1], axis=1))
    found = [center["distance"] for center in trained.retrieve("u7", "d5", top_k=6)["centers"]]
    np.testing.assert_allclose(found, distances[:6], atol=1e-4)


@pytest.mark.parametrize("context", [{}, {"time": "2026-03-20T12:00", "lat": 31.2, "lon": 121.5, "scene": "night"}])
def test_a_score_does_not_depend_on_the_batch_around_it(trained, context):
    users = [*USERS, "nobody"]
    together = batch_scores(trained, users, **context)
    for row, user in enumerate(users):
        alone = [scores(trained, user, [item], **context)[0] for item in DISHES[:6]]
        np.testing.assert_allclose(alone, together[row, :6], atol=1e-5)
    assert not np.allclose(together, batch_scores(trained, users, time="2026-04-01T08:00"), atol=1e-3)


def test_a_batch_has_a_row_for_each_input_row(trained):
    rows = pl.DataFrame({"request": list("babb"), "user": ["u1", "u2", "u1", "u1"], "item": ["d1", "d2", "?", "d1"]})
    answer = trained.rank_requests(rows)
    assert answer.drop("score").equals(rows.drop("user")) and answer["score"][0] == answer["score"][3]


def test_unknown_users_and_items_get_their_own_answer(trained):
    answer = trained.rank("nobody", ["d1", "nothing"])
    assert not answer["known_user"] and {one["item"]: one["known"] for one in answer["items"]} == {
        "d1": 1,
        "nothing": 0,
    }
    assert all(0 < one["score"] < 1 for one in answer["items"])
    np.testing.assert_array_equal(scores(trained, "nobody"), scores(trained, "zzz"))
    assert trained.retrieve("nobody", "d1")["centers"] == []
    assert len(trained.retrieve("u1", "nothing")["centers"]) > 0


def test_events_not_yet_built_count_at_once(trained_copy):
    engine, when = trained_copy, {"time": "2026-04-20T12:30"}
    before = scores(engine, "newcomer", **when)
    orders = [
        {"user": "newcomer", "item": "d40", "time": f"2026-04-{day}T12:00", "action": "order"} for day in (18, 19)
    ]
    engine.ingest(
        orders,
        items=[{"item": "new noodles", "category": "noodles"}, {"item": "new cake", "category": "dessert"}],
        build=False,
    )
    after = scores(engine, "newcomer", **when)
    assert DISHES[after.argmax()] == "d40" != DISHES[before.argmax()]
    np.testing.assert_allclose(batch_scores(engine, ["u1", "newcomer"], **when)[1], after, atol=1e-5)
    assert engine.rank("newcomer", ["new cake", "new noodles"], **when)["items"][0]["item"] == "new noodles"


def test_yesterdays_model_scores_on_todays_build(trained_copy):
    before = scores(trained_copy, "u7", time="2026-04-20T12:30")
    trained_copy.ingest([{"user": "a first user", "item": "a first item", "time": "2026-04-15T08:00"}])
    np.testing.assert_allclose(scores(trained_copy, "u7", time="2026-04-20T12:30"), before, atol=0.02)


def test_changing_events_after_until_changes_nothing(tmp_path):
    until, events = "2026-04-01 00:00:00", pl.read_csv(EVENTS)
    past, future = events.filter(pl.col("time") < until), events.filter(pl.col("time") >= until)
    noise = future.with_columns(("a" + pl.col("item").reverse()).alias("item"), pl.col("user").shuffle(0)).filter(
        action="click"
    )
    found = []
    for name, rows in (("real", events), ("noise", pl.concat([past, noise.drop_nulls("item")])), ("cut", past)):
        with glsm.Engine(tmp_path / name, SMALL) as engine:
            engine.ingest(rows, items=ITEMS)
            report = engine.train(until=until, seed=3)
            found.append((report, batch_scores(engine, time=until), scores(engine, USERS[0], time=until)))
    for report, batch, single in found:
        assert report == found[0][0]
        np.testing.assert_allclose(batch, found[0][1], atol=1e-6)
        np.testing.assert_allclose(single, batch[0], atol=1e-5)
