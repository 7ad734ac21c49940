import numpy as np
import pytest
from logs import START, numbered, random_events

from glsm.events.schema import DAY, HOUR, SECOND
from glsm.ranker.lists import make_lists


def lists_of(rows, negatives=50, items=(), **options):
    log = numbered(rows, items)
    lists = make_lists(log, START, log.end + 1, 1000, negatives, 0, **options)
    return log, lists


def described(log, lists, row):
    span = slice(*lists.offsets[row : row + 2])
    values = zip(lists.label[span].tolist(), lists.weight[span].tolist(), strict=True)
    return dict(zip(log.catalogue.items.names(lists.item[span]), values, strict=True))


def shown(items, request="r", positions=False, user="u", time=START):
    return [
        {"user": user, "item": item, "time": time, "action": "impression", "request": request}
        | ({"position": place} if positions else {})
        for place, item in enumerate(items)
    ]


def act(item, action="click", after=5, **more):
    return {"user": "u", "item": item, "time": START + after * SECOND, "action": action, **more}


@pytest.mark.parametrize("seed", range(3))
def test_a_list_sees_only_what_came_before_its_moment(seed):
    log, start = numbered(random_events(seed)), START + 20 * HOUR
    lists = make_lists(log, start, log.end + 1, 1000, 8, 0)
    moments, stale = lists.moments, 0
    for row in range(len(lists)):
        own = log.events.time[slice(*log.offsets[moments.user[row] : moments.user[row] + 2])]
        seen = log.events.time[moments.start[row] : moments.end[row]].tolist()
        if seen != own[own < moments.time[row]].tolist():  # only a shown list may stop short, at the period's start
            assert lists.shown[row] and seen == own[own < start].tolist()
            stale += 1
    assert 0 < stale < lists.shown.sum() and len(lists) > 50


@pytest.mark.parametrize("seed", range(3))
def test_sampled_negatives_are_distinct_and_not_chosen_later(seed):
    log, lists = lists_of(random_events(seed), negatives=8)
    for row in np.flatnonzero(~lists.shown):
        span, later = (
            slice(*lists.offsets[row : row + 2]),
            slice(lists.moments.end[row], log.offsets[lists.moments.user[row] + 1]),
        )
        items, chosen = lists.item[span], set(log.events.item[later][log.events.strength[later] > 0])
        assert len(set(items)) == len(items)
        assert set(items[lists.label[span] == 1]) <= chosen
        assert not set(items[(lists.label[span] == 0) & (lists.weight[span] == 1)]) & chosen


def test_sampling_ends_for_a_user_who_chose_everything():
    assert len(lists_of([act(item, after=0) for item in "abc"])[1]) == 0


def test_a_shown_list_has_its_real_negatives_and_stronger_actions_weigh_more():
    rows = [*shown("abcd"), act("a", request="r"), act("b"), act("b", "order", 9), act("c", "dislike")]
    log, lists = lists_of(rows)
    assert lists.shown.tolist() == [True]
    assert described(log, lists, 0) == {"a": (1, 1), "b": (1, 2), "c": (0, 3), "d": (0, 1)}


def test_only_what_lay_above_the_last_click_is_a_negative():
    log, lists = lists_of([*shown("abcd", positions=True), act("b", request="r")])
    assert described(log, lists, 0) == {"a": (0, 1), "b": (1, 1), "c": (0, 0), "d": (0, 0)}


def test_down_sampled_negatives_stand_for_the_rest():
    rows = [*shown([f"i{k}" for k in range(41)]), act("i0", request="r")]
    lists = lists_of(rows, negatives=10)[1]
    assert (len(lists.item), lists.exposure.sum(), lists.label @ lists.exposure) == (11, 41, 1)
    assert len(lists_of(rows, negatives=10, training=False)[1].item) == 41


def test_a_click_logged_before_its_impression_is_not_its_own_history():
    lists = lists_of([*shown("ab", time=START + 9 * SECOND), act("a", request="r")])[1]
    assert lists.label.tolist() == [1, 0] and lists.moments.start == lists.moments.end


def test_a_few_impressions_do_not_displace_other_visits():
    visits = [{"user": f"v{k}", "item": f"i{k % 9}", "time": START + k * HOUR} for k in range(60)]
    nobody_logged = act("i1", after=DAY // SECOND, request="lost")
    lists = lists_of([*visits, *shown("ab"), act("a", request="r"), nobody_logged])[1]
    assert (lists.shown.sum(), (~lists.shown).sum()) == (1, 61)


def test_a_place_that_is_the_chosen_items_own_is_not_context():
    items = [{"item": item, "lat": 10.0 + k, "lon": 20.0} for k, item in enumerate("ab")]
    rows = [act("a", lat=10.0, lon=20.0), act("b", lat=12.5, lon=20.0) | {"user": "v"}]
    place = lists_of(rows, items=items, training=False)[1].moments.place
    np.testing.assert_array_equal(place, [[np.nan, np.nan], [12.5, 20]])
