"""The columns of items and users that were named as features (`--feature users.age`)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ..events.catalogue import Catalogue
from ..events.log import Log
from ..events.vocabulary import UNKNOWN, Vocabulary
from ..storage.arrays import Array

FEW_VALUES = 12  # a column of numbers with no more distinct values is taken as codes


@dataclass(frozen=True)
class Named:
    """Labels get embeddings; quantities join the dense features."""

    item_labels: tuple[str, ...] = ()
    item_quantities: tuple[str, ...] = ()
    user_labels: tuple[str, ...] = ()
    user_quantities: tuple[str, ...] = ()

    @staticmethod
    def of(log: Log, features: list[str]) -> "Named":
        groups = []
        for prefix, table in (("items.", log.catalogue.table), ("users.", log.profiles)):
            names = [name.removeprefix(prefix) for name in features if name.startswith(prefix)]
            counted = tuple(name for name in names if _is_quantity(table[name]))
            groups += [tuple(name for name in names if name not in counted), counted]
        return Named(*groups)


def _is_quantity(column: pl.Series) -> bool:
    numbers = column.cast(pl.Float64, strict=False)
    return numbers.null_count() == column.null_count() and numbers.n_unique() > FEW_VALUES


def labels(table: pl.DataFrame, name: str) -> pl.Series:
    """A named column as text. One that has since been removed is unknown throughout."""
    return table[name].cast(pl.String) if name in table else pl.Series(name, [], pl.String).clear(len(table))


def quantities(table: pl.DataFrame, name: str) -> Array:
    values = labels(table, name).cast(pl.Float64, strict=False).to_numpy()
    return np.arcsinh(np.where(np.isfinite(values), values, np.nan)).astype(np.float32)


def item_codes(catalogue: Catalogue, name: str) -> Array:
    """A number for each item's label, equal where the labels are, and a last row for the unknown item."""

    def codes() -> Array:
        column = labels(catalogue.table, name)
        return np.append(Vocabulary.of(column).numbers(column), np.int32(UNKNOWN))

    return catalogue.derived("codes", [name], codes)


def item_quantities(catalogue: Catalogue, name: str) -> Array:
    return catalogue.derived(
        "quantities", [name], lambda: np.append(quantities(catalogue.table, name), np.float32(np.nan))
    )
