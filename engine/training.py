"""`Engine.train`."""

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from ..events.requests import format_time, parse_time
from ..storage.errors import UserError
from ..storage.progress import say, step, warn
from .labels import skipped_in
from .reader import Reader
from .settings import Settings
from .workspace import Workspace

if TYPE_CHECKING:
    from ..ranker.model import Model
    from ..ranker.training import Course

KEPT_MODELS = 10


def train(
    reader: Reader, model: str | None = None, *, until: str | datetime | int | None = None, seed: int | None = None
) -> dict[str, Any]:
    """Train a ranker on the events before `until`, and return its held-out figures.

    It becomes current unless it is clearly worse than the current one on the same lists.
    """
    reader.require()
    from ..ranker.model import save_model
    from ..ranker.second_training import train_second_head
    from ..ranker.training import shortfall, train_model

    settings = reader.settings.changed({"ranker.model": model, "seed": seed})
    cut = None if until is None else parse_time(until, settings.events.time_zone)
    with reader.writing():
        course = course_of(reader, settings, cut)
        trained, aucs = train_model(course, settings.seed, cut)
        rival = reader.current_model()
        worse = shortfall(course, aucs, rival[1]) if rival else None
        log, latest = course.log, course.periods
        del course  # its examples are as large as what the second head is about to need
        trained = replace(
            trained,
            second=train_second_head(log, latest, trained, settings.funnel, settings.seed),
            report=trained.report | {"last_time": format_time(log.end, settings.events.time_zone)},
        )
        with reader.models.draft() as (name, folder):
            save_model(trained, folder)
        if worse is None:
            reader.models.use(name)
        else:
            warn(
                f"Model {name} is worse than the current one by {worse:.4f} GAUC on the same lists, "
                f"so it was not made current. To use it anyway: glsm models use {name}"
            )
        reader.models.prune(keep=[*reader.models.names()[-KEPT_MODELS:], *reader.pinned("model")])
    return {"model": name, "current": worse is None, **trained.report}


def course_of(workspace: Workspace, settings: Settings, until: int | None) -> "Course":
    """The training examples of the events before `until`."""
    from ..ranker.inputs import Featurizer
    from ..ranker.named import Named
    from ..ranker.periods import periods
    from ..ranker.training import make_course

    with step("Reading events"):
        log = workspace.log(until=until)
    if not len(log):
        mend = "Run `glsm ingest FILE` first." if until is None else "Give a later time: `glsm status` shows the span."
        raise UserError(f"There are no events to train on. {mend}")
    featurizer = Featurizer(settings.retrieval, settings.ranker, Named.of(log, workspace.store.features()))
    skipped = skipped_in(workspace, until)
    return make_course(log, periods(log, settings.recipe, settings.ranker), featurizer, settings.seed, skipped)


def model_of(reader: Reader) -> "tuple[str, Model]":
    """The current model and its name. With none yet, one is trained."""
    if (current := reader.current_model()) is None:
        reader.require()
        with reader.writing():
            if reader.models.current() is None:
                say("There is no model yet: training one now.")
                train(reader)
        return model_of(reader)
    return current
