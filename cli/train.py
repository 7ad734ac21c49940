"""glsm train"""

from typing import Annotated

import typer

from ..storage.cluster import ray_cluster
from .options import JsonOption, RayOption, SetOption, WorkspaceOption, open_engine
from .output import print_fields, print_json


def train(
    model: Annotated[str | None, typer.Option(help="glsm, groves or ftrl [default: glsm].")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Learn only from events before this.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed repeats a result [default: 0].")] = None,
    ray: RayOption = None,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a ranker, and report how it does on the latest slice of time."""
    with ray_cluster(ray):
        report = open_engine(workspace, assignments).train(model, until=until, seed=seed)
    (print_json if as_json else print_fields)(report)
