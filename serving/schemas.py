"""The bodies of requests and answers, as OpenAPI shows them."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, StringConstraints

from ..engine.ranking import MAX_CANDIDATES
from ..engine.recommending import MAX_LENGTH
from ..events.limits import MAX_ID_LENGTH
from ..retrieval.settings import MAX_CENTERS, MAX_HOPS

MAX_ROWS = 10_000


def _as_text(value: Any) -> Any:
    """A whole number is an id too. A fraction is not: it may have lost digits on the way."""
    return str(value) if type(value) is int else value


Text = Annotated[str, StringConstraints(max_length=MAX_ID_LENGTH), BeforeValidator(_as_text)]
Id = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ID_LENGTH), BeforeValidator(_as_text)
]
Ids = Annotated[list[Id], Field(max_length=MAX_CANDIDATES)]
Rows = Annotated[list[dict[str, Any]], Field(max_length=MAX_ROWS)]


class Asked(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    user: Id
    request: Id | None = Field(None, description="Names the list in later events. Unset: one is made up.")
    time: Text | float | None = Field(None, description="ISO 8601, or seconds since 1970. Unset: now.")
    scene: Text | None = Field(None, description="Unset: from the local hour.")
    lat: float | None = Field(None, ge=-90, le=90)
    lon: float | None = Field(None, ge=-180, le=180)
    region: Text | None = None
    query: Text | None = None
    device: Text | None = None


class RankAsked(Asked):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "u1", "items": ["d9", "d4"]}]})

    items: Ids


class RecommendAsked(Asked):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "u1", "n": 5}]})

    n: int = Field(20, ge=1, le=MAX_LENGTH, strict=True)
    new_only: StrictBool = Field(False, description="Only items that are new to the user.")
    category: Id | Ids | None = Field(None, description="Only items of these categories.")
    max_km: float | None = Field(None, description="Only items this near to lat and lon.")
    exclude: Ids | None = Field(None, description="Never these items.")
    only: Ids | None = Field(None, description="Choose among these items.")
    explain: StrictBool = Field(False, description="Say why each item is there.")
    why_not: Id | None = Field(None, description="Say which stage dropped this item.")


class RetrieveAsked(Asked):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "u1", "item": "d9"}]})

    item: Id | None = Field(None, description="Unset: all of the user's centers.")
    top_k: int | None = Field(None, ge=1, le=MAX_CENTERS, strict=True)
    hops: int | None = Field(None, ge=0, le=MAX_HOPS, strict=True)


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Scored(Open):
    item: str
    score: float = Field(ge=0, le=1)
    title: str | None


class Answer(Open):
    user: str
    known_user: bool
    context: dict[str, Any] = Field(description="As it was resolved.")
    degraded: bool = Field(description="The graph store was late or down, so the build's files answered for it.")


class ListAnswer(Answer):
    request: str
    model: str
    variant: dict[str, str] | None = Field(description="The user's variant in each layer that has an experiment.")
    checkpoint: int | None = Field(description="The online checkpoint that corrected the scores.")
    calibrated: bool = Field(description="Whether a score is a click probability.")
    items: list[Scored] = Field(description="Best first.")


class Neighbor(Open):
    item: str
    hops: int


class Center(Open):
    item: str
    distance: float | None
    neighbors: list[Neighbor]


class HistoryAnswer(Answer):
    centers: list[Center] = Field(description="Nearest first.")
    own: list[Neighbor] = Field(description="The item's own node and its neighbours.")


class Stored(BaseModel):
    stored: int
    repeated: int = Field(description="The store had them already.")
    forgotten: int = Field(description="Dropped, since their user was forgotten.")


class Health(BaseModel):
    status: str = Field(description="`ok`, or `degraded` while the graph store does not answer.")
    build: str
    model: str
    pid: int


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and the mend.")
