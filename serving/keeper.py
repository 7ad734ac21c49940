"""A worker's engine, and the two threads beside it: one takes up what other processes make, and one learns."""

import os
from collections.abc import Callable, Mapping
from threading import Event, Thread
from typing import Any

from ..engine.live import LiveEngine
from ..storage.errors import GlsmError
from ..storage.progress import logger, say, warn
from .metrics import Metrics

FOLLOW_SECONDS = 0.25
RETRY_SECONDS = 2.0
PARTING_SECONDS = 10


class Keeper:
    """A request reads `engine` once, so it ends on the engine that it began with."""

    def __init__(
        self, workspace: str | os.PathLike[str] | None, settings: Mapping[str, Any] | None, metrics: Metrics
    ) -> None:
        self.engine = LiveEngine(workspace, settings)
        self._metrics = metrics
        self._stopping = Event()
        self._threads = [
            Thread(target=self._repeat, args=("reload", self._follow), name="glsm-reload", daemon=True),
            Thread(target=self._repeat, args=("learn", self._learn), name="glsm-learn", daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join(PARTING_SECONDS)
        self.engine.close()

    def _follow(self) -> float:
        self.engine.probe()
        if successor := self.engine.successor():
            self.engine = successor
            self._metrics.reloads.inc()
            say(f"Now answering with build {successor.build_name} and model {successor.model_name}.")
        return FOLLOW_SECONDS

    def _learn(self) -> float:
        self.engine.learn()
        return self.engine.settings.online.every_seconds

    def _repeat(self, task: str, work: Callable[[], float]) -> None:
        """A failure stops nothing: the engine that works goes on answering, and each cause is told once."""
        pause, told = 0.0, ""
        while not self._stopping.wait(pause):
            try:
                pause, told = work(), ""
            except Exception as error:
                self._metrics.failures.labels(task).inc()
                if repr(error) != told and isinstance(error, GlsmError):
                    warn(f"Cannot {task}, so answers stay as they are. {error}")
                elif repr(error) != told:
                    logger.exception(f"Cannot {task}, so answers stay as they are.")
                pause, told = RETRY_SECONDS, repr(error)
