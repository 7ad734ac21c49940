"""What a model reads: the candidates' features, and the histories as tokens. Ids are still in the log's numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ..events.catalogue import Catalogue, on_globe
from ..events.log import Events
from ..events.moments import Moments
from ..events.schema import SECOND, Action
from ..retrieval.build import Build
from ..retrieval.expansion import Expansion
from ..retrieval.history import Nodes, retrieve_history
from ..retrieval.places import PLACES
from ..retrieval.settings import RetrievalSettings
from ..retrieval.statistics import STATISTICS
from ..storage.arrays import Array, groups_of, joined_offsets
from ..storage.compiled import kernel
from .counters import SCANNED_EVENTS
from .features import Block, Scope, candidate_features, request_features
from .named import Named, labels
from .settings import RankerSettings

AGE_BUCKETS = 24
NEAR_KM = 1.0
_IMPRESSION = int(Action.IMPRESSION)


class Tokens(NamedTuple):
    """Groups of history entries with their side information (eq. 5)."""

    offsets: Array
    item: Array  # UNKNOWN if the build has seen nobody choose it, as for a new item in serving
    category: Array
    action: Array
    age: Array  # eq. 6
    tag: Array  # in the pool, the centers that reach it; in short-term history, its scene


@dataclass(frozen=True)
class Inputs:
    # For each request:
    offsets: Array
    request_names: tuple[str, ...]
    request_features: Array
    scene: Array
    profile: pl.DataFrame  # the device and the user's named labels, as text
    pool: Tokens
    recent: Tokens  # oldest first
    # For each candidate:
    item: Array
    seen: Array  # whether its id may be used
    names: tuple[str, ...]
    features: Array
    nearest: Array
    own: Tokens

    def __len__(self) -> int:
        return len(self.scene)


@dataclass(frozen=True)
class Featurizer:
    """How requests become inputs. A model keeps the one that it was trained with."""

    retrieval: RetrievalSettings
    settings: RankerSettings
    named: Named

    def inputs(
        self, build: Build, catalogue: Catalogue, moments: Moments, offsets: Array, items: Array, found: Expansion
    ) -> Inputs:
        """Request r's candidates are `items[offsets[r]:offsets[r + 1]]`, and row r of `found` is its graph."""
        targets = build.vector_rows(items, catalogue.category)
        history = retrieve_history(found, offsets, items, targets, build.vectors, catalogue.category, self.retrieval)
        recent_offsets, recent = _latest(moments.events, moments.start, moments.end, self.settings.short_term)
        scope = Scope(build, catalogue, moments, offsets, items, history, recent_offsets, recent, self.named)
        events, asked = moments.events.take(recent), groups_of(recent_offsets)
        scene, scenes = moments.scene * 3, events.scene * 3
        if self.settings.scene_by_place and scope.places is not None:
            scene += _whereabouts(scope.places, scope.places[:, PLACES.index("current")])
            where = np.where(np.isnan(events.place), catalogue.place[events.item], events.place)
            scenes += _whereabouts(scope.places[asked], on_globe(where))

        def seen(items: Array) -> Array:
            return np.asarray(build.stats.item[scope.built_items(items), STATISTICS.index("users")] > 0)

        def tokens(nodes: Nodes, request: Array, tag: Array) -> Tokens:
            seconds = np.maximum((moments.time[request] - nodes.last_time) / SECOND, 1)
            age = np.minimum(np.log(seconds), AGE_BUCKETS - 1).astype(np.int8)
            item = np.where(seen(nodes.item), nodes.item, np.int32(-1))
            return Tokens(nodes.offsets, item, catalogue.category[nodes.item], nodes.action, age, tag)

        pool, own = history.pool, history.own
        profile = [labels(moments.profile, name).alias(f"users.{name}") for name in self.named.user_labels]
        return Inputs(
            offsets,
            *_matrix(request_features(scope)),
            scene,
            pl.DataFrame([pl.Series("device", moments.device.tolist(), pl.String), *profile]),
            tokens(pool, groups_of(pool.offsets), history.reach),
            tokens(Nodes(recent_offsets, events.item, events.strength, events.time, events.action), asked, scenes),
            items,
            seen(items),
            *_matrix(candidate_features(scope)),
            history.nearest,
            tokens(own, scope.request[groups_of(own.offsets)], np.zeros(len(own.item), np.int8)),
        )


def _whereabouts(places: Array, points: Array) -> Array:
    """1 at home, 2 at work, 0 elsewhere. Three times a scene's number, plus this, names both."""
    home, work = (np.linalg.norm(places[:, PLACES.index(name)] - points, axis=1) < NEAR_KM for name in ("home", "work"))
    return np.where(home, 1, 2 * work).astype(np.int32)


def _matrix(blocks: Iterable[Block]) -> tuple[tuple[str, ...], Array]:
    prefixes, names, values = zip(*blocks, strict=True)
    return _columns(prefixes, tuple(map(tuple, names))), np.concatenate(values, axis=1, dtype=np.float32)


@lru_cache(maxsize=32)
def _columns(prefixes: tuple[str, ...], names: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    return tuple(f"{prefix}.{name}" for prefix, block in zip(prefixes, names, strict=True) for name in block)


@kernel
def _latest(events: Events, start: Array, end: Array, most: int) -> tuple[Array, Array]:
    """The last `most` actions of each span, oldest first. An impression is not the user's action."""
    offsets, rows = np.zeros(len(start) + 1, np.int64), np.empty(len(start) * most, np.int64)
    for r in range(len(start)):
        first, found = end[r], 0
        while found < most and first > max(start[r], end[r] - SCANNED_EVENTS):
            first -= 1
            found += events.action[first] != _IMPRESSION
        offsets[r + 1] = offsets[r]
        for e in range(first, end[r]):
            if events.action[e] != _IMPRESSION:
                rows[offsets[r + 1]] = e
                offsets[r + 1] += 1
    return offsets, rows[: offsets[-1]]


def joined(parts: Sequence[Inputs]) -> Inputs:
    """Inputs of one catalogue, one after another."""

    def join(name: str, values: Sequence[Any]) -> Any:
        if isinstance(values[0], Tokens):
            return Tokens(*map(join, Tokens._fields, zip(*values, strict=True)))
        if name == "offsets":
            return joined_offsets(values)
        if isinstance(values[0], tuple):
            return values[0]
        return pl.concat(values) if name == "profile" else np.concatenate(values)

    return Inputs(*(join(field.name, [getattr(part, field.name) for part in parts]) for field in fields(Inputs)))
