"""The present: a build, with all that has been stored since."""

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
from ..retrieval.centers import Centers
from ..retrieval.expansion import Expansion, expand
from ..retrieval.local_graph import LocalGraphs
from ..storage.arrays import Array, groups_of, offsets_of, spans
from .built import Built
from .context import echo

MAX_CHUNKS = 64


@dataclass(frozen=True, eq=False)
class Present:
    built: Built
    build: Build  # that of `built`, or a private earlier one
    mark: Mark
    catalogue: Catalogue  # the build's, with later changes and new items
    profiles: pl.DataFrame  # in order of user id
    unbuilt: pl.DataFrame  # events since the build: `user` as text, then `Numbering.columns`
    newest: int  # the time of the newest event

    @staticmethod
    def of(built: Built, private: Build | None = None) -> "Present":
        build = private or built.build
        return Present(built, build, built.mark, build.log.catalogue, build.log.profiles, pl.DataFrame(), build.end)

    def advanced(self, store: EventStore, mark: Mark, events: pl.DataFrame | None = None) -> "Present":
        """This present with what the store gained up to `mark`, or with these `events` in place of its new ones."""
        events = store.events(mark, after=self.mark).collect() if events is None else events
        changed = mark.tables != self.mark.tables
        catalogue = self.catalogue.updated(store.items() if changed else None, events)
        rows = events.select("user", *self.build.log.numbering.columns(catalogue.items))
        unbuilt = self.unbuilt.vstack(rows) if self.unbuilt.width else rows
        return replace(
            self,
            mark=mark,
            catalogue=catalogue,
            profiles=store.users().sort("user") if changed else self.profiles,
            unbuilt=unbuilt.rechunk() if unbuilt.n_chunks() > MAX_CHUNKS else unbuilt,
            newest=int(rows["time"].to_numpy().max(initial=self.newest)),
        )

    def moments(self, requests: pl.DataFrame) -> Moments:
        """Resolve rows of `context.COLUMNS`. The default time is just after the newest event."""
        log, numbering = self.build.log, self.build.log.numbering
        user = log.users.numbers(requests["user"])
        time = requests["time"].fill_null(self.newest + 1).to_numpy(writable=True)
        scene = requests["scene"]
        if scene.null_count() < len(scene):
            scene = pl.Series(numbering.scenes.numbers(scene)).set(scene.is_null(), None)
        events, start, stop = self._histories(requests["user"], user)
        region, query, device = (np.array(requests[name].to_list(), object) for name in ("region", "query", "device"))
        return Moments(
            user,
            time,
            *numbering.clock(time, scene.cast(pl.Int32)),
            np.column_stack([requests["lat"].to_numpy(), requests["lon"].to_numpy()]).astype(np.float32),
            region,
            query,
            device,
            self._padded_profiles[Vocabulary(self.profiles["user"]).numbers(requests["user"])],
            start,
            ends_before(events.time, start, stop, time),
            events,
        )

    def describe(self, request: pl.DataFrame, moment: Moments) -> dict[str, Any]:
        """What every answer to a single request echoes."""
        numbering = self.build.log.numbering
        scene = numbering.scene_settings.by_hour()[moment.hour[0] % 24]
        context = echo(request, int(moment.time[0]), scene, numbering.settings.time_zone)
        return {"user": request["user"][0], "known_user": bool(moment.end[0] > moment.start[0]), "context": context}

    def graphs(self, moments: Moments) -> tuple[LocalGraphs, Centers]:
        """Each request's local graph and centers: the build's or, for an earlier time, as they stood then."""
        build, user = self.build, moments.user
        centers, past = build.centers.take(user), np.flatnonzero((moments.time <= build.end) & (user >= 0))
        if not len(past):
            return build.graphs.take(user), centers
        recipe = self.built.settings.recipe
        graphs = recipe.graphs(build.log, user, np.minimum(moments.time, build.end + 1))
        centers.put(past, recipe.centers(build.log, user[past], graphs.take(past), build.vectors))
        return graphs, centers

    def expansion(self, moments: Moments, hops: int) -> Expansion:
        """Any number of requests' expansions, through the array kernel."""
        return expand(*self.graphs(moments), hops)

    def stored_expansion(self, moment: Moments, items: Array, hops: int) -> Expansion:
        """One request's expansion through Cypher, wherever the store holds the graph that it needs."""
        user = int(moment.user[0])
        current = self.build is self.built.build and user >= 0 and moment.time[0] > self.build.end
        return (current and self.built.history.expand(user, items, hops)) or self.expansion(moment, hops)

    @cached_property
    def _padded_profiles(self) -> pl.DataFrame:
        return self.profiles.vstack(self.profiles.clear(1))

    def _histories(self, ids: pl.Series, user: Array) -> tuple[Events, Array, Array]:
        """All events of each of these users, built or not, as spans of one `Events`."""
        log = self.build.log
        start, stop = log.spans(user)
        if self.unbuilt.is_empty():
            return log.events, start, stop
        later = self.unbuilt.filter(self.unbuilt["user"].is_in(ids.implode()))
        if later.is_empty():
            return log.events, start, stop
        asking = Vocabulary.of(ids)
        who = asking.numbers(ids)
        first = np.unique(who, return_index=True)[1]
        rows, offsets = spans(start[first], stop[first])
        parts = zip(log.events.take(rows), log.numbering.events(later), strict=True)
        events = Events(*(np.concatenate(part) for part in parts))
        owner = np.concatenate([groups_of(offsets), asking.numbers(later["user"])])
        offsets = offsets_of(np.bincount(owner, minlength=len(asking)))
        return events.take(np.lexsort((events.time, owner))), offsets[who], offsets[who + 1]
