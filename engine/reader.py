"""A workspace held open for answering. It follows new builds, models and events, whoever writes them."""

import os
from collections.abc import Mapping
from threading import RLock
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from ..retrieval.making import make_build
from ..storage.progress import quietly, say, step
from .building import build
from .built import Built
from .present import Present
from .workspace import Workspace

if TYPE_CHECKING:
    from ..ranker.model import Model


class Reader(Workspace):
    def __init__(self, path: str | os.PathLike[str] | None = None, settings: Mapping[str, Any] | None = None) -> None:
        super().__init__(path, settings)
        self._lock = RLock()
        self._present: Present | None = None
        self._earlier: tuple[tuple[str, int], Present] | None = None
        self._model: tuple[str, Model] | None = None

    def present(self) -> Present:
        """The current build, with every event stored before this call. With no usable build, one is made first."""
        with self._lock:
            present, name = self._present, self.builds.current()
            if present is None or present.built.name != name:
                present = Present.of(self._open(name))
            mark = self.store.mark()
            if mark != present.mark:
                present = present.advanced(self.store, mark)
            self._present = present
            return present

    def present_before(self, until: int) -> Present:
        """The present as if no build had been made since `until`. That private build is made on first use."""
        with self._lock:
            present = self.present()
            key = present.built.name, until
            if self._earlier is None or self._earlier[0] != key:
                mark = present.built.mark
                with step("Building the past"), quietly():
                    private = make_build(self.log(mark, until), present.built.settings.recipe)
                later = self.store.events(mark).filter(pl.col("time") >= until).collect()
                self._earlier = key, Present.of(present.built, private).advanced(self.store, mark, later)
            return self._earlier[1].advanced(self.store, present.mark)

    def current_model(self) -> "tuple[str, Model] | None":
        """The current model's name, and the model."""
        with self._lock:
            name = self.models.current()
            if name is None:
                return None
            if self._model is None or self._model[0] != name:
                from ..ranker.model import load_model

                self._model = name, load_model(self.models.root / name)
            return self._model

    def close(self) -> None:
        """Let go of the graph store. The next call opens it again."""
        with self._lock:
            if self._present:
                self._present.built.store.close()
            self._present = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _open(self, name: str | None) -> Built:
        self.require()
        if name is not None:
            built = Built(self, name)
            if self.store.mark().extends(built.mark):
                return built
        with self.writing():
            if self.builds.current() == name:  # else the writer that was waited for has made one
                say("The stored events are not built yet: building them now.")
                build(self)
            return self._open(self.builds.current())
