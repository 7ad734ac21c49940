"""A model's own view of inputs: its vocabularies, and the scale of each feature.

The model keeps the ids that it has embeddings for, so yesterday's model scores on today's build.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from ..events.catalogue import Catalogue
from ..events.log import Log
from ..events.vocabulary import Vocabulary
from ..storage.arrays import Array
from ..storage.compiled import kernel
from .inputs import Inputs, Tokens
from .named import Named, labels

PADDING, UNSEEN = 0, 1  # rows of every embedding table; a vocabulary's ids follow
FEWEST_USES = 8
MOST_IDS = 1_000_000
SAMPLE = 200_000
CLIP = 5.0


@dataclass(frozen=True, eq=False)
class Scale:
    """Standardises the named columns. An unknown value becomes the mean, and the `flagged` columns say so."""

    table: pl.DataFrame  # name, mean, spread, flagged

    @staticmethod
    def fit(names: tuple[str, ...], values: Array) -> "Scale":
        """Constant columns are dropped, and of columns that are unknown together only one is flagged."""
        rows, patterns = [], set()
        for name, column in zip(names, values[:: 1 + len(values) // SAMPLE].T, strict=True):
            unknown = np.isnan(column)
            known = column[~unknown].astype(np.float64)
            if len(known) and (known.std() > 1e-5 or unknown.any()):
                flagged = bool(unknown.any()) and unknown.tobytes() not in patterns
                patterns.add(unknown.tobytes())
                # A rare count has a tiny deviation, and would be clipped to one value.
                spread = max(known.std(), np.ptp(np.quantile(known, [0.0005, 0.9995])) / 8, 1e-3)
                rows.append((name, known.mean(), spread, flagged))
        schema = {"name": pl.String, "mean": pl.Float32, "spread": pl.Float32, "flagged": pl.Boolean}
        return Scale(pl.DataFrame(rows, schema, orient="row"))

    @cached_property
    def width(self) -> int:
        return len(self.table) + int(self.table["flagged"].sum())

    def apply(self, names: tuple[str, ...], values: Array) -> Array:
        return _scaled(values, *_plan(self, names), self.width)


@lru_cache(maxsize=32)
def _plan(scale: Scale, names: tuple[str, ...]) -> tuple[Array, Array, Array, Array]:
    source = np.array([names.index(name) if name in names else -1 for name in scale.table["name"]], np.int64)
    mean, spread, flagged = (scale.table[name].to_numpy(writable=True) for name in ("mean", "spread", "flagged"))
    return source, mean, 1 / spread, np.flatnonzero(flagged)


@kernel
def _scaled(values: Array, source: Array, mean: Array, factor: Array, flagged: Array, width: int) -> Array:
    out = np.empty((len(values), width), np.float32)
    for row in range(len(values)):
        for c in range(len(source)):
            value = (values[row, source[c]] - mean[c]) * factor[c]
            out[row, c] = 0 if source[c] < 0 or np.isnan(value) else min(max(value, -CLIP), CLIP)
        for k, c in enumerate(flagged):
            out[row, len(source) + k] = source[c] < 0 or np.isnan(values[row, source[c]])
    return out


@dataclass(frozen=True)
class Encoded:
    """Inputs with standardised features, and with ids as rows of the model's tables."""

    inputs: Inputs
    item: Array  # for each candidate
    tags: Array  # [candidates, 1 + named labels]: its category, then its labels
    profile: Array  # [requests, labels]


