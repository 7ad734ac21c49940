"""What a trigger is, and what it is given. A file in this folder that defines `TRIGGER` is one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from ...events.catalogue import Catalogue
from ...events.log import Log
from ...events.moments import Moments
from ...events.schema import DAY, HOUR
from ...storage.arrays import Array, spans
from ..build import Build
from ..habits import Habits, habits_at
from ..scored import Scored
from .settings import FunnelSettings

Tables: TypeAlias = dict[str, Array]
Successors: TypeAlias = Callable[[list[str], int], dict[str, dict[str, int]] | None]

SHARED = "shared"  # the entry of `Build.triggers` that is no one trigger's: the half-life and users' favourites
SEEDS = 64  # of a user's items, how many a trigger starts from
FAVORITES = 200


class Reach(NamedTuple):
    """A trigger's answer: each moment's weighted seeds, and the scored items that each seed leads to."""

    seeds: Scored
    table: Scored | None = None  # None where the seeds are the items themselves

    def scores(self) -> Scored:
        return self.seeds if self.table is None else self.seeds.times(self.table)


class Fallback(NamedTuple):
    """A fallback's answer: one ready ranking for each moment, read until enough of it is eligible."""

    rankings: Scored
    chosen: Array  # a row of `rankings`, or -1

    def heads(self, depth: int) -> Scored:
        """The top of each moment's ranking, before any rule."""
        starts = self.rankings.offsets[np.maximum(self.chosen, 0)]
        entries, offsets = spans(starts, np.minimum(starts + depth, self.rankings.offsets[self.chosen + 1]))
        return Scored(offsets, self.rankings.item[entries], self.rankings.score[entries])


@dataclass(frozen=True, eq=False)
class Source:
    """What tables are made from, with the parts that several triggers share."""

    build: Build
    settings: FunnelSettings

    @property
    def log(self) -> Log:
        return self.build.log

    @cached_property
    def half_life(self) -> float:
        if self.settings.half_life_days is not None:
            return self.settings.half_life_days * DAY
        time = self.log.events.time[:: 1 + len(self.log) // 1_000_000]
        return float(np.clip(self.build.end - np.quantile(time, 7 / 8), HOUR, 30 * DAY)) if len(time) else float(DAY)

    def freshness(self, time: Array, half_lives: float = 1) -> Array:
        power = np.subtract(time, self.build.end, dtype=np.float64)
        power /= half_lives * self.half_life
        return np.asarray(np.exp2(np.maximum(power, -60, out=power), out=power), np.float32)

    @cached_property
    def chosen(self) -> Array:
        """The events that are positive actions."""
        return np.flatnonzero(self.log.events.strength > 0)

    @cached_property
    def pairs(self) -> Scored:
        """Each user's newest items within the window, scored by the freshness of the last action on each."""
        graphs, most = self.build.graphs, self.settings.pairs
        recent = np.flatnonzero(graphs.last_time >= self.build.end - self.settings.window * self.half_life)
        if len(recent) > most:
            recent = np.sort(recent[np.argpartition(graphs.last_time[recent], -most)[-most:]])
        fresh = self.freshness(graphs.last_time[recent], 4)
        return Scored(np.searchsorted(recent, graphs.offsets), graphs.item[recent], fresh)

    @cached_property
    def heat(self) -> Array:
        """Each item's users, decayed. One user's many actions count once."""
        graphs = self.build.graphs
        return np.bincount(graphs.item, self.freshness(graphs.last_time, 0.5), self.log.n_items).astype(np.float32)

    @cached_property
    def favorites(self) -> Scored:
        """What each user has to offer to those who are like them."""
        graphs = self.build.graphs
        score = self.freshness(graphs.last_time, 2) * np.log2(1 + graphs.count, dtype=np.float32)
        return Scored(graphs.offsets, graphs.item, score).blockwise(lambda part, _: part.best(FAVORITES))


@dataclass(frozen=True, eq=False)
class Asking:
    """A batch of requests. `catalogue` is the current one, which may have items that the build lacks."""

    build: Build
    catalogue: Catalogue
    moments: Moments
    settings: FunnelSettings
    successors: Successors | None = None  # the graph store's; without it, the build's arrays answer

    def __len__(self) -> int:
        return len(self.moments)

    @property
    def half_life(self) -> float:
        return float(self.build.triggers[SHARED]["half_life"][0])

    @cached_property
    def habits(self) -> Habits:
        return habits_at(self.moments, self.half_life)

    @cached_property
    def liked(self) -> Scored:
        """All of each user's items, weighted by how often and how lately they were chosen."""
        return self.habits.scored(np.sqrt(self.habits.liked) * ~self.habits.disliked)

    @cached_property
    def seeds(self) -> Scored:
        return self.liked.best(SEEDS).shares()

    @cached_property
    def users(self) -> Scored:
        """Each moment's user as its only seed."""
        return Scored(np.arange(len(self) + 1), self.moments.user.astype(np.int32), np.ones(len(self), np.float32))


@dataclass(frozen=True)
class Trigger:
    reason: str  # why an item is proposed, in words for the user
    needs: str  # the data without which it is off
    fit: Callable[[Source], Tables | None]  # None turns it off
    propose: Callable[[Asking, Tables], Reach | Fallback]
    general: bool = False  # its list is the same for every user and context
    from_items: bool = False  # its seeds are items of the user's history
    similar: Literal["items", "users"] | None = None  # it fits only a table of these, slow enough to carry over


def similar_table(table: Scored) -> Tables | None:
    return table.named("similar") if len(table.item) else None


def from_similar_items(asking: Asking, tables: Tables) -> Reach:
    return Reach(asking.seeds, Scored.read(tables, "similar"))


def from_similar_users(asking: Asking, tables: Tables) -> Reach:
    neighbors = asking.users.times(Scored.read(tables, "similar")).shares()
    return Reach(neighbors, Scored.read(asking.build.triggers[SHARED], "favorites"))
