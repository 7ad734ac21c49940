"""Tags: each item's keywords, by TF-IDF over its reviews. The trigger proposes items tagged like the user's own."""

import numpy as np
import polars as pl

from ...storage.arrays import Array
from ..build import Build
from ..scored import Scored
from .interface import Asking, Reach, Source, Tables, Trigger

PER_ITEM = 5
PER_TAG = 100
PER_USER = 20
REVIEWS = 200  # an item's latest
WORD = r"\p{Han}{2}|[\p{L}&&\P{Han}]{3,24}"  # Chinese is written without spaces, and most of its words are pairs


def fit(source: Source) -> Tables | None:
    log = source.log
    if "text" not in log.details.columns:
        return None
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    counts = (
        pl.DataFrame({"item": log.events.item, "user": log.user, "time": log.events.time, "text": log.details["text"]})
        .filter(pl.col("text").is_not_null(), pl.col("item") >= 0)
        .filter(pl.col("time").rank("ordinal", descending=True).over("item") <= REVIEWS)
        .select("item", "user", word=pl.col("text").str.to_lowercase().str.extract_all(WORD))
        .explode("word")
        .filter(~pl.col("word").is_in(list(ENGLISH_STOP_WORDS)))
        .unique()
        # A word of one person's alone may be a slip, or private.
        .filter(pl.col("user").n_unique().over("word") > 1)
        .group_by("item", "word")
        .len()
    )
    if counts.is_empty():
        return None
    item, word = counts["item"].to_numpy(), counts["word"].rank("dense").to_numpy().astype(np.int32) - 1
    rarity = np.log((1 + counts["item"].n_unique()) / np.bincount(word))
    tags = Scored.of(item, word, np.log1p(counts["len"].to_numpy()) * rarity[word], log.n_items).best(PER_ITEM).shares()
    items = tags.transposed(len(rarity))
    items = items.rescored(items.score * np.sqrt(source.heat[items.item])).best(PER_TAG).shares()
    words = counts["word"].unique().sort().to_numpy().astype(str)
    return {"words": words, **tags.named("tags"), **items.named("items")}


def propose(asking: Asking, tables: Tables) -> Reach:
    return Reach(asking.seeds.times(Scored.read(tables, "tags"), PER_USER), Scored.read(tables, "items"))


def tags_of(build: Build, item: int) -> list[str]:
    tables = build.triggers.get("tags")
    if tables is None or not 0 <= item < build.log.n_items:
        return []
    return [str(word) for word in tables["words"][Scored.read(tables, "tags").take(np.array([item])).item]]


def tagged(build: Build, word: str) -> Array:
    """The items that have this tag."""
    tables = build.triggers.get("tags")
    if tables is None:
        return np.zeros(0, np.int32)
    tags = Scored.read(tables, "tags")
    return tags.row[(tables["words"] == word)[tags.item]]  # type: ignore[no-any-return]


TRIGGER = Trigger(reason="tagged like the user's items", needs="review text", fit=fit, propose=propose)
