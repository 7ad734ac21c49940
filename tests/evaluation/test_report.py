"""The report, in a real browser."""

import polars as pl
import pytest
from small import EVENTS, ITEMS, SMALL

import glsm
from glsm.evaluation import evaluate, held_out_lists
from glsm.evaluation.report import write_report

MARKUP = '"><img src=//example.invalid/x><b id=made>{{7*7}}'


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """Every kind of users' text holds markup."""
    folder = tmp_path_factory.mktemp("report")
    engine = glsm.Engine(folder / "workspace", SMALL | {"scenes.starts": {"<u>early": 5, "<u>noon": 10, "<u>late": 17}})
    items = pl.read_csv(ITEMS).with_columns(pl.col("title", "category") + MARKUP)
    events = pl.read_csv(EVENTS, infer_schema=False).with_columns(pl.col("user") + MARKUP)
    engine.ingest(events, items=items, build=False)
    against = {MARKUP: held_out_lists(engine).with_columns(score=0.1)}
    return evaluate(engine, against=against, report=folder / "report.html"), folder / "report.html"


def test_the_page_shows_the_figures_and_needs_nothing_else(evaluated, page):
    result, path = evaluated
    page.goto(path.as_uri())
    gauc = f"{result['models'][0]['gauc']['value']:.4f}"
    assert gauc in page.inner_text(".verdict")
    assert gauc in page.locator("#models tr").nth(1).inner_text()
    assert f"{result['funnel']['recommend']['ndcg']:.4f}" in page.inner_text("#funnel")
    for figure in ("calibration", "lift", "silhouette", "clusters", "exposure"):
        frame = page.locator(f"#{figure} svg").first
        box, points = frame.bounding_box(), [point.bounding_box() for point in frame.locator("circle").all()]
        assert len(points) >= 5
        for axis, size in (("x", "width"), ("y", "height")):
            assert all(box[axis] <= point[axis] <= box[axis] + box[size] for point in points)
    assert page.locator("#attention td[style]").count() >= 15
    assert (page.outside, page.errors) == ([], [])
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_users_text_stays_text(evaluated, page):
    page.goto(evaluated[1].as_uri())
    assert page.locator("img, u, #made, script").count() == 0
    for part in ("#models", "#clusters", "#attention", "#exposure"):
        assert MARKUP in page.inner_text(part)


def test_a_figure_that_the_log_cannot_give_says_why(evaluated, page, tmp_path):
    nothing = dict.fromkeys(("silhouette", "clusters", "attention", "exposure"))
    write_report(evaluated[0] | {"funnel": None}, nothing | {"user": "u1"}, tmp_path / "bare.html")
    page.goto((tmp_path / "bare.html").as_uri())
    assert "one scene" in page.inner_text("#exposure")
    assert page.locator("#funnel, #clusters svg, #attention table").count() == 0
