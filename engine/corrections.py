"""What online learning adds to a model's logit, and the numbered checkpoints in which it is published.

A *head* is one model's scores for one route. Each has its own FTRL weights, since a correction means nothing on top
of another head's scores.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..events.catalogue import Catalogue
from ..events.vocabulary import Vocabulary
from ..ranker.calibration import Calibration
from ..ranker.proximal import Learner, Rates
from ..storage.arrays import Array
from ..storage.hashing import hash_texts, mix
from .served import Route, ServedLog

SLOTS = 1 << 20
RESERVED = 64  # the first slots are not hashed: the intercept, and the learner's terms for position
ODD = np.uint64(0x9E3779B97F4A7C15)
# The model's own features that the learner reads too. All are logarithms, so a whole number is a bucket.
DENSE = ("user_item.count", "user_item.since", "user_category.count", "user_category.since", "item.age")
CROSSES = ("user × item", "user × category", "scene × item", "scene × category")
FEATURES = ("intercept", "item", "category", *CROSSES, *DENSE)


class Head(NamedTuple):
    model: str
    route: Route


def slots_of(
    catalogue: Catalogue, users: pl.Series, scenes: pl.Series, request: Array, items: Array, names: Sequence[str],
    features: Array,
) -> Array:  # fmt: skip
    """int32 [candidates, FEATURES]. They are hashed from ids, so they keep their meaning in the next build."""
    item, category = hash_texts(catalogue.items.ids[items]), _hashes(catalogue.categories)[catalogue.category[items]]
    item[items < 0] = 0
    user, scene = hash_texts(users)[request], hash_texts(scenes)[request]
    keys = np.zeros((len(FEATURES), len(items)), np.uint64)
    keys[1:7] = item, category, user * ODD + item, user * ODD + category, scene * ODD + item, scene * ODD + category
    for row, name in enumerate(DENSE, len(FEATURES) - len(DENSE)):
        if name in names:
            keys[row] = np.fmax(np.ceil(features[:, names.index(name)]), -1) + 1  # an unknown value is 0
    hashes = mix((keys * ODD + np.arange(len(FEATURES), dtype=np.uint64)[:, None]).T.ravel())
    slots: Array = (hashes % (SLOTS - RESERVED) + RESERVED).astype(np.int32).reshape(-1, len(FEATURES))
    slots[:, 0] = 0
    return slots


@lru_cache(maxsize=4)
def _hashes(vocabulary: Vocabulary) -> Array:
    return np.append(hash_texts(vocabulary.ids), np.uint64(0))


def logits_of(scores: Array) -> Array:
    scores = np.clip(scores.astype(np.float64), 1e-14, 1 - 1e-14)
    return np.asarray(np.log(scores / (1 - scores)))


@dataclass(frozen=True, eq=False)
class Checkpoint:
    number: int = 0
    state: Array = field(default_factory=lambda: np.zeros((SLOTS, 2), np.float32))  # FTRL's z and n
    standing: dict[str, Any] = field(default_factory=dict)  # the rates, and how well it has done

    def corrected(self, scores: Array, slots: Array) -> Array:
        learner = Learner(self.state, Rates(*self.standing["rates"]))
        return Calibration(1, 0).probabilities(learner.logits(slots, logits_of(scores)))


class Checkpoints:
    """A checkpoint holds the slots that changed since its head's last one. Now and then one is whole."""

    def __init__(self, served: ServedLog) -> None:
        self.database = served.database
        self._held: dict[Head, Checkpoint] = {}

    def counting(self, head: Head) -> Checkpoint | None:
        """The head's newest checkpoint, unless the model alone has been doing as well."""
        number, counts = self._newest(head)
        return self._follow(head, number) if counts else None

    def newest(self, head: Head) -> Checkpoint:
        return self._follow(head, self._newest(head)[0])

    def read(self, head: Head, number: int, older: Checkpoint | None = None) -> Checkpoint:
        older = older if older and older.number <= number else Checkpoint()
        rows = self.database.query(
            "SELECT standing, slots, state FROM checkpoints WHERE model = ?1 AND route = ?2 AND number <= ?3 AND"
            " number >= max(?4, (SELECT max(number) FROM checkpoints WHERE model = ?1 AND route = ?2 AND number <= ?3"
            " AND whole)) ORDER BY number",
            [*head, number, older.number + 1],
        )
        if not rows:
            return older
        state = older.state.copy()
        for _, slots, sums in rows:
            state[np.frombuffer(slots, "<i4")] = np.frombuffer(sums, "<f4").reshape(-1, 2)
        return Checkpoint(number, state, json.loads(rows[-1][0]))

    def publish(self, head: Head, state: Array, changed: Array, standing: dict[str, Any], counts: bool) -> int:
        """The caller holds the learner's lock, and a transaction."""
        [(since_whole,)] = self.database.query(
            "SELECT total(length(slots)) / 4 FROM checkpoints WHERE model = ?1 AND route = ?2 AND number >="
            " (SELECT max(number) FROM checkpoints WHERE model = ?1 AND route = ?2 AND whole)",
            head,
        )
        used = np.flatnonzero(state[:, 1])
        whole = not since_whole or since_whole > 4 * len(used)  # so reading and storing both stay linear
        slots = used if whole else changed
        blobs = slots.astype("<i4").tobytes(), state[slots].astype("<f4").tobytes()
        insert = "INSERT INTO checkpoints VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING number"
        return int(self.database.query(insert, [*head, whole, counts, json.dumps(standing), *blobs])[0][0])

    def prune(self, models: Sequence[str]) -> None:
        """Keep what the retained lists name, and the newest of each of these models' heads."""
        for head in self.heads():
            if head.model not in models:
                self.database.query("DELETE FROM checkpoints WHERE model = ? AND route = ?", head)
                continue
            # A request that is under way may yet log the checkpoint before the newest.
            self.database.query(
                "DELETE FROM checkpoints WHERE model = ?1 AND route = ?2 AND number < (SELECT max(number) FROM"
                " checkpoints WHERE model = ?1 AND route = ?2 AND whole AND number < ?3 AND number <="
                " coalesce((SELECT min(checkpoint) FROM lists WHERE model = ?1 AND route = ?2"
                " AND checkpoint IS NOT NULL), ?3))",
                [*head, self._newest(head)[0]],
            )

    def heads(self) -> list[Head]:
        return [Head(*row) for row in self.database.query("SELECT DISTINCT model, route FROM checkpoints")]

    def standings(self) -> list[dict[str, Any]]:
        """For each head: its newest checkpoint, whether that counts, and the running log losses."""
        rows = self.database.query(
            "SELECT model, route, number, counts, standing FROM checkpoints"
            " WHERE number IN (SELECT max(number) FROM checkpoints GROUP BY model, route) ORDER BY number"
        )
        return [
            {"model": model, "route": route, "checkpoint": number, "counts": bool(counts)}
            | {name: json.loads(standing)[name] for name in ("labels", "log_loss")}
            for model, route, number, counts, standing in rows
        ]

    def _newest(self, head: Head) -> tuple[int, bool]:
        query = "SELECT number, counts FROM checkpoints WHERE model = ? AND route = ? ORDER BY number DESC LIMIT 1"
        return next(iter(self.database.query(query, head)), (0, False))

    def _follow(self, head: Head, number: int) -> Checkpoint:
        held = self._held.get(head)
        if held is None or held.number != number:
            held = self.read(head, number, held)
            self._held = dict([*self._held.items(), (head, held)][-8:])
        return held
