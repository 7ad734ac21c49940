import numpy as np
import polars as pl
import pytest
from logs import START, numbered, random_events
from scipy.sparse import csr_array

from glsm.events.moments import moments_in
from glsm.events.schema import DAY, HOUR, SECOND, Action
from glsm.retrieval import graph_tables, making, scored
from glsm.retrieval.centers import find_centers
from glsm.retrieval.embedding import EmbeddingSettings
from glsm.retrieval.factors import factorize
from glsm.retrieval.graph_tables import digests
from glsm.retrieval.local_graph import local_graphs
from glsm.retrieval.making import Kept, Recipe, make_build
from glsm.retrieval.places import PLACES, user_places
from glsm.retrieval.settings import RetrievalSettings
from glsm.retrieval.statistics import STATISTICS
from glsm.retrieval.totals import HALF_LIVES, item_totals, named
from glsm.retrieval.triggers.interface import Source
from glsm.retrieval.triggers.registry import fit_triggers
from glsm.retrieval.triggers.settings import FunnelSettings
from glsm.storage import hashing

RECIPE = Recipe(RetrievalSettings(), EmbeddingSettings(), None, 0)


def by_user(build):
    return dict(zip(build.log.users.ids, digests(build), strict=False))


def test_a_full_build_is_a_function_of_its_events():
    rows = random_events(0)
    first, second = (make_build(numbered(order), RECIPE) for order in (rows, rows.reverse()))
    np.testing.assert_array_equal(first.vectors, second.vectors)
    np.testing.assert_array_equal(digests(first), digests(second))


def test_a_later_build_keeps_vectors_and_changes_only_the_users_touched():
    rows = random_events(0)
    more = [{"user": user, "item": "a new item", "time": START + 9 * DAY, "action": "order"} for user in ("u3", "new")]
    old = make_build(numbered(rows), RECIPE)
    new = make_build(numbered(pl.concat([rows, pl.DataFrame(more)])), RECIPE, Kept.of(old))
    np.testing.assert_array_equal(new.vectors[1:], old.vectors)  # the new item sorts first
    assert np.linalg.norm(new.vectors[0]) == pytest.approx(1, abs=1e-5)
    assert {user for user, digest in by_user(new).items() if digest != by_user(old).get(user)} == {"u3", "new"}
    afresh = find_centers(
        new.graphs, new.vectors, RECIPE.seeds(new.log, np.arange(len(new.log.users))), RECIPE.retrieval
    )
    np.testing.assert_array_equal(new.centers.node, afresh.node)


def test_history_days_bounds_the_graph():
    log = numbered([{"user": "u", "item": f"i{day}", "time": START + day * DAY} for day in range(6)])
    build = make_build(log, Recipe(RECIPE.retrieval, RECIPE.embedding, 2.5, 0))
    assert log.catalogue.items.names(build.graphs.item) == ["i3", "i4", "i5"]


def test_statistics_of_items_and_categories():
    steps = [("u", "a", 0, "order"), ("u", "a", 24, "order"), ("v", "a", 25, "click"), ("v", "b", 30, "order")]
    rows = [{"user": u, "item": i, "time": START + hours * HOUR, "action": a} for u, i, hours, a in steps]
    stats = make_build(numbered(rows, [{"item": item, "category": "c"} for item in "abc"]), RECIPE).stats
    a, never, category = (dict(zip(STATISTICS, row, strict=False)) for row in (*stats.item[[0, 2]], stats.category[0]))
    assert (a["age"], a["idle"], category["idle"]) == (30 * 3600, 5 * 3600, 0)
    assert [a["users"], a["share"], a["interval"]] == pytest.approx(np.log([3, 1.51, 24 * 3600]))
    assert a["repeat_rate"] == pytest.approx((1 + 3 * 1 / 3) / (2 + 3))
    assert never["users"] == 0 and np.isnan(never["age"])


