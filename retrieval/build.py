"""A build: all that is derived from a log up to one moment, and its folder on disk."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..events.log import Log, load_log, save_log
from ..events.scenes import SceneSettings
from ..events.settings import EventSettings
from ..storage.arrays import Array, load_arrays, save_arrays
from .centers import Centers
from .global_graph import GlobalGraph
from .local_graph import LocalGraphs
from .statistics import Statistics


class Spaces(NamedTuple):
    """Three senses in which items are alike. Each table ends with a row of zeros for the unknown."""

    vectors: Array  # graph embeddings, unit rows: the items, then the categories (which stand in for newer items)
    item_factors: Array  # items chosen by the same users
    category_factors: Array  # categories chosen by the same users


@dataclass(frozen=True, eq=False)
class Build:
    log: Log
    end: int  # the newest event's time
    next: GlobalGraph
    graphs: LocalGraphs  # row = user number
    centers: Centers
    spaces: Spaces
    stats: Statistics
    triggers: dict[str, dict[str, Array]] = field(default_factory=dict)

    @property
    def vectors(self) -> Array:
        return self.spaces.vectors

    def vector_rows(self, items: Array, category: Array) -> Array:
        """The row of `vectors` for each item. One that is newer than the build takes its category's."""
        n = self.log.n_items
        rows = items.copy()
        newer = items >= n
        filed = category[items[newer]]
        filed[filed >= len(self.log.catalogue.categories)] = -1
        rows[newer] = (n + filed) * (filed >= 0) - (filed < 0)
        return rows


_PARTS = {"next": GlobalGraph, "graphs": LocalGraphs, "centers": Centers, "spaces": Spaces, "stats": Statistics}


def save_build(build: Build, folder: Path) -> None:
    save_log(build.log, folder / "log")
    for name in _PARTS:
        save_arrays(folder / name, getattr(build, name)._asdict())
    for name, tables in build.triggers.items():
        save_arrays(folder / "triggers" / name, tables)


def load_build(folder: Path, end: int, settings: EventSettings, scenes: SceneSettings) -> Build:
    """Open a build by memory-mapping it."""
    return Build(
        log=load_log(folder / "log", settings, scenes),
        end=end,
        triggers={path.name: load_arrays(path) for path in sorted(folder.glob("triggers/*"))},
        **{name: part(**load_arrays(folder / name)) for name, part in _PARTS.items()},
    )
