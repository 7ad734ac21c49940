"""One suite that every trigger passes, on a log with planted answers; then what is particular to some."""

from dataclasses import replace

import numpy as np
import pytest
from funnel.planted import (
    SETTINGS,
    TOWNS,
    build_of,
    event,
    gate_for,
    named,
    proposals_for,
    proposed,
    town_events,
    town_items,
    towns,
)

from glsm.events.schema import Action
from glsm.retrieval.funnel import candidates
from glsm.retrieval.scored import Scored
from glsm.retrieval.triggers import registry
from glsm.retrieval.triggers.registry import fit_triggers, trigger_status, triggers
from glsm.retrieval.triggers.settings import FunnelSettings
from glsm.retrieval.triggers.tags import tags_of
from glsm.storage.arrays import load_arrays, save_arrays

every_trigger = pytest.mark.parametrize("name", triggers())
# The first item for birch-0. Every other trigger must find the items of that town which are new to the user.
FIRST = {"hot": "craze", "best_rated": "ash0", "realtime": "birch15", "buy_again": "birch14"}
USERS = ["ash-3", "nobody", "birch-0", "passer-1", "elder-7"]


@every_trigger
def test_finds_the_planted_answer(name):
    if name in FIRST:
        assert proposed(towns(), name, "birch-0")[0] == FIRST[name]
    else:
        found = proposed(towns(), name, "birch-0", 4, {"new_only": True})
        assert len(found) == 4 and all(item.startswith("birch") for item in found)


@every_trigger
def test_filters_apply_before_the_cut(name):
    whole = proposed(towns(), name, "birch-0", 200)
    assert proposed(towns(), name, "birch-0", 1, {"only": whole[-1:]}) == whole[-1:]
    assert proposed(towns(), name, "birch-0", 3, {"exclude": whole[:2]}) == whole[2:5]


@every_trigger
def test_a_list_does_not_depend_on_its_batch(name):
    batch = proposals_for(towns(), USERS * 8)
    together = named(towns(), batch.lists(gate_for(batch), 10)[name])
    assert together == [proposed(towns(), name, user, 10) for user in USERS] * 8


@every_trigger
def test_tables_are_the_same_from_disk_and_for_rows_in_another_order(name, tmp_path, shuffled):
    save_arrays(tmp_path, shuffled.triggers[name])
    np.testing.assert_equal(load_arrays(tmp_path), towns().triggers[name])


@pytest.fixture(scope="module")
def shuffled():
    return build_of(town_events()[::-1], town_items()[::-1])


def test_triggers_turn_off_without_their_data_and_say_why():
    build = build_of([event("u", "a", 0)])
    status = trigger_status(build, SETTINGS)
    assert {name for name in status if status[name] == "on"} == {"hot", "realtime"}
    assert status["query"] == "off: needs searches followed by actions"
    assert set(trigger_status(towns(), SETTINGS).values()) == {"on"}
    assert "simrank" not in proposals_for(towns(), ["ash-1"], FunnelSettings(off=["simrank"])).answers
    with pytest.raises(ValueError, match="'simrnk' is not a trigger"):
        FunnelSettings(off=["simrnk"])


@pytest.mark.parametrize(
    ("name", "context"),
    [
        ("location", {"place": (12.0, 20.0)}),
        ("location", {"place": (12.006, 20.0)}),  # the next cell
        ("city", {"place": (12.01, 20.01)}),
        ("city", {"region": "CEDAR"}),
        ("query", {"query": " Cedar"}),
    ],
)
@pytest.mark.parametrize("user", ["nobody", "birch-0"])
def test_the_requests_context_leads(name, context, user):
    near = user == "birch-0" and context.get("place") == (12.006, 20.0)
    found = proposed(towns(), name, user, 32 if near else 3, **context)
    assert (any if near else all)(item.startswith("cedar") for item in found) and found
    assert proposed(towns(), name, "nobody") == []


def test_named_regions_home_and_work():
    events = [event("n", "soup", 0, region="North"), event("s", "cake", 0, Action.ORDER, region="South")]
    events += [event("x", "tea", 0, lat=1.0, lon=1.0), event("y", "pie", 0, lat=2.0, lon=2.0)]
    build = build_of(
        events, users=[{"user": "new", "home_lat": 1.0, "home_lon": 1.0, "work_lat": 2.0, "work_lon": 2.0}]
    )
    assert proposed(build, "location", "n") == ["soup"]
    assert proposed(build, "location", "n", region="south") == ["cake", "soup"]
    assert sorted(proposed(build, "location", "new")) == ["pie", "tea"]


def test_what_was_ordered_is_no_longer_pending():
    assert proposed(towns(), "query", "ash-1") == []
    assert proposed(towns(), "realtime", "ash-1") == []
    assert proposed(towns(), "realtime", "birch-0") == ["birch15"]


def test_tags_are_the_words_that_set_an_item_apart():
    number = towns().log.catalogue.items.number
    assert [tags_of(towns(), number(f"{town}3")) for town in TOWNS] == [[f"{town}y"] for town in TOWNS]
    assert tags_of(towns(), number("craze")) == []


def test_events_outside_the_window_are_not_filtered_on():
    old = [event(user, item, 0) for user in "abc" for item in ("x", "y")]
    new = [event(user, item, 100) for user, item in ["dp", "dq", "ep", "eq", "fr", "gx"]]
    build = build_of(old + new)
    for days, expected in ((30, ["y"]), (1, [])):
        fitted = replace(build, triggers=fit_triggers(build, FunnelSettings(half_life_days=days)))
        assert proposed(fitted, "item_cf", "g") == expected


def test_slow_tables_are_carried_over_under_new_numbers(monkeypatch):
    monkeypatch.setattr(registry, "CARRY_ABOVE", 0)
    later = build_of([*town_events(), event("aaa", "aaa", 51)], town_items(), previous=towns())
    for name in ("item_cf", "user_cf"):
        assert later.triggers[name]["events"] == len(towns().log)
        assert Scored.read(later.triggers[name], "similar").sizes[0] == 0
        assert proposed(later, name, "cedar-2", 10) == proposed(towns(), name, "cedar-2", 10)
    assert fit_triggers(later, FunnelSettings(neighbors=3), towns())["item_cf"]["events"] == len(later.log)
    grown = build_of([*town_events(), *(event("aaa", "aaa", 51) for _ in range(200))], town_items(), previous=towns())
    assert grown.triggers["item_cf"]["events"] == len(grown.log)


@pytest.mark.parametrize("action", [Action.IMPRESSION, Action.DISLIKE, Action.SEARCH, Action.REVIEW])
def test_a_log_with_next_to_nothing_in_it(action):
    item = None if action == Action.SEARCH else "a"
    build = build_of([event("u", item, 0, action, query="q", text="?", region="r")], [{"item": "b", "city": "C"}])
    proposals = proposals_for(build, ["u", "nobody"])
    assert all("b" in items for items in named(build, candidates(proposals, gate_for(proposals), {}, 5).items))
