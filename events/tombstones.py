"""Forgotten users, known only by a salted hash, so that a later export does not bring them back."""

import json
from collections.abc import Iterable
from hashlib import blake2b

import polars as pl

from .database import Database


def digests(database: Database, users: Iterable[str]) -> list[str]:
    [(salt,)] = database.query("SELECT salt FROM state")
    return [blake2b(user.encode(), digest_size=16, salt=salt).hexdigest() for user in users]


def has_forgotten(database: Database) -> bool:
    return bool(database.query("SELECT 1 FROM forgotten LIMIT 1"))


def is_forgotten(database: Database, users: pl.Series) -> pl.Series:
    """For each of `users`, whether they were forgotten."""
    if not has_forgotten(database):
        return pl.repeat(False, len(users), eager=True)
    distinct = users.drop_nulls().unique()
    hashes = json.dumps(digests(database, distinct))
    found = database.query("SELECT key FROM json_each(?) WHERE value IN (SELECT digest FROM forgotten)", [hashes])
    return users.is_in(distinct.gather([position for (position,) in found]).implode()).fill_null(False)
