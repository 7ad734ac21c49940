"""Tables of requests, and single times, read as events are."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from ..storage.errors import UserError
from .reading.locating import locate
from .reading.options import ReadOptions
from .reading.records import written
from .reading.rows import TableReader
from .reading.times import TimeReader
from .settings import EventSettings

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
CONTEXT = ("time", "scene", "lat", "lon", "region", "query", "device")


def read_requests(
    source: Any, required: Sequence[str], settings: EventSettings, options: ReadOptions | None = None
) -> pl.DataFrame:
    """The `required` ids and any context, one row for each row of `source`. A bad row is an error."""
    options = options or ReadOptions()
    table = TableReader(
        "requests", locate(source, "requests", options), options, settings.time_zone, required
    ).read_all()
    return table.select(*required, *(name for name in CONTEXT if name in table and name not in required))


def read_scores(source: Any, settings: EventSettings) -> pl.DataFrame:
    """Another system's `request`, `item` and `score`. A bad row is an error."""
    options, required = ReadOptions(), ("request", "item", "score")
    return TableReader("scores", locate(source, "scores", options), options, settings.time_zone, required).read_all()


def parse_time(value: str | datetime | int | float, zone: str) -> int:
    """Microseconds since 1970, from any spelling that a file may use."""
    if isinstance(value, datetime):
        return (value.replace(tzinfo=value.tzinfo or ZoneInfo(zone)) - EPOCH) // MICROSECOND
    try:
        cells = pl.Series([written(value)], dtype=pl.String)
        time: int | None = TimeReader("time", lambda: [cells], zone, None).read(cells)[0]
    except (UserError, UnicodeError, TypeError):  # the reader's mend is a flag that only `ingest` has
        time = None
    if time is None:
        raise UserError(f"Cannot read {str(value)[:60]!r} as a time. Write it like 2024-03-31T12:30:00+08:00.")
    return time


def format_time(micros: int, zone: str) -> str:
    return (EPOCH + int(micros) * MICROSECOND).astimezone(ZoneInfo(zone)).isoformat()
