"""What is known about each item, by number."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from ..storage.arrays import Array
from .vocabulary import UNKNOWN, Vocabulary

T = TypeVar("T")

EARTH_KM = 6371.0


def numeric(table: pl.DataFrame, *columns: str) -> Array:
    """These columns as float32 [rows + 1, columns]: NaN where unknown, and in the last row."""
    values = table.select(pl.col(columns).cast(pl.Float32)).to_numpy()
    return np.ascontiguousarray(np.vstack([values, np.full((1, len(columns)), np.nan, np.float32)]))


def on_globe(places: Array) -> Array:
    """Points in space, in kilometres, for lat and lon in the last axis. Nearby points are as far apart as on land."""
    lat, lon = np.radians(places[..., 0], dtype=np.float64), np.radians(places[..., 1], dtype=np.float64)
    points: Array = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)
    return EARTH_KM * points


def members(category: Array, n_categories: int) -> Any:
    """A sparse matrix [categories + 1, items] with a one for each item that has a category."""
    from scipy.sparse import csr_array

    filed = np.flatnonzero(category >= 0).astype(np.int32)
    return csr_array((np.ones(len(filed), np.float32), (category[filed], filed)), (n_categories + 1, len(category)))


def aligned(table: pl.DataFrame, key: str, vocabulary: Vocabulary) -> pl.DataFrame:
    """`table` with one row for each id of the vocabulary, in the order of their numbers."""
    return vocabulary.ids.alias(key).to_frame().join(table, on=key, how="left", maintain_order="left")


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The arrays have one more row than there are items: the last stands for an unknown item."""

    items: Vocabulary
    categories: Vocabulary
    table: pl.DataFrame  # `schema.ITEMS` and the user's own columns; row = item number
    _derived: dict[tuple[Hashable, tuple[str, ...]], Any] = field(default_factory=dict, repr=False)

    def derived(self, key: Hashable, columns: Sequence[str], make: Callable[[], T]) -> T:
        """What `make` computes from these columns. It is kept through every update that leaves them as they are."""
        place = key, tuple(columns)
        if place not in self._derived:
            self._derived[place] = make()
        return cast(T, self._derived[place])

    @cached_property
    def category(self) -> Array:
        return np.append(self.table.select(self.categories.numbering(pl.col("category"))).to_series(), UNKNOWN).astype(
            np.int32
        )

    @cached_property
    def place(self) -> Array:
        return numeric(self.table, "lat", "lon")

    @cached_property
    def has_places(self) -> bool:
        return not np.isnan(self.place).all()

    @cached_property
    def points(self) -> Array:
        return on_globe(self.place)

    @cached_property
    def price(self) -> Array:
        return numeric(self.table, "price")[:, 0]

    @cached_property
    def discount(self) -> Array:
        return numeric(self.table, "discount")[:, 0]

    @cached_property
    def numbers(self) -> Array:
        return np.append(np.arange(len(self.items), dtype=np.int32), np.int32(UNKNOWN))

    def titles(self, numbers: Array) -> list[str | None]:
        return self._titles[numbers].to_list()

    @cached_property
    def _titles(self) -> pl.Series:
        return pl.concat([self.table["title"], self.table["title"].clear(1)])

    def updated(self, stored: pl.DataFrame | None, events: pl.DataFrame) -> "Catalogue":
        """The catalogue after newer `events` and, if it has changed, with the `stored` items table. Numbers hold."""
        items = self.items.extended(events["item"])
        if stored is None and items is self.items:
            return self
        known = pl.concat([self.table.select("item", "category"), events.select("item", "category")])
        if stored is not None:
            items = items.extended(
                stored.select("item").join(self.table, on="item", how="anti", maintain_order="left")["item"]
            )
        table = with_categories(aligned(self.table if stored is None else stored, "item", items), known.lazy())

        def alike(name: str) -> bool:
            return name in table and name in self.table and table[name].equals(self.table[name], check_dtypes=True)

        kept = {place: made for place, made in list(self._derived.items()) if all(map(alike, place[1]))}
        return Catalogue(items, self.categories.extended(table["category"]), table, kept)


def with_categories(table: pl.DataFrame, mentions: pl.LazyFrame) -> pl.DataFrame:
    """Fill the categories that the items table lacks from `mentions` (item, category): the most frequent one."""
    lacking = table.filter(pl.col("category").is_null()).select("item")
    usual = (
        mentions.select("item", "category")
        .drop_nulls()
        .join(lacking.lazy(), on="item", how="semi")
        .group_by("item", "category")
        .len()
        .sort(["len", "category"], descending=[True, False])
        .unique("item", keep="first")
        .collect()
    )
    if usual.is_empty():
        return table
    mentioned = table.select("item").join(usual, on="item", how="left", maintain_order="left")["category"]
    return table.with_columns(pl.col("category").fill_null(mentioned))
