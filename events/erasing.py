"""Taking things out of the store. Inputs are written anew, and one transaction swaps them in."""

import json
import shutil
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ..storage.errors import UserError
from . import set_aside
from .duplicates import split_off_repeats
from .inputs import SET_ASIDE, Input, Part, seal, write_part
from .store import EventStore
from .tombstones import digests


@dataclass(frozen=True)
class Erased:
    events: int
    profiles: int
    set_aside: int
    unknown: list[str]  # the users of whom the store had no event or profile


def remove_input(store: EventStore, number: int) -> Input:
    """Leave the store as if the input had never been ingested: what later inputs repeated of it becomes theirs."""
    inputs = {one.id: one for one in store.inputs()}
    if number not in inputs:
        raise UserError(f"There is no input {number}. `glsm inputs list` shows their ids.")
    removed = inputs.pop(number)
    with store.drafting():
        known: list[Part] = []
        rewritten = []
        for one in inputs.values():
            if one.id > number and one.of("repeats") and removed.of("events"):
                folder = store.new_folder()
                events = [
                    replace(_copied(part, folder), kind="events") for part in one.of("events") + one.of("repeats")
                ]
                tables = [_copied(part, folder) for part in one.of("items") + one.of("users")]
                if one.set_aside:
                    shutil.copyfile(one.folder / SET_ASIDE, folder / SET_ASIDE)
                one = replace(one, folder=folder, parts=tables + split_off_repeats(events, known, store.database))
                seal(one)
                rewritten.append(one)
            known += one.of("events")
        with store.database.transaction() as connection:
            connection.execute("DELETE FROM inputs WHERE id = ?", [number])
            _swap(store, connection, rewritten)
    return removed


def erase_users(store: EventStore, users: Sequence[str]) -> Erased:
    """Erase the users' events, profiles and set-aside rows, and keep out any that arrive later."""
    gone = pl.Series(users, dtype=pl.String).implode()
    listed = [json.dumps(list(users))]
    rows = {"events": 0, "repeats": 0, "users": 0}
    found: dict[str, set[str]] = {kind: set() for kind in rows}
    bad_rows = 0
    with store.drafting():
        rewritten = []
        for one in store.inputs():
            held = {part.path: _rows_of(part, gone) for part in one.parts if part.kind != "items"}
            bad = set_aside.read_rows(one.folder / SET_ASIDE)
            kept = set_aside.without_users(bad, lambda ids: ids.is_in(gone).fill_null(False))
            if kept.height == bad.height and not any(len(ids) for ids in held.values()):
                continue
            folder = store.new_folder()
            parts = []
            for part in one.parts:
                if len(ids := held.get(part.path, ())):
                    rows[part.kind] += len(ids)
                    found[part.kind].update(ids)
                    parts += write_part(folder, part.kind, part.read().filter(~pl.col("user").is_in(gone)))
                else:
                    parts.append(_copied(part, folder))
            if kept.height:
                set_aside.add_rows(folder / SET_ASIDE, kept)
            bad_rows += bad.height - kept.height
            rewritten.append(replace(one, folder=folder, parts=parts, set_aside=kept.height))
            seal(rewritten[-1])
        with store.database.transaction() as connection:
            hashes = [[digest] for digest in digests(store.database, users)]
            connection.executemany("INSERT OR IGNORE INTO forgotten VALUES (?)", hashes)
            among = "IN (SELECT value FROM json_each(?))"
            live = store.database.query(f"DELETE FROM live WHERE user {among} RETURNING user", listed)
            cells = store.database.query(f"DELETE FROM cells WHERE kind = 'users' AND id {among} RETURNING id", listed)
            if rewritten or live or cells:
                _swap(store, connection, rewritten)
    store.database.scrub()
    profiles = found["users"] | {user for (user,) in cells}
    known = profiles | found["events"] | {user for (user,) in live}
    return Erased(rows["events"] + len(live), len(profiles), bad_rows, [user for user in users if user not in known])


def _rows_of(part: Part, users: pl.Series) -> list[str]:
    """The user of each of the part's rows that belongs to one of `users`."""
    return part.read(["user"]).filter(pl.col("user").is_in(users))["user"].to_list()


def _copied(part: Part, folder: Path) -> Part:
    return replace(part, path=shutil.copyfile(part.path, folder / part.path.name))


def _swap(store: EventStore, connection: sqlite3.Connection, rewritten: Sequence[Input]) -> None:
    connection.executemany(
        "UPDATE inputs SET folder = ? WHERE id = ?", [(one.folder.name, one.id) for one in rewritten]
    )
    connection.execute("UPDATE state SET erasures = erasures + 1, tables = tables + 1")
    store.list_inputs(connection)
