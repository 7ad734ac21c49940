"""glsm recommend"""

from pathlib import Path
from typing import Annotated, Any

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

SHOWN_TRIGGERS = 3
ARROWS = {None: "", "FOLLOWED_BY": " ↔ ", "NEXT": " → "}


def recommend(
    user: Annotated[str | None, typer.Option(help="For whom.")] = None,
    users: Annotated[Path | None, typer.Option(help="A table of user and any context.")] = None,
    output: Annotated[Path | None, typer.Option(help="Where to write user, item, score and source.")] = None,
    n: Annotated[int, typer.Option("-n", help="The length of a list.")] = 20,
    new_only: Annotated[bool, typer.Option("--new-only", help="Only items that are new to the user.")] = False,
    category: Annotated[list[str] | None, typer.Option(help="Only items of this category. Repeatable.")] = None,
    max_km: Annotated[float | None, typer.Option(help="Only items this near to --lat and --lon.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Never this item. Repeatable.")] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Choose among these. Repeatable.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Say why each item is there.")] = False,
    why_not: Annotated[str | None, typer.Option(metavar="ITEM", help="Say which stage dropped this item.")] = None,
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
    """Recommend from the whole catalogue, for one user or a file of them."""
    asked: dict[str, Any] = {
        "new_only": new_only, "category": category or None, "max_km": max_km, "exclude": exclude, "only": only or None,
        "time": time, "scene": scene, "lat": lat, "lon": lon, "region": region, "query": query, "device": device,
    }  # fmt: skip
    with ray_cluster(ray), open_engine(workspace, assignments) as engine:
        if user is not None and not (users or output):
            answer = engine.recommend(user, n, explain=explain, why_not=why_not, **asked)
            (print_json if as_json else print_recommendations)(answer)
        elif users and output and user is None:
            from ..events.output import check_output, write_table

            if explain or why_not is not None:
                raise UserError("--explain and --why-not are for one user: give `--user U`.")
            check_output(output)
            lists = engine.recommend_batch(users, n, **asked)
            write_table(lists, output)
            if as_json:
                print_json({"rows": len(lists), "users": lists["user"].n_unique(), "output": str(output)})
            else:
                print(f"Wrote {len(lists):,} recommendations for {lists['user'].n_unique():,} users to {output}")
        else:
            raise UserError("Give `--user U`, or `--users FILE --output FILE`.")


def print_recommendations(answer: dict[str, Any]) -> None:
    items = answer["items"]
    if not answer["known_user"]:
        say(f"User {plain(answer['user'])} has no history, so the list is not personal.")
    if not items:
        say("No item is eligible.")
    if items and "explanation" in items[0]:
        for place, one in enumerate(items, 1):
            _print_explained(place, one)
    else:
        rows = (one | {"tags": ", ".join(one["tags"]) or None} for one in items)
        print_table(rows, ["item", "score", "source", "title", "category", "tags"])
    if dropped := answer.get("why_not"):
        stage = f" was dropped by the {dropped['stage']} stage." if dropped["stage"] else ":"
        print(f"\nItem {plain(dropped['item'])}{stage} {plain(dropped['reason'])}")


def _print_explained(place: int, one: dict[str, Any]) -> None:
    def title(item: dict[str, Any]) -> str:
        return plain(item["title"] or item["item"])

    why = one["explanation"]
    interest, proposers = why["interest"], why["triggers"]
    more = f"; and {len(proposers) - SHOWN_TRIGGERS} more" if len(proposers) > SHOWN_TRIGGERS else ""
    lines = {
        "triggers": "; ".join(f"{t['trigger']} ({t['reason']})" for t in proposers[:SHOWN_TRIGGERS]) + more,
        "history": "; ".join(map(title, why["history"])),
        "path": "".join(ARROWS[step["edge"]] + title(step) for step in why["path"])
        + (" (a center)" if len(why["path"]) == 1 else ""),
        "interest": interest and f"{interest['long_term']:.0%} long-term, {interest['short_term']:.0%} short-term",
        "tags": plain(", ".join(one["tags"])),
    }
    print(f"{place:>2}. {title(one)}  " + (f"[{plain(one['item'])}]  " if one["title"] else "") + f"{one['score']:.4f}")
    for label, line in lines.items():
        if line:
            print(f"    {label:<9}{line}")
