"""`glsm evaluate` on the example log, from the command line and from Python."""

import json
import shlex
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from small import EVENTS, ITEMS, SMALL

import glsm
from glsm.evaluation import evaluate, held_out_lists
from glsm.evaluation.against import scores_for
from glsm.evaluation.comparison import Scores, compare
from glsm.evaluation.held_out import hold_out
from glsm.evaluation.rivals import RIVALS
from glsm.evaluation.trial import Trial
from glsm.events.moments import moments_in
from glsm.events.output import write_table


def ingested(path, events, items=ITEMS):
    engine = glsm.Engine(path)
    engine.remember(SMALL)
    engine.ingest(events, items=items, build=False)
    return engine


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".sqlite-" not in path.name}


@pytest.fixture(scope="module")
def events():
    return pl.read_csv(EVENTS, try_parse_dates=True, infer_schema_length=None)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return ingested(tmp_path_factory.mktemp("evaluated") / "workspace", EVENTS)


@pytest.fixture(scope="module")
def held(engine):
    return hold_out(engine, None, None)


def test_export_score_and_compare(run, events, tmp_path):
    engine = ingested(tmp_path / "my workspace", EVENTS)
    code, out, _ = run("evaluate", "--workspace", engine.path, "--export-lists", tmp_path / "lists.csv")
    assert code == 0
    lists = pl.read_csv(tmp_path / "lists.csv")
    scored = lists.with_columns(score=pl.col("label") * 0.3 + np.random.default_rng(0).uniform(0, 0.6, len(lists)))
    scored.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "mine.csv")
    engine.ingest(events.tail(300).with_columns(pl.col("time").dt.offset_by("9d")), build=False)  # the log goes on

    before = contents(engine.path)
    command = shlex.split(out.splitlines()[-1])[1:-1]
    code, out, _ = run(*command, tmp_path / "mine.csv", "--no-funnel", "--json")
    assert code == 0
    assert contents(engine.path) == before
    models = {model["model"]: model for model in json.loads(out)["models"]}
    assert list(models) == ["glsm", "mine.csv", "popularity", "buy_again"]
    mine, each = models["mine.csv"], [roc_auc_score(p["label"], p["score"]) for p in scored.partition_by("request")]
    assert mine["gauc"]["value"] == pytest.approx(np.mean(each))
    assert mine["auc"]["value"] == pytest.approx(roc_auc_score(scored["label"], scored["score"]))
    assert mine["lead"]["value"] == pytest.approx(models["glsm"]["gauc"]["value"] - np.mean(each))
    assert models["popularity"]["lead"]["low"] > 0.05
    assert models["popularity"]["log_loss"] is None


def test_the_table_shows_the_models_the_slices_and_the_funnel(run, engine):
    code, out, _ = run(
        "evaluate", "--workspace", engine.path, "--set", "ranker.model=ftrl", "--with", "retrieval.hops=0"
    )
    rows = [line.split("  ")[0] for line in out.splitlines()]
    assert code == 0
    assert {"ftrl", "retrieval.hops=0", "buy_again", "fifth 5", "new", "repeat", "the funnel", "item_cf"} <= set(rows)


def test_every_rival_has_valid_settings_and_the_papers_baselines_learn(engine):
    for changes in RIVALS.values():
        engine.settings.changed(changes)
    quick = glsm.Engine(engine.path, {"ranker.model": "ftrl", "ranker.short_term": 8, "ranker.negatives": 8})
    models = {model["model"]: model for model in evaluate(quick, models=["din", "sim"], funnel=False)["models"]}
    for name in ("din", "sim"):  # SIM holds a DIEN
        assert models[name]["gauc"]["low"] > models["popularity"]["gauc"]["high"]
    assert models["din"]["gauc"] != models["sim"]["gauc"]


def test_nothing_after_a_lists_moment_changes_its_scores(engine, held, events, tmp_path):
    middle = int(np.median(held.lists.moments.time))
    later = pl.col("time").dt.epoch("us") > middle
    changed = events.with_columns(
        item=pl.when(later & pl.col("item").is_not_null()).then(pl.lit("d7")).otherwise("item")
    )
    other = ingested(tmp_path / "other", changed)
    settings, early = engine.settings.changed({"ranker.model": "ftrl"}), held.lists.moments.time[held.request] <= middle
    rewritten, asked = hold_out(other, held.start, None), held.lists.moments
    same_lists = replace(
        rewritten, lists=replace(held.lists, moments=moments_in(rewritten.log, asked.user, asked.time))
    )
    ours, theirs = Trial(engine, held, False).run(settings), Trial(other, same_lists, False).run(settings)
    np.testing.assert_allclose(ours.scores[early], theirs.scores[early], atol=1e-6)
    assert not np.allclose(ours.scores[~early], theirs.scores[~early], atol=1e-3)


def test_lists_depend_on_no_setting_of_the_model_and_their_order_hides_the_label(engine):
    lists = held_out_lists(engine)
    assert lists.equals(held_out_lists(glsm.Engine(engine.path, {"seed": 7, "ranker.negatives": 3})))
    place = lists.select(pl.int_range(pl.len()).over("request")).to_series()
    assert roc_auc_score(lists["label"], place) == pytest.approx(0.5, abs=0.06)


