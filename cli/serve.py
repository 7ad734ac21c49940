"""glsm serve"""

from importlib.util import find_spec
from typing import Annotated

import typer

from ..storage.errors import UserError
from .options import SetOption, WorkspaceOption


def serve(
    host: Annotated[str, typer.Option(help="Any but a loopback address needs GLSM_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes; at most one a core.")] = 1,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
) -> None:
    """Answer over HTTP, take live events, and learn from what is served."""
    if not all(map(find_spec, ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn"))):
        raise UserError('Serving needs an extra. In the glsm folder, run: pip install ".[serve]"')
    from ..engine.settings import parse_assignment
    from ..serving import running

    running.serve(workspace, dict(map(parse_assignment, assignments or [])), host, port, workers)
