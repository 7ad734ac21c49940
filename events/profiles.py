"""The items and users tables, folded from their upserts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from .inputs import Input
from .reading.names import plain
from .schema import ITEMS, USERS

SCHEMAS = {"items": ITEMS, "users": USERS}
Cell = tuple[int, str, str, Any]  # a value set by a live call: revision, column, id, value

# Leading zeros and very long digit strings mark codes, which must stay text.
NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"


def patches(kind: str, inputs: Sequence[Input], cells: Sequence[Cell]) -> Iterator[pl.DataFrame]:
    """The upserts of files and of live calls, in the order in which they were made."""
    waiting = sorted(cells, key=lambda cell: cell[0])
    for one in inputs:
        if one.of(kind):
            earlier = [cell for cell in waiting if cell[0] < one.revision]
            waiting = waiting[len(earlier) :]
            yield from _columns(SCHEMAS[kind], earlier)
            yield from (part.read() for part in one.of(kind))
    yield from _columns(SCHEMAS[kind], waiting)


def _columns(schema: pl.Schema, cells: Sequence[Cell]) -> Iterator[pl.DataFrame]:
    """One upsert for each column, with each id's last value, under the column's first spelling."""
    columns: dict[str, tuple[str, dict[str, Any]]] = {}
    for _, name, key, value in cells:
        columns.setdefault(plain(name), (name, {}))[1][key] = value
    for name, values in columns.values():
        patch = pl.DataFrame({schema.names()[0]: list(values)})
        column = pl.Series(name, list(values.values())).cast(schema.get(name, pl.String))
        yield patch.with_columns(column) if name else patch


def fold(table: pl.DataFrame, upserts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Apply upserts, each with one row an id. A column that one lacks keeps its value; a null in one clears it."""
    key = table.columns[0]
    for patch in upserts:
        spelled = {plain(name): name for name in table.columns}
        for name in patch.columns:
            if name not in table and spelled.get(plain(name), name) not in patch:
                patch = patch.rename({name: spelled[plain(name)]})
        table = pl.concat([table, patch.clear()], how="diagonal")
        added = patch.join(table.select(key), on=key, how="anti", maintain_order="left")
        if added.height < patch.height and patch.width > 1:
            table = table.update(patch, on=key, include_nulls=True)
        table = pl.concat([table, added], how="diagonal")
    return table


def typed(kind: str, table: pl.DataFrame) -> pl.DataFrame:
    """Give the user's own columns, which are stored as text, the type that all their values have."""
    return table.with_columns(_typed(table[name]) for name in table.columns if name not in SCHEMAS[kind])


def _typed(text: pl.Series) -> pl.Series:
    values = text.drop_nulls().unique()
    if values.is_empty():
        return text
    if values.str.contains(NUMBER).all():
        numbers = text.cast(pl.Float64)
        return numbers.cast(pl.Int64) if (numbers == numbers.floor()).all() else numbers
    if values.str.contains("(?i)^(true|false)$").all():
        return text.str.to_lowercase() == "true"
    return text
