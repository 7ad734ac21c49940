"""The engine that a server answers with. No request waits for a build to open or a model to load."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import call
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from ..events.live import checked
from ..events.requests import format_time
from ..events.store import Mark, Receipt
from ..ranker.proximal import Learner
from ..retrieval.rules import Filters
from ..retrieval.stored import StoredHistory
from ..retrieval.triggers.graph_walk import SUCCESSORS
from ..storage.errors import GlsmError
from .built import Built, build_manifest
from .calls import Arm, Call
from .context import Context, request_fields
from .corrections import Checkpoint, Head
from .courier import Courier
from .engine import Engine
from .present import Present
from .ranking import ranked
from .recommender import CACHED_ITEMS, successors
from .recommending import recommended
from .served import now
from .training import model_of

if TYPE_CHECKING:
    from ..ranker.model import Model

WARMING_USERS = 8
WARMING_ITEMS = 200
FETCHED_AT_ONCE = 500
WARMING_ROUNDS, WARMING_SECONDS = 300, 8


class LiveEngine(Engine):
    """Holds one build, one set of models and one `glsm.toml`, and follows the events. `successor` takes the next."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        previous: "LiveEngine | None" = None,
    ) -> None:
        """Ready to answer at full speed. What `previous` has opened is shared, where it still holds."""
        super().__init__(path, settings)
        self._overrides = settings
        self.courier = Courier(self.settings.serving.deadline_ms / 1000)
        self.model_name = self.models.current()
        if previous:
            self._models = previous._models
            alike = (previous.settings.graph, previous.settings.serving) == (self.settings.graph, self.settings.serving)
            if alike and previous._holds(self.builds.current()):
                self.courier, self._present = previous.courier, previous.present()
        if self.model_name is None:
            self.model_name = model_of(Engine(path, settings))[0]
        self._answering = {
            name: Engine.model(self, name) for name in {self.model_name, *self.settings.experiments.models}
        }
        self.build_name: str = self.present().built.name
        self._held = self.model_name, self._text
        self._warm(1 if previous or self.settings.graph.store == "embedded" else WARMING_ROUNDS)

    def successor(self) -> "LiveEngine | None":
        """An engine on the newer build, model or settings, if another process has made any."""
        build = self.builds.current()
        if build is None or (self._holds(build) and (self.models.current(), self._settings_text()) == self._held):
            return None
        # After an erasure the old build serves on, with the erased users masked, until the new one is there.
        usable = self.store.mark().extends(Mark.from_json(build_manifest(self.builds.root / build)["mark"]))
        return LiveEngine(self.path, self._overrides, self) if usable else None

    def current_model(self) -> "tuple[str, Model] | None":
        return None if self.model_name is None else (self.model_name, self.model(self.model_name))

    def model(self, name: str) -> "Model":
        return self._answering.get(name) or super().model(name)

    def default_time(self, present: Present, user: str) -> int:
        """The wall clock, unless the user's own runs ahead of it: their newest event is always history."""
        if self.settings.serving.clock == "log":
            return super().default_time(present, user)
        return max(now(), present.last_time(user) + 1)

    def add_events(self, rows: Sequence[Mapping[str, Any]]) -> Receipt:
        """Store events, on disk before this returns. One with no time has happened just now."""
        return self.store.append(rows, self.present().newest + 1 if self.settings.serving.clock == "log" else now())

    def probe(self) -> None:
        """Ask a graph store that has failed whether it is back, so that it is noticed with no traffic too."""
        present = self.present()
        if present.stored and not self.courier.healthy:
            self.courier.send(lambda: present.built.store.cypher("RETURN 1"))

    def _holds(self, build: str | None) -> bool:
        """Numbers start again once every build has been erased, so the name alone does not tell."""
        return build == self.build_name and not self.present().forgotten

    def _outdated(self, built: Built, mark: Mark) -> bool:
        return False

    def _warm(self, rounds: int) -> None:
        """Load every kernel and table that a request may need, and have the store plan its queries."""
        present = self.present()
        log, graphs = present.build.log, present.build.graphs
        users = np.argsort(np.diff(graphs.offsets))[np.linspace(0, len(log.users) - 1, WARMING_USERS).astype(int)]
        items = log.catalogue.items.names(np.arange(min(log.n_items, WARMING_ITEMS)))
        after: Context = {"time": format_time(max(present.newest, now()) + 1, "UTC")}
        with suppress(GlsmError):  # with no deadline; a store that is down is for the requests to get round
            self._ask_store(present, rounds)
            self._fetch_successors(present)
        for user in [*log.users.names(users), ""]:
            self.rank(user, items, **after)
            self.recommend(user, explain=True, **after)
            self.retrieve(user, items[0], **after)
        last = log.users.names(users[-1:])[0]
        for name, model in self._answering.items():
            arm = Arm({}, self.settings.funnel, Head(name, "rank"), model, Checkpoint(standing={"rates": ()}))
            fields = request_fields(last, after, "UTC")
            ranked(Call.of(self, None, fields, arm, present), items)
            recommended(Call.of(self, None, fields, arm, present), Filters(new_only=True), 20, False, None)
        self.recommend(last, query=items[0], lat=0.0, lon=0.0, max_km=1.0, time=after["time"])
        if self._answering[str(self.model_name)].until is None:
            self.rank(last, items, time=format_time(present.build.end, "UTC"))
        Learner.blank(1).learn(np.zeros((1, 1), np.int32), np.zeros(1))
        checked("events", [{"user": last, "item": items[0]}], self.settings.events, now())

    def _ask_store(self, present: Present, rounds: int) -> None:
        """Each of the queries, for many users. Neo4j is slow until its JVM has run them some hundred times."""
        built, graphs, deadline = present.built, present.build.graphs, monotonic() + WARMING_SECONDS
        uncached = StoredHistory(built.build, built.digests, built.store, cache_bytes=0)
        for user in np.flatnonzero(np.diff(graphs.offsets))[: rounds * present.stored].tolist():
            own = graphs.item[graphs.offsets[user] : graphs.offsets[user + 1]][:5]
            uncached.expand(user, own, self.settings.retrieval.hops)
            built.store.successors(int(built.digests[-1]), present.catalogue.items.names(own), 1)
            if monotonic() > deadline:
                return

    def _fetch_successors(self, present: Present) -> None:
        """What follows the commonest items. They are in most users' histories, and are the slowest to ask about."""
        degree, deadline = np.diff(present.build.next.offsets), monotonic() + WARMING_SECONDS
        commonest = np.argsort(-degree, kind="stable")[: min(np.count_nonzero(degree), CACHED_ITEMS * 3 // 4)]
        for first in range(0, len(commonest) * present.stored, FETCHED_AT_ONCE):
            items = present.catalogue.items.names(commonest[first : first + FETCHED_AT_ONCE])
            if not successors(present.built, call, items, SUCCESSORS) or monotonic() > deadline:
                return
