"""Training the second head, on the lists that the triggers make from the private earlier builds."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..events.log import Log
from ..retrieval.build import Build
from ..retrieval.funnel import Proposals, candidates
from ..retrieval.rules import Shelf
from ..retrieval.scored import Scored
from ..retrieval.triggers.interface import Asking
from ..retrieval.triggers.settings import FunnelSettings
from ..storage.arrays import Array
from ..storage.executor import in_shards, in_threads
from ..storage.progress import step
from .calibration import Calibration
from .examples import expansion_in
from .final_lists import gather_evidence
from .funnel_lists import MODES, Asked, asked_in, held_out_shares, open_shelf, with_triggers
from .model import Model
from .periods import Period
from .second_head import KINDS, Evidence, SecondHead, Trees

LISTS = 6000
SHARE_LISTS = 1500
CHUNK = 128
LENGTH = 20  # of the lists that the head is trained for
NEGATIVES, POSITIVES = 50, 30  # kept in a list, among the user's own items and among new ones each
FEWEST_HITS = 20
TRUST = 0.5  # the slope on the first head's logit, which has learned these very periods and so looks better than it is
ROUNDS = 150
BOOSTING = {
    "objective": "binary",
    "learning_rate": 0.07,
    "num_leaves": 24,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.25,
    "extra_trees": True,
    "lambda_l2": 50,
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}


class Rows(NamedTuple):
    evidence: Evidence
    label: Array
    thinning: Array  # what down-sampling added to the log odds of this row's list


def train_second_head(
    log: Log, periods: Sequence[Period], model: Model, settings: FunnelSettings, seed: int
) -> SecondHead:
    """`model` gives the encoder and the first head, and stays as it is."""
    with step("Training the second head"):
        shares, parts = second_course(log, periods, model, settings, seed)
        fitted = in_threads(partial(_fit, parts, seed), list(KINDS.values()))
        return SecondHead(shares, dict(zip(KINDS, fitted, strict=True)))


def second_course(
    log: Log, periods: Sequence[Period], model: Model, settings: FunnelSettings, seed: int
) -> tuple[dict[str, dict[str, float]], list[Rows]]:
    shelf, parts = open_shelf(log), []
    shares: dict[str, dict[str, float]] = {}
    for period in reversed(periods):
        asked = asked_in(log, period.start, period.stop, LISTS // len(periods), seed, training=True)
        if not len(asked):
            continue
        build = with_triggers(period.build, settings)
        if not shares:  # the latest period is most like what will be served
            sample = asked.chunks(SHARE_LISTS)[0]
            proposals = Proposals(Asking(build, log.catalogue, sample.moments, settings))
            shares = held_out_shares(proposals, shelf, sample.wanted)
        parts += _all_rows(partial(_rows, build, model, shelf, shares, settings, seed), asked)
    return shares or {mode: {} for mode in MODES}, [part for part in parts if part]


def _all_rows(rows: Callable[[Asked], Rows | None], asked: Asked) -> list[Rows | None]:
    """A shard is named by its number, since each chunk refers to all of the log's events."""
    chunks = asked.chunks(CHUNK)
    return in_shards(lambda number: rows(chunks[number]), range(len(chunks)))


def _rows(
    build: Build,
    model: Model,
    shelf: Shelf,
    shares: dict[str, dict[str, float]],
    settings: FunnelSettings,
    seed: int,
    asked: Asked,
) -> Rows | None:
    """A score does not depend on filters, so the candidates of both kinds of list are learned together."""
    proposals = Proposals(Asking(build, build.log.catalogue, asked.moments, settings))
    both = [candidates(proposals, proposals.gate(shelf, MODES[mode]), shares[mode], LENGTH).items for mode in MODES]
    row, item = np.concatenate([one.row for one in both]), np.concatenate([one.item for one in both])
    items = Scored.of(row, item, np.ones(len(row)), len(asked))
    label = items.find(asked.wanted) >= 0
    group = 2 * items.row + proposals.asking.habits.has(items)
    sizes = np.bincount(2 * group + label, minlength=4 * len(asked)).reshape(-1, 2)
    rate = np.minimum((NEGATIVES, POSITIVES) / np.maximum(sizes, 1), 1)
    random = np.random.default_rng([seed, int(asked.moments.time[0]) % 2**63])
    kept = random.random(len(label)) < rate[group, label.astype(np.int8)]
    items = items.where(kept)
    if not len(items.item):
        return None
    evidence = gather_evidence(model, proposals, items, expansion_in(build, asked.moments.user, model.hops))
    return Rows(evidence, label[kept], np.log(rate[:, 1] / rate[:, 0])[group[kept]])


def _fit(parts: list[Rows], seed: int, own: bool) -> Trees:
    """The trees for the user's own items, or for new ones."""
    from lightgbm import Dataset, train

    if not any((part.evidence.own == own).any() for part in parts):
        return Trees(Calibration(1, 0), [], "")
    rows = [np.flatnonzero(part.evidence.own == own) for part in parts]

    def joined(column: Callable[[Rows], Array]) -> Array:
        return np.concatenate([column(part)[kept] for part, kept in zip(parts, rows, strict=True)])

    label, start = joined(lambda part: part.label), joined(lambda part: TRUST * part.evidence.first + part.thinning)
    line = Calibration(TRUST, _intercept(start, label))
    if min(label.sum(), (~label).sum()) < FEWEST_HITS:
        return Trees(line, [], "")
    names = list(dict.fromkeys(name for part in parts for name in part.evidence.names))
    values = np.concatenate([part.evidence.columns(names, kept) for part, kept in zip(parts, rows, strict=True)])
    lessons = Dataset(values, label, init_score=start + line.intercept)
    return Trees(line, names, train(BOOSTING | {"seed": seed}, lessons, ROUNDS).model_to_string())


def _intercept(logits: Array, label: Array) -> float:
    """The shift at which these logits expect as many hits as there were. Half a hit more or less keeps it finite."""
    from scipy.optimize import brentq
    from scipy.special import expit

    hits = (label.sum() + 0.5) * len(label) / (len(label) + 1)
    reach = float(np.abs(logits).max()) + 30
    return float(brentq(lambda shift: expit(logits + shift).sum() - hits, -reach, reach))
