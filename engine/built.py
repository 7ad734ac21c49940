"""A build's folder: its manifest, and the build opened for reading."""

from functools import cached_property
from pathlib import Path
from typing import Any

from ..events.store import Mark
from ..graphstore.model import Graph, GraphStore
from ..graphstore.stores import open_store
from ..retrieval.build import load_build
from ..retrieval.graph_tables import graph_tables
from ..retrieval.index import open_index
from ..retrieval.stored import StoredHistory
from ..storage.arrays import load_arrays
from ..storage.manifest import read_manifest
from .settings import Settings
from .workspace import Workspace

FORMAT = 1


def build_manifest(folder: Path) -> dict[str, Any]:
    return read_manifest(folder, "build", FORMAT)


class Built:
    """A finished build, memory-mapped, with the graph store that holds its graph."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.name = name
        self.folder = workspace.builds.root / name
        self.manifest = build_manifest(self.folder)
        self.mark = Mark.from_json(self.manifest["mark"])
        self.settings = Settings.model_validate(self.manifest["settings"])
        self.build = load_build(self.folder, self.manifest["end"], self.settings.events, self.settings.scenes)
        self.digests = load_arrays(self.folder)["digests"]  # one a user, then the global graph's
        self.store: GraphStore = open_store(
            workspace.settings.graph, workspace.path, workspace.id, self.folder, self.graph
        )
        self.history = StoredHistory(self.build, self.digests, self.store)

    def graph(self) -> Graph:
        return graph_tables(self.build, self.digests)

    @cached_property
    def index(self) -> Any:
        return open_index(self.folder)
