"""A user's own scores for the held-out lists."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from ..events.output import inert
from ..events.requests import read_scores
from ..storage.errors import UserError
from .comparison import Scores
from .held_out import HeldOut


def named(against: Any) -> dict[str, Any]:
    """One table, a list of paths, or tables by name."""
    if isinstance(against, Mapping):
        return {str(name): table for name, table in against.items()}
    paths = [against] if isinstance(against, str | os.PathLike) else [] if against is None else against
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str | os.PathLike) for path in paths):
        return {"yours": against}
    short = len({Path(path).name for path in paths}) == len(paths)
    return {Path(path).name if short else str(path): path for path in paths}


def scores_for(held: HeldOut, lists: pl.DataFrame, name: str, source: Any) -> Scores:
    """A score for each row of `lists`, the held-out table. Scores that all lie in [0, 1] count as probabilities."""
    given = read_scores(source, held.log.numbering.settings).unique(maintain_order=True)
    twice = given.filter(pl.struct("request", "item").is_duplicated())
    if len(twice):
        request, item = twice.select("request", "item").row(0)
        raise UserError(f"{name} gives item {item!r} of request {request!r} two different scores. Keep one.")

    def found(items: pl.Series) -> pl.Series:
        rows = lists.select("request", item=items)
        return rows.join(given, on=["request", "item"], how="left", maintain_order="left")["score"]

    # A CSV export puts an apostrophe before an id that a spreadsheet would run.
    score = found(lists["item"]).fill_null(found(inert(lists["item"])))
    if score.has_nulls():
        request, item = lists.filter(score.is_null()).select("request", "item").row(0)
        same_lists = lists["request"].is_in(given["request"].implode()).all()
        mend = (
            "Score every row, and keep the ids as text."
            if same_lists
            else "Score every list that --export-lists writes, and repeat its --from, --until and --lists."
        )
        raise UserError(
            f"{name} has no score for {score.null_count():,} of the {len(lists):,} held-out rows, such as "
            f"item {item!r} of request {request!r}. {mend}"
        )
    return Scores(score.to_numpy(), score.to_numpy() if score.is_between(0, 1).all() else None)
