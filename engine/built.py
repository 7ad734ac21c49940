"""A build's folder: its manifest, and the build opened for reading."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from ..events.store import Mark
from ..events.vocabulary import Vocabulary
from ..graphstore.model import Graph, GraphStore
from ..graphstore.stores import open_store
from ..retrieval.build import load_build
from ..retrieval.graph_tables import graph_tables
from ..retrieval.index import open_index
from ..retrieval.stored import StoredHistory
from ..storage.arrays import load_arrays
from ..storage.manifest import read_manifest
from .courier import Courier
from .settings import Settings
from .workspace import Workspace

FORMAT = 1


def build_manifest(folder: Path) -> dict[str, Any]:
    return read_manifest(folder, "build", FORMAT)


class Built:
    """A finished build, memory-mapped, with the graph store that holds its graph."""

    def __init__(self, workspace: Workspace, name: str, courier: Courier | None = None) -> None:
        self.name = name
        self.folder = workspace.builds.root / name
        self.manifest = build_manifest(self.folder)
        self.mark = Mark.from_json(self.manifest["mark"])
        self.settings = Settings.model_validate(self.manifest["settings"])
        self.build = load_build(self.folder, self.manifest["end"], self.settings.events, self.settings.scenes)
        self.digests = load_arrays(self.folder)["digests"]  # one a user, then the global graph's
        # No method, so that no cycle keeps a build that has been replaced in memory.
        self.graph: Callable[[], Graph] = partial(graph_tables, self.build, self.digests)
        self.store: GraphStore = open_store(
            workspace.settings.graph, workspace.path, workspace.id, self.folder, self.graph
        )
        self.courier = courier or Courier()
        cache_bytes = workspace.settings.serving.cache_megabytes * 2**20
        self.history = StoredHistory(self.build, self.digests, self.store, cache_bytes)

    @cached_property
    def unbuilt_columns(self) -> list[pl.Expr]:
        """`Numbering.columns`, but for items and queries, whose expressions cost as much as they have ids."""
        no_ids = Vocabulary(pl.Series("id", [], pl.String))
        return replace(self.build.log.numbering, queries=no_ids).columns(no_ids)

    @cached_property
    def index(self) -> Any:
        return open_index(self.folder)