def test_slices_agree_with_the_raw_events(held, events):
    chosen = events.filter(pl.col("action").is_in(["click", "favorite", "cart", "order"]) | (pl.col("rating") > 2.5))
    rows = (
        held.table()
        .with_row_index()
        .with_columns(pl.col("time").str.to_datetime(time_zone="UTC").dt.replace_time_zone(None))
    )
    earlier = rows.join(chosen, on="user").filter(pl.col("time_right") < pl.col("time"))
    repeat = np.isin(rows["index"], earlier.filter(pl.col("item") == pl.col("item_right"))["index"])
    np.testing.assert_array_equal(held.repeat, repeat)
    np.testing.assert_array_equal(held.history[held.request], np.bincount(earlier["index"], minlength=len(rows)))

    figures = compare(held, {"knows repeats": Scores(held.lists.label * repeat)})
    assert {one["slice"]: one["gauc"]["knows repeats"]["value"] for one in figures["by_item"]} == {
        "new": 0.5,
        "repeat": 1,
    }
    assert sum(one["lists"] for one in figures["by_history"]) == figures["lists"]["judged"]


def test_in_sampled_lists_the_scale_of_the_odds_does_not_count(held):
    label = held.lists.label.astype(np.float64)
    odds = np.exp(np.random.default_rng(0).normal(label))
    scales = {str(k): Scores(odds, k * odds / (1 + k * odds)) for k in (0.01, 30)}
    figures = compare(held, scales | {"flat": Scores(label * 0, label * 0 + 0.9)})
    low, high, flat = (model["log_loss"]["value"] for model in figures["models"])
    assert low == pytest.approx(high)
    assert low < flat == pytest.approx(figures["lists"]["constant_log_loss"])
    assert flat == pytest.approx(log_loss(label, np.full(len(label), label.mean())))


def test_on_impressions_the_scores_are_click_rates(tmp_path):
    random, lists = np.random.default_rng(0), 4000
    user = np.repeat(random.integers(80, size=lists), 6)
    item = np.concatenate([random.choice(30, 6, replace=False) for _ in range(lists)])
    request = np.repeat(np.arange(lists), 6)
    shown = pl.DataFrame({"user": user, "item": item, "time": 1_700_000_000 + 600 * request, "request": request})
    clicks = shown.filter(random.random(len(shown)) < 0.04 + 0.4 * (item / 30) ** 2)
    log = [
        shown.with_columns(action=pl.lit("impression")),
        clicks.with_columns(pl.col("time") + 5, action=pl.lit("click")),
    ]
    engine = ingested(tmp_path / "workspace", pl.concat(log), None)
    engine.apply({"ranker.model": "ftrl", "ranker.lists": 3000})
    result = evaluate(engine, funnel=False)
    model = result["models"][0]
    assert result["lists"]["kind"] == "shown"
    assert result["lists"]["candidates"] == 6 * result["lists"]["lists"] > 6 * result["lists"]["judged"]
    assert model["calibration"]["ratio"]["value"] == pytest.approx(1, abs=0.12)
    assert model["log_loss"]["high"] < result["lists"]["constant_log_loss"]


def test_ids_that_a_spreadsheet_would_run_come_back(tmp_path, events):
    engine = ingested(tmp_path / "workspace", events.with_columns(item="=" + pl.col("item")), None)
    held = hold_out(engine, None, None, 5)
    write_table(held.table().with_columns(score=pl.col("label") * 7), tmp_path / "scores.csv")
    scores = scores_for(held, held.table(), "scores", tmp_path / "scores.csv")
    np.testing.assert_array_equal(scores.order, held.lists.label * 7)
    assert scores.probability is None


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.slice(1), "no score for 1 of"),
        (lambda rows: rows.with_columns(request=pl.col("request") + "x"), "repeat its --from"),
        (lambda rows: pl.concat([rows, rows.head(1).with_columns(score=0.9)]), "two different scores"),
        (lambda rows: rows.with_columns(score=float("nan")), "score"),
        (lambda rows: rows.drop("score"), "no score column"),
    ],
)
def test_scores_that_do_not_fit_the_lists_are_refused(engine, held, spoil, message):
    with pytest.raises(glsm.UserError, match=message):
        evaluate(engine, against=spoil(held.table().with_columns(score=0.5)))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--from 2001-01-01", "needs events on both sides"),
        ("--from 2031-01-01", "needs events on both sides"),
        ("--from soon", "Cannot read 'soon'"),
        ("--until 2001-01-01", "no events"),
        ("--lists 0", "at least 1"),
        ("--shown", "no shown list"),
        ("--with bert", "no model called 'bert'"),
        ("--with retrieval.hopz=1", "no setting retrieval.hopz"),
        ("--with events.low_rating=1", "Use --set"),
        ("--report events.csv", "ends in .html"),
        ("--report nowhere/report.html", "no folder"),
        ("--report r.html --user nobody", "no held-out list"),
        ("--against nothing.csv", "nothing.csv"),
        ("--export-lists lists.xlsx", "format"),
        ("--online --report r.html", "does not go with"),
    ],
)
def test_mistakes_are_refused_before_any_training(run, engine, flags, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, err = run("evaluate", "--workspace", engine.path, *flags.split())
    assert (code, out) == (2, "")
    assert message in err
    assert "Learning" not in err
