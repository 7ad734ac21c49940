"""The log in numbers: every user's events in order of time, as arrays that kernels read."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from ..storage.arrays import Array, groups_of, load_arrays, load_table, offsets_of, save_arrays, save_table
from ..storage.hashing import hash_texts, mix
from .catalogue import Catalogue, aligned, with_categories
from .scenes import SceneSettings, hours_of_week
from .schema import Action
from .settings import EventSettings
from .vocabulary import UNKNOWN, Vocabulary

DETAILS = ["region", "request", "position", "rating", "text", "quantity", "amount", "device"]


class Events(NamedTuple):
    """One entry an event. A log in which no event has a query, or a place, leaves that column empty."""

    item: Array  # int32; UNKNOWN for a search
    time: Array  # int64
    action: Array  # int8, an `Action`
    strength: Array  # int8: 1 to 4 for positive actions, 0 for impressions and searches, -1 for negative ones
    hour: Array  # uint8, local hour of the week
    scene: Array  # int32, a number of `Log.scenes`
    query: Array  # int32, a number of `Log.queries`
    place: Array  # float32 [events, 2]: the event's own lat and lon, or NaN

    def take(self, rows: Array) -> "Events":
        """These events, with no column left empty."""
        full = [column[rows] for column in self[:-2]]
        query = self.query[rows] if len(self.query) else np.full(len(full[0]), UNKNOWN, np.int32)
        place = self.place[rows] if len(self.place) else np.full((len(full[0]), 2), np.nan, np.float32)
        return Events._make([*full, query, place])


@dataclass(frozen=True, eq=False)
class Numbering:
    """How text becomes numbers in one log."""

    scenes: Vocabulary
    queries: Vocabulary
    scene_settings: SceneSettings
    settings: EventSettings

    @cached_property
    def _scene_by_hour(self) -> Array:
        return self.scene_numbers(pl.Series(self.scene_settings.by_hour()))

    def scene_numbers(self, names: pl.Series) -> Array:
        """Scenes match in any letter case."""
        return self.scenes.numbers(names.str.to_lowercase())

    def columns(self, items: Vocabulary) -> list[pl.Expr]:
        """From stored rows, the columns that `events` takes."""
        action = pl.col("action")
        low = pl.col("rating").le(self.settings.low_rating).fill_null(False)
        strength = (
            pl.when(action <= Action.ORDER)
            .then(action + 1)
            .when(action == Action.REVIEW)
            .then(pl.when(low).then(-1).otherwise(2))
            .when(action >= Action.DISLIKE)
            .then(-1)
            .otherwise(0)
        )
        return [
            items.numbering(pl.col("item")),
            pl.col("time", "action"),
            strength.cast(pl.Int8).alias("strength"),
            pl.when(pl.col("scene").is_not_null()).then(self.scenes.numbering(pl.col("scene").str.to_lowercase())),
            self.queries.numbering(pl.col("query")),
            pl.col("lat", "lon").cast(pl.Float32),
        ]

    def clock(self, time: Array, scene: pl.Series) -> tuple[Array, Array]:
        """The hour of the week and the scene of each time. A `scene` that is null comes from the hour."""
        hour = hours_of_week(time, self.settings.time_zone)
        if scene.null_count() == len(scene):
            return hour, self._scene_by_hour[hour % 24]
        given = scene.fill_null(UNKNOWN).to_numpy()
        return hour, np.where(scene.is_null().to_numpy(), self._scene_by_hour[hour % 24], given).astype(np.int32)

    def events(self, rows: pl.DataFrame) -> Events:
        item, time, action, strength = (rows[name].to_numpy(writable=True) for name in Events._fields[:4])
        query = rows["query"].to_numpy(writable=True) if "query" in rows else np.zeros(0, np.int32)
        place = np.zeros((0, 2), np.float32)
        if "lat" in rows:
            place = np.column_stack([rows["lat"].to_numpy(), rows["lon"].to_numpy()]).astype(np.float32, copy=False)
        return Events(item, time, action, strength, *self.clock(time, rows["scene"]), query, place)


@dataclass(frozen=True, eq=False)
class Log:
    users: Vocabulary
    profiles: pl.DataFrame  # `schema.USERS` and the user's own columns; row = user number
    catalogue: Catalogue
    numbering: Numbering
    offsets: Array  # user u's events are offsets[u]:offsets[u + 1]
    events: Events
    details: pl.DataFrame  # those of `DETAILS` that any event has; row = event

    def __len__(self) -> int:
        return len(self.events.time)

    @property
    def n_items(self) -> int:
        return len(self.catalogue.items)

    @cached_property
    def user(self) -> Array:
        """The user of each event."""
        return groups_of(self.offsets)

    @cached_property
    def end(self) -> int:
        """The time of the newest event."""
        return int(self.events.time.max()) if len(self) else 0

    def spans(self, users: Array) -> tuple[Array, Array]:
        """Where these users' events start and stop. The unknown user has none."""
        return self.offsets[np.maximum(users, 0)], self.offsets[users + 1]

    def where(self, keep: Array) -> "Log":
        """The log with only these events. Numbers hold."""
        rows = np.flatnonzero(keep)
        details = self.details[rows] if self.details.width else self.details
        events = Events._make(column[rows] if len(column) else column for column in self.events)
        return replace(self, offsets=np.searchsorted(rows, self.offsets), events=events, details=details)

    def before(self, time: int) -> "Log":
        return self.where(self.events.time < time)


