"""A trained model, and its folder on disk."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..events.catalogue import Catalogue
from ..events.moments import Moments
from ..retrieval.build import Build
from ..retrieval.expansion import Expansion
from ..retrieval.settings import RetrievalSettings
from ..storage.arrays import Array
from ..storage.manifest import write_manifest
from .calibration import Calibration
from .encoding import Encoded, Encoding
from .inputs import Featurizer
from .manifest import FORMAT, model_manifest
from .named import Named
from .scorer import Scorer, kind_of
from .second_head import SecondHead, load_second_head
from .settings import RankerSettings


@dataclass(frozen=True, eq=False)
class Model:
    featurizer: Featurizer
    encoding: Encoding
    scorer: Scorer
    proof: Scorer  # has seen nothing from `held_out_from` on, so a later model can be compared with it fairly
    held_out_from: int
    until: int | None  # the cut that it was trained with
    calibration: Calibration
    calibrated: bool  # whether it learned from enough impressions for a score to be a click probability
    report: dict[str, Any]
    second: SecondHead | None = None  # orders the funnel's candidates

    @property
    def hops(self) -> int:
        return self.featurizer.retrieval.hops

    def encode(
        self, build: Build, catalogue: Catalogue, moments: Moments, offsets: Array, items: Array, found: Expansion
    ) -> Encoded:
        inputs = self.featurizer.inputs(build, catalogue, moments, offsets, items, found)
        return self.encoding.encode(inputs, catalogue, build.log.numbering.scenes)

    def scores(self, encoded: Encoded) -> Array:
        """A score between 0 and 1 for each candidate."""
        n = len(encoded.inputs)
        return self.calibration.probabilities(self.scorer.logits(encoded, np.arange(n), np.full(n, self.calibrated)))


def save_model(model: Model, folder: Path) -> None:
    model.encoding.save(folder)
    for name, scorer in (("scorer", model.scorer), ("proof", model.proof)):
        (folder / name).mkdir()
        scorer.save(folder / name)
    if model.second:
        model.second.save(folder)
    fields = {
        "retrieval": model.featurizer.retrieval.model_dump(),
        "ranker": model.featurizer.settings.model_dump(),
        "named": asdict(model.featurizer.named),
        **{name: getattr(model, name) for name in ("held_out_from", "until", "calibration", "calibrated", "report")},
    }
    write_manifest(folder, "model", FORMAT, fields)


def load_model(folder: Path) -> Model:
    fields, encoding = model_manifest(folder), Encoding.load(folder)
    settings = RankerSettings.model_validate(fields["ranker"])
    named = Named(**{group: tuple(names) for group, names in fields["named"].items()})
    return Model(
        Featurizer(RetrievalSettings.model_validate(fields["retrieval"]), settings, named),
        encoding,
        kind_of(settings).load(folder / "scorer", encoding, settings),
        kind_of(settings).load(folder / "proof", encoding, settings),
        fields["held_out_from"],
        fields["until"],
        Calibration(*fields["calibration"]),
        fields["calibrated"],
        fields["report"],
        load_second_head(folder),
    )
