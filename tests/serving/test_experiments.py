from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

import glsm
from glsm.engine.experiments import ExperimentSettings
from glsm.evaluation.online import METRICS, compare, evaluate_online

HALVES = {"a": 0.5, "b": 0.5}
USERS = [f"user{k}" for k in range(600)]


def experiments(salt="", shares=HALVES):
    layer = {"salt": salt, "variants": {name: {"share": share} for name, share in shares.items()}}
    return ExperimentSettings.model_validate({"triggers": layer, "ranker": layer})


def simulated(salt, random, lift=1.0):
    """Users differ widely in how much they browse and click, which is what misleads intervals computed by list."""
    settings = experiments(salt)
    variant = np.array([settings.assign(user)["ranker"] for user in USERS])
    lists = np.ceil(random.lognormal(1.5, 0.8, len(USERS))).astype(int)
    rate = random.beta(1.5, 20, len(USERS)) * np.where(variant == "b", lift, 1)
    converted = random.binomial(lists, rate)
    totals = {"lists": lists, "shown": 10 * lists, "clicks": random.binomial(10 * lists, rate), "converted": converted}
    return pl.DataFrame({"variant": variant, **totals, "gmv": random.gamma(2 * converted, 10)})


def test_an_a_a_experiment_finds_a_difference_about_one_time_in_twenty():
    random = np.random.default_rng(0)
    results = [compare(simulated(f"salt{k}", random), HALVES) for k in range(500)]
    for metric in METRICS:
        found = np.mean([result["variants"][1][metric]["difference"]["significant"] for result in results])
        assert 0.025 < found < 0.08, metric
    assert np.mean([result["split"]["as_set"] for result in results]) > 0.99


def test_a_planted_lift_is_found_and_measured():
    random, truth = np.random.default_rng(1), 0.5 * 1.5 / 21.5
    lifts = [compare(simulated(f"s{k}", random, 1.5), HALVES)["variants"][1]["ctr"]["difference"] for k in range(40)]
    assert np.mean([lift["low"] > 0 for lift in lifts]) > 0.85
    assert np.mean([lift["low"] < truth < lift["high"] for lift in lifts]) > 0.85


def test_a_split_that_is_not_as_set_is_reported():
    users = simulated("", np.random.default_rng(2))
    lost = (pl.col("variant") == "b") & (pl.int_range(pl.len()) % 3 == 0)
    assert not compare(users.filter(~lost), HALVES)["split"]["as_set"]


def test_layers_and_salts_are_independent_and_shares_hold():
    shares, users = {"a": 0.7, "b": 0.2, "c": 0.1}, [str(k) for k in range(20_000)]
    first, second = (
        [one.assign(user) for user in users] for one in (experiments("x", shares), experiments("y", shares))
    )
    ranker = [one["ranker"] for one in first]
    assert {name: n / len(users) for name, n in Counter(ranker).items()} == pytest.approx(shares, abs=0.01)
    for other in ([one["triggers"] for one in first], [one["ranker"] for one in second]):
        pairs = Counter(zip(ranker, other, strict=True))
        assert chi2_contingency([[pairs[a, b] for b in shares] for a in shares]).pvalue > 0.01


@pytest.mark.parametrize(
    ("variants", "named"),
    [
        ({"a": {"share": 0.5}, "b": {"share": 0.4}}, "add up to 0.9"),
        ({"a": {"share": 1, "funnel": {"of": []}}}, "variants.a.funnel.of"),
        ({"a": {"share": 1, "funnel": {"neighbors": 5}}}, "shapes the build"),
    ],
)
def test_a_bad_experiment_is_refused(tmp_path, variants, named):
    with pytest.raises(glsm.UserError, match=named):
        glsm.Engine(tmp_path, {"experiments.triggers.variants": variants})


def test_variants_answer_their_users_and_are_measured(trained_copy):
    with (trained_copy.path / "glsm.toml").open("a") as file:
        file.write("\n[experiments.triggers.variants]\nall = { share = 0.5 }\n")
        file.write("hot = { share = 0.5, funnel = { shares = { hot = 1 } } }\n")
    engine, users = glsm.Engine(trained_copy.path), [f"u{k}" for k in range(1, 31)]
    answers = [engine.recommend(user, 5, request=user) for user in users]
    hot = [answer for answer in answers if answer["variant"] == {"triggers": "hot"}]
    assert [{one["source"] for one in answer["items"]} == {"hot"} for answer in answers] == [a in hot for a in answers]
    batch = engine.recommend_batch([{"user": user} for user in users], 5)
    assert batch["item"].to_list() == [one["item"] for answer in answers for one in answer["items"]]

    engine.rank("u1", ["d1"], request="no triggers")
    order = {"action": "order", "amount": 7.5}
    engine.store.append(
        [{"user": a["user"], "item": a["items"][0]["item"], "time": a["context"]["time"], **order} for a in hot[:4]]
    )
    control, treated = evaluate_online(engine)["layers"]["triggers"]["variants"]
    assert (control["lists"], control["clicks"], treated["users"], treated["gmv"]) == (30 - len(hot), 0, len(hot), 30)
    assert (treated["ctr"]["value"], treated["conversion"]["value"]) == (4 / (5 * len(hot)), 4 / len(hot))

    engine.apply({"experiments.triggers.salt": "the next experiment"})
    engine.recommend("u1", request="again")
    assert sum(one["lists"] for one in evaluate_online(engine)["layers"]["triggers"]["variants"]) == 1
    engine.close()
