"""Finding the triggers, and fitting their tables for a build."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np

from ...storage.arrays import offsets_of
from ..build import Build
from ..scored import Scored
from .interface import SHARED, Source, Tables, Trigger
from .settings import OF_BUILDS, FunnelSettings

CARRY_ABOVE = 200_000  # events; a smaller log's tables are made afresh in no time
CARRY_GROWTH = 0.03


@cache
def triggers() -> dict[str, Trigger]:
    """Every trigger, by the name of its file."""
    names = sorted(module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    modules = {name: import_module(f".{name}", __package__) for name in names}
    return {name: module.TRIGGER for name, module in modules.items() if hasattr(module, "TRIGGER")}


def fit_triggers(build: Build, settings: FunnelSettings, previous: Build | None = None) -> dict[str, Tables]:
    """The tables of each trigger that has its data.

    `previous` is a build of part of this log. Its similarity tables are carried over until
    the log has grown by `CARRY_GROWTH` since they were made.
    """
    source = Source(build, settings)
    recipe = np.array([getattr(settings, name) or 0 for name in OF_BUILDS], np.float64)
    shared = {"half_life": np.array([source.half_life]), "recipe": recipe, **source.favorites.named("favorites")}
    if previous and not np.array_equal(previous.triggers.get(SHARED, {}).get("recipe", []), recipe):
        previous = None
    fitted = {SHARED: shared}
    for name, trigger in triggers().items():
        old = previous.triggers.get(name) if previous and trigger.similar else None
        if (
            previous
            and old
            and CARRY_ABOVE < old["events"][0] <= len(build.log) < old["events"][0] * (1 + CARRY_GROWTH)
        ):
            fitted[name] = old | _renumbered(Scored.read(old, "similar"), previous, build, trigger).named("similar")
        elif (tables := trigger.fit(source)) is not None:
            fitted[name] = tables | {"events": np.array([len(build.log)])}
    return fitted


def _renumbered(table: Scored, previous: Build, build: Build, trigger: Trigger) -> Scored:
    old, new = (b.log.users if trigger.similar == "users" else b.log.catalogue.items for b in (previous, build))
    forward, sizes = new.numbers(old.ids), np.zeros(len(new), np.int64)
    if not (stays := forward >= 0).all():
        table = table.where(stays[table.row] & stays[table.item])
    # Both builds number ids in the order of their text, so no list moves past another.
    sizes[forward[stays]] = table.sizes[stays]
    return Scored(offsets_of(sizes), forward[table.item], table.score)


def trigger_status(build: Build, settings: FunnelSettings) -> dict[str, str]:
    """For each trigger, `on`, or `off` and why."""

    def status(name: str, trigger: Trigger) -> str:
        if name in settings.off or (settings.shares and name not in settings.shares):
            return "off: by the settings"
        return "on" if name in build.triggers else f"off: needs {trigger.needs}"

    return {name: status(name, trigger) for name, trigger in triggers().items()}
