"""The `[funnel]` table of `glsm.toml`: triggers, blending and rules."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from ...storage.settings import Section

Blending = Literal["modulated+graded", "modulated", "graded", "weighted", "filtering"]
OF_BUILDS = ("half_life_days", "window", "pairs", "neighbors", "grid")  # the settings that shape the tables


class Rule(Section):
    """Boost or block the items whose `column` meets every condition given."""

    column: str = Field(description="A column of items, or `tag`.")
    values: tuple[str | bool | int | float, ...] = Field(default=(), description="The column has one of these.")
    above: float | None = Field(default=None, description="The column is a number above this.")
    below: float | None = Field(default=None, description="The column is a number below this.")
    boost: float = Field(default=1, ge=1e-6, le=1e6, description="Multiplies the items' odds; under 1 buries them.")
    block: bool = Field(default=False, description="Never recommend the items.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.values and (self.column == "tag" or (self.above is None and self.below is None)):
            raise ValueError("a rule needs `values`, or `above` or `below` for a column of numbers")
        if not self.block and "boost" not in self.model_fields_set:
            raise ValueError("a rule needs `boost` or `block = true`")
        return self


class FunnelSettings(Section):
    off: tuple[str, ...] = Field(default=(), description="Triggers to turn off.")
    half_life_days: float | None = Field(
        default=None, gt=0, description="Decay of events. Unset: the span of the log's newest eighth, up to 30 days."
    )
    window: float = Field(default=12, gt=0, description="Half-lives of the log that collaborative filtering reads.")
    pairs: int = Field(default=10_000_000, ge=1000, description="Most user-item pairs that it reads: the newest.")
    neighbors: int = Field(default=100, ge=1, le=1000, description="Similar items or users kept for each.")
    grid: int = Field(default=8, ge=3, le=12, description="H3 resolution of regions; a cell of 8 is 1 km across.")
    candidates: int = Field(default=200, ge=1, le=10_000, description="Items that blending hands to the ranker.")
    blending: Blending = Field(default="modulated+graded", description="How the triggers' lists become one.")
    shares: dict[str, Annotated[float, Field(gt=0)]] = Field(
        default={}, description="The triggers to blend, and their weights. Unset: all, with learned shares."
    )
    per_category: int | None = Field(default=None, ge=1, description="Most items of one category in a list.")
    rules: tuple[Rule, ...] = Field(default=(), description="Boosts and blocks.")

    @field_validator("off", "shares")
    @classmethod
    def _known_triggers(cls, names: tuple[str, ...] | dict[str, float]) -> tuple[str, ...] | dict[str, float]:
        if names:
            from .registry import triggers

            for name in sorted(set(names) - set(triggers())):
                raise ValueError(f"{name!r} is not a trigger; use {', '.join(triggers())}")
        return names
