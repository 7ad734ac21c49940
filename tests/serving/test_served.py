"""The served log: replays, what they keep alive, retention, and what training takes from it."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

import glsm
from glsm.engine import served
from glsm.engine.training import course_of
from glsm.events.schema import DAY

ITEMS = [f"d{k}" for k in range(1, 121)]


def test_a_replay_gives_the_logged_scores_after_everything_has_changed(trained_copy, run):
    engine = trained_copy
    engine.store.append([{"user": "u2", "item": "d5", "time": "2026-04-16 09:00"}])
    engine.store.upsert_items([{"item": "d5", "price": 99}, {"item": "d6", "hidden": True}])
    answers = {
        "listed": engine.recommend("u2", 200, exclude=["d1"], lat=31.2, lon=121.5, request="listed"),
        "ranked": engine.rank("u2", [*ITEMS, "unheard of"], scene="night", request="ranked"),
        "empty": engine.recommend("u2", only=[], request="empty"),
    }
    # Even an event that arrives late, dated before the request, was not known then.
    engine.store.append(
        [{"user": "u2", "item": "d9", "time": time} for time in ("2026-04-16 08:00", "2026-04-16 09:01")]
    )
    engine.store.upsert_items([{"item": "d5", "price": 1, "category": "tea"}, {"item": "d6", "hidden": False}])
    engine.store.upsert_users([{"user": "u2", "home_lat": 31.0, "home_lon": 121.0}])
    engine.remember({"funnel.off": ["item_cf"]})
    engine.build()
    engine.build()
    shutil.copytree(engine.models.root / "1", engine.models.root / "2")
    engine.use_model(2)
    engine.forget("a visitor who left no event")
    assert (engine.builds.names(), engine.pinned("model")) == (["1", "3"], {"1"})
    for request, answer in answers.items():
        explained = json.loads(run("explain", "--request", request, "--workspace", engine.path, "--json")[1])
        assert (explained["model"], explained["build"], explained["replay"]["same"]) == ("1", "1", True)
        logged, replayed = ([one[name] for one in explained["items"]] for name in ("score", "replayed_score"))
        assert logged == [one["score"] for one in answer["items"]] == pytest.approx(replayed, abs=1e-6)
        code, out, _ = run("explain", "--request", request, "--workspace", engine.path)
        assert code == 0 and "same scores" in out
    assert [one["outcome"] for one in engine.explain("ranked")["items"] if one["item"] == "d9"] == ["clicked"]

    engine.apply({"serving.retention_days": 1e-9})
    engine.build()
    assert engine.builds.names() == ["3", "4"]
    with pytest.raises(glsm.UserError, match="not in the served log"):
        engine.explain("listed")


def test_the_oldest_lists_go_by_age_and_by_size(trained_copy, monkeypatch):
    engine, now = trained_copy, served.now()
    for k in range(30):
        engine.rank("u1", ITEMS, request=f"r{k}")
    engine.rank("u1", ITEMS, request="r29")  # a retry
    engine.rank("u1", ITEMS)  # no id, so no log
    assert engine.status()["served"]["lists"] == 30
    engine.served.database.query("UPDATE lists SET logged = ? WHERE number <= 5", [now - 15 * DAY])
    engine.served.trim()
    assert engine.served.lists()["request"].to_list() == [f"r{k}" for k in range(5, 30)]
    monkeypatch.setattr(served, "DELETED_AT_ONCE", 2)
    engine.apply({"serving.log_megabytes": 0.2})
    engine.served.trim()
    assert 0.1 < engine.served.megabytes() <= 0.2
    assert engine.served.lists()["request"][-1] == "r29"


def test_a_log_that_cannot_be_written_fails_no_answer(trained_copy, caplog):
    trained_copy.served.folder.write_text("in the way")
    assert len(trained_copy.rank("u1", ITEMS, request="r")["items"]) == len(ITEMS)
    assert "not logged" in caplog.text


def test_training_learns_from_skipped_items_without_taking_them_for_events(trained_copy):
    engine, events = trained_copy, trained_copy.status()["events"]
    answer = engine.recommend("u9", 10, request="r")
    items, time = [one["item"] for one in answer["items"]], engine.present().newest + 1
    engine.recommend("u8", 10, request="no click")
    engine.store.append([{"user": "u9", "item": items[3], "request": "r", "time": "2026-04-15 22:40"}])
    course = course_of(engine, engine.settings, None)
    late = course.late.take(np.flatnonzero(course.late.moments.time == time))
    labels = dict(zip(course.log.catalogue.items.names(late.item), late.label, strict=True))
    assert labels == {items[0]: 0, items[1]: 0, items[2]: 0, items[3]: 1}
    assert len(course.log) == engine.status()["events"] == events + 1


def test_export_gives_what_retrieval_uses(trained, run, tmp_path):
    for what in ("embeddings", "centers"):
        assert run("export", what, "--output", tmp_path / f"{what}.parquet", "--workspace", trained.path)[0] == 0
    vectors = {item: np.array(vector) for item, vector in pl.read_parquet(tmp_path / "embeddings.parquet").rows()}
    centers = pl.read_parquet(tmp_path / "centers.parquet").filter(user="u1")
    assert centers["item"].to_list() == [center["item"] for center in trained.retrieve("u1")["centers"]]
    for center in trained.retrieve("u1", "d2")["centers"]:
        assert np.linalg.norm(vectors["d2"] - vectors[center["item"]]) == pytest.approx(center["distance"], abs=1e-3)
    assert run("export", "embeddings", "--output", tmp_path / "e.csv", "--workspace", trained.path)[0] == 0
    assert json.loads(pl.read_csv(tmp_path / "e.csv")["embedding"][0]) == pytest.approx(vectors["d1"], abs=1e-6)
