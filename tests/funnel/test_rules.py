import numpy as np
import pytest
from funnel.planted import START, build_of, event, gate_for, named, proposals_for, proposed, towns

from glsm.events.schema import DAY, Action
from glsm.retrieval.funnel import candidates
from glsm.retrieval.rules import Verdict, judge
from glsm.retrieval.triggers.settings import FunnelSettings, Rule
from glsm.storage.errors import UserError


def verdicts(build, user, settings=None, context=None, **filters):
    gate = gate_for(proposals_for(build, [user], settings or FunnelSettings(), **context or {}), **filters)
    found = judge(gate, 0, np.arange(build.log.n_items, dtype=np.int32))
    return dict(zip(build.log.catalogue.items.ids, map(Verdict, found), strict=True))


def eligible(*arguments, **filters):
    return {item for item, verdict in verdicts(*arguments, **filters).items() if verdict == Verdict.ELIGIBLE}


@pytest.fixture(scope="module")
def moody():
    stories = {
        "disliked": [(0, Action.ORDER), (1, Action.DISLIKE)],
        "forgiven": [(0, Action.DISLIKE), (1, Action.CLICK)],
        "at once": [(1, Action.DISLIKE), (1, Action.CLICK)],
        "shown again": [(0, Action.DISLIKE), (1, Action.IMPRESSION)],
        "refunded": [(0, Action.ORDER), (1, Action.REFUND)],
        "cancelled": [(1, Action.CANCEL)],
        "shown": [(1, Action.IMPRESSION)],
    }
    events = [event("u", item, day, action) for item, story in stories.items() for day, action in story]
    events += [event("u", "panned", 1, Action.REVIEW, rating=1), event("u", "praised", 1, Action.REVIEW, rating=5)]
    items = [{"item": "hidden", "hidden": True}, {"item": "stale", "expires": START}]
    return build_of(events, [*items, {"item": "fresh", "hidden": False, "expires": START + 2 * DAY}])


def test_dislikes_block_until_a_later_positive_action(moody):
    assert eligible(moody, "u") == {"forgiven", "refunded", "cancelled", "shown", "praised", "fresh"}


def test_new_only_leaves_out_all_but_impressions(moody):
    assert eligible(moody, "u", new_only=True) == {"shown", "fresh"}


def test_hidden_and_expired_hold_for_everyone(moody):
    barred = {item: verdict for item, verdict in verdicts(moody, "stranger").items() if verdict}
    assert barred == {"hidden": Verdict.HIDDEN, "stale": Verdict.EXPIRED}


def test_a_callers_filters():
    cedars = {f"cedar{k}" for k in range(16)}
    assert eligible(towns(), "u", categories=["cedar", "no such"], exclude=["cedar1", "?"]) == cedars - {"cedar1"}
    assert eligible(towns(), "u", only=["ash1", "?"]) == {"ash1"}
    assert eligible(towns(), "u", only=["?"]) == eligible(towns(), "u", only=[]) == set()
    assert eligible(towns(), "u", categories=["no such"]) == set()
    here = {"place": (12.0, 20.0)}  # a degree of latitude is 111.2 km
    assert eligible(towns(), "u", None, here, max_km=111) == cedars
    assert len(eligible(towns(), "u", None, here, max_km=112)) == 48
    with pytest.raises(UserError, match="give lat and lon"):
        eligible(towns(), "u", max_km=5)


@pytest.mark.parametrize(
    ("rule", "blocked"),
    [
        ({"column": "item", "values": ["ash1", "craze"]}, 2),
        ({"column": "price", "values": [3]}, 5),
        ({"column": "price", "above": 12, "below": 15}, 10),
        ({"column": "tag", "values": ["Eldery"]}, 16),
    ],
)
def test_blocks_from_settings(rule, blocked):
    found = verdicts(towns(), "u", FunnelSettings(rules=[Rule(block=True, **rule)]))
    assert list(found.values()).count(Verdict.BLOCKED) == blocked


def test_bad_rules_are_refused():
    with pytest.raises(UserError, match="'brand', which items lack"):
        verdicts(towns(), "u", FunnelSettings(rules=[Rule(column="brand", values=["x"], block=True)]))
    with pytest.raises(ValueError, match="needs `boost` or"):
        Rule(column="price", above=1)


def test_a_boost_counts_before_a_trigger_cuts():
    last = proposed(towns(), "item_cf", "ash-1", 200)[-1]
    settings = FunnelSettings(rules=[Rule(column="item", values=[last], boost=1e6)])
    assert proposed(towns(), "item_cf", "ash-1", 1, settings=settings) == [last]


@pytest.mark.parametrize("blending", ["modulated+graded", "modulated", "graded", "weighted", "filtering"])
def test_candidates_always_allow_a_full_list(blending):
    settings = FunnelSettings(blending=blending, candidates=4, shares={"realtime": 1, "item_cf": 1})
    proposals = proposals_for(towns(), ["birch-0", "nobody"], settings)
    for items in named(towns(), candidates(proposals, gate_for(proposals, categories=["elder"]), {}, 20).items):
        assert sorted(items) == sorted(f"elder{k}" for k in range(16))
    capped = proposals_for(towns(), ["birch-0"], settings.model_copy(update={"per_category": 1}))
    items = named(towns(), candidates(capped, gate_for(capped), {}, 6).items)[0]
    assert len({item.rstrip("0123456789") for item in items}) == 6 and len(set(items)) == len(items)


def test_a_boosted_item_is_a_candidate_however_cold():
    coldest = proposed(towns(), "hot", "nobody", 200)[-1]
    settings = FunnelSettings(candidates=4, rules=[Rule(column="item", values=[coldest], boost=2)])
    proposals = proposals_for(towns(), ["nobody"], settings)
    assert coldest in named(towns(), candidates(proposals, gate_for(proposals), {}, 2).items)[0]
    assert coldest not in named(towns(), candidates(proposals, gate_for(proposals, exclude=[coldest]), {}, 2).items)[0]
