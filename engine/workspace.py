"""A workspace: one folder with a log's events, builds, models and settings."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import polars as pl

from ..events.cleaning import left_out
from ..events.log import Log, number_log
from ..events.store import EventStore, Mark
from ..storage.atomic import write_text
from ..storage.disk import disk_errors
from ..storage.errors import UserError
from ..storage.lock import write_lock
from ..storage.manifest import MANIFEST, read_manifest, write_manifest
from ..storage.versions import Versions
from .served import ServedLog
from .settings import Settings, checked, put

FORMAT = 1
DEFAULT_FOLDER = "glsm-workspace"
SETTINGS_FILE = "glsm.toml"


class Workspace:
    """Opening one creates nothing. `settings` maps dotted keys to values that hold for this object alone."""

    def __init__(self, path: str | os.PathLike[str] | None = None, settings: Mapping[str, Any] | None = None) -> None:
        self.path = Path(path or os.environ.get("GLSM_WORKSPACE") or DEFAULT_FOLDER).expanduser().absolute()
        if self.path.is_file():
            raise UserError(f"{self.path} is a file. A workspace is a folder: name one with --workspace.")
        self._id = read_manifest(self.path, "workspace", FORMAT)["id"] if self.exists else None
        self.builds = Versions(self.path / "builds")
        self.models = Versions(self.path / "models")
        self.settings = self._stored_settings().changed(settings or {})
        self.store = EventStore(self.path / "events", self.settings.events)
        self.served = ServedLog(self.path / "served", self.settings.serving)

    @property
    def exists(self) -> bool:
        return (self.path / MANIFEST).exists()

    @property
    def id(self) -> str:
        """Tells this workspace's graph from others' on a shared server."""
        if self._id is None:
            self._id = read_manifest(self.path, "workspace", FORMAT)["id"] if self.exists else uuid4().hex
        return str(self._id)

    def require(self) -> None:
        if not self.exists:
            raise UserError(f"There is no workspace at {self.path}. Run `glsm ingest FILE` first, or pass --workspace.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Create the workspace if need be, and hold its write lock."""
        self.path.mkdir(parents=True, exist_ok=True)
        with write_lock(self.path), disk_errors():
            if self.exists:
                self._id = None  # another writer may have created it meanwhile
            else:
                write_manifest(self.path, "workspace", FORMAT, {"id": self.id})
            yield

    def apply(self, changes: Mapping[str, Any]) -> None:
        """Change settings for this object. A value of None changes nothing."""
        before, self.settings = self.settings, self.settings.changed(changes)
        if self.settings.events != before.events:
            self.store = EventStore(self.store.folder, self.settings.events)
        self.served.settings = self.settings.serving

    def pinned(self, kind: Literal["build", "model"]) -> set[str]:
        """The builds or models that must not be pruned: those of retained served lists, and of experiments."""
        return self.served.named(kind) | (self.settings.experiments.models if kind == "model" else set())

    def remember(self, changes: Mapping[str, Any]) -> None:
        """Change settings for good. The user's comments in `glsm.toml` are kept."""
        import tomlkit

        self.apply(changes)
        if any(value is not None for value in changes.values()):
            with self.writing():
                document = tomlkit.parse(self._settings_text())
                put(document, changes)
                write_text(self.path / SETTINGS_FILE, tomlkit.dumps(document))

    def log(self, mark: Mark | None = None, until: int | None = None) -> Log:
        """The events that may be learned from: those before `until`, less the users that cleaning leaves out."""
        events, users = self.store.events(mark), self.store.users()
        if until is not None:
            events = events.filter(pl.col("time") < until)
        unwanted = left_out(events, users, self.settings.events)["user"]
        if len(unwanted):
            events = events.filter(~pl.col("user").is_in(unwanted.implode()))
        return number_log(events, self.store.items(), users, self.settings.events, self.settings.scenes)

    def _settings_text(self) -> str:
        file = self.path / SETTINGS_FILE
        return file.read_text(encoding="utf-8-sig") if file.exists() else ""

    def _stored_settings(self) -> Settings:
        try:
            self._text = self._settings_text()
            return checked(tomllib.loads(self._text), f" in {self.path / SETTINGS_FILE}")
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise UserError(f"{self.path / SETTINGS_FILE} is not TOML in UTF-8: {error}.") from None
