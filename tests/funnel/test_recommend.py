"""`recommend` through the Engine and the command line, on the example log."""

import json
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from small import EVENTS, ITEMS, SMALL

import glsm
from glsm.evaluation.funnel import evaluate_funnel, ndcgs, recalls
from glsm.ranker.periods import Past, Period
from glsm.retrieval.scored import Scored
from glsm.storage.errors import UserError

CATALOGUE = pl.read_csv(ITEMS)
LOG = pl.read_csv(EVENTS, try_parse_dates=True)
USERS = [f"u{k}" for k in range(1, 9)] + ["stranger"]


def ids(answer):
    return [one["item"] for one in answer["items"]]


def own_items(user):
    return set(LOG.filter(pl.col("user") == user, pl.col("action") != "impression")["item"].drop_nulls())


def opened(engine, **funnel):
    return glsm.Engine(engine.path, {f"funnel.{key}": value for key, value in funnel.items()})


def assert_single_equals_batch(engine, **asked):
    batch = engine.recommend_batch(pl.DataFrame({"user": USERS}), 10, **asked)
    assert batch.columns == ["user", "item", "score", "source"]
    for user in USERS:
        one, rows = pl.DataFrame(engine.recommend(user, 10, **asked)["items"]), batch.filter(user=user)
        assert one.select("item", "source").equals(rows.select("item", "source")) and len(one) == 10
        np.testing.assert_allclose(one["score"], rows["score"], atol=1e-5)


@pytest.mark.parametrize("asked", [{}, {"new_only": True}, {"lat": 31.2, "lon": 121.5, "max_km": 3, "query": "pizza"}])
def test_single_requests_equal_the_batch(trained, asked):
    with opened(trained, candidates=30) as engine:
        assert_single_equals_batch(engine, **asked)


def test_the_graph_walk_goes_through_cypher_on_neo4j(trained_copy, neo4j_graph, neo4j_server):
    trained_copy.build(graph=neo4j_graph.store, graph_prefix=neo4j_graph.prefix)
    walk_only = {"shares": {"graph_walk": 1}}
    with opened(trained_copy, **walk_only) as engine:
        assert_single_equals_batch(engine)
        assert engine.recommend("u1", 1)["items"][0]["source"] == "graph_walk"
    neo4j_server.run(f"MATCH (:`{neo4j_graph.prefix}Item`)-[edge]->(:`{neo4j_graph.prefix}Item`) DELETE edge")
    with opened(trained_copy, **walk_only) as engine:
        assert engine.recommend("u1", 1)["items"][0]["source"] == "hot"


def test_a_list_is_ordered_and_a_score_does_not_depend_on_filters(trained):
    scores = {one["item"]: one["score"] for one in trained.recommend("u2", 500)["items"]}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert 0 < min(scores.values()) < max(scores.values()) < 1
    new = trained.recommend("u2", 500, new_only=True)["items"]
    assert {one["item"] for one in new} == set(CATALOGUE["item"]) - own_items("u2")
    assert [one["score"] for one in new] == pytest.approx([scores[one["item"]] for one in new], abs=1e-5)


def test_the_current_catalogue_and_live_events_count_without_a_build(trained_copy):
    engine = trained_copy
    first, second, third = ids(engine.recommend("u1", 3))
    changes = [{"item": first, "hidden": True}, {"item": second, "expires": "2020-01-01"}, {"item": "novel"}]
    engine.ingest(
        [{"user": "u1", "item": third, "time": LOG["time"].max(), "action": "dislike"}], items=changes, build=False
    )
    everything = set(ids(engine.recommend("u1", 500)))
    assert "novel" in everything and not everything & {first, second, third}
    assert [engine.recommend("u1", why_not=item)["why_not"]["rule"] for item in (first, second, third)] == [
        "hidden", "expired", "disliked"
    ]  # fmt: skip
    everything = [*CATALOGUE["item"], "novel"]
    engine.ingest([{"user": "glutton", "item": item, "time": LOG["time"].max()} for item in everything], build=False)
    assert engine.recommend("glutton", new_only=True, explain=True)["items"] == []
    assert len(engine.recommend("glutton", 500, explain=True)["items"]) == len(everything) - 2


def test_a_stranger_gets_what_fits_their_context(trained):
    for region in CATALOGUE["region"].unique():
        answer = trained.recommend("stranger", 5, region=region)
        assert not answer["known_user"] and len(answer["items"]) == 5
        assert set(ids(answer)) <= set(CATALOGUE.filter(region=region)["item"])


def test_caps_and_boosts(trained):
    with opened(trained, per_category=1, candidates=5) as engine:
        categories = [one["category"] for one in engine.recommend("u1", 50)["items"]]
        assert sorted(categories) == sorted(CATALOGUE["category"].unique())
    last = trained.recommend("u1", 40)["items"][-1]
    with opened(trained, rules=[{"column": "item", "values": [last["item"]], "boost": 1e5}]) as engine:
        top = engine.recommend("u1", 1)["items"][0]
    assert top["item"] == last["item"]
    assert top["score"] == pytest.approx(1 / (1 + (1 / last["score"] - 1) / 1e5), abs=1e-5)


def test_why_not_names_each_stage(trained):
    with opened(trained, candidates=12, per_category=1, shares={"hot": 1, "realtime": 1}) as engine:
        served = ids(engine.recommend("u1", 3))
        answers = {item: engine.recommend("u1", 3, exclude="d1", why_not=item)["why_not"] for item in CATALOGUE["item"]}
        assert engine.recommend("u1", why_not="nothing")["why_not"]["stage"] == "catalogue"
    assert {(one["stage"], one.get("rule")) for one in answers.values()} == {
        (None, None), ("triggers", None), ("blending", None), ("ranking", None),
        ("rules", "excluded"), ("rules", "per_category"),
    }  # fmt: skip
    assert {item for item, one in answers.items() if one["stage"] is None} == set(served)


