"""Training models on the events before a cut, and scoring the lists after it. Nothing is written."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..engine.labels import skipped_in
from ..engine.settings import Settings
from ..engine.workspace import Workspace
from ..events.log import Log
from ..ranker.encoding import Encoded
from ..ranker.examples import examples_of
from ..ranker.inputs import Featurizer, Inputs
from ..ranker.model import Model
from ..ranker.named import Named
from ..ranker.periods import Past, Period, periods
from ..ranker.training import Course, make_course, train_model
from ..storage.arrays import Array
from .held_out import HeldOut

# Settings that act after a stage, so that models which differ only in them can share it.
AFTER_BUILDS = {"top_k", "hops", "max_nodes", "history"}
AFTER_INPUTS = {"model", "interest", "fusion", "attention", "features", "width", "hidden", "epochs", "learning_rate"}


@dataclass(frozen=True)
class Run:
    """One model, and what it made of the held-out lists."""

    model: Model
    course: Course
    period: Period  # the held-out time, with a build of all before it
    inputs: Inputs
    encoded: Encoded
    scores: Array
    probabilities: Array | None  # None for shown lists, if the model learned from too few of them


class Trial:
    """Keeps the latest inputs for the next model and, if asked to, the latest private builds."""

    def __init__(self, workspace: Workspace, held: HeldOut, keep_builds: bool) -> None:
        self.workspace, self.held, self.keep_builds = workspace, held, keep_builds
        self._periods: dict[Any, list[Period]] = {}
        self._at_cut: dict[Any, Period] = {}
        self._inputs: dict[Any, tuple[Course, Inputs]] = {}

    @cached_property
    def past(self) -> Log:
        """Read apart from the held-out log, so that it is numbered and cleaned just as `train --until` would."""
        return self.workspace.log(self.held.mark, self.held.start)

    def run(self, settings: Settings, seed: int | None = None) -> Run:
        """`settings.seed` makes the builds. `seed`, if it is given, draws the training lists and starts the model."""
        held, seed = self.held, settings.seed if seed is None else seed
        featurizer = Featurizer(
            settings.retrieval, settings.ranker, Named.of(self.past, self.workspace.store.features())
        )
        course, inputs = self._prepared(settings, featurizer, seed)
        course = replace(course, featurizer=featurizer)
        model = train_model(course, seed, held.start)[0]
        encoded = model.encoding.encode(inputs, held.log.catalogue, held.log.numbering.scenes)
        scores = model.scores(encoded)
        probabilities = None if held.shown and not model.calibrated else scores
        return Run(model, course, self._period(settings), inputs, encoded, scores, probabilities)

    def _prepared(self, settings: Settings, featurizer: Featurizer, seed: int) -> tuple[Course, Inputs]:
        key = (_build_key(settings), settings.retrieval, settings.ranker.model_dump_json(exclude=AFTER_INPUTS), seed)
        if key not in self._inputs:
            self._inputs.clear()
            slices = periods(self.past, settings.recipe, settings.ranker)
            if self.keep_builds:
                builds = (_build_key(settings), settings.ranker.periods, settings.ranker.period_share)
                self._periods = {builds: self._periods.get(builds) or list(slices)}
                slices = iter(self._periods[builds])
            course = make_course(self.past, slices, featurizer, seed, skipped_in(self.workspace, self.held.start))
            inputs = examples_of(self.held.log, self._period(settings).build, self.held.lists, featurizer).inputs
            self._inputs[key] = course, inputs
        return self._inputs[key]

    def _period(self, settings: Settings) -> Period:
        held, key = self.held, _build_key(settings)
        if key not in self._at_cut:
            self._at_cut = {key: Period(held.start, held.stop, Past(held.log, settings.recipe))}
        return self._at_cut[key]


def _build_key(settings: Settings) -> tuple[Any, ...]:
    retrieval = settings.retrieval.model_dump_json(exclude=AFTER_BUILDS)
    return retrieval, settings.embedding.model_dump_json(), settings.graph.history_days, settings.seed
