"""`evaluate --report`: one HTML page that needs nothing else, and runs no script."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..storage.atomic import write_text
from ..storage.errors import UserError
from .charts import Axis, Chart, Point, Series, heights
from .tables import funnel_tables, ranking_tables, summary, with_margin

FEWEST_LISTS = 30  # of a slice that is drawn: a smaller one's interval would flatten the rest


def check_report(path: Path) -> None:
    """Refuse a path that the report should not or cannot take. Call it before long work."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UserError(f"The report is a web page, which {path} cannot be. Name a file that ends in .html.")
    if not path.parent.is_dir():
        raise UserError(f"There is no folder {path.parent}. Make it, or write somewhere else.")


def write_report(result: Mapping[str, Any], figures: Mapping[str, Any], path: Path) -> None:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    models = result["models"]
    page = template.render(
        result=result,
        figures=figures,
        summary=summary(result),
        closest=max(models[1:], key=lambda model: model["gauc"]["value"]),
        tables=ranking_tables(result),
        funnel=funnel_tables(result),
        gauc_axis=Axis.over("GAUC", [0.5, *(v for model in models for v in model["gauc"].values() if v is not None)]),
        calibration=_calibration(models),
        lift=_lift(result["by_history"], models[0]["model"]),
        silhouette=figures["silhouette"] and _silhouette(figures["silhouette"]),
        clusters=figures["clusters"] and _clusters(figures["clusters"]),
        exposure=figures["exposure"] and _exposure(figures["exposure"], models[0]["model"]),
    )
    write_text(path, page)


def _estimated(x: float, interval: Mapping[str, Any], name: str) -> Point:
    return Point(x, interval["value"], f"{name}: {with_margin(interval)}", interval["low"], interval["high"])


def _calibration(models: list[dict[str, Any]]) -> Chart | None:
    series = [
        Series(name, [_estimated(fifth["predicted"], fifth["observed"], name) for fifth in figures.get("fifths", ())])
        for name, figures in ((model["model"], model["calibration"] or {}) for model in models)
    ]
    if not heights(series):
        return None
    rates = [0, *heights(series), *(point.x for one in series for point in one.points)]
    across, up = Axis.over("predicted rate", rates), Axis.over("observed rate", rates)
    return Chart(across, up, series, (Point(0, 0), Point(up.high, up.high)))


def _lift(slices: list[dict[str, Any]], first: str) -> Chart:
    others = list(slices[0]["lead"])
    slices = [one for one in slices if one["lists"] >= FEWEST_LISTS] or slices
    series = [
        Series(
            f"over {name}",
            [
                _estimated(x + 0.3 * ((k + 0.5) / len(others) - 0.5), one["lead"][name], name)
                for x, one in enumerate(slices)
            ],
        )
        for k, name in enumerate(others)
    ]
    across = Axis.of_names("positive actions before the list", [one["slice"] for one in slices])
    up = Axis.over(f"{first}'s lead in GAUC", [0, *heights(series)])
    series.insert(0, Series(first, []))  # so that a model has one colour in every chart
    return Chart(across, up, series, (Point(across.low, 0), Point(across.high, 0)))


def _silhouette(figure: Mapping[str, Any]) -> Chart:
    points = [
        Point(k, value, f"{k}: {value:.3f}") for k, value in zip(figure["clusters"], figure["values"], strict=True)
    ]
    across = Axis.over("clusters", [0, 6, *figure["clusters"]])
    return Chart(across, Axis.over("silhouette", figure["values"]), [Series("", points)])


def _clusters(items: list[dict[str, Any]]) -> Chart:
    series = [
        Series(
            f"interest {number + 1}",
            [Point(i["x"], i["y"], i["name"], ringed=i["center"]) for i in items if i["cluster"] == number],
            joined=False,
        )
        for number in range(1 + max(item["cluster"] for item in items))
    ]
    across = Axis.over("first principal axis", [item["x"] for item in items])
    return Chart(across, Axis.over("second principal axis", heights(series)), series)


def _exposure(figure: Mapping[str, Any], first: str) -> dict[str, Chart]:
    names = {"model": f"{first}'s first places", "popularity": "popularity's first places", "chosen": "chosen by users"}
    charts = {}
    for group, shares in figure["groups"].items():
        series = [
            Series(name, [Point(x, share * 100, f"{name}: {share:.1%}") for x, share in enumerate(shares[key])])
            for key, name in names.items()
        ]
        charts[group] = Chart(Axis.of_names("", figure["scenes"]), Axis.over("share, %", [0, *heights(series)]), series)
    return charts
