"""Experiments: the `[experiments]` tables of `glsm.toml`, and which variant each user gets.

There are two layers, triggers and ranker. Each hashes the user with its own name, so their splits are independent.
"""

from hashlib import blake2b
from typing import Any, Generic, Self, TypeVar

from pydantic import ConfigDict, Field, model_validator

from ..retrieval.triggers.settings import OF_BUILDS
from ..storage.settings import Section


class Variant(Section):
    share: float = Field(gt=0, le=1, description="Of users.")


class TriggerVariant(Variant):
    funnel: dict[str, Any] = Field(default={}, description="Keys of `[funnel]` with this variant's values.")

    @model_validator(mode="after")
    def _read_when_serving(self) -> Self:
        for key in sorted(set(OF_BUILDS) & set(self.funnel)):
            raise ValueError(f"funnel.{key} shapes the build, which all variants share; set it under [funnel]")
        return self


class RankerVariant(Variant):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    model: str | None = Field(default=None, pattern=r"^\d+$", description="A kept model. Unset: the current one.")
    online: bool = Field(default=True, description="Whether online learning may correct its scores.")


V = TypeVar("V", bound=Variant)


class Layer(Section, Generic[V]):
    salt: str = Field(default="", description="Change it to deal the users out afresh for a new experiment.")
    variants: dict[str, V] = Field(default={}, description="By name. The first is the control.")

    @model_validator(mode="after")
    def _whole(self) -> Self:
        total = sum(variant.share for variant in self.variants.values())
        if self.variants and abs(total - 1) > 0.011:
            raise ValueError(f"the variants' shares add up to {total:g}; make them add up to 1")
        return self

    @property
    def shares(self) -> dict[str, float]:
        total = sum(variant.share for variant in self.variants.values())
        return {name: variant.share / total for name, variant in self.variants.items()}


class ExperimentSettings(Section):
    triggers: Layer[TriggerVariant] = Layer[TriggerVariant]()
    ranker: Layer[RankerVariant] = Layer[RankerVariant]()

    @property
    def running(self) -> dict[str, Layer[Any]]:
        layers: dict[str, Layer[Any]] = {"triggers": self.triggers, "ranker": self.ranker}
        return {name: layer for name, layer in layers.items() if layer.variants}

    @property
    def splits(self) -> dict[str, Any]:
        """How each running layer deals users out. Lists that were served under another split are another experiment."""
        return {name: {"salt": layer.salt, "shares": layer.shares} for name, layer in self.running.items()}

    @property
    def models(self) -> set[str]:
        return {variant.model for variant in self.ranker.variants.values() if variant.model}

    def assign(self, user: str) -> dict[str, str]:
        """The user's variant in each running layer."""
        return {name: _dealt(f"{name}\0{layer.salt}\0{user}", layer.shares) for name, layer in self.running.items()}


def _dealt(key: str, shares: dict[str, float]) -> str:
    point = int.from_bytes(blake2b(key.encode(), digest_size=8).digest()) / 2**64
    for name, share in shares.items():
        point -= share
        if point < 0:
            return name
    return name
