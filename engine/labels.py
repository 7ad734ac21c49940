"""What users did with served lists, and which of their items may be learned from."""

import json

import polars as pl

from ..events.cleaning import left_out
from ..events.inputs import overlapping, scan_events
from ..events.schema import SECOND, Action
from .served import AMONG
from .workspace import Workspace

LISTS_AT_ONCE = 5000  # bounds the memory of spelling out their items


def window_of(workspace: Workspace) -> int:
    return int(workspace.settings.online.window_minutes * 60 * SECOND)


def reactions_to(workspace: Workspace, lists: pl.DataFrame, until: int | None = None) -> tuple[pl.DataFrame, pl.Series]:
    """A row for each item of these `served.LISTS` that an event answered or showed.

    Second come the users that cleaning leaves out, whose lists have no such rows.
    """
    if lists.is_empty():
        return _summed(pl.DataFrame(schema=_MATCHED), workspace), lists["user"]
    store, window, users = workspace.store, window_of(workspace), lists["user"].unique()
    ends = lists.select(first=pl.min_horizontal("time", "logged").min(), last=pl.max_horizontal("time", "logged").max())
    first, last = ends["first"][0] - window, ends["last"][0] + window
    with store.database.snapshot():
        live = store.database.live_events(
            f"time BETWEEN ? AND ? AND user {AMONG}", [first, last, json.dumps(users.to_list())]
        )
        stored = scan_events(overlapping(store.parts(), first, last))
    stored = stored.filter(pl.col("time").is_between(first, last), pl.col("user").is_in(users.implode()))
    events = pl.concat([stored.collect(), live])
    if until is not None:
        events = events.filter(pl.col("time") < until)
    unwanted = left_out(events.lazy(), store.users(), store.settings)
    return _summed(_matched(lists, events.join(unwanted, on="user", how="anti"), window), workspace), unwanted["user"]


_MATCHED = pl.Schema(
    {"number": pl.Int64, "item": pl.String, "place": pl.Int64, "time": pl.Int64, "action": pl.Int8}
    | {"position": pl.Int32, "quantity": pl.Float64, "amount": pl.Float64}
)


def spelled_out(lists: pl.DataFrame) -> pl.DataFrame:
    """A row for each item of each list, with its `place` there, from 0."""
    items = lists.with_columns(item=pl.col("items").str.json_decode(pl.List(pl.String))).drop("items")
    items = items.with_columns(place=pl.int_ranges(pl.col("item").list.len()))
    return items.filter(pl.col("item").list.len() > 0).explode("item", "place")


def _matched(lists: pl.DataFrame, events: pl.DataFrame, window: int) -> pl.DataFrame:
    """An event answers the list that it names or, naming none, the user's latest list with its item.

    Only times decide, never the order of arrival. A named list may be later than its event, since clocks differ.
    """
    events = events.drop_nulls("item").select("user", "request", *list(_MATCHED)[3:], "item")
    pairs = events.select("user", "item").unique()
    lists = lists.join(pairs, on="user", how="semi").select(
        "number", "user", "request", "logged", "items", listed="time"
    )
    pieces = [lists.clear(), *lists.iter_slices(LISTS_AT_ONCE)]
    served = pl.concat(spelled_out(piece).join(pairs, on=["user", "item"], how="semi") for piece in pieces)
    gaps = ((pl.col("time") - pl.col(name)).abs() for name in ("listed", "logged"))
    named = events.join(served, on=["user", "request", "item"]).filter(pl.min_horizontal(*gaps) <= window)
    timed = (
        events.filter(pl.col("request").is_null())
        .sort("time")
        .join_asof(
            served.sort("listed", "number"),
            left_on="time",
            right_on="listed",
            by=["user", "item"],
            tolerance=window,
            check_sortedness=False,
        )
        .drop_nulls("number")
    )
    return pl.concat([named.select(*_MATCHED), timed.select(*_MATCHED)])


def _summed(matched: pl.DataFrame, workspace: Workspace) -> pl.DataFrame:
    action = pl.col("action")
    chosen, ordered, shown = action <= Action.ORDER, action == Action.ORDER, action == Action.IMPRESSION
    if (matched["action"] == Action.ORDER).any():
        matched = matched.join(workspace.store.items().select("item", "price"), on="item", how="left")
    else:
        matched = matched.with_columns(price=0.0)
    value = pl.coalesce("amount", pl.col("quantity").fill_null(1) * pl.col("price"))
    return (
        matched.group_by("number", "place", "item")
        .agg(
            shown=shown.any(),
            position=pl.col("position").filter(shown).min(),
            clicked=chosen.any(),
            ordered=ordered.any(),
            disliked=(action == Action.DISLIKE).any(),
            amount=value.filter(ordered).sum(),
            chosen_at=pl.col("time").filter(chosen).min(),
        )
        .sort("number", "place")
    )


def labels_of(lists: pl.DataFrame, reactions: pl.DataFrame) -> pl.DataFrame:
    """The items that may be learned from: number, place, item, label, position, and how it is known to be `seen`.

    A negative must have been shown. The caller's impressions say so; failing those, so does a click further down a
    list of `recommend` (skip-above). What became of the other candidates of `rank` is unknown.
    """
    stated = reactions.filter(pl.col("shown") | pl.col("clicked") | pl.col("disliked"))
    facts = stated.group_by("number").agg(confirmed=pl.col("shown").any(), last=pl.col("place").filter("clicked").max())
    seen = (
        pl.when("confirmed")
        .then(pl.lit("impression"))
        .when(pl.col("route") == "recommend")
        .then(pl.lit("skip-above"))
        .otherwise(pl.lit("action"))
    )
    lists = lists.select("number", "route", "items").join(facts, on="number").with_columns(seen=seen)
    above = spelled_out(lists.filter(seen="skip-above")).filter(pl.col("place") < pl.col("last"))
    rows = pl.concat([stated.select("number", "place", "item"), above.select("number", "place", "item")]).unique()
    return (
        rows.join(stated.select("number", "place", "position", "clicked"), on=["number", "place"], how="left")
        .join(lists.select("number", "seen"), on="number")
        .select("number", "place", "item", "position", "seen", label=pl.col("clicked").fill_null(False))
        .sort("number", "place")
    )


def skipped_in(workspace: Workspace, until: int | None = None) -> pl.DataFrame | None:
    """What `train` takes from the served log, as `ranker.skipped` reads it. Impressions reach it as events."""
    where = "route = 'recommend' AND time < ?"
    parts = []
    for lists in workspace.served.by_users(where, [2**63 - 1 if until is None else until]):
        reactions, _ = reactions_to(workspace, lists, until)
        clicks = reactions.group_by("number").agg(first=pl.min("chosen_at"), answered=pl.max("chosen_at"))
        rows = labels_of(lists, reactions).filter(seen="skip-above").join(clicks, on="number")
        # A click that its own clock puts before the list must not be that list's history.
        rows = rows.join(lists.select("number", "user", "time"), on="number").with_columns(
            pl.min_horizontal("time", "first")
        )
        parts.append(rows.select("number", "user", "time", "answered", "item", "label"))
    return pl.concat(parts) if parts else None
