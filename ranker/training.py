"""Training a model on a log: lists period by period, a fit, then calibration."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..events.log import Log
from ..storage.arrays import Array, groups_of
from ..storage.errors import UserError
from ..storage.progress import step
from .calibration import calibrate
from .encoding import Encoding
from .examples import Examples, examples_of, gathered
from .inputs import Featurizer
from .lists import Lists, make_lists
from .metrics import list_aucs
from .model import Model
from .periods import Period
from .rules_of_thumb import RULES_OF_THUMB
from .scorer import Lesson, kind_of
from .skipped import with_skipped

FEWEST_LISTS = 10
FEWEST_CLICKS = 30  # on shown lists, for scores to count as click probabilities
KEPT_PERIODS = 3  # for the second head
LARGE = 5_000_000  # events above which one period has users enough for it, and one build is all that is held


@dataclass(frozen=True)
class Course:
    """The examples of a log, ready for any kind of model."""

    log: Log
    featurizer: Featurizer
    examples: Examples
    periods: list[Period]  # the latest few
    late: Lists  # the last period's lists, which are also the last of `examples`


def make_course(
    log: Log, periods: Iterable[Period], featurizer: Featurizer, seed: int, skipped: pl.DataFrame | None = None
) -> Course:
    """`skipped` holds lists that glsm itself served, as `with_skipped` takes them."""
    settings, parts = featurizer.settings, []
    kept: deque[Period] = deque(maxlen=1 if len(log) > LARGE else KEPT_PERIODS)
    for period in periods:
        lists = make_lists(log, period.start, period.stop, settings.lists // settings.periods, settings.negatives, seed)
        lists = with_skipped(lists, log, skipped, period.start, period.stop)
        if len(lists):
            kept.append(period)
            parts.append(examples_of(log, period.build, lists, featurizer))
            late = lists
    if sum(map(len, parts[:-1])) < FEWEST_LISTS or np.isnan(list_aucs(late.offsets, late.label, late.label)).all():
        raise UserError(
            f"The log is too small to train on: its {len(log):,} events give {sum(map(len, parts))} lists. "
            "Ingest more: it takes a few dozen visits, at different times and to different items."
        )
    return Course(log, featurizer, gathered(parts), list(kept), late)


def train_model(course: Course, seed: int, until: int | None = None) -> tuple[Model, Array]:
    """The model, and the AUC that its proof gets on each of the course's late lists."""
    log, examples, featurizer = course.log, course.examples, course.featurizer
    inputs, split = examples.inputs, len(examples) - len(course.late)
    encoding = Encoding.fit(log, inputs, featurizer.named)
    encoded = encoding.encode(inputs, log.catalogue, log.numbering.scenes)
    early, late = np.arange(split), np.arange(split, len(examples))
    lesson = Lesson(featurizer.settings, encoding, examples, encoded, early, late, seed)
    with step(f"Training {featurizer.settings.model} on {len(examples):,} lists"):
        scorer, proof = kind_of(featurizer.settings).fit(lesson)

    request = groups_of(inputs.offsets)
    calibrated = bool(examples.label[examples.shown[request]].sum() >= FEWEST_CLICKS)
    # The latest lists of the kind that is served, about a period's worth.
    latest = np.flatnonzero(examples.shown == calibrated)
    latest = latest[np.argsort(examples.time[latest], kind="stable")[-len(late) :]]
    rows = np.isin(request, latest)
    unseen, seen = (one.logits(encoded, latest, examples.shown)[rows] for one in (proof, scorer))
    outcomes = examples.label[rows], examples.exposure[rows]
    # The scorer has learned these lists, so it would look surer than it is. The proof gives the slope.
    calibration = calibrate(seen, *outcomes, calibrate(unseen, *outcomes).slope)

    aucs = lesson.aucs(proof.logits(encoded, late, examples.shown))
    thumbs = {name: lesson.aucs(rule(inputs)) for name, rule in RULES_OF_THUMB.items()}
    report = {
        "kind": featurizer.settings.model,
        "seed": seed,
        "events": len(log),
        "lists": len(examples),
        "shown_lists": int(examples.shown.sum()),
        "calibrated": calibrated,
        "held_out": {
            "lists": int(np.isfinite(aucs).sum()),
            "gauc": float(np.nanmean(aucs)),
            **{f"{name}_gauc": float(np.nanmean(values)) for name, values in thumbs.items()},
        },
    }
    start = course.periods[-1].start
    return Model(featurizer, encoding, scorer, proof, start, until, calibration, calibrated, report), aucs


def shortfall(course: Course, aucs: Array, rival: Model) -> float | None:
    """By how much GAUC these late-list AUCs are clearly under the rival's, on the lists that neither has learned."""
    fair = np.flatnonzero((course.late.moments.time >= rival.held_out_from) & np.isfinite(aucs))
    if len(fair) < FEWEST_LISTS:
        return None
    log, lists = course.log, course.late.take(fair)
    inputs = examples_of(log, course.periods[-1].build, lists, rival.featurizer).inputs
    encoded = rival.encoding.encode(inputs, log.catalogue, log.numbering.scenes)
    logits = rival.proof.logits(encoded, np.arange(len(lists)), lists.shown)
    gaps = list_aucs(lists.offsets, lists.label, logits) - aucs[fair]
    return float(gaps.mean()) if gaps.mean() > max(0.005, 3 * gaps.std() / np.sqrt(len(gaps))) else None
