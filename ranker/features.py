"""The dense features of a request and its candidates. Training and serving both compute them here.

A model sees a build's similarities and statistics, never its vectors, so a new build cannot move the ground.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..events.catalogue import Catalogue, on_globe
from ..events.moments import Moments
from ..events.schema import SECOND
from ..retrieval.build import Build
from ..retrieval.history import History, Nodes
from ..retrieval.places import PLACES, user_places
from ..retrieval.statistics import STATISTICS
from ..retrieval.totals import DAY_PARTS
from ..storage.arrays import Array, groups_of, offsets_of
from .closeness import NEARNESS, SIMILARITIES, Members, nearness, similarities
from .counters import PAIR_COLUMNS, USER_COLUMNS, pair_counters, user_counters
from .named import Named, item_codes, item_quantities, quantities

Block = tuple[str, Sequence[str], Array]  # a prefix, column names, and their values
AGES = [STATISTICS.index(name) for name in ("age", "idle")] + [STATISTICS.index("shown_idle")]


@dataclass(frozen=True)
class Scope:
    """All that features may look at."""

    build: Build
    catalogue: Catalogue
    moments: Moments
    offsets: Array
    items: Array
    history: History
    recent_offsets: Array
    recent: Array  # each request's short-term history, as rows of `moments.events`
    named: Named

    @cached_property
    def request(self) -> Array:
        return groups_of(self.offsets)

    @property
    def gap(self) -> int:
        return self.build.log.numbering.settings.visit_gap

    @cached_property
    def staleness(self) -> Array:
        """Seconds from the build's end to each request."""
        seconds: Array = np.maximum(self.moments.time - self.build.end, 0) / SECOND
        return seconds

    @cached_property
    def user(self) -> Array:
        return user_counters(self.moments, self.catalogue.price, self.gap)

    @cached_property
    def places(self) -> Array | None:
        """Points [requests, PLACES, 3], where the catalogue has places."""
        return on_globe(user_places(self.moments, self.catalogue)) if self.catalogue.has_places else None

    def vector_rows(self, items: Array) -> Array:
        return self.build.vector_rows(items, self.catalogue.category)

    def built_items(self, items: Array) -> Array:
        return np.where(items < self.build.log.n_items, items, np.int32(-1))

    def built_categories(self, items: Array) -> Array:
        category = self.catalogue.category[items]
        return np.where(category < len(self.build.log.catalogue.categories), category, np.int32(-1))


def request_features(scope: Scope) -> Iterator[Block]:
    """One row a request."""
    moments = scope.moments
    yield "user", USER_COLUMNS, scope.user
    angle = moments.hour % 24 * (np.pi / 12)
    clock = [np.sin(angle), np.cos(angle), moments.hour >= 5 * 24, np.log1p(scope.staleness / 3600)]
    yield "time", ("sine", "cosine", "weekend", "staleness"), np.column_stack(clock)
    for name in scope.named.user_quantities:
        yield "users", (name,), quantities(moments.profile, name)[:, None]


def candidate_features(scope: Scope) -> Iterator[Block]:
    """One row a candidate. A block whose data the log lacks is left out."""
    yield from _counters(scope)
    yield from _statistics(scope)
    sets = _member_sets(scope)
    yield from _similarities(scope, sets)
    yield from _distances(scope, sets)


def _counters(scope: Scope) -> Iterator[Block]:
    catalogue = scope.catalogue

    def counted(key: Array) -> Array:
        return pair_counters(scope.moments, scope.offsets, scope.items, key, scope.gap)

    yield "user_item", PAIR_COLUMNS, counted(catalogue.numbers)
    if len(catalogue.categories):
        yield "user_category", PAIR_COLUMNS, counted(catalogue.category)
    for name in scope.named.item_labels:
        yield f"user_items.{name}", PAIR_COLUMNS[:2], counted(item_codes(catalogue, name))[:, :2]


