"""The `[ranker]` table of `glsm.toml`."""

from typing import Literal

from pydantic import Field

from ..storage.settings import Section


class RankerSettings(Section):
    model: Literal["glsm", "groves", "ftrl"] = Field("glsm", description="The kind of model that `train` fits.")

    periods: int = Field(6, ge=2, le=24, description="Slices of time to learn from, each with a private earlier build.")
    period_share: float = Field(0.1, gt=0, le=0.4, description="The share of the log's events in one period.")
    lists: int = Field(36_000, ge=50, description="Most training lists, over all periods.")
    negatives: int = Field(32, ge=1, le=1000, description="Most negatives in a list.")
    short_term: int = Field(30, ge=0, le=512, description="Latest events that make the short-term history.")
    scene_by_place: bool = Field(False, description="Split each scene by place: home, work or elsewhere.")

    width: int = Field(16, ge=2, le=256, description="Size of an id's embedding.")
    hidden: int = Field(128, ge=4, le=2048, description="Size of the top network's first layer.")
    interest: Literal["glsm", "din", "dien", "sim"] = Field("glsm", description="GLSM's modules, or a baseline's.")
    fusion: Literal["gate", "softmax_gate", "add", "weight", "multiply", "concat"] = Field(
        "gate", description="How long- and short-term interest are joined. `softmax_gate` is eq. 16 as written."
    )
    attention: Literal["dot", "linear"] = Field("dot", description="`linear` is eq. 7, 9 and 13 as written.")
    features: bool = Field(True, description="Whether the top network reads counts, distances and similarities.")
    id_dropout: float = Field(0.3, ge=0, lt=1, description="The share of item ids hidden in training.")

    epochs: int = Field(6, ge=1, description="Most passes over the lists.")
    batch: int = Field(128, ge=1, description="Lists in a step.")
    learning_rate: float = Field(0.003, gt=0, description="Adam's step size.")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="Where to train. `auto` takes a GPU if any.")
