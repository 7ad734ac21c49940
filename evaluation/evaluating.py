"""`glsm evaluate`, and the same from Python."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..engine.settings import Settings
from ..engine.workspace import Workspace
from ..ranker.rules_of_thumb import RULES_OF_THUMB
from ..storage.errors import UserError
from ..storage.progress import say, step
from .against import named, scores_for
from .comparison import Scores, compare
from .figures import paper_figures
from .funnel import evaluate_funnel
from .held_out import LISTS, HeldOut, Time, hold_out
from .report import check_report, write_report
from .rivals import changes_of, name_of
from .trial import Run, Trial


def held_out_lists(
    workspace: Workspace,
    *,
    start: Time | None = None,
    until: Time | None = None,
    lists: int = LISTS,
    shown: bool | None = None,
) -> pl.DataFrame:
    """The lists that `evaluate` judges on, given the same arguments: request, user, item, context and label."""
    return hold_out(workspace, start, until, lists, shown).table()


def evaluate(
    workspace: Workspace,
    *,
    start: Time | None = None,
    until: Time | None = None,
    lists: int = LISTS,
    shown: bool | None = None,
    models: Sequence[str] = (),
    against: Any = None,
    funnel: bool = True,
    report: str | os.PathLike[str] | None = None,
    user: str | None = None,
) -> dict[str, Any]:
    """Train on the events before `start`, and judge on those from then up to `until`. The workspace is only read.

    `models` are trained and judged beside the workspace's own kind: names of `rivals.RIVALS`, or `key=value` settings.
    `against` holds request, item and score for `held_out_lists`: a path or a frame, or a dict of these by name.
    `report` is an HTML file to write, and `user` the one whose interests it draws.
    """
    settings, page = workspace.settings, None if report is None else Path(report).expanduser()
    rivals = {name: settings.changed(changes_of(name)) for name in ([models] if isinstance(models, str) else models)}
    rivals.pop(name_of(settings), None)
    if page:
        check_report(page)
    held = hold_out(workspace, start, until, lists, shown)
    pictured = None if user is None else _asking_user(held, user)
    theirs = _their_scores(held, named(against), [name_of(settings), *rivals, *RULES_OF_THUMB])

    say(f"Learning from the events before {held.when(held.start)}, to judge on {len(held.lists):,} later lists.")
    trial = Trial(workspace, held, keep_builds=bool(rivals))
    run = trial.run(settings)
    rankers = {name_of(settings): Scores(run.scores, run.probabilities)}
    thumbs = {name: Scores(rule(run.inputs)) for name, rule in RULES_OF_THUMB.items()}
    figures = paper_figures(held, run, settings.seed, pictured) if page else {}
    stages = _funnel(held, run, settings) if funnel else None
    for name, changed in rivals.items():
        say(f"Now {name}.")
        run = trial.run(changed)
        rankers[name] = Scores(run.scores, run.probabilities)
    result = {
        "from": held.when(held.start),
        "until": held.when(held.stop),
        "events_before": len(trial.past),
        "events_after": int((held.log.events.time >= held.start).sum()),
        "seed": settings.seed,
        **compare(held, rankers | theirs | thumbs),
        "funnel": stages,
    }
    if page:
        write_report(result, figures, page)
    return result


def _asking_user(held: HeldOut, user: str) -> int:
    number, asking = int(held.log.users.numbers([str(user).strip()])[0]), held.lists.moments.user
    if not np.isin(number, asking):
        raise UserError(
            f"User {user!r} has no held-out list. Name one who has: {held.log.users.ids[int(asking[0])]!r}."
        )
    return number


def _their_scores(held: HeldOut, sources: Mapping[str, Any], taken: list[str]) -> dict[str, Scores]:
    if not sources:
        return {}
    table = held.table()
    return {
        f"{name} (yours)" if name in taken else name: scores_for(held, table, name, source)
        for name, source in sources.items()
    }


def _funnel(held: HeldOut, run: Run, settings: Settings) -> dict[str, Any]:
    from ..ranker.second_training import train_second_head

    head = train_second_head(run.course.log, run.course.periods, run.model, settings.funnel, settings.seed)
    with step("Recommending from the whole catalogue"):
        return evaluate_funnel(held.log, run.period, replace(run.model, second=head), settings.funnel)