def _statistics(scope: Scope) -> Iterator[Block]:
    stats, catalogue, items = scope.build.stats, scope.catalogue, scope.items
    hour = scope.moments.hour[scope.request]
    clock = np.column_stack([hour % 24 // 3, DAY_PARTS + (hour >= 5 * 24)])
    tables = [("item", STATISTICS, stats.item, stats.item_clock, scope.built_items(items))]
    if len(catalogue.categories):
        names = (*STATISTICS, "items")
        tables.append(("category", names, stats.category, stats.category_clock, scope.built_categories(items)))
    for prefix, names, table, by_clock, rows in tables:
        values = table[rows]
        values[:, AGES] = np.log1p((values[:, AGES] + scope.staleness[scope.request, None]) / 60)
        yield prefix, names, values
        yield prefix, ("at_hour", "on_day"), by_clock[rows[:, None], clock]
    price = np.log1p(np.maximum(catalogue.price[items], 0))
    dearer = price - scope.user[scope.request, USER_COLUMNS.index("price")]
    yield "item", ("price", "dearer", "discount"), np.column_stack([price, dearer, catalogue.discount[items]])
    for name in scope.named.item_quantities:
        yield "items", (name,), item_quantities(catalogue, name)[items, None]


def _member_sets(scope: Scope) -> dict[str, Members]:
    history, events, request = scope.history, scope.moments.events, scope.request
    everyone = np.ones(len(request), np.uint64)

    def weights(nodes: Nodes, asked: Array) -> Array:
        """More for what was chosen often, and lately against the length of the user's own history."""
        tenure = np.expm1(np.nan_to_num(scope.user[asked, USER_COLUMNS.index("tenure")])) + 1
        age = (scope.moments.time[asked] - nodes.last_time) / SECOND / tenure
        return np.asarray(np.log2(1 + nodes.count) * np.exp2(-2 * np.minimum(age, 2)), np.float32)

    def unmasked(offsets: Array, item: Array, weight: Array, group: Array) -> Members:
        return Members(offsets, item, weight.astype(np.float32), np.ones(len(item), np.uint64), group, everyone)

    pool, own = history.pool, history.own
    positive = events.strength[scope.recent] > 0
    asked = groups_of(scope.recent_offsets)[positive]
    offsets, chosen = offsets_of(np.bincount(asked, minlength=len(scope.moments))), scope.recent[positive]
    steps_back = offsets[asked + 1] - 1 - np.arange(len(asked))
    each = np.arange(len(request), dtype=np.int32)
    return {
        "long": Members(
            pool.offsets, pool.item, weights(pool, groups_of(pool.offsets)), history.reach, request, history.nearest
        ),
        "own": unmasked(own.offsets, own.item, weights(own, request[groups_of(own.offsets)]), each),
        "short": unmasked(offsets, events.item[chosen], 1 / (1 + steps_back / 3), request),
    }


def _similarities(scope: Scope, sets: dict[str, Members]) -> Iterator[Block]:
    spaces = scope.build.spaces
    tables = [
        ("graph", spaces.vectors, scope.vector_rows),
        ("items", spaces.item_factors, scope.built_items),
    ]
    if len(scope.catalogue.categories):
        tables.append(("categories", spaces.category_factors, scope.built_categories))
    for space, table, rows_of in tables:
        targets = rows_of(scope.items)
        for name, members in sets.items():
            yield f"{name}_{space}", SIMILARITIES, similarities(members, rows_of(members.item), targets, table)


def _distances(scope: Scope, sets: dict[str, Members]) -> Iterator[Block]:
    if scope.places is None:
        return
    points = scope.catalogue.points
    targets = points[scope.items]
    yield "km_to", PLACES, np.log(np.linalg.norm(scope.places[scope.request] - targets[:, None], axis=2) + 0.02)
    for name, members in sets.items():
        yield f"{name}_map", NEARNESS, nearness(members, points[members.item], targets, scope.items)
