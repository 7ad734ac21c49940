import numpy as np
import polars as pl
import pytest
from logs import START
from small import EVENTS, SMALL

import glsm
from glsm.events.schema import DAY
from glsm.graphstore.embedded import EmbeddedStore
from glsm.ranker.periods import Past, periods

TOPICS = 8
ASKED = range(0, 480, 5)


def test_the_model_beats_the_rules_of_thumb(trained):
    held_out = trained.status()["model"]["held_out"]
    assert held_out["gauc"] > held_out["buy_again_gauc"] + 0.02 > held_out["popularity_gauc"]


def test_each_period_has_a_build_from_before_it(trained):
    log, settings = trained.log(), trained.settings
    found = list(periods(log, settings.recipe, settings.ranker))
    assert len(found) == 3
    for period in found:
        assert period.build.graphs.last_time.max() <= period.build.end < period.start < period.stop


def test_a_period_built_out_of_order_keeps_no_vectors_from_its_future(trained):
    log, settings = trained.log(), trained.settings
    first, *_, last = periods(log, settings.recipe, settings.ranker)
    assert last.build.end > first.start
    np.testing.assert_array_equal(first.build.vectors, Past(log, settings.recipe).before(first.start).vectors)


def test_a_clearly_worse_model_is_kept_but_not_made_current(trained_copy, run):
    folder = trained_copy.path
    code, _, notices = run("train", "--workspace", folder, "--set", "ranker.learning_rate=1e-9")
    assert code == 0 and "glsm models use 2" in notices
    assert [(one["model"], one["current"]) for one in trained_copy.list_models()] == [("1", True), ("2", False)]
    assert run("models", "use", "2", "--workspace", folder)[0] == 0
    assert trained_copy.rank("u1", ["d1"])["model"] == "2"
    assert run("models", "use", "9", "--workspace", folder)[0] == 2


def test_every_ablation_trains_and_named_columns_become_features(tmp_path):
    settings = {"ranker.fusion": "softmax_gate", "ranker.attention": "linear", "ranker.scene_by_place": True}
    users = pl.DataFrame({"user": [f"u{k}" for k in range(60)], "age": range(60), "tier": ["a", "b"] * 30})
    with glsm.Engine(tmp_path, SMALL | settings | {"retrieval.silhouette": True}) as engine:
        features = ["users.age", "users.tier", "items.region"]
        engine.ingest(EVENTS, items=EVENTS.with_name("items.csv"), users=users, features=features)
        engine.train()

        def score():
            return engine.rank("u7", ["d1"])["items"][0]["score"]

        seen = {score()}
        for change in ({"age": 58}, {"tier": "a"}):
            engine.ingest(users=[{"user": "u7", **change}], build=False)
            seen.add(score())
        assert len(seen) == 3


def planted_log():
    """Users try a few items of one topic, then only fillers for long, then more of the topic. `ASKED` stop short."""
    random, rows = np.random.default_rng(0), []
    for user in range(480):
        own = [f"topic{user % TOPICS}-{k}" for k in random.permutation(10)]
        fillers = [f"filler{k}" for k in random.integers(0, 6, 12)]
        joined = START + user * DAY
        for day, items in {0: own[:4], 1: fillers, 150: [] if user in ASKED else own[4:7]}.items():
            rows += [{"user": f"u{user}", "item": item, "time": joined + day * DAY + k} for k, item in enumerate(items)]
    return pl.DataFrame(rows).with_columns(pl.col("time").cast(pl.Datetime("us")))


def test_the_retrieved_nodes_matter(tmp_path, monkeypatch):
    log = planted_log()
    settings = SMALL | {"ranker.short_term": 8, "ranker.epochs": 2, "ranker.period_share": 0.25, "ranker.lists": 1500}
    with glsm.Engine(tmp_path, settings) as engine:
        engine.ingest(log)
        engine.train()

    def auc():
        """Of the user's topic against the others, over items that the user never touched."""
        won = []
        with glsm.Engine(tmp_path) as engine:
            for user in ASKED:
                touched = set(log.filter(user=f"u{user}")["item"])
                items = [next(i for k in range(10) if (i := f"topic{t}-{k}") not in touched) for t in range(TOPICS)]
                order = [one["item"] for one in engine.rank(f"u{user}", items)["items"]]
                won.append(1 - order.index(items[user % TOPICS]) / (TOPICS - 1))
        return np.mean(won)

    assert auc() > 0.95
    monkeypatch.setattr(EmbeddedStore, "around_centers", lambda *_: {})
    monkeypatch.setattr(EmbeddedStore, "around_items", lambda *_: {})
    assert auc() == pytest.approx(0.5, abs=0.1)
