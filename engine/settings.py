"""All settings, and `glsm.toml`."""

import tomllib
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from ..events.scenes import SceneSettings
from ..events.settings import EventSettings
from ..graphstore.settings import GraphSettings
from ..ranker.settings import RankerSettings
from ..retrieval.embedding import EmbeddingSettings
from ..retrieval.making import Recipe
from ..retrieval.settings import RetrievalSettings
from ..retrieval.triggers.settings import FunnelSettings
from ..storage.errors import UserError
from ..storage.settings import Section
from .experiments import ExperimentSettings


class ServingSettings(Section):
    deadline_ms: float = Field(
        default=100, gt=0, le=10**6, description="How long a served request waits for the graph store."
    )
    clock: Literal["wall", "log"] = Field(
        default="wall", description="The server's default time. `log` is just after the newest event, for an old log."
    )
    cache_megabytes: int = Field(default=128, ge=1, description="Of retrieved histories, in each process.")
    max_body_megabytes: float = Field(default=8, gt=0, description="The largest HTTP request.")
    retention_days: float = Field(default=14, gt=0, le=36_500, description="How long served lists are kept.")
    log_megabytes: float = Field(default=4096, gt=0, description="Beyond this the oldest served lists go sooner.")


class OnlineSettings(Section):
    enabled: bool = Field(default=True, description="Whether served lists are learned from, and scores corrected.")
    window_minutes: float = Field(default=30, gt=0, le=10**6, description="How long after a list an action labels it.")
    settle_seconds: float = Field(
        default=30, ge=0, le=10**8, description="A list is learned at this age. Labels that come later mend it."
    )
    every_seconds: float = Field(default=5, gt=0, le=10**6, description="How often the server's learner runs.")
    rate: float = Field(default=0.1, gt=0, description="FTRL's alpha.")
    judged_over: int = Field(default=5000, ge=100, description="Roughly how many labels the running log loss spans.")


class Settings(Section):
    seed: int = Field(0, ge=0, lt=2**31, description="Of builds and of training.")
    events: EventSettings = EventSettings()
    scenes: SceneSettings = SceneSettings()
    graph: GraphSettings = GraphSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    retrieval: RetrievalSettings = RetrievalSettings()
    ranker: RankerSettings = RankerSettings()
    funnel: FunnelSettings = FunnelSettings()
    serving: ServingSettings = ServingSettings()
    online: OnlineSettings = OnlineSettings()
    experiments: ExperimentSettings = ExperimentSettings()

    @model_validator(mode="after")
    def _variants_fit(self) -> Self:
        _ = self.funnels
        return self

    @cached_property
    def funnels(self) -> dict[str, FunnelSettings]:
        """The funnel's settings for each variant of the triggers layer."""
        funnels, plain = {}, self.funnel.model_dump(exclude_unset=True)
        for name, variant in self.experiments.triggers.variants.items():
            try:
                funnels[name] = FunnelSettings.model_validate(plain | variant.funnel)
            except ValidationError as error:
                raise _refusal(error, f"experiments.triggers.variants.{name}.funnel.", "") from None
        return funnels

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.retrieval, self.embedding, self.graph.history_days, self.seed)

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """These settings with other values at dotted keys, such as `retrieval.hops`. None changes nothing."""
        tables = self.model_dump(exclude_unset=True)
        put(tables, changes)
        return checked(tables, "")


def put(tables: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if value is not None:
            *path, name = key.split(".")
            table = tables
            for part in path:
                table = table.setdefault(part, {})
                if not isinstance(table, dict):
                    raise UserError(f"There is no setting {key}. The settings are listed in docs/settings.md.")
            table[name] = value


def checked(tables: Mapping[str, Any], where: str) -> Settings:
    try:
        return Settings.model_validate(tables)
    except ValidationError as error:
        raise _refusal(error, "", where) from None


def _refusal(error: ValidationError, table: str, where: str) -> UserError:
    first = error.errors()[0]
    key = table + ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden":
        return UserError(f"There is no setting {key}{where}. The settings are listed in docs/settings.md.")
    return UserError(f"Bad setting {key}{where}: {first['msg'].removeprefix('Value error, ')}.")


def parse_assignment(text: str) -> tuple[str, Any]:
    """`key=value`, where the value is TOML or else plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise UserError(f"--set takes key=value, such as retrieval.hops=1, not {text!r}.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value