@dataclass(frozen=True, eq=False)
class Encoding:
    vocabularies: dict[str, Vocabulary]  # item, category, scene, device, and each named label
    request: Scale
    candidate: Scale

    @staticmethod
    def fit(log: Log, inputs: Inputs, named: Named) -> "Encoding":
        """Ids that are rare in the training inputs share the row for the unseen."""
        table = log.catalogue.table
        uses = np.bincount(log.events.item[log.events.strength > 0], minlength=log.n_items)
        scene_uses = np.bincount(log.events.scene, minlength=len(log.numbering.scenes))
        vocabularies = {
            "item": _frequent(table["item"], uses),
            "scene": _frequent(log.numbering.scenes.ids, scene_uses),
            "category": _frequent(table["category"], uses),
            **{f"items.{name}": _frequent(labels(table, name), uses) for name in named.item_labels},
            **{column.name: _frequent(column, np.ones(len(column))) for column in inputs.profile},
        }
        scales = Scale.fit(inputs.request_names, inputs.request_features), Scale.fit(inputs.names, inputs.features)
        return Encoding(vocabularies, *scales)

    def size(self, *prefixes: str) -> int:
        """Rows in the table that holds the vocabularies whose names start with these."""
        return 1 + sum(1 + len(ids) for name, ids in self.vocabularies.items() if name.split(".")[0] in prefixes)

    def encode(self, inputs: Inputs, catalogue: Catalogue, scenes: Vocabulary) -> Encoded:
        named = [name.removeprefix("items.") for name in self.vocabularies if name.startswith("items.")]
        rows = partial(_rows, self, catalogue, scenes)
        item, tags, category, scene = catalogue.derived((self, scenes), ["item", "category", *named], rows)

        def tokens(raw: Tokens) -> Tokens:
            return raw._replace(item=item[raw.item], category=category[raw.category])

        def scene_rows(code: Array) -> Array:
            return np.asarray(scene[code // 3] * 3 + code % 3)

        scaled = replace(
            inputs,
            request_features=self.request.apply(inputs.request_names, inputs.request_features),
            features=self.candidate.apply(inputs.names, inputs.features),
            scene=scene_rows(inputs.scene),
            pool=tokens(inputs.pool),
            own=tokens(inputs.own),
            recent=tokens(inputs.recent)._replace(tag=scene_rows(inputs.recent.tag)),
        )
        own_row = np.where(inputs.seen, item[inputs.item], np.int32(UNSEEN))
        return Encoded(scaled, own_row, tags[inputs.item], self.shared_rows(inputs.profile.to_dict()))

    def shared_rows(self, columns: dict[str, pl.Series]) -> Array:
        """[values, columns]: rows of one table that these columns' vocabularies share, one after another."""
        rows, first = [], UNSEEN
        for name, column in columns.items():
            rows.append(first + 1 + self.vocabularies[name].numbers(column))
            first += 1 + len(self.vocabularies[name])
        return np.column_stack(rows)

    def save(self, folder: Path) -> None:
        self.request.table.write_parquet(folder / "request-scale.parquet")
        self.candidate.table.write_parquet(folder / "candidate-scale.parquet")
        ids = {"name": list(self.vocabularies), "ids": [one.ids for one in self.vocabularies.values()]}
        pl.DataFrame(ids, {"name": pl.String, "ids": pl.List(pl.String)}).write_parquet(folder / "ids.parquet")

    @staticmethod
    def load(folder: Path) -> "Encoding":
        ids, request, candidate = (
            pl.read_parquet(folder / f"{name}.parquet", glob=False)
            for name in ("ids", "request-scale", "candidate-scale")
        )
        vocabularies = {name: Vocabulary(column) for name, column in zip(ids["name"], ids["ids"], strict=True)}
        return Encoding(vocabularies, Scale(request), Scale(candidate))


def _frequent(values: pl.Series, uses: Array) -> Vocabulary:
    totals = pl.DataFrame({"id": values, "uses": uses}).drop_nulls().group_by("id").agg(pl.sum("uses"))
    common = totals.filter(pl.col("uses") >= FEWEST_USES).sort(["uses", "id"], descending=True)
    return Vocabulary.of(common["id"].head(MOST_IDS))


def _rows(encoding: Encoding, catalogue: Catalogue, scenes: Vocabulary) -> tuple[Array, Array, Array, Array]:
    """By the log's numbers, with the unknown last: the rows of items, of their tags, of categories and of scenes."""

    def rows(columns: dict[str, pl.Series]) -> Array:
        return encoding.shared_rows({name: pl.concat([ids, ids.clear(1)]) for name, ids in columns.items()})

    named = [name for name in encoding.vocabularies if name.startswith("items.")]
    tags = {name: labels(catalogue.table, name.removeprefix("items.")) for name in ["category", *named]}
    plain = {"item": catalogue.items.ids, "category": catalogue.categories.ids, "scene": scenes.ids}
    item, category, scene = (rows({name: ids})[:, 0] for name, ids in plain.items())
    return item, rows(tags), category, scene
