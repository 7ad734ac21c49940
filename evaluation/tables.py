"""An evaluation's result as titled tables of text. The terminal and the report show the same ones."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .comparison import DEPTH


class Table(NamedTuple):
    title: str
    note: str
    rows: list[dict[str, str | None]]


def with_margin(interval: Mapping[str, Any] | None, sign: str = "") -> str | None:
    """`0.8123 ±0.0041`"""
    if interval is None:
        return None
    value = f"{interval['value']:{sign}.4f}"
    if interval["low"] is None:
        return value
    return f"{value} ±{max(interval['high'] - interval['value'], interval['value'] - interval['low']):.4f}"


def summary(result: Mapping[str, Any]) -> str:
    lists = result["lists"]
    kind = "that were really shown" if lists["kind"] == "shown" else "of what a user chose next among sampled items"
    return (
        f"Trained on {result['events_before']:,} events before {result['from']}. "
        f"Judged on {lists['lists']:,} later lists {kind}, from {lists['users']:,} users. "
        "± is a 95% interval over users."
    )


def ranking_tables(result: Mapping[str, Any]) -> dict[str, Table]:
    models = result["models"]
    first, constant = models[0]["model"], result["lists"]["constant_log_loss"]
    shown = result["lists"]["kind"] == "shown"

    def row(model: Mapping[str, Any]) -> dict[str, str | None]:
        rate = {"predicted / observed": with_margin(model["calibration"] and model["calibration"]["ratio"])}
        return {
            "model": model["model"],
            "GAUC": with_margin(model["gauc"]),
            f"{first}'s lead": with_margin(model["lead"], "+"),
            "AUC": with_margin(model["auc"]),
            f"NDCG@{DEPTH}": with_margin(model["ndcg"]),
            "log loss": with_margin(model["log_loss"]),
            **(rate if shown else {}),
        }

    def sliced(heading: str, slices: list[dict[str, Any]]) -> list[dict[str, str | None]]:
        return [
            {heading: one["slice"], "lists": f"{one['lists']:,}"}
            | {name: with_margin(gauc) for name, gauc in one["gauc"].items()}
            for one in slices
        ]

    return {
        "models": Table(
            "Ranking",
            f"The lead is in GAUC, on the same lists. The best constant has a log loss of {constant:.4f}.",
            [row(model) for model in models],
        ),
        "calibration": _calibration(models[0], shown),
        "by_item": Table(
            "GAUC by new or repeat item",
            "Chosen items of one kind, against all that their lists passed over.",
            sliced("chosen item", result["by_item"]),
        ),
        "by_history": Table(
            "GAUC by length of history",
            "The length is the user's positive actions before the list.",
            sliced("history", result["by_history"]),
        ),
    }


def _calibration(model: Mapping[str, Any], shown: bool) -> Table:
    title, figures = f"Calibration of {model['model']}", model["calibration"]
    if figures is None:
        return Table(title, "Not measured: too few clicks on shown lists came before the cut.", [])
    parts = {f"fifth {number}": fifth for number, fifth in enumerate(figures["fifths"], 1)} | (
        {"all": figures} if shown else {}
    )
    return Table(
        title,
        "Click rates, from the lowest scores to the highest."
        if shown
        else "From the lowest scores to the highest, scaled to the sampled lists' overall rate: not click rates.",
        [
            {
                "scores": name,
                "predicted": f"{part['predicted']:.4f}",
                "observed": with_margin(part["observed"]),
                "predicted / observed": with_margin(part["ratio"]),
            }
            for name, part in parts.items()
        ],
    )


def funnel_tables(result: Mapping[str, Any]) -> list[Table]:
    funnel, tables = result["funnel"], []
    for title, new_only in (("Recommend", False), ("Discover", True)):
        if funnel and (figures := funnel[title.lower()]):
            tables += [_final_lists(title, figures, funnel["n"], new_only), _triggers(title, figures, funnel["depth"])]
    return tables


def _final_lists(title: str, figures: Mapping[str, Any], n: int, new_only: bool) -> Table:
    recalls = {"recall": "recall"} | ({} if new_only else {"of new": "recall_new", "of repeats": "recall_repeat"})

    def row(name: str, one: Mapping[str, Any]) -> dict[str, str | None]:
        return {
            "list": name,
            f"NDCG@{n}": f"{one['ndcg']:.4f} ±{1.96 * one['ndcg_error']:.4f}",
            **{heading: None if one.get(key) is None else f"{one[key]:.4f}" for heading, key in recalls.items()},
        }

    new = f"{figures['new_share']:.0%} of the items listed are new to the user, and {figures['wanted_new_share']:.0%}"
    return Table(
        f"{title}: {n} from the whole catalogue",
        f"For {figures['users']:,} users, whose lists cover {figures['coverage']:.1%} of the catalogue. "
        + ("Only items that are new to the user count." if new_only else f"{new} of those chosen."),
        [row("the funnel", figures), *(row(one["baseline"], one) for one in figures["baselines"])],
    )


def _triggers(title: str, figures: Mapping[str, Any], depth: int) -> Table:
    return Table(
        f"{title}: triggers",
        f"Each one's first {depth} items. Blended, the candidates have a recall of {figures['candidate_recall']:.4f}.",
        [
            {
                "trigger": one["trigger"],
                "share of the blend": f"{one['share']:.1%}",
                "recall": f"{one['recall']:.4f}",
                "found by no other": f"{one['unique_recall']:.4f}",
            }
            for one in sorted(figures["triggers"], key=lambda one: -one["recall"])
        ],
    )
