"""glsm build"""

from typing import Annotated

import typer

from ..storage.cluster import ray_cluster
from .options import GraphOption, GraphPrefixOption, JsonOption, RayOption, SetOption, WorkspaceOption, open_engine
from .output import print_fields, print_json


def build(
    full: Annotated[bool, typer.Option("--full", help="Train the embeddings again.")] = False,
    graph: GraphOption = None,
    graph_prefix: GraphPrefixOption = None,
    ray: RayOption = None,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build graphs, embeddings and center nodes from the stored events. --graph moves them to another store."""
    with ray_cluster(ray):
        summary = open_engine(workspace, assignments).build(full, graph, graph_prefix)
    (print_json if as_json else print_fields)(summary)
