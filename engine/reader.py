"""A workspace held open for answering. It follows new builds, models and events, whoever writes them."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from threading import RLock
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from ..events.store import Mark
from ..retrieval.making import make_build
from ..retrieval.triggers.registry import fit_triggers
from ..storage.errors import UserError
from ..storage.progress import quietly, say, step
from .building import build
from .built import Built
from .courier import Courier
from .present import Present
from .workspace import Workspace

if TYPE_CHECKING:
    from ..ranker.model import Model
    from .corrections import Checkpoints


class Reader(Workspace):
    def __init__(self, path: str | os.PathLike[str] | None = None, settings: Mapping[str, Any] | None = None) -> None:
        super().__init__(path, settings)
        self.courier = Courier()
        self._lock = RLock()
        self._present: Present | None = None
        self._earlier: tuple[tuple[str, int], Present] | None = None
        self._models: dict[str, Model] = {}

    def present(self) -> Present:
        """The current build, with every event stored before this call. With no usable build, one is made first."""
        with self._lock:
            present, mark = self._present, self.store.mark()
            if present is None or self._outdated(present.built, mark):
                present, mark = Present.of(self._open(self.builds.current())), self.store.mark()
            if mark != present.mark:
                present = present.advanced(self.store, mark)
            self._present = present
            return present

    def present_before(self, until: int, present: Present | None = None) -> Present:
        """The present as if no build had been made since `until`. That private build is made on first use."""
        with self._lock:
            present = present or self.present()
            key = present.built.name, until
            if self._earlier is None or self._earlier[0] != key:
                mark = present.built.mark
                with step("Building the past"), quietly():
                    private = make_build(self.log(mark, until), present.built.settings.recipe)
                    private = replace(private, triggers=fit_triggers(private, present.built.settings.funnel))
                later = self.store.events(mark).filter(pl.col("time") >= until).collect()
                self._earlier = key, Present.of(present.built, private).advanced(self.store, mark, later)
            return self._earlier[1].advanced(self.store, present.mark)

    def default_time(self, present: Present, user: str) -> int:
        """The time of a request that gives none."""
        return present.newest + 1

    def current_model(self) -> "tuple[str, Model] | None":
        """The current model's name, and the model."""
        name = self.models.current()
        return None if name is None else (name, self.model(name))

    def model(self, name: str) -> "Model":
        """A kept model. Those that answer requests stay loaded."""
        if (model := self._models.get(name)) is None:
            from ..ranker.model import load_model

            if name not in self.models.names():
                raise UserError(f"There is no model {name}, which an experiment names. `glsm models list` shows them.")
            with self._lock:
                model = self._models.get(name) or load_model(self.models.root / name)
                answering = {self.models.current(), *self.settings.experiments.models}
                self._models = {kept: one for kept, one in self._models.items() if kept in answering} | {name: model}
        return model

    @cached_property
    def checkpoints(self) -> "Checkpoints":
        from .corrections import Checkpoints

        return Checkpoints(self.served)

    def close(self) -> None:
        """Let go of the graph store. The next call opens it again."""
        with self._lock:
            self.courier.drain()
            if self._present:
                self._present.built.store.close()
            self._present = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _outdated(self, built: Built, mark: Mark) -> bool:
        return built.name != self.builds.current() or not mark.extends(built.mark)

    def _open(self, name: str | None) -> Built:
        self.require()
        if name is not None:
            built = Built(self, name, self.courier)
            if self.store.mark().extends(built.mark):
                return built
        with self.writing():
            if self.builds.current() == name:  # else the writer that was waited for has made one
                say("The stored events are not built yet: building them now.")
                build(self)
            return self._open(self.builds.current())
