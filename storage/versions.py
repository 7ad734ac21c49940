"""Numbered, immutable folders, of which one is current."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .atomic import DRAFT_PREFIX, sync, write_text


@dataclass(frozen=True)
class Versions:
    """The folders `root/1`, `root/2`, …, and the file `root/CURRENT` that names one. Writers hold the write lock."""

    root: Path

    def names(self) -> list[str]:
        """Every finished folder, oldest first."""
        return sorted((path.name for path in self.root.glob("[0-9]*")), key=int)

    def current(self) -> str | None:
        try:
            return (self.root / "CURRENT").read_bytes().decode()
        except FileNotFoundError:
            return None

    def use(self, name: str) -> None:
        write_text(self.root / "CURRENT", name)

    @contextmanager
    def draft(self) -> Iterator[tuple[str, Path]]:
        """Yield the next name and an empty folder, which gets that name if the block ends well."""
        self.root.mkdir(parents=True, exist_ok=True)
        for abandoned in self.root.glob(f"{DRAFT_PREFIX}*/"):
            shutil.rmtree(abandoned)
        name = str(max(map(int, self.names()), default=0) + 1)
        folder = self.root / f"{DRAFT_PREFIX}{name}"
        folder.mkdir()
        try:
            yield name, folder
            for path in [*folder.rglob("*"), folder]:
                sync(path)
            folder.rename(self.root / name)
            sync(self.root)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def prune(self, keep: Collection[str | None]) -> None:
        """Delete every folder but the current one and those in `keep`."""
        for name in set(self.names()) - {*keep, self.current()}:
            # Renamed first, so that a deletion cut short leaves no half folder under a finished name.
            shutil.rmtree((self.root / name).rename(self.root / f"{DRAFT_PREFIX}old-{name}"))
