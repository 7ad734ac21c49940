"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ..engine.engine import Engine

WorkspaceOption = Annotated[
    Path | None,
    typer.Option("--workspace", envvar="GLSM_WORKSPACE", metavar="DIR", help="The folder [default: ./glsm-workspace]."),
]
SetOption = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting for this run.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
GraphOption = Annotated[
    str | None,
    typer.Option("--graph", envvar="GLSM_GRAPH", metavar="STORE", help="embedded, neo4j or a bolt:// URI. Remembered."),
]
GraphPrefixOption = Annotated[
    str | None, typer.Option("--graph-prefix", help="A prefix for glsm's labels, to share a Neo4j database.")
]
RayOption = Annotated[
    str | None, typer.Option("--ray", metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, or auto.")
]

TimeOption = Annotated[str | None, typer.Option("--time", help="The request's time [default: after the newest event].")]
SceneOption = Annotated[str | None, typer.Option("--scene", help="The scene [default: from the local hour].")]
LatOption = Annotated[float | None, typer.Option("--lat", help="The user's latitude.")]
LonOption = Annotated[float | None, typer.Option("--lon", help="The user's longitude.")]
RegionOption = Annotated[str | None, typer.Option("--region", help="The user's region.")]
QueryOption = Annotated[str | None, typer.Option("--query", help="What the user searched for.")]
DeviceOption = Annotated[str | None, typer.Option("--device", help="The user's device.")]


def open_engine(workspace: Path | None, assignments: list[str] | None) -> "Engine":
    from ..engine.engine import Engine
    from ..engine.settings import parse_assignment

    return Engine(workspace, dict(map(parse_assignment, assignments or [])))
