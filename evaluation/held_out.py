"""One cut in time, and the labelled lists after it. They depend on the log alone, never on a model's settings."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl

from ..engine.workspace import Workspace
from ..events.log import Log
from ..events.requests import format_time, parse_time
from ..events.store import Mark
from ..ranker.lists import Lists, make_lists
from ..storage.arrays import Array, groups_of
from ..storage.errors import UserError
from ..storage.hashing import hash_texts, mix
from ..storage.progress import step

Time = str | datetime | int

HELD_OUT_SHARE = 0.1  # of the events, when no cut is given
LISTS = 5000
NEGATIVES = 50  # in a sampled list
SHOWN_SHARE = 0.2  # of the lists, for those that were really shown to be the ones judged


@dataclass(frozen=True, eq=False)
class HeldOut:
    mark: Mark
    log: Log  # before the cut and after it, up to `stop`
    start: int
    stop: int
    lists: Lists  # all shown, or all sampled

    @property
    def shown(self) -> bool:
        return bool(self.lists.shown[0])

    @cached_property
    def request(self) -> Array:
        """Each candidate's list."""
        return groups_of(self.lists.offsets)

    @cached_property
    def user(self) -> Array:
        """Each list's user, numbered from 0."""
        return np.unique(self.lists.moments.user, return_inverse=True)[1]

    @cached_property
    def history(self) -> Array:
        """For each list, how many positive actions its user had made by then."""
        counts, moments = np.append(0, np.cumsum(self.log.events.strength > 0)), self.lists.moments
        return np.asarray(counts[moments.end] - counts[moments.start])

    @cached_property
    def repeat(self) -> Array:
        """For each candidate, whether its user had chosen it before."""
        events, moments = self.log.events, self.lists.moments
        firsts = (
            pl.LazyFrame(
                {"user": self.log.user, "item": events.item, "first": events.time, "strength": events.strength}
            )
            .filter(pl.col("strength") > 0, pl.col("user").is_in(np.unique(moments.user)))
            .group_by("user", "item")
            .agg(pl.min("first"))
        )
        asked = pl.LazyFrame({"user": moments.user[self.request].astype(np.int32), "item": self.lists.item})
        first = asked.join(firsts, on=["user", "item"], how="left", maintain_order="left").collect()["first"]
        return np.asarray(first.fill_null(self.stop).to_numpy() < moments.time[self.request])

    def when(self, time: int) -> str:
        return format_time(time, self.log.numbering.settings.time_zone)

    def table(self) -> pl.DataFrame:
        """One row a candidate, as `glsm rank --requests` reads it, with its `label`."""
        log, lists, moments = self.log, self.lists, self.lists.moments
        users, items = log.users.ids.gather(moments.user), log.catalogue.items.ids.gather(lists.item)
        # A name follows from the list's content, so scores for other lists cannot be mistaken for these.
        content = np.add.reduceat(mix(hash_texts(items)), lists.offsets[:-1])
        names = pl.Series([f"r{code:016x}" for code in mix(hash_texts(users), moments.time, content).tolist()])
        twin = pl.int_range(pl.len()).over("request")  # the same list, shown twice at one instant
        requests = pl.DataFrame(
            {
                "request": names,
                "user": users,
                "time": [self.when(time) for time in moments.time],
                "scene": log.numbering.scenes.ids.gather(moments.scene),
                "lat": pl.Series(moments.place[:, 0], nan_to_null=True),
                "lon": pl.Series(moments.place[:, 1], nan_to_null=True),
                **{name: pl.Series(getattr(moments, name).tolist(), dtype=pl.String) for name in ("region", "device")},
            }
        ).with_columns(request=pl.when(twin == 0).then("request").otherwise(pl.format("{}-{}", "request", twin)))
        known = [column.name for column in requests if column.null_count() < len(column)]
        rows = requests[self.request].select("request", "user", items.alias("item"), *known[2:])
        return rows.with_columns(label=lists.label.astype(np.int8))


def hold_out(
    workspace: Workspace, start: Time | None, until: Time | None, most: int = LISTS, shown: bool | None = None
) -> HeldOut:
    """At most `most` lists from `start` up to `until`. Unless `shown` says, those really shown if there are many."""
    workspace.require()
    if most < 1:
        raise UserError(f"--lists must be at least 1, not {most}.")
    zone, mark = workspace.settings.events.time_zone, workspace.store.mark()
    cut, stop = (None if time is None else parse_time(time, zone) for time in (start, until))
    with step("Reading events"):
        log = workspace.log(mark, stop)
    if not len(log):
        mend = "Run `glsm ingest FILE` first." if stop is None else "Give a later --until: see `glsm status`."
        raise UserError(f"There are no events to evaluate on. {mend}")
    cut = int(np.quantile(log.events.time, 1 - HELD_OUT_SHARE, method="lower")) if cut is None else cut
    stop, first = log.end + 1 if stop is None else stop, int(log.events.time.min())
    if not first < cut <= log.end:
        span = " to ".join(format_time(time, zone) for time in (first, log.end))
        raise UserError(f"The cut at {format_time(cut, zone)} needs events on both sides. Give a --from inside {span}.")

    lists = make_lists(log, cut, stop, most, NEGATIVES, 0, training=False)
    hits = np.bincount(groups_of(lists.offsets), lists.label, len(lists))
    mixed = (hits > 0) & (hits < np.diff(lists.offsets))
    wanted = bool(mixed.any() and lists.shown[mixed].mean() >= SHOWN_SHARE) if shown is None else shown
    if not (mixed & (lists.shown == wanted)).any():
        kind = "list" if shown is None else "shown list" if shown else "sampled list"
        raise UserError(
            f"From {format_time(cut, zone)} on, there is no {kind} with both a chosen item and another. "
            f"Give an earlier --from{', or leave out --shown and --sampled' * (shown is not None)}."
        )
    return HeldOut(mark, log, cut, stop, _by_item(lists.take(np.flatnonzero(lists.shown == wanted))))


def _by_item(lists: Lists) -> Lists:
    """Each list in order of item, so that a row's position says nothing of its label."""
    order = np.lexsort((lists.item, groups_of(lists.offsets)))
    return replace(lists, **{name: getattr(lists, name)[order] for name in ("item", "label", "weight", "exposure")})
