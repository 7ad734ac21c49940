"""What one ingest stored: an immutable folder of Parquet parts."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl

from ..storage.arrays import Array
from ..storage.atomic import sync
from ..storage.manifest import read_manifest, write_manifest
from .schema import EVENTS

KIND, FORMAT = "input", 1
SET_ASIDE = "set-aside.csv"


@dataclass(frozen=True)
class Part:
    """One Parquet file, small enough to hold in memory.

    Its kind is `events`, `items`, `users`, or `repeats`: events that the store already had, which take the place of
    their twins if the input that brought those is removed.
    """

    kind: str
    path: Path
    rows: int
    columns: list[str]
    first_time: int = 0
    last_time: int = 0

    def read(self, columns: list[str] | None = None) -> pl.DataFrame:
        return pl.read_parquet(self.path, columns=columns, glob=False, hive_partitioning=False)


@dataclass(frozen=True)
class Input:
    folder: Path
    ingested: int  # when
    sources: list[str]
    parts: list[Part] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    set_aside: int = 0
    id: int = 0
    revision: int = 0  # its place among the changes to items and users

    def of(self, kind: str) -> list[Part]:
        return [part for part in self.parts if part.kind == kind]

    def rows(self, kind: str) -> int:
        return sum(part.rows for part in self.of(kind))

    def tally(self, column: str) -> pl.LazyFrame:
        """Each `user` or `item` of the events, with its number of `events`."""
        return pl.scan_parquet(self.folder / f"tally-{column}.parquet", glob=False, hive_partitioning=False)


def write_part(folder: Path, kind: str, frame: pl.DataFrame) -> list[Part]:
    """Write `frame` as a new part, unless it is empty."""
    if frame.is_empty():
        return []
    path = folder / f"part-{uuid4().hex[:12]}.parquet"
    frame.write_parquet(path, compression="lz4")
    span = frame.select(first=pl.min("time"), last=pl.max("time")).row(0) if kind in ("events", "repeats") else ()
    return [Part(kind, path, frame.height, frame.columns, *span)]


def divide(parts: Sequence[Part], leaving: Array, to: str | None) -> list[Part]:
    """Move the `leaving` rows of unsealed parts to parts of the kind `to`, or drop them."""
    divided, start = [], 0
    for part in parts:
        leaves = leaving[start : start + part.rows]
        start += part.rows
        if not leaves.any():
            divided.append(part)
        elif to and leaves.all():
            divided.append(replace(part, kind=to))
        else:
            frame = part.read()
            divided += write_part(part.path.parent, part.kind, frame.filter(~leaves))
            divided += write_part(part.path.parent, to, frame.filter(leaves)) if to else []
            part.path.unlink()
    return divided


def scan_events(parts: Iterable[Part]) -> pl.LazyFrame:
    paths = [part.path for part in parts]
    if not paths:
        return pl.LazyFrame(schema=EVENTS)
    return pl.scan_parquet(paths, schema=EVENTS, missing_columns="insert", glob=False, hive_partitioning=False)


def overlapping(parts: Sequence[Part], first: int, last: int) -> list[Part]:
    return [part for part in parts if part.first_time <= last and part.last_time >= first]


def seal(draft: Input) -> None:
    """Finish an input's folder, and flush it to disk."""
    for column in ("user", "item"):
        tally = scan_events(draft.of("events")).group_by(column).len("events").drop_nulls()
        tally.sink_parquet(draft.folder / f"tally-{column}.parquet", compression="lz4")
    fields: dict[str, Any] = {name: getattr(draft, name) for name in ("ingested", "sources", "features", "set_aside")}
    fields["parts"] = [asdict(part) | {"path": part.path.name} for part in draft.parts]
    write_manifest(draft.folder, KIND, FORMAT, fields)
    for path in [*draft.folder.iterdir(), draft.folder, draft.folder.parent]:
        sync(path)


def load_input(folder: Path, number: int, revision: int) -> Input:
    fields = read_manifest(folder, KIND, FORMAT)
    parts = [Part(**part | {"path": folder / part["path"]}) for part in fields["parts"]]
    return Input(
        folder, fields["ingested"], fields["sources"], parts, fields["features"], fields["set_aside"], number, revision
    )
