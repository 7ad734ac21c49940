"""Lists that glsm itself served and no impression confirmed: what lay above the last click was passed over.

They count as sampled lists, not as shown ones. Only lists with a click are among them, so they say which item is
preferred, but nothing about how likely a click is. They are no events either, so no feature sees them.
"""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import polars as pl

from ..events.log import Log
from ..events.moments import Moments, moments_in
from ..storage.arrays import offsets_of
from .lists import Lists

MOST_SHARE = 0.25  # of a period's lists: their negatives are all hard ones, and would bend the model if they ruled


def with_skipped(lists: Lists, log: Log, skipped: pl.DataFrame | None, start: int, stop: int) -> Lists:
    """`lists`, and the latest served ones whose moments and labels lie from `start` up to `stop`.

    `skipped` has a row for each labelled item: number (of its list), user, time, answered (at), item and label.
    """
    if skipped is None or skipped.is_empty():
        return lists
    label = pl.col("label")
    rows = (
        skipped.with_columns(user=log.users.numbers(skipped["user"]), item=log.catalogue.items.numbers(skipped["item"]))
        .filter(pl.col("time") >= start, pl.col("answered") < stop, pl.col("user") >= 0, pl.col("item") >= 0)
        .filter((label.any() & ~label.all()).over("number"))
        .filter(pl.col("number").rank("dense", descending=True) <= MOST_SHARE * len(lists))
        .sort("number", "item")
    )
    if rows.is_empty():
        return lists
    asked = rows.group_by("number", maintain_order=True).agg(pl.first("user", "time"), pl.len())
    user, time = (asked[name].to_numpy(writable=True) for name in ("user", "time"))
    ones = np.ones(len(rows), np.float32)
    return Lists(
        _joined(lists.moments, moments_in(log, user, time)),
        np.concatenate([lists.shown, np.zeros(len(asked), np.bool_)]),
        offsets_of(np.concatenate([np.diff(lists.offsets), asked["len"].to_numpy()])),
        np.concatenate([lists.item, rows["item"].to_numpy()]),
        np.concatenate([lists.label, rows["label"].to_numpy()], dtype=np.float32),
        np.concatenate([lists.weight, ones]),
        np.concatenate([lists.exposure, ones]),
    )


def _joined(first: Moments, second: Moments) -> Moments:
    names = [field.name for field in fields(Moments) if field.name not in ("events", "profile")]
    columns: dict[str, Any] = {name: np.concatenate([getattr(first, name), getattr(second, name)]) for name in names}
    return replace(first, profile=pl.concat([first.profile, second.profile]), **columns)