def plain_totals(log):
    """A few of `item_totals`, one of each kind, from the events as a table."""
    gap, seconds = log.numbering.settings.visit_gap, (log.end - pl.col("time")) / SECOND
    chosen, shown = pl.col("strength") > 0, pl.col("action") == Action.IMPRESSION
    since = pl.when(chosen).then(pl.col("time").diff().over("user", "item", chosen))
    return (
        pl.DataFrame({"user": log.user, **dict(zip(log.events._fields[:5], log.events, strict=False))})
        .with_columns(rating=pl.lit(None, pl.Float64))
        .with_columns(since=since, counted=chosen & (pl.col("time") >= pl.col("time").filter(shown).min()))
        .filter(pl.col("item") >= 0)
        .group_by("item")
        .agg(
            chosen=chosen.sum(),
            users=pl.col("user").filter(chosen).n_unique(),
            repeaters=(pl.col("user").filter(chosen).unique_counts() > 1).sum(),
            orders=(pl.col("action") == Action.ORDER).sum(),
            negatives=(pl.col("strength") < 0).sum(),
            stars=pl.sum("rating"),
            shown=shown.sum(),
            clicked=pl.sum("counted"),
            log_gaps=(pl.col("since").filter(pl.col("since") > gap) / SECOND).log().sum(),
            weekend=(chosen & (pl.col("hour") >= 5 * 24)).sum(),
            first=seconds.filter(chosen | shown).max(),
            last=seconds.filter(chosen).min(),
            last_shown=seconds.filter(shown).min(),
        )
    )


@pytest.mark.parametrize("seed", range(3))
def test_item_totals_equal_the_plain_ones(seed):
    log = numbered(random_events(seed))
    sums, ages = item_totals(log, local_graphs(log.events, log.offsets[:-1], log.offsets[1:]))
    found = named(sums) | dict(zip(("first", "last", "last_shown"), ages.T, strict=True))
    found["weekend"], plain = found["clock"][:, -1], plain_totals(log)
    for name in plain.columns[1:]:
        np.testing.assert_allclose(found[name][plain["item"]], plain[name].to_numpy(), err_msg=name)
    assert plain["log_gaps"].sum() and plain["clicked"].sum()
    # Each half-life weighs an event by the share of the log that is newer.
    newer = 1 - pl.Series(log.events.time).rank("max").to_numpy() / len(log)
    chosen = log.events.strength > 0
    hot = np.bincount(log.events.item[chosen], np.exp2(-newer[chosen] / HALF_LIVES[-1]), log.n_items + 1)
    np.testing.assert_allclose(found["hot"][:, -1], hot, rtol=0.02)


def test_shards_and_blocks_change_no_result(monkeypatch):
    def built():
        build = make_build(numbered(random_events(0)), RECIPE)
        return digests(build), fit_triggers(build, FunnelSettings())

    whole = built()
    for module, name in ((making, "SHARD"), (graph_tables, "BLOCK"), (scored, "BLOCK"), (hashing, "BLOCK")):
        monkeypatch.setattr(module, name, 50)
    np.testing.assert_equal(built(), whole)


def test_collaborative_filtering_reads_the_newest_pairs():
    build = make_build(numbered(random_events(0)), RECIPE)
    every, few = (Source(build, FunnelSettings.model_construct(pairs=most)).pairs for most in (10**6, 100))
    np.testing.assert_array_equal(np.sort(few.score), np.sort(every.score)[-100:])
    np.testing.assert_array_equal(few.lookup(every), few.score)


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
def test_factors_give_the_scaled_matrix_back(shape, monkeypatch):
    monkeypatch.setattr("glsm.retrieval.factors.TALL", 20)
    random = np.random.default_rng(0)
    matrix = (random.random(shape) < 0.6) * random.uniform(1, 3, shape)
    scaled = matrix / np.sqrt(np.outer(matrix.sum(1), matrix.sum(0)))
    factors = factorize(csr_array(matrix), 16, 0)[:-1]
    np.testing.assert_allclose(factors @ factors.T, scaled.T @ scaled, atol=1e-5)


def test_home_and_work_are_mined_from_the_hours_of_visits():
    monday = 1_750_032_000_000_000
    items = [{"item": item, "lat": lat, "lon": 5.0} for item, lat in (("bar", 50.0), ("canteen", 50.2), ("far", 51.0))]
    visits = [(item, day * 24 + hour) for day in range(4) for item, hour in (("canteen", 12), ("bar", 20))]
    visits += [("bar", 5 * 24 + 12), ("far", 6 * 24 + 12)]
    log = numbered([{"user": "u", "item": item, "time": monday + hours * HOUR} for item, hours in visits], items)
    places = user_places(moments_in(log, np.array([0], np.int32), np.array([log.end + 1])), log.catalogue)[0, :, 0]
    expected = {"current": np.nan, "last": 51, "usual": 50, "home": 50, "work": 50.2}
    assert dict(zip(PLACES, places, strict=True)) == pytest.approx(expected, nan_ok=True)
