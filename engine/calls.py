"""Who answers a request: the user's variant, its model and its online correction. And what is kept of the answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import numpy as np
import polars as pl

from ..events.limits import MAX_ID_LENGTH
from ..events.moments import Moments
from ..retrieval.triggers.settings import FunnelSettings
from ..storage.arrays import Array
from ..storage.errors import GlsmError, UserError
from ..storage.progress import warn
from .context import Context, as_id, request_fields, request_frame
from .corrections import FEATURES, Checkpoint, Head, slots_of
from .present import Present
from .reader import Reader
from .served import Route, ServedList, now
from .snapshot import Snapshot
from .trace import current, stage
from .training import model_of

if TYPE_CHECKING:
    from ..ranker.model import Model


@dataclass(frozen=True, eq=False)
class Arm:
    """All that differs between the users of two variants."""

    variant: dict[str, str]  # by layer
    funnel: FunnelSettings
    head: Head
    model: "Model"
    checkpoint: Checkpoint | None


def arm_of(reader: Reader, variant: dict[str, str], route: Route) -> Arm:
    settings = reader.settings
    ranker = settings.experiments.ranker.variants[variant["ranker"]] if "ranker" in variant else None
    name, model = (ranker.model, reader.model(ranker.model)) if ranker and ranker.model else model_of(reader)
    head, online = Head(name, route), settings.online.enabled and (ranker is None or ranker.online)
    funnel = settings.funnels[variant["triggers"]] if "triggers" in variant else settings.funnel
    return Arm(variant, funnel, head, model, reader.checkpoints.counting(head) if online else None)


def groups(reader: Reader, rows: pl.DataFrame, route: Route) -> Iterator[tuple[Arm, Present, Array]]:
    """A batch of requests, split into the rows that are answered alike."""
    present, experiments = reader.present(), reader.settings.experiments
    users: dict[tuple[tuple[str, str], ...], list[str]] = {} if experiments.running else {(): []}
    for user in rows["user"].unique(maintain_order=True) if experiments.running else ():
        users.setdefault(tuple(experiments.assign(user).items()), []).append(user)
    past = (rows["time"] <= present.build.end).fill_null(False).to_numpy()
    for variant, theirs in users.items():
        arm = arm_of(reader, dict(variant), route)
        among = rows["user"].is_in(theirs).to_numpy() if variant else np.ones(len(rows), np.bool_)
        backtest = past & (arm.model.until is not None)
        if (among & ~backtest).any():
            yield arm, present, among & ~backtest
        if (among & backtest).any():
            yield arm, _seen_by(reader, arm.model, present, present.build.end), among & backtest


def _seen_by(reader: Reader, model: "Model", present: Present, time: int) -> Present:
    """The build has seen the future of an earlier request. A model trained up to a cut gets a build from that cut."""
    if model.until is not None and time <= present.build.end:
        return reader.present_before(model.until, present)
    return present


@dataclass(eq=False)
class Corrector:
    """Applies a checkpoint to the scores of some requests. With `keeping`, it holds on to what the served log needs."""

    checkpoint: Checkpoint | None
    present: Snapshot
    requests: pl.DataFrame
    moments: Moments
    keeping: bool = False
    kept: list[tuple[Array, Array, Array]] = field(default_factory=list)  # items, their scores before, their slots

    def __call__(self, request: Array, items: Array, names: Sequence[str], features: Array, scores: Array) -> Array:
        if self.checkpoint is None and not self.keeping:
            return scores
        with stage("online"):
            users, scenes = (
                self.requests["user"],
                pl.Series([name.lower() for name in self.present.scenes(self.requests, self.moments)]),
            )
            slots = slots_of(self.present.catalogue, users, scenes, request, items, names, features)
            if self.keeping:
                self.kept.append((items, scores, slots))
            return self.checkpoint.corrected(scores, slots) if self.checkpoint else scores


@dataclass(frozen=True, eq=False)
class Call:
    """One request, resolved. Only one that the caller names is logged."""

    request: str | None
    fields: dict[str, Any]  # the user and the context
    arm: Arm
    present: Present
    moment: Moments
    correct: Corrector

    @staticmethod
    def of(reader: Reader, request: str | None, fields: dict[str, Any], arm: Arm, present: Present) -> "Call":
        present, row = _seen_by(reader, arm.model, present, fields["time"]), request_frame(fields)
        moment = present.moments(row)
        return Call(
            request, fields, arm, present, moment, Corrector(arm.checkpoint, present, row, moment, bool(request))
        )

    def answer(self, calibrated: bool, items: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "request": self.request or uuid4().hex,
            "model": self.arm.head.model,
            "variant": self.arm.variant or None,
            "checkpoint": self.arm.checkpoint.number if self.arm.checkpoint else None,
            "calibrated": calibrated,
            "degraded": bool(current().fallbacks),
            **self.present.describe(self.correct.requests, self.moment),
            "items": items,
        }


def open_call(reader: Reader, route: Route, user: str, request: str | None, context: Context) -> Call:
    fields = request_fields(user, context, reader.settings.events.time_zone)
    request = None if request is None else as_id(request)
    if request and len(request) > MAX_ID_LENGTH:
        raise UserError(f"A request id has at most {MAX_ID_LENGTH:,} characters. Use a shorter one.")
    with stage("events"):
        present = reader.present()
        if fields["time"] is None:
            fields["time"] = reader.default_time(present, fields["user"])
        return Call.of(
            reader, request, fields, arm_of(reader, reader.settings.experiments.assign(fields["user"]), route), present
        )


def log_answer(reader: Reader, call: Call, answer: dict[str, Any], rows: Array, arguments: dict[str, Any]) -> None:
    """`rows` are the places of the answer's items among the scored candidates. A failure here fails no answer."""
    if not call.request:
        return
    with stage("log"):
        nothing = np.zeros(0, np.int32), np.zeros(0), np.zeros((0, len(FEATURES)), np.int32)
        _, base, slots = (np.concatenate(parts)[rows] for parts in zip(nothing, *call.correct.kept, strict=True))
        served = ServedList(
            call.request,
            call.fields["user"],
            call.arm.head.route,
            call.fields["time"],
            now(),
            call.present.built.name,
            call.arm.head.model,
            answer["checkpoint"],
            call.arm.variant,
            reader.settings.experiments.splits,
            [one["item"] for one in answer["items"]],
            {"mark": call.present.mark.to_json(), "fields": call.fields, "degraded": answer["degraded"], **arguments},
            np.array([one["score"] for one in answer["items"]]),
            base,
            slots,
        )
        try:
            if not (reader.store.has_forgotten() and reader.store.is_forgotten(call.correct.requests["user"])[0]):
                reader.served.add(served)
                reader.served.failing = False
        except (GlsmError, OSError) as error:
            if not reader.served.failing:
                warn(f"Served lists are not logged for now. {error}")
            current().unlogged = reader.served.failing = True
