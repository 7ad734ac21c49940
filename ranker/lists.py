"""Labelled lists: a moment, its candidates, and what the user did with each.

A list that was shown has its real negatives. Any other visit gets sampled ones.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..events.log import Log
from ..events.moments import Moments, ends_before, moments_in
from ..events.schema import Action
from ..storage.arrays import Array, groups_of, offsets_of, spans
from .sampling import STRENGTH_WEIGHTS, sample_candidates

MID_VISIT_SHARE = 0.15  # live requests also come in the middle of a visit
STALE_SHARE = 0.4  # of shown lists, which lose the user's events since the build, as when none arrive live
FEW_LISTS = 600  # a period with fewer visits is filled up with mid-visit moments
NO_CONTEXT_SHARE = 0.25  # of lists, which are learned as a request that gives only its time


@dataclass(frozen=True)
class Lists:
    moments: Moments
    shown: Array  # bool for each list
    offsets: Array  # list r's candidates are offsets[r]:offsets[r + 1]
    item: Array
    label: Array  # float32: 1 if chosen
    weight: Array  # in the loss; 0 for an item below the last click, which may not have been seen
    exposure: Array  # how many candidates this one stands for, after down-sampling

    def __len__(self) -> int:
        return len(self.shown)

    def take(self, lists: Array) -> "Lists":
        rows, offsets = spans(self.offsets[lists], self.offsets[lists + 1])
        columns = (column[rows] for column in (self.item, self.label, self.weight, self.exposure))
        return Lists(self.moments.take(lists), self.shown[lists], offsets, *columns)


def make_lists(log: Log, start: int, stop: int, most: int, negatives: int, seed: int, training: bool = True) -> Lists:
    """At most `most` lists whose moments and labels lie from `start` up to `stop`.

    Lists for judging a model (not `training`) keep every shown item and all context, and avoid the middle of visits.
    """
    random = np.random.default_rng([seed, start % 2**63])
    gap = log.numbering.settings.visit_gap
    inside = np.flatnonzero((log.events.time >= start) & (log.events.time < stop))
    shown, answered = _shown(log, inside, gap)
    chosen = inside[log.events.strength[inside] > 0]
    visits = _visits(log, np.setdiff1d(chosen, answered, assume_unique=True), gap, most, training, random)

    leaders = shown["leader"].unique(maintain_order=True).to_numpy()
    picked = np.sort(spread(log.user[np.concatenate([leaders, visits])], most, random))
    leaders, visits = leaders[picked[picked < len(leaders)]], visits[picked[picked >= len(leaders)] - len(leaders)]
    shown = _thinned(shown.filter(pl.col("leader").is_in(leaders)), negatives if training else None, random)

    moments = moments_of(log, np.concatenate([leaders, visits]), NO_CONTEXT_SHARE if training else 0, random)
    stale = np.flatnonzero(random.random(len(leaders)) < STALE_SHARE) if training else leaders[:0]
    moments.end[stale] = ends_before(
        log.events.time, moments.start[stale], moments.end[stale], np.full(len(stale), start)
    )
    sampled = moments.take(slice(len(leaders), None))
    horizon = ends_before(log.events.time, sampled.end, log.offsets[sampled.user + 1], np.full(len(visits), stop))
    # Evenly among the items that were active in the period, or an item's being new would give it away as a positive.
    active = np.unique(log.events.item[chosen])
    sizes, item, label, weight = sample_candidates(
        log.events, sampled.end, horizon, active, log.n_items, negatives, gap, int(random.integers(2**31))
    )
    lists = Lists(
        moments,
        np.arange(len(moments)) < len(leaders),
        offsets_of(np.concatenate([shown["leader"].unique_counts().to_numpy().astype(np.int64), sizes])),
        np.concatenate([shown["item"].to_numpy(), item]).astype(np.int32),
        np.concatenate([shown["label"].to_numpy(), label]).astype(np.float32),
        np.concatenate([shown["weight"].to_numpy(), weight]).astype(np.float32),
        np.concatenate([shown["exposure"].to_numpy(), np.ones(len(item))]).astype(np.float32),
    )
    has_negative = np.bincount(groups_of(lists.offsets), 1 - lists.label, len(lists)) > 0
    return lists.take(np.flatnonzero(has_negative | lists.shown))


def _detail(log: Log, name: str, rows: Array, kind: type[pl.DataType]) -> pl.Series:
    return log.details[name].gather(rows) if name in log.details else pl.Series(name, [], kind).clear(len(rows))


def _shown(log: Log, inside: Array, gap: int) -> tuple[pl.DataFrame, Array]:
    """Impressions with their labels, grouped by `leader`, the list's first event; and the events that answered them.

    An action answers the impression that has its request id or, where it names none, the latest one in the visit.
    """
    events = log.events
    if not (events.action[inside] == Action.IMPRESSION).any():
        inside = inside[:0]
    table = pl.DataFrame(
        {"event": inside, "user": log.user[inside]}
        | {name: getattr(events, name)[inside] for name in ("item", "time", "action", "strength")}
    ).with_columns(_detail(log, "request", inside, pl.String), _detail(log, "position", inside, pl.Int32))
    unnamed = pl.when(pl.col("request").is_null()).then("time")
    impressions = (
        table.filter(pl.col("action") == Action.IMPRESSION)
        .with_columns(list=pl.col("event").min().over("user", "request", unnamed))
        .unique(["list", "item"], keep="first", maintain_order=True)
    )
    actions = table.filter(pl.col("strength") != 0, ~pl.col("action").is_in([Action.CANCEL, Action.REFUND]))
    named = actions.join(impressions.select("user", "request", "item", "list"), on=["user", "request", "item"])
    timed = (
        actions.filter(pl.col("request").is_null())
        .sort("time")
        .join_asof(
            impressions.select("user", "item", "time", "list").sort("time", "list"),
            on="time",
            by=["user", "item"],
            tolerance=gap,
            check_sortedness=False,
        )
        .drop_nulls("list")
    )
    answers = pl.concat([named, timed])
    outcomes = answers.group_by("list", "item").agg(
        outcome=pl.col("strength").sort_by("event").last(), best=pl.max("strength"), first=pl.min("event")
    )
    strength = pl.when(pl.col("outcome") < 0).then(-1).otherwise("best").fill_null(0)
    last_click = pl.col("position").filter(pl.col("strength") > 0).max().over("list")
    # Skip-above: where positions are known, only what lay above a click was surely seen and passed over.
    unseen = (pl.col("strength") == 0) & (pl.col("position") > last_click.fill_null(-1))
    labelled = (
        impressions.join(outcomes, on=["list", "item"], how="left")
        .with_columns(strength=strength, leader=pl.min_horizontal("list", pl.min("first").over("list")))
        .with_columns(weight=pl.col("strength").replace_strict(range(-1, 5), STRENGTH_WEIGHTS.tolist()))
        .select("leader", "item", label=pl.col("strength") > 0, weight=pl.when(unseen).then(0).otherwise("weight"))
        .sort("leader", "item")
    )
    return labelled, answers["event"].unique().to_numpy()


def _thinned(shown: pl.DataFrame, negatives: int | None, random: np.random.Generator) -> pl.DataFrame:
    """Down-sample each list's plain negatives. Those kept weigh for those dropped, so probabilities stay right."""
    if negatives is None:
        return shown.with_columns(exposure=1.0)
    plain = ~pl.col("label") & (pl.col("weight") <= 1)
    return (
        shown.with_columns(draw=random.random(len(shown)), plain=plain)
        .with_columns(exposure=pl.when("plain").then((plain.sum().over("leader") / negatives).clip(1)).otherwise(1))
        .filter(~pl.col("plain") | (pl.col("draw").rank("ordinal").over("leader", "plain") <= negatives))
        .with_columns(weight=pl.col("weight") * pl.col("exposure"))
    )