@pytest.mark.parametrize("new_only", [False, True])
def test_explanations_are_true_of_the_graph(trained, new_only):
    answer = trained.recommend("u3", 8, explain=True, new_only=new_only)
    assert ids(answer) == ids(trained.recommend("u3", 8, new_only=new_only))
    centers = {center["item"] for center in trained.retrieve("u3")["centers"]}
    steps = {
        (row["a"], row["b"]) for row in trained.cypher("MATCH (a:Item)-[:NEXT]->(b:Item) RETURN a.id AS a, b.id AS b")
    }
    titles = dict(CATALOGUE.select("item", "title").rows())
    for one in answer["items"]:
        why, path = one["explanation"], one["explanation"]["path"]
        assert why["triggers"][0]["trigger"] == one["source"]
        assert why["history"] and all(
            h["item"] in own_items("u3") and h["title"] == titles[h["item"]] for h in why["history"]
        )
        assert path[0]["item"] in centers and path[-1]["item"] == one["item"]
        for a, b in pairwise(path):
            assert (a["item"], b["item"]) in steps or (b["edge"] == "FOLLOWED_BY" and (b["item"], a["item"]) in steps)
        assert 0 < why["interest"]["long_term"] < 1 and sum(why["interest"].values()) == pytest.approx(1)


def test_the_command_line_gives_the_engines_answers(trained, run, tmp_path):
    where = ("--workspace", trained.path)
    expected = trained.recommend("u1", 4, category=["pizza", "coffee"], exclude=["d73"], new_only=True)
    filters = ("-n", 4, "--category", "pizza", "--category", "coffee", "--exclude", "d73", "--new-only")
    assert json.loads(run("recommend", "--user", "u1", *filters, "--json", *where)[1])["items"] == expected["items"]
    (tmp_path / "users.csv").write_text("user\nu1\nu1\n")
    assert (
        run("recommend", "--users", tmp_path / "users.csv", "--output", tmp_path / "out.csv", *filters, *where)[0] == 0
    )
    assert pl.read_csv(tmp_path / "out.csv")["item"].to_list() == ids(expected)
    code, out, _ = run("recommend", "--user", "u1", *filters, "--explain", "--why-not", "d73", *where)
    assert code == 0 and expected["items"][0]["title"] in out and "long-term" in out and "--exclude names it" in out
    for mistake in (["--user", "u1", "-n", 0], ["--user", "u1", "--max-km", 2], ["--users", tmp_path / "users.csv"]):
        code, out, err = run("recommend", *mistake, *where)
        assert (code, out, err.count("\n")) == (2, "", 1)


def test_a_user_in_two_contexts_gets_two_lists(trained):
    lists = trained.recommend_batch(pl.DataFrame({"user": ["u1", "u1"], "scene": ["lunch", "night"]}), 2)
    assert lists["row"].to_list() == [1, 1, 2, 2]
    with pytest.raises(UserError, match="whole number"):
        trained.recommend("u1", 2.5)


def test_recall_and_ndcg_by_hand():
    lists = Scored.grouped(np.array([0, 0, 0, 1, 2]), np.array([5, 6, 7, 5, 5]), np.ones(5), 3)
    wanted = Scored.grouped(np.array([0, 0, 2]), np.array([7, 9, 5]), np.ones(3), 3)
    assert recalls(lists, wanted).tolist() == [0.5, 1]
    assert ndcgs(lists, wanted, 3) == pytest.approx([0.5 / (1 + 1 / np.log2(3)), 1])


@pytest.fixture(scope="module")
def backtest(tmp_path_factory):
    """An engine whose model has seen the first four fifths of the log, and that cut."""
    cut = LOG["time"].sort()[len(LOG) * 4 // 5]
    with glsm.Engine(tmp_path_factory.mktemp("backtest") / "workspace", SMALL) as engine:
        engine.ingest(EVENTS, items=ITEMS)
        engine.train(until=cut)
        yield engine, cut


def test_the_funnel_beats_the_hot_list_on_held_out_time(backtest):
    engine = backtest[0]
    log, model = engine.log(), engine.current_model()[1]
    period = Period(model.until, log.end + 1, Past(log, engine.settings.recipe))
    figures = evaluate_funnel(log, period, model, engine.settings.funnel, n=10)
    for task in (figures["recommend"], figures["discover"]):
        assert task["ndcg"] > 1.5 * task["baselines"][0]["ndcg"] > 0
        assert task["recall"] < task["candidate_recall"] and 0.5 < task["coverage"] <= 1
        assert all(one["unique_recall"] <= one["recall"] for one in task["triggers"])
    assert figures["discover"]["new_share"] == 1 > figures["recommend"]["new_share"]
    assert figures == json.loads(json.dumps(figures, allow_nan=False))


def test_the_future_changes_no_list(backtest, tmp_path):
    engine, cut = backtest
    with glsm.Engine(tmp_path / "past", SMALL) as past:
        past.ingest(LOG.filter(pl.col("time") < cut), items=ITEMS)
        past.train()
        blind, seeing = (one.recommend_batch(pl.DataFrame({"user": USERS}), 5, time=cut) for one in (past, engine))
    assert blind["item"].equals(seeing["item"])
    np.testing.assert_allclose(blind["score"], seeing["score"], atol=1e-5)
