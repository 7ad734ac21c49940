"""`--model ftrl`: logistic regression on bucketed and crossed features, learned by FTRL-Proximal."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from ..storage.arrays import Array, load_arrays, save_arrays
from ..storage.hashing import mix
from ..storage.progress import say
from .buckets import SAMPLE, SLOTS, Buckets
from .dense import SHOWN, Dense, dense, dense_names, drawn, pieces
from .encoding import Encoded, Encoding
from .proximal import Learner, Rates
from .scorer import Lesson
from .settings import RankerSettings

RATES = Rates(alpha=0.02, beta=1.0, l1=0.5, l2=10.0)
CROSSED = 10  # columns that are crossed with one another
SMALL_GAIN = 0.001  # of GAUC: another pass is not worth its time


@dataclass(frozen=True)
class Linear:
    buckets: Buckets
    learner: Learner

    def slots(self, encoded: Encoded, piece: Dense) -> Array:
        tags, profile = encoded.tags[piece.rows], encoded.profile[piece.request]
        by_category = [mix(tags[:, 0], other) for other in (encoded.inputs.scene[piece.request], *profile.T)]
        ids = [encoded.item[piece.rows], *tags.T, *by_category]
        return self.buckets.slots(self.buckets.columns["name"].to_list(), piece.values, ids)

    def logits(self, encoded: Encoded, requests: Array, shown: Array) -> Array:
        logits = np.zeros(len(encoded.item), np.float32)
        for piece in pieces(encoded, requests, shown):
            logits[piece.rows] = self.learner.logits(self.slots(encoded, piece))
        return logits

    def save(self, folder: Path) -> None:
        self.buckets.columns.write_parquet(folder / "columns.parquet")
        self.buckets.crosses.write_parquet(folder / "crosses.parquet")
        used = np.flatnonzero(self.learner.state.any(1))
        save_arrays(folder, {"used": used, "state": self.learner.state[used], "rates": np.array(self.learner.rates)})


def load(folder: Path, encoding: Encoding, settings: RankerSettings) -> Linear:
    arrays = load_arrays(folder)
    learner = Learner.blank(SLOTS, Rates(*arrays["rates"]))
    learner.state[arrays["used"]] = arrays["state"]
    tables = (pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in ("columns", "crosses"))
    return Linear(Buckets(*tables), learner)


def fit(lesson: Lesson) -> tuple[Linear, Linear]:
    """Pass over the early lists for as long as the late ones gain, then carry on into the late ones."""
    examples, encoded, random = lesson.examples, lesson.encoded, np.random.default_rng(lesson.seed)
    names = dense_names(lesson.encoding)
    sample = dense(encoded, drawn(encoded, random.permutation(lesson.early), SAMPLE), examples.shown)
    buckets = Buckets.fit(names, sample.values, _crosses(names, sample.values, examples.label[sample.rows]))

    def after(model: Linear, lists: Array) -> Linear:
        model = Linear(buckets, model.learner.copy())
        for piece in pieces(encoded, random.permutation(lists), examples.shown):
            order = random.permutation(len(piece.rows))  # a list's positives lie together
            rows = piece.rows[order]
            model.learner.learn(model.slots(encoded, piece)[order], examples.label[rows], examples.weight[rows])
        return model

    best, proof = -np.inf, Linear(buckets, Learner.blank(SLOTS, RATES))
    for epoch in range(1, lesson.settings.epochs + 1):
        model = after(proof, lesson.early)
        score = lesson.judge(model)
        say(f"Pass {epoch} of at most {lesson.settings.epochs}: held-out GAUC {score:.4f}")
        gain = score - best
        if gain > 0:
            best, proof = score, model
        if gain < SMALL_GAIN:
            break
    return after(proof, lesson.late), proof


def _crosses(names: list[str], values: Array, label: Array) -> list[tuple[str, str]]:
    """Pairs of the columns that say most alone. Each family of features sends one, since its columns are alike."""
    strength = np.abs((label - label.mean()) @ values) / (values.std(0) + 1e-6)
    leaders: dict[str, str] = {}
    for column in np.argsort(-strength, kind="stable"):
        leaders.setdefault(names[column].split(".")[0], names[column])
    crosses = list(combinations([name for name in leaders.values() if name != SHOWN][:CROSSED], 2))
    if np.ptp(values[:, names.index(SHOWN)]):  # a feature may mean one thing among shown items, another among sampled
        crosses += [(SHOWN, name) for name in names if name != SHOWN]
    return crosses
