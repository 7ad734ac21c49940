"""Which items of a served list get which label."""

import random
from datetime import UTC, datetime, timedelta
from itertools import count

import polars as pl
import pytest

from glsm.engine.labels import labels_of, reactions_to

START = datetime(2026, 5, 1, 12, tzinfo=UTC)
_numbers = count()


class Visit:
    """A new user, served one list at START."""

    def __init__(self, engine, route="recommend"):
        self.engine, self.user = engine, f"visitor{next(_numbers)}"
        self.request = f"{self.user}-a"
        self.items = self.served(self.request, 0, route)

    def served(self, request, minutes, route="recommend"):
        asked = {"request": request, "time": START + timedelta(minutes=minutes)}
        only = [f"d{k}" for k in range(1, 7)]
        if route == "rank":
            answer = self.engine.rank(self.user, only, **asked)
        else:
            answer = self.engine.recommend(self.user, only=only, **asked)
        return [one["item"] for one in answer["items"]]

    def does(self, action, place, minutes=1, **more):
        row = {"user": self.user, "item": self.items[place], "action": action, "request": self.request}
        self.engine.store.append([row | {"time": START + timedelta(minutes=minutes)} | more])

    def labels(self, request=None):
        lists = self.engine.served.lists("user = ?", [self.user])
        labels = labels_of(lists, reactions_to(self.engine, lists)[0]).join(lists, on="number")
        return dict(labels.filter(request=request or self.request).select("place", pl.col("label").cast(int)).rows())


def test_only_items_above_the_last_click_are_negatives(engine):
    visit = Visit(engine)
    assert visit.labels() == {}
    visit.does("click", 1)
    visit.does("order", 3)
    assert visit.labels() == {0: 0, 1: 1, 2: 0, 3: 1}


def test_other_candidates_of_rank_are_never_negatives(engine):
    visit = Visit(engine, "rank")
    visit.does("click", 4)
    visit.does("dislike", 5)
    assert visit.labels() == {4: 1, 5: 0}


@pytest.mark.parametrize("route", ["rank", "recommend"])
def test_impressions_decide_in_any_order_of_arrival(engine, route):
    events = [("impression", 1, 0), ("impression", 3, 0), ("impression", 5, 0), ("click", 3, 1)]
    for seed in range(3):
        visit = Visit(engine, route)
        for event in random.Random(seed).sample(events, len(events)):
            visit.does(*event)
        assert visit.labels() == {1: 0, 3: 1, 5: 0}


@pytest.mark.parametrize(("minutes", "labels"), [(29, {0: 1}), (31, {}), (-1, {0: 1})])
def test_a_click_counts_within_the_window(engine, minutes, labels):
    visit = Visit(engine)
    visit.does("click", 0, minutes)
    assert visit.labels() == labels


def test_a_click_that_names_no_list_goes_to_the_latest_before_it(engine):
    visit = Visit(engine, "rank")
    second = visit.served("second", 5, "rank")
    visit.served("third", 10, "rank")
    visit.does("click", 2, 7, request=None)
    assert (visit.labels(), visit.labels("second"), visit.labels("third")) == (
        {},
        {second.index(visit.items[2]): 1},
        {},
    )


def test_a_click_on_a_list_that_is_not_logged_waits_for_it(engine):
    visit = Visit(engine, "rank")
    visit.does("click", 0, 2, request="tardy")
    assert visit.labels() == {}
    tardy = visit.served("tardy", 1, "rank")
    assert visit.labels("tardy") == {tardy.index(visit.items[0]): 1}


def test_excluded_users_give_no_labels(engine):
    visit = Visit(engine)
    visit.does("click", 2)
    engine.store.upsert_users([{"user": visit.user, "excluded": True}])
    assert visit.labels() == {}


def test_each_label_is_learned_once_however_late_it_comes(engine):
    engine.apply({"online.settle_seconds": 0})
    visit = Visit(engine)
    engine.learn()
    visit.does("click", 2)
    assert [engine.learn()["labels"] for _ in range(2)] == [3, 0]
    visit.does("order", 2)
    assert engine.learn()["labels"] == 0
    # In a file, long after: one negative is overturned, and two more items get a label.
    late = [{"user": visit.user, "item": visit.items[k], "time": START, "request": visit.request} for k in (0, 4)]
    engine.ingest(late, build=False)
    assert [engine.learn()["labels"] for _ in range(2)] == [3, 0]
