"""From users' tables to a sealed input, a batch at a time. Nothing here changes what the store holds."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ..storage.errors import UserError
from ..storage.progress import say
from . import limits, set_aside
from .account import Account, TableAccount
from .duplicates import repeated_files, repeated_ids, split_off_repeats
from .inputs import SET_ASIDE, Input, Part, divide, scan_events, seal, write_part
from .reading.names import check_choices, plain
from .reading.options import ReadOptions
from .reading.rows import Rows, TableReader
from .reading.source import BATCH_ROWS, Source, ahead
from .requests import format_time
from .schema import ACTION_NAMES, Action
from .store import EventStore


def stage(
    store: EventStore,
    folder: Path,
    tables: Mapping[str, Sequence[Source]],
    options: Mapping[str, ReadOptions],
    features: Sequence[str],
) -> tuple[Input, Account]:
    """Read `tables` (events, items, users) into the empty `folder`, or refuse them all."""
    account = Account()
    parts: list[Part] = []
    for kind in sorted(tables, reverse=True):  # events last, so that a fault in a small file shows at once
        check_choices(options[kind].columns)
        reader = TableReader(kind, tables[kind], options[kind], store.settings.time_zone)
        account.tables[kind] = TableAccount(files=len(tables[kind]))
        take = _take_events if kind == "events" else _take_upserts
        parts += take(store, folder, reader, account)
    account.tables = {kind: account.tables[kind] for kind in tables}
    account.features = [_feature(name, store, parts) for name in features]
    names = [source.name for sources in tables.values() for source in sources]
    draft = Input(folder, time.time_ns() // 1000, names, parts, account.features, account.set_aside)
    seal(draft)
    if "events" in tables:
        _describe_events(store, draft, account)
    return draft, account


def _good_rows(store: EventStore, folder: Path, reader: TableReader, account: Account) -> Iterator[Rows]:
    """Yield the good rows, set the bad ones aside, and refuse a table that is mostly bad."""
    table = account.tables[reader.kind]
    reasons: Counter[str] = Counter()
    complaints: dict[str, str] = {}
    for rows in ahead(iter(reader)):
        good, bad = rows.good, rows.bad
        size = good.height + bad.height + rows.ignored
        if "user" in good and store.has_forgotten():
            good = good.filter(~store.is_forgotten(good["user"]))
            bad = set_aside.without_users(bad, store.is_forgotten)
        if bad.height:
            set_aside.add_rows(folder / SET_ASIDE, bad)
            for (reason,), alike in bad.group_by("reason", maintain_order=True):
                reasons[reason] += alike.height
                complaints.setdefault(reason, reader.complaint(rows.source, alike))
        if (table.rows + size) // (10 * BATCH_ROWS) > table.rows // (10 * BATCH_ROWS):
            say(f"Read {table.rows + size:,} rows")
        table.rows += size
        table.ignored += rows.ignored
        table.forgotten += size - rows.ignored - good.height - bad.height
        yield replace(rows, good=good)
    if not table.rows:
        name = reader.files[0].source.name if reader.files else f"the list of {reader.kind}"
        raise UserError(f"There are no rows in {name}, so nothing was stored. Name a file that has some.")
    if reasons.total() * 2 > table.rows - table.ignored:
        [(reason, _)] = reasons.most_common(1)
        raise UserError(
            f"{reasons.total():,} of {table.rows:,} rows are bad, so nothing was stored. {complaints[reason]}"
        )
    table.set_aside = dict(reasons.most_common())
    table.columns, table.other_columns = reader.described(), list(reader.unused)


def _take_upserts(store: EventStore, folder: Path, reader: TableReader, account: Account) -> list[Part]:
    table, key = account.tables[reader.kind], reader.schema.names()[0]
    runs: list[list[pl.DataFrame]] = []  # of frames with the same columns
    for rows in _good_rows(store, folder, reader, account):
        frames = [rows.good]
        if rows.source.sparse:  # a null is an absent key, which keeps its value
            merged = rows.good.group_by(key, maintain_order=True).agg(pl.all().drop_nulls().last())
            alike = merged.group_by(pl.concat_list(pl.all().is_null()).alias(" absent"), maintain_order=True)
            frames = [group.select(name for name in group.columns if group[name][0] is not None) for _, group in alike]
        table.repeated += rows.good.height
        for frame in frames:
            if not runs or runs[-1][0].columns != frame.columns:
                runs.append([])
            runs[-1].append(frame)
    patches = [pl.concat(run).unique(key, keep="last", maintain_order=True) for run in runs]
    table.stored = pl.concat(patch[key] for patch in patches).n_unique() if patches else 0
    table.repeated -= table.stored
    return [part for patch in patches for part in write_part(folder, reader.kind, patch)]


def _take_events(store: EventStore, folder: Path, reader: TableReader, account: Account) -> list[Part]:
    parts: list[Part] = []
    waiting: list[pl.DataFrame] = []
    sizes = {id(file.source): 0 for file in reader.files}
    for rows in _good_rows(store, folder, reader, account):
        sizes[id(rows.source)] += rows.good.height
        if waiting and (waiting[0].columns != rows.good.columns or sum(map(len, waiting)) >= BATCH_ROWS // 2):
            parts += write_part(folder, "events", pl.concat(waiting))
            waiting = []
        waiting.append(rows.good)
    parts += write_part(folder, "events", pl.concat(waiting))

    twice = np.zeros(sum(sizes.values()), bool)
    if any("event_id" in part.columns for part in parts):
        twice[repeated_ids(scan_events(parts))] = True
    if len(sizes) > 1 and parts:
        file_of_row = np.repeat(np.arange(len(sizes), dtype=np.int32), list(sizes.values()))
        is_piece = np.array([file.source.piece for file in reader.files])
        twice[repeated_files(scan_events(parts), file_of_row, is_piece)] = True
    parts = split_off_repeats(divide(parts, twice, None), store.parts(), store.database)
    table = account.tables["events"]
    table.stored = sum(part.rows for part in parts if part.kind == "events")
    table.repeated = len(twice) - table.stored
    return parts


def _feature(name: str, store: EventStore, parts: Sequence[Part]) -> str:
    """A `--feature` name, spelled as its table spells the column."""
    kind, _, column = name.partition(".")
    kind = plain(kind)
    if kind not in ("items", "users"):
        raise UserError(f"--feature {name}: name a column of items or users, as in --feature users.age.")
    stored = store.items() if kind == "items" else store.users()
    columns = [*stored.columns[1:], *(one for part in parts if part.kind == kind for one in part.columns[1:])]
    for one in columns:
        if plain(one) == plain(column):
            return f"{kind}.{one}"
    listed = ", ".join(dict.fromkeys(columns))
    raise UserError(f"--feature {name}: the {kind} have no column {column!r}. Name one of: {listed}.")


def _describe_events(store: EventStore, draft: Input, account: Account) -> None:
    parts = draft.of("events") + draft.of("repeats")
    if not parts:
        return
    events, zone = scan_events(parts), store.settings.time_zone
    actions = events.group_by("action").agg(pl.len(), best=pl.max("rating")).sort("action").collect(engine="streaming")
    account.actions = {ACTION_NAMES[action]: count for action, count, _ in actions.iter_rows()}
    account.first_time = format_time(min(part.first_time for part in parts), zone)
    account.last_time = format_time(max(part.last_time for part in parts), zone)

    def distinct(name: str) -> int:
        ids = pl.concat([draft.tally(name).select(name), scan_events(draft.of("repeats")).select(name).drop_nulls()])
        return int((ids.unique() if draft.of("repeats") else ids).select(pl.len()).collect(engine="streaming").item())

    account.users, account.items = distinct("user"), distinct("item")
    for name in ("user", "item"):
        rounded = draft.tally(name).head(10_000).filter(pl.col(name).str.contains(r"^\d[.,]\d+E\+\d\d$")).collect()
        for example in rounded[name].head(1):
            account.notes.append(
                f"The {name} id {example} looks like a long number that a spreadsheet rounded, so different ids may"
                " have become one. If so, undo this with `glsm inputs remove` and export the ids as text."
            )
    for best in actions.filter(pl.col("action") == int(Action.REVIEW))["best"].drop_nulls():
        if best <= 1 or best > 5:
            account.notes.append(
                f"Ratings go up to {best:g}, and those of {store.settings.low_rating:g} or less count as negative."
                " For another scale, set events.low_rating in glsm.toml."
            )


def check_crowds(draft: Input, users: pl.DataFrame) -> None:
    """Refuse an id that stands for many people, unless it is marked as excluded."""
    crowds = draft.tally("user").filter(pl.col("events") > limits.MAX_EVENTS_OF_USER).collect()
    for user, events in crowds.join(users.filter("excluded"), on="user", how="anti").iter_rows():
        raise UserError(
            f"The user {user[:60]!r} has {events:,} events, over the limit of {limits.MAX_EVENTS_OF_USER:,}, so nothing"
            " was stored. If that id stands for many people, mark it `excluded` in a --users file."
        )
