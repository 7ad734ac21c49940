"""The feature kernels against plain references."""

import numpy as np
import pytest
from logs import START, numbered, random_events

from glsm.events.moments import moments_in
from glsm.events.schema import DAY, HOUR, SECOND, Action
from glsm.ranker.closeness import Members, nearness, similarities
from glsm.ranker.counters import PAIR_COLUMNS, USER_COLUMNS, pair_counters, user_counters
from glsm.ranker.encoding import Scale

GAP = HOUR // 2


def asked(seed):
    log = numbered(random_events(seed))
    users = np.arange(len(log.users), dtype=np.int32)
    return log, moments_in(log, users, START + np.random.default_rng(seed).integers(0, 70, len(users)) * HOUR)


def plain_pair(past, mine, now, hour):
    chosen = past.strength > 0
    time, hours, hit = past.time[chosen][::-1], past.hour[chosen][::-1].astype(int), mine[chosen][::-1]
    visit = np.cumsum(-np.diff(time, prepend=np.iinfo(np.int64).max) > GAP)
    visits, own = np.unique(visit), np.unique(visit[hit])
    ages = np.array([now - time[visit == v][0] for v in visits])

    def rate(weights, where):
        return np.log1p(100 * weights[where].sum() / (weights.sum() + 1))

    expected = dict.fromkeys(PAIR_COLUMNS, np.nan) | {
        "share": rate(np.ones(len(time)), hit),
        "visit_share": rate(np.ones(len(visits)), own - 1),
        "hour_share": rate(np.exp(3 * (np.cos((hours - hour) * np.pi / 12) - 1)), hit),
        "weekday_share": rate(hours // 24 == hour // 24, hit),
        "count": np.log1p(hit.sum()),
        "visits": np.log1p(len(own)),
        **{f"last_{n}_visits": rate(0.5 ** ((visits - 1) / n), own - 1) for n in (2, 8, 32)},
        **{f"last_{n}_days": rate(0.5 ** (ages / (n * DAY)), own - 1) for n in (3, 30)},
        **{
            f"{action.name.lower()}s": np.log1p((mine & (past.action == action)).sum())
            for action in (Action.FAVORITE, Action.CART, Action.ORDER, Action.IMPRESSION)
        },
        "negatives": np.log1p((mine & (past.strength < 0)).sum()),
        "last_strength": [0, *past.strength[mine & (past.strength != 0)]][-1],
        "visit_rate": (len(own) - 1) / own[-1] if len(own) else 0,
    }
    if hit.any():
        last, first = (now - time[hit][[0, -1]]) / SECOND
        expected |= {"since": np.log1p(last), "since_first": np.log1p(first), "visits_since": np.log(own[0])}
        expected["events_since"] = np.log(hit.argmax() + 1)
        if len(own) > 1:
            expected["due"] = np.log((last + 1) * (len(own) - 1) / (first - last + 1))
    if (seen := mine & (past.action == Action.IMPRESSION)).any():
        expected["since_impression"] = np.log1p((now - past.time[seen][-1]) / SECOND)
    return expected


@pytest.mark.parametrize("seed", range(3))
def test_pair_counters(seed):
    log, moments = asked(seed)
    key = np.append(np.arange(log.n_items) // (seed + 1) - 1, -1).astype(np.int32)  # some items have no key
    items = np.random.default_rng(seed).integers(-1, log.n_items, 10 * len(moments)).astype(np.int32)
    fast = pair_counters(moments, np.arange(len(moments) + 1) * 10, items, key, GAP)
    for row, item in enumerate(items):
        r = row // 10
        past = log.events.take(slice(moments.start[r], moments.end[r]))
        mine = (key[past.item] == key[item]) & (key[item] >= 0)
        expected = plain_pair(past, mine, moments.time[r], int(moments.hour[r]))
        assert dict(zip(PAIR_COLUMNS, fast[row], strict=True)) == pytest.approx(expected, abs=1e-5, nan_ok=True)


def test_user_counters():
    steps = [("a", 0, "order"), ("b", 1, "click"), ("c", 2, "impression"), ("a", 100, "click"), ("b", 110, "click")]
    log = numbered([{"user": "u", "item": i, "time": START + t * 60 * SECOND, "action": a} for i, t, a in steps])
    moments = moments_in(log, np.array([0], np.int32), np.array([START + 2 * HOUR]))
    found = user_counters(moments, np.array([3, np.nan, 9, np.nan], np.float32), GAP)[0]
    expected = {"events": 5, "visits": 2, "since": 601, "tenure": 7201, "impressions": 2, "price": 4, "this_visit": 3}
    expected = {name: np.log(value) for name, value in expected.items()}
    expected |= {"variety": 0.5, "visit_size": np.log(4), "order_share": 0.25}
    assert dict(zip(USER_COLUMNS, found, strict=True)) == pytest.approx(expected)


def random_members(random):
    offsets = np.array([0, 0, 7, 30])
    reach, mask = (random.integers(1, 16, n).astype(np.uint64) for n in (30, 12))
    item, weight = random.integers(0, 20, 30).astype(np.int32), random.random(30, np.float32) + 0.1
    members = Members(offsets, item, weight, reach, np.repeat(np.arange(3, dtype=np.int32), 4), mask)
    targets = random.integers(0, 20, 12).astype(np.int32)
    group = np.repeat(np.arange(3), np.diff(offsets))
    visible = [(group == members.group[c]) & (reach & mask[c] != 0) & (item != targets[c]) for c in range(12)]
    return members, targets, visible


@pytest.mark.parametrize("seed", range(3))
def test_similarities(seed):
    random = np.random.default_rng(seed)
    (members, targets, visible), table = random_members(random), random.standard_normal((20, 5), np.float32) / 10
    for found, target, seen in zip(similarities(members, members.item, targets, table), targets, visible, strict=True):
        expected = [np.nan] * 4
        if seen.any():
            rows, share = table[members.item[seen]], members.weight[seen] / members.weight[seen].sum()
            dots = rows @ table[target]
            cosines = dots / np.linalg.norm(rows, axis=1) / np.linalg.norm(table[target])
            mass = np.log(share @ cosines.clip(0) ** 4 + 1e-4)
            expected = [cosines.max(), share @ cosines, mass, np.arcsinh(1e3 * share @ dots)]
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_nearness(seed):
    random = np.random.default_rng(seed)
    (members, targets, visible), points = random_members(random), random.standard_normal((20, 3))
    fast = nearness(members, points[members.item], points[targets], targets)
    for found, target, seen in zip(fast, targets, visible, strict=True):
        expected = [np.nan] * 5
        if seen.any():
            km = np.linalg.norm(points[members.item[seen]] - points[target], axis=1)
            share = members.weight[seen] / members.weight[seen].sum()
            within = [share @ (1 + (km / radius) ** 2) ** -2 + 1e-5 for radius in (0.2, 1, 5)]
            expected = np.log([km.min() + 0.02, share @ km + 0.02, *within])
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_scale_follows_names_and_flags_the_unknown():
    values = np.array([[1, 7, 0], [3, 7, np.nan], [1, 7, 4], [3, 7, np.nan]], np.float32)
    scale = Scale.fit(("a", "constant", "b"), values)
    assert scale.apply(("b", "a"), values[:2, [2, 0]].copy()).tolist() == [[-1, -1, 0], [1, 0, 1]]
    assert scale.apply(("a",), values[:1, :1].copy()).tolist() == [[-1, 0, 1]]
