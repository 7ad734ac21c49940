"""All settings, and `glsm.toml`."""

import tomllib
from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError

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


class Settings(Section):
    seed: int = Field(0, ge=0, lt=2**31, description="Of builds and of training.")
    events: EventSettings = EventSettings()
    scenes: SceneSettings = SceneSettings()
    graph: GraphSettings = GraphSettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    retrieval: RetrievalSettings = RetrievalSettings()
    ranker: RankerSettings = RankerSettings()
    funnel: FunnelSettings = FunnelSettings()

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
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise UserError(f"There is no setting {key}{where}. The settings are listed in docs/settings.md.") from None
        raise UserError(f"Bad setting {key}{where}: {first['msg'].removeprefix('Value error, ')}.") from None


def parse_assignment(text: str) -> tuple[str, Any]:
    """`key=value`, where the value is TOML or else plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise UserError(f"--set takes key=value, such as retrieval.hops=1, not {text!r}.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value