def _visits(log: Log, chosen: Array, gap: int, most: int, training: bool, random: np.random.Generator) -> Array:
    """The events at which sampled lists start: each visit's first choice, and some later ones."""
    every = np.flatnonzero(log.events.strength > 0)
    before = every[np.maximum(np.searchsorted(every, chosen) - 1, 0)]
    first = (before == chosen) | (log.user[before] != log.user[chosen])
    pause = log.events.time[chosen] - log.events.time[before]
    starts, within = chosen[first | (pause > gap)], chosen[~first & (pause > 0) & (pause <= gap)]
    wanted = max(int(min(len(starts), most) * MID_VISIT_SHARE * training), min(FEW_LISTS, most) - len(starts))
    return np.concatenate([starts, within[spread(log.user[within], wanted, random)]])


def spread(user: Array, most: int, random: np.random.Generator) -> Array:
    """Pick `most` entries, taking users in turn so that heavy ones do not crowd out the rest."""
    shuffled = pl.DataFrame({"user": user}).with_row_index()[random.permutation(len(user))]
    turns = shuffled.with_columns(turn=pl.int_range(pl.len()).over("user")).sort("turn", maintain_order=True)
    return turns["index"].head(most).to_numpy().astype(np.int64)


def moments_of(log: Log, event: Array, hide: float, random: np.random.Generator) -> Moments:
    """The requests that these events answered, with the context that each event records."""
    bare = moments_in(log, log.user[event], log.events.time[event])
    given = random.random(len(event)) >= hide
    place = log.events.take(event).place
    # A place that is the chosen item's own says where the user went, not where they were when they asked.
    place[~given | (np.abs(place - log.catalogue.place[log.events.item[event]]).max(1) < 1e-4)] = np.nan
    region, device = (np.array(_detail(log, name, event, pl.String).to_list(), object) for name in ("region", "device"))
    return replace(
        bare,
        scene=np.where(given, log.events.scene[event], bare.scene),
        place=place,
        region=np.where(given, region, bare.region),
        device=np.where(given, device, bare.device),
    )
