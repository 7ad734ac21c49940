"""`evaluate --online`: how each variant of an experiment did in the served log.

Users are what is dealt out at random, and one user's lists are alike. So every interval is computed from users' totals.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from ..engine.labels import reactions_to
from ..engine.workspace import Workspace
from ..events.requests import format_time, parse_time
from ..storage.errors import UserError

# Each is a ratio of two of a user's totals.
METRICS = {"ctr": ("clicks", "shown"), "conversion": ("converted", "lists"), "gmv_per_user": ("gmv", "users")}
TOTALS = ("lists", "shown", "clicks", "converted", "gmv")
FEWEST_USERS = 10  # for an interval
SPLIT_ALARM = 0.001


def evaluate_online(workspace: Workspace, since: str | None = None) -> dict[str, Any]:
    """CTR, conversion and GMV of all served lists and, for each layer's latest experiment, of each variant."""
    workspace.require()
    zone = workspace.settings.events.time_zone
    start = -(2**63) if since is None else parse_time(since, zone)
    parts = [_outcomes(workspace, lists) for lists in workspace.served.by_users("time >= ?", [start])]
    if not sum(map(len, parts)):
        mend = "Serve some with `glsm serve`, and post their clicks." if since is None else "Give an earlier --from."
        raise UserError(f"There are no served lists to evaluate. {mend}")
    lists = pl.concat(parts).sort("number")
    first, last = (format_time(time, zone) for time in lists.select(first=pl.min("time"), last=pl.max("time")).row(0))
    splits = {text: json.loads(text) for text in lists["splits"].reverse().unique(maintain_order=True).reverse()}
    layers = {}
    for layer, split in {layer: split for one in splits.values() for layer, split in one.items()}.items():
        dealt = lists.filter(pl.col("splits").is_in([text for text, one in splits.items() if one.get(layer) == split]))
        if layer == "triggers":  # `rank` runs none
            dealt = dealt.filter(route="recommend")
        dealt = dealt.with_columns(pl.col("variant").str.json_path_match(f"$.{layer}"))
        layers[layer] = {"salt": split["salt"], **compare(_by_user(dealt, "variant"), split["shares"])}
    return {"first_time": first, "last_time": last, "all": _measured(_by_user(lists)), "layers": layers}


def _outcomes(workspace: Workspace, lists: pl.DataFrame) -> pl.DataFrame:
    """One row a list. With no impressions to go by, all of its items count as shown."""
    reactions, unwanted = reactions_to(workspace, lists)
    outcomes = reactions.group_by("number").agg(
        confirmed=pl.when(pl.col("shown").any()).then((pl.col("shown") | pl.col("clicked")).sum()),
        clicks=pl.sum("clicked"),
        converted=pl.col("ordered").any().cast(pl.Int32),
        gmv=pl.sum("amount"),
    )
    lists = lists.filter(~pl.col("user").is_in(unwanted.implode())).join(outcomes, on="number", how="left")
    counted = pl.col("clicks", "converted", "gmv").fill_null(0)
    names = "number", "user", "route", "time", "variant", "splits"
    return lists.select(*names, counted, lists=1, shown=pl.coalesce("confirmed", "length"))


def _by_user(lists: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return lists.group_by("user", *keys).agg(pl.col(TOTALS).sum())


def compare(users: pl.DataFrame, shares: Mapping[str, float]) -> dict[str, Any]:
    """From a row for each user, with their `variant` and `TOTALS`: each variant against the first, and the split."""
    arms = {name: users.filter(variant=name) for name in shares}
    control, *others = shares
    variants = {name: {"variant": name, "share": shares[name], **_measured(arm)} for name, arm in arms.items()}
    for name in others:
        for metric in METRICS:
            variants[name][metric]["difference"] = _difference(arms[name], arms[control], metric)
    counts = np.array([len(arm) for arm in arms.values()])
    expected = counts.sum() * np.array(list(shares.values()))
    p_value = float(stats.chisquare(counts, expected).pvalue) if others and counts.any() else 1.0
    split = {"p_value": p_value, "as_set": p_value >= SPLIT_ALARM}
    return {"control": control, "variants": list(variants.values()), "split": split}


def _measured(users: pl.DataFrame) -> dict[str, Any]:
    figures: dict[str, Any] = {"users": len(users), **{name: users[name].sum() for name in TOTALS}}
    for metric in METRICS:
        value, variance = _ratio(users, metric)
        figures[metric] = _interval(value, variance, len(users) - 1)
        if figures[metric]["low"] is not None:
            figures[metric]["low"] = max(figures[metric]["low"], 0.0)
    return figures


def _ratio(users: pl.DataFrame, metric: str) -> tuple[float | None, float | None]:
    """The ratio of two sums over users, and its variance by the delta method."""
    top, bottom = (users[name].to_numpy() if name in users else np.ones(len(users)) for name in METRICS[metric])
    if not bottom.sum():
        return None, None
    value, n = float(top.sum() / bottom.sum()), len(users)
    if n < FEWEST_USERS:
        return value, None
    return value, float(((top - value * bottom) ** 2).sum() / float(bottom.sum()) ** 2 * n / (n - 1))


def _interval(value: float | None, variance: float | None, freedom: float) -> dict[str, Any]:
    if value is None or variance is None:
        return {"value": value, "low": None, "high": None}
    margin = float(stats.t.ppf(0.975, freedom) * np.sqrt(variance))
    return {"value": value, "low": value - margin, "high": value + margin}


def _difference(arm: pl.DataFrame, control: pl.DataFrame, metric: str) -> dict[str, Any] | None:
    """Welch's test."""
    (ours, our_variance), (theirs, their_variance) = _ratio(arm, metric), _ratio(control, metric)
    if ours is None or theirs is None or our_variance is None or their_variance is None:
        return None
    if not (variance := our_variance + their_variance):
        return None
    freedom = variance**2 / (our_variance**2 / (len(arm) - 1) + their_variance**2 / (len(control) - 1))
    p_value = float(2 * stats.t.sf(abs(ours - theirs) / np.sqrt(variance), freedom))
    return _interval(ours - theirs, variance, freedom) | {"p_value": p_value, "significant": p_value < 0.05}
