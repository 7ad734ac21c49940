"""glsm evaluate"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..storage.cluster import ray_cluster
from ..storage.errors import UserError
from .options import JsonOption, RayOption, SetOption, WorkspaceOption, open_engine
from .output import command_line, plain, print_json, print_table

if TYPE_CHECKING:
    from ..engine.engine import Engine

WITH = (
    "Also train and judge this: groves, ftrl, din, dien, sim, din-long, dien-long, sim-long, short-only, long-only, "
    "as-written, or settings such as retrieval.hops=1. Repeatable."
)


def evaluate(
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="The cut [default: before the last tenth of events].")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Leave out the events from this time on.")] = None,
    models: Annotated[list[str] | None, typer.Option("--with", metavar="MODEL", help=WITH)] = None,
    against: Annotated[
        list[Path] | None, typer.Option(metavar="SCORES", help="Your request, item and score for the exported lists.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option("--export-lists", metavar="FILE", help="Only write the held-out lists.")
    ] = None,
    lists: Annotated[int | None, typer.Option(metavar="N", help="Most lists to judge on [default: 5000].")] = None,
    shown: Annotated[
        bool | None, typer.Option("--shown/--sampled", help="The kind of list [default: shown, if many were].")
    ] = None,
    funnel: Annotated[bool, typer.Option(help="Whether to measure `recommend` too.")] = True,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page with charts.")] = None,
    user: Annotated[str | None, typer.Option(help="The user whose interests the report draws.")] = None,
    online: Annotated[bool, typer.Option("--online", help="Report on the served lists' experiments instead.")] = False,
    seed: Annotated[int | None, typer.Option(help="Of training. The lists do not depend on it [default: 0].")] = None,
    ray: RayOption = None,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train on the events before a cut in time, and judge on those after it. The workspace is not changed."""
    judging = {"--with": models or None, "--against": against or None, "--report": report, "--user": user}
    if online:
        _alone("--online", judging | {"--export-lists": export, "--until": until, "--lists": lists, "--shown": shown})
    if export:
        _alone("--export-lists", judging)
    if user is not None and report is None:
        raise UserError("--user names the user that the report draws. Add --report FILE.html.")
    engine = open_engine(workspace, assignments)
    engine.apply({"seed": seed})
    from .. import evaluation
    from ..evaluation.held_out import LISTS

    most = LISTS if lists is None else lists
    if online:
        from ..evaluation.online import evaluate_online
        from .online import print_online

        (print_json if as_json else print_online)(evaluate_online(engine, start))
    elif export:
        _export(engine, export, start, until, most, shown, assignments or [], as_json)
    else:
        with ray_cluster(ray):
            result = evaluation.evaluate(
                engine, start=start, until=until, lists=most, shown=shown, models=models or (), against=against,
                funnel=funnel, report=report, user=user,
            )  # fmt: skip
        (print_json if as_json else print_evaluation)(result)
        if report:
            print(f"Wrote {plain(report)}", file=sys.stderr)


def print_evaluation(result: dict[str, Any]) -> None:
    from ..evaluation.tables import funnel_tables, ranking_tables, summary

    print(plain(summary(result)))
    for table in (*ranking_tables(result).values(), *funnel_tables(result)):
        print(f"\n{plain(table.title)}. {plain(table.note)}")
        print_table(table.rows)


def _alone(flag: str, others: dict[str, Any]) -> None:
    for other, value in others.items():
        if value is not None:
            raise UserError(f"{flag} does not go with {other}. Run them as two commands.")


def _export(
    engine: "Engine", path: Path, start: str | None, until: str | None, most: int, shown: bool | None,
    assignments: list[str], as_json: bool,
) -> None:  # fmt: skip
    from ..evaluation.held_out import LISTS, hold_out
    from ..events.output import check_output, write_table

    check_output(path.expanduser())
    held = hold_out(engine, start, until, most, shown)
    write_table(held.table(), path)
    span = {"from": held.when(held.start), "until": held.when(held.stop)}
    # With both ends named, the command finds the same lists after newer events have come.
    flags = ["--from", span["from"], "--until", span["until"], *(["--lists", str(most)] if most != LISTS else [])]
    flags += [] if shown is None else ["--shown" if shown else "--sampled"]
    flags += [word for assignment in assignments for word in ("--set", assignment)]
    command = command_line(engine.path, "evaluate", *flags, "--against", "SCORES.csv")
    if as_json:
        print_json(
            {"output": str(path), "lists": len(held.lists), "rows": len(held.lists.item), **span, "next": command}
        )
    else:
        print(f"Wrote {len(held.lists):,} lists, {len(held.lists.item):,} rows, to {plain(path)}.")
        print(f"Add a `score` to each row, from a model that learned only from events before {span['from']}. Then:")
        print(f"  {plain(command)}")
