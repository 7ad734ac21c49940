from itertools import pairwise
from threading import Barrier

import numpy as np
import polars as pl
import pytest

import glsm
from glsm.engine.unbuilt import Unbuilt
from glsm.events.scenes import hours_of_week
from glsm.events.vocabulary import FEW, Vocabulary
from glsm.retrieval.stored import StoredHistory


def test_the_history_cache_is_bounded_and_drops_the_least_recent(trained):
    built, items = trained.present().built, np.arange(120)
    history = StoredHistory(built.build, built.digests, built.store, cache_bytes=40_000)
    for user in range(30):
        history.expand(user, items, 2)
        assert history.cached(0, items, 2) is not None
        assert history.size <= 40_000
    assert history.cached(1, items, 2) is None
    assert history.cached(29, items, 2) is not None


def test_what_is_cached_changes_no_score(trained, monkeypatch):
    monkeypatch.setattr("glsm.retrieval.stored.AHEAD", 2)
    random, items = np.random.default_rng(0), [f"d{k}" for k in range(1, 121)]
    rows = [{"request": "r", "user": "u31", "item": item} for item in items]
    by_arrays = dict(trained.rank_requests(rows).select("item", "score").rows())
    for size in (1, 10, 10, 60, 120, 3):
        for one in trained.rank("u31", random.choice(items, size))["items"]:
            assert abs(one["score"] - by_arrays[one["item"]]) < 1e-6


def test_unbuilt_events_come_back_in_order_of_arrival(trained):
    events, random = trained.present().build.log.events, np.random.default_rng(0)
    owners = random.choice(list("abcdefg"), 2000)
    cuts, unbuilt, kept = np.unique([0, 2000, *random.integers(0, 2000, 300)]), Unbuilt(), {}
    for first, last in pairwise(cuts):
        kept[last] = unbuilt = unbuilt.extended(owners[first:last].tolist(), events.take(np.arange(first, last)))
        assert len(unbuilt.runs) <= 11
    for last, unbuilt in list(kept.items())[::20]:
        found = [time for who, part in unbuilt.of(["nobody", "c"]) for time in part.time[who == 1]]
        assert found == events.time[:last][owners[:last] == "c"].tolist()


def test_items_changed_step_by_step_score_as_if_changed_at_once(trained_copy):
    engine, items = trained_copy, ["d1", "d2", "d3", "new"]
    for change in ({"price": 1}, {"category": "pizza"}, {"item": "new", "category": "tea"}, {"lat": 30, "lon": 120}):
        before = engine.rank("u1", items)["items"]
        engine.store.upsert_items([{"item": "d1"} | change])
        with glsm.Engine(engine.path) as fresh:
            assert before != engine.rank("u1", items)["items"] == fresh.rank("u1", items)["items"]


@pytest.mark.parametrize("zone", ["Asia/Kathmandu", "Australia/Lord_Howe", "America/New_York"])
def test_the_hour_of_one_request_is_that_of_many(zone):
    times = np.random.default_rng(0).integers(-(10**14), 2 * 10**15, 200)
    assert [hours_of_week(times[k : k + 1], zone)[0] for k in range(200)] == hours_of_week(times, zone).tolist()


def test_few_ids_are_numbered_as_many_are():
    vocabulary = Vocabulary.of(pl.Series(["b", "007", "店铺", "7"])).extended(pl.Series(["a", "7"]))
    ids = ["a", "7", None, "店铺", "007", "z", "", "b"]
    assert vocabulary.numbers(ids).tolist() == vocabulary.numbers(ids * FEW)[:8].tolist() == [4, 1, -1, 3, 0, -1, -1, 2]


def test_history_is_retrieved_while_the_triggers_run(trained_copy, monkeypatch):
    store, meeting = trained_copy.present().built.store, Barrier(2, timeout=30)
    for name in ("around_centers", "successors"):  # the second is a trigger's; neither ends until the other has begun
        ask = getattr(store, name)
        monkeypatch.setattr(store, name, lambda *given, ask=ask: (meeting.wait(), ask(*given))[1])
    assert trained_copy.recommend("u1")["items"]
    assert not meeting.broken