def number_log(
    events: pl.LazyFrame, items: pl.DataFrame, users: pl.DataFrame, settings: EventSettings, scenes: SceneSettings
) -> Log:
    """Number stored tables. The result does not depend on the order of their rows."""
    texts = ("user", "item", "scene", "query")
    *found, present = pl.collect_all(
        [
            *(events.select(pl.col(name).unique()) for name in texts),
            events.select(pl.col(*DETAILS, "query", "lat").is_not_null().any()),
        ]
    )
    distinct = {name: table.to_series() for name, table in zip(texts, found, strict=True)}
    user_ids, item_ids = Vocabulary.of(distinct["user"], users["user"]), Vocabulary.of(distinct["item"], items["item"])
    scene_ids = Vocabulary.of(distinct["scene"].str.to_lowercase(), pl.Series(list(scenes.starts)).str.to_lowercase())
    numbering = Numbering(scene_ids, Vocabulary.of(distinct["query"]), scenes, settings)
    table = with_categories(aligned(items, "item", item_ids), events)
    details = [name for name in DETAILS if present[name].item()]
    unused = ["query"] * (not present["query"].item()) + ["lat", "lon"] * (not present["lat"].item())
    numbered = events.select(user_ids.numbering(pl.col("user")), *numbering.columns(item_ids), *details)
    rows = numbered.drop(unused).collect()

    # Events at one instant have no order of their own: a hash of user, time and item gives them one.
    user_hash, item_hash = hash_texts(user_ids.ids), np.append(hash_texts(item_ids.ids), np.uint64(0))
    tie = mix(user_hash[rows["user"].to_numpy()], rows["time"].to_numpy(), item_hash[rows["item"].to_numpy()])
    rows = rows.with_columns(tie=tie).sort("user", "time", "tie", "action")
    return Log(
        user_ids,
        aligned(users, "user", user_ids),
        Catalogue(item_ids, Vocabulary.of(table["category"]), table),
        numbering,
        offsets_of(np.bincount(rows["user"].to_numpy(), minlength=len(user_ids))),
        numbering.events(rows),
        rows.select(details) if details else pl.DataFrame(),
    )


def save_log(log: Log, folder: Path) -> None:
    save_arrays(folder, {"offsets": log.offsets, **log.events._asdict()})
    tables = {
        "profiles": log.profiles,
        "catalogue": log.catalogue.table,
        "details": log.details,
        "categories": log.catalogue.categories.ids.to_frame(),
        "scenes": log.numbering.scenes.ids.to_frame(),
        "queries": log.numbering.queries.ids.to_frame(),
    }
    for name, table in tables.items():
        save_table(folder / f"{name}.arrow", table)


def load_log(folder: Path, settings: EventSettings, scenes: SceneSettings) -> Log:
    arrays = load_arrays(folder)
    tables = {path.stem: load_table(path) for path in folder.glob("*.arrow")}

    def vocabulary(name: str) -> Vocabulary:
        return Vocabulary(tables[name].to_series().alias("id"))

    return Log(
        vocabulary("profiles"),
        tables["profiles"],
        Catalogue(vocabulary("catalogue"), vocabulary("categories"), tables["catalogue"]),
        Numbering(vocabulary("scenes"), vocabulary("queries"), scenes, settings),
        arrays.pop("offsets"),
        Events(**arrays),
        tables["details"],
    )
