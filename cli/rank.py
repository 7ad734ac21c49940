"""glsm rank"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..storage.cluster import ray_cluster
from ..storage.errors import UserError
from ..storage.progress import say
from .options import (
    DeviceOption,
    JsonOption,
    LatOption,
    LonOption,
    QueryOption,
    RayOption,
    RegionOption,
    SceneOption,
    SetOption,
    TimeOption,
    WorkspaceOption,
    open_engine,
)
from .output import plain, print_json, print_table

if TYPE_CHECKING:
    from ..engine.context import Context


def rank(
    items: Annotated[list[str] | None, typer.Argument(metavar="ITEM...", help="The items to score.")] = None,
    user: Annotated[str | None, typer.Option(help="For whom.")] = None,
    requests: Annotated[Path | None, typer.Option(help="A table of request, user, item and any context.")] = None,
    output: Annotated[Path | None, typer.Option(help="Where to write request, item and score.")] = None,
    time: TimeOption = None,
    scene: SceneOption = None,
    lat: LatOption = None,
    lon: LonOption = None,
    region: RegionOption = None,
    query: QueryOption = None,
    device: DeviceOption = None,
    ray: RayOption = None,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score items for a user, best first; or score a file of requests."""
    context: Context = {
        "time": time, "scene": scene, "lat": lat, "lon": lon, "region": region, "query": query, "device": device
    }  # fmt: skip
    with ray_cluster(ray), open_engine(workspace, assignments) as engine:
        if user is not None and items and not (requests or output):
            (print_json if as_json else print_ranking)(engine.rank(user, items, **context))
        elif requests and output and user is None and not items:
            from ..events.output import write_table

            scores = engine.rank_requests(requests, **context)
            write_table(scores, output)
            if as_json:
                print_json({"rows": len(scores), "output": str(output)})
            else:
                print(f"Wrote {len(scores):,} scores to {output}")
        else:
            raise UserError("Give `--user U ITEM...`, or `--requests FILE --output FILE`.")


def print_ranking(answer: dict[str, Any]) -> None:
    if not answer["known_user"]:
        say(f"User {plain(answer['user'])} has no history, so the scores are not personal.")
    rows = (one | {"note": None if one["known"] else "unknown item"} for one in answer["items"])
    print_table(rows, ["item", "score", "title", "note"])
