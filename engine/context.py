"""The context of a request: one object for flags, file columns, keyword arguments and JSON fields."""

from datetime import datetime
from typing import Any, TypedDict

import polars as pl

from ..events.requests import format_time, parse_time
from ..events.schema import EVENTS
from ..storage.errors import UserError

COLUMNS = pl.Schema(
    {name: EVENTS[name] for name in ("user", "time", "scene", "lat", "lon", "region", "query", "device")}
)
_NULLS = {name: pl.Series(name, [None], kind) for name, kind in COLUMNS.items()}


class Context(TypedDict, total=False):
    time: str | datetime | int | float | None
    scene: str | None
    lat: float | None
    lon: float | None
    region: str | None
    query: str | None
    device: str | None


def as_id(value: object) -> str:
    return str(value).strip()


def request_row(user: object, context: Context, zone: str) -> pl.DataFrame:
    """One request as a row of `COLUMNS`."""
    return request_frame(request_fields(user, context, zone))


def request_frame(fields: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(
        [_NULLS[name] if value is None else pl.Series(name, [value], COLUMNS[name]) for name, value in fields.items()]
    )


def request_fields(user: object, context: Context, zone: str) -> dict[str, Any]:
    """One request's checked value, or None, for each of `COLUMNS`."""
    row: dict[str, Any] = {name: value for name, value in context.items() if value is not None}
    if unknown := set(row) - set(Context.__annotations__):
        raise UserError(f"{min(unknown)!r} is not part of the context: {', '.join(Context.__annotations__)}.")
    if ("lat" in row) != ("lon" in row):
        raise UserError("A place needs both lat and lon.")
    for name, value in row.items():
        if name == "time":
            row[name] = parse_time(value, zone)
        elif name in ("lat", "lon"):
            limit = 90 if name == "lat" else 180
            if not (isinstance(value, int | float) and abs(value) <= limit):
                raise UserError(f"{name} is a number from -{limit} to {limit}, not {value!r}.")
            row[name] = float(value)
        else:
            row[name] = as_id(value) or None
    row["user"] = as_id(user)
    return {name: row.get(name) for name in _NULLS}


def request_rows(table: pl.DataFrame, context: Context, zone: str) -> pl.DataFrame:
    """A table of requests with every one of `COLUMNS`. `context` stands in for what the table does not give."""
    defaults = request_fields("", context, zone)
    given = {name: pl.lit(defaults[name], kind).alias(name) for name, kind in COLUMNS.items()}
    return table.select(pl.col(name).fill_null(value) if name in table else value for name, value in given.items())


def echo(request: pl.DataFrame, time: int, scene: str, zone: str) -> dict[str, Any]:
    """The context as it was resolved, for an answer."""
    given = dict(zip(request.columns, request.row(0), strict=True))
    del given["user"]
    return given | {"time": format_time(time, zone), "scene": scene}
