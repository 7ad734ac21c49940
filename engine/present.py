"""The present: a build, with all that has been stored since."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ..events.catalogue import Catalogue
from ..events.log import Events
from ..events.moments import Moments, ends_before
from ..events.store import EventStore, Mark
from ..events.vocabulary import Vocabulary
from ..retrieval.build import Build
from ..retrieval.expansion import Expansion
from ..storage.arrays import Array, groups_of, offsets_of, spans
from .built import Built
from .context import echo
from .snapshot import Snapshot
from .trace import current, stage
from .unbuilt import Unbuilt, joined


@dataclass(frozen=True, eq=False)
class Profiles:
    table: pl.DataFrame  # in order of user id

    def of(self, ids: pl.Series) -> pl.DataFrame:
        """Each user's row, or nulls."""
        rows = self._users.numbers(ids)
        return self._padded.slice(int(rows[0]), 1) if len(rows) == 1 else self._padded[rows]

    @cached_property
    def _users(self) -> Vocabulary:
        return Vocabulary(self.table["user"])

    @cached_property
    def _padded(self) -> pl.DataFrame:
        return self.table.vstack(self.table.clear(1))


@dataclass(frozen=True, eq=False)
class Present(Snapshot):
    built: Built  # `build` is its own, or a private earlier one
    mark: Mark
    profiles: Profiles
    unbuilt: Unbuilt
    newest: int  # the time of the newest event
    stored: bool  # whether the graph store may be asked about `build`
    items: pl.DataFrame | None = None  # as stored, if read since the build; a change of users alone leaves it
    forgotten: Callable[[pl.Series], pl.Series] | None = None  # set while the build still holds erased users

    @staticmethod
    def of(built: Built, private: Build | None = None) -> "Present":
        build = private or built.build
        seen = build, build.log.catalogue, built.settings.recipe, built.settings.scenes.by_hour()
        return Present(*seen, built, built.mark, Profiles(build.log.profiles), Unbuilt(), build.end, not private)

    def advanced(self, store: EventStore, mark: Mark, events: pl.DataFrame | None = None) -> "Present":
        """This present with what the store gained up to `mark`, or with these `events` in place of its new ones."""
        events = store.events(mark, after=self.mark).collect() if events is None else events
        changed, erased = mark.tables != self.mark.tables, mark.erasures != self.built.mark.erasures
        items = store.items(mark) if changed else self.items
        alike = not changed or (self.items is not None and items is not None and items.equals(self.items))
        catalogue = self._catalogue_after(None if alike else items, events)
        numbered = self._numbered(events, catalogue)
        return replace(
            self,
            mark=mark,
            catalogue=catalogue,
            items=items,
            profiles=Profiles(store.users(mark).sort("user")) if changed else self.profiles,
            unbuilt=self.unbuilt.extended(events["user"].to_list(), numbered),
            newest=int(numbered.time.max(initial=self.newest)),
            # A private server that `forget` has emptied would be given this build's graph again.
            stored=self.stored and not erased,
            forgotten=store.is_forgotten if erased else None,
        )

    def moments(self, requests: pl.DataFrame) -> Moments:
        """Resolve rows of `context.COLUMNS`. The default time is just after the newest event."""
        log, numbering = self.build.log, self.build.log.numbering
        ids = requests["user"]
        if self.forgotten:
            ids = ids.set(self.forgotten(ids), None)
        user = log.users.numbers(ids)
        given = requests["time"]
        time = (given.fill_null(self.newest + 1) if given.has_nulls() else given).to_numpy(writable=True)
        scene = requests["scene"]
        if scene.null_count() < len(scene):
            scene = pl.Series(numbering.scene_numbers(scene)).set(scene.is_null(), None)
        events, start, stop = self._histories(ids.to_list(), user)
        region, query, device = (np.array(requests[name].to_list(), object) for name in ("region", "query", "device"))
        return Moments(
            user,
            time,
            *numbering.clock(time, scene.cast(pl.Int32)),
            np.column_stack([requests["lat"].to_numpy(), requests["lon"].to_numpy()]).astype(np.float32),
            region,
            query,
            device,
            self.profiles.of(ids),
            start,
            # A request after the newest event needs no search, which spares a short command the loading of a kernel.
            stop if (time > self.newest).all() else ends_before(events.time, start, stop, time),
            events,
        )

    def describe(self, request: pl.DataFrame, moment: Moments) -> dict[str, Any]:
        """What every answer to a single request echoes."""
        zone = self.build.log.numbering.settings.time_zone
        context = echo(request, int(moment.time[0]), self.scenes(request, moment)[0], zone)
        return {"user": request["user"][0], "known_user": bool(moment.end[0] > moment.start[0]), "context": context}

    def snapshot(self) -> Snapshot:
        return Snapshot(self.build, self.catalogue, self.recipe, self.scene_by_hour)

    def prefetch(self, moment: Moments, hops: int) -> None:
        """Start on a user's history, so that it is retrieved while the triggers run (GLSM §4.2)."""
        user, history, no_items = int(moment.user[0]), self.built.history, moment.user[:0]
        if self.in_store(moment) and history.cached(user, no_items, hops) is None:
            current().cached = False
            self.built.courier.send(lambda: history.expand(user, no_items, hops))

    def stored_expansion(self, moment: Moments, items: Array, hops: int) -> Expansion:
        """One request's expansion through Cypher, wherever the store holds the graph that it needs."""
        user, history, trace, found = int(moment.user[0]), self.built.history, current(), None
        with stage("history"):
            if self.in_store(moment):
                found = history.cached(user, items, hops)
                trace.cached = found is not None and trace.cached is not False
                found = found or self.built.courier.ask(lambda: history.expand(user, items, hops))
            return found or self.expansion(moment, hops)

    def in_store(self, moment: Moments) -> bool:
        """Whether the graph that one request needs is the one in the graph store."""
        return bool(self.stored and moment.user[0] >= 0 and moment.time[0] > self.build.end)

    def last_time(self, user: str) -> int:
        """The time of the user's newest event, or 0."""
        events, start, stop = self._histories([user], self.build.log.users.numbers([user]))
        return int(events.time[stop[0] - 1]) if stop[0] > start[0] else 0

    def _catalogue_after(self, stored: pl.DataFrame | None, events: pl.DataFrame) -> Catalogue:
        """An item with no category takes the first that an event names, so it is the same in steps as at once."""
        catalogue, numbers = self.catalogue, self.catalogue.items.numbers(events["item"])
        filing = (catalogue.category[numbers] < 0) & _given(events["category"])
        news = (filing | (numbers < 0)) & _given(events["item"])
        if stored is None and not news.any():
            return catalogue
        firsts = events.filter(news).group_by("item", maintain_order=True).agg(pl.col("category").drop_nulls().first())
        return catalogue.updated(catalogue.table if stored is None else stored, firsts)

    def _numbered(self, events: pl.DataFrame, catalogue: Catalogue) -> Events:
        numbering = self.build.log.numbering
        rows = events.select(self.built.unbuilt_columns)
        item, query = catalogue.items.numbers(events["item"]), numbering.queries.numbers(events["query"])
        return numbering.events(rows)._replace(item=item, query=query)

    def _histories(self, ids: list[str], user: Array) -> tuple[Events, Array, Array]:
        """All events of each of these users, built or not, as spans of one `Events`."""
        log, asking = self.build.log, {name: row for row, name in enumerate(ids)}
        start, stop = log.spans(user)
        later = self.unbuilt.of(list(asking))
        if not later:
            return log.events, start, stop
        place = {name: k for k, name in enumerate(asking)}
        who, one_row = np.array([place[name] for name in ids]), list(asking.values())
        rows, offsets = spans(start[one_row], stop[one_row])
        events = joined([log.events.take(rows), *(part for _, part in later)])
        owner = np.concatenate([groups_of(offsets), *(owner for owner, _ in later)])
        offsets = offsets_of(np.bincount(owner, minlength=len(asking)))
        return events.take(np.lexsort((events.time, owner))), offsets[who], offsets[who + 1]


def _given(column: pl.Series) -> Array:
    nulls = column.null_count()
    return np.full(len(column), not nulls) if nulls in (0, len(column)) else column.is_not_null().to_numpy()
