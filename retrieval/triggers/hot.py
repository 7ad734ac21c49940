"""Fallback: the hot list, with decay. It ranks the whole catalogue, so it can always fill a list."""

import numpy as np

from ..scored import Scored
from .interface import Asking, Fallback, Source, Tables, Trigger


def fit(source: Source) -> Tables:
    order = np.argsort(-source.heat, kind="stable").astype(np.int32)
    return Scored(np.array([0, len(order)]), order, source.heat[order]).named("ranking")


def propose(asking: Asking, tables: Tables) -> Fallback:
    return Fallback(Scored.read(tables, "ranking"), np.zeros(len(asking), np.int64))


TRIGGER = Trigger(reason="popular lately", needs="a build", fit=fit, propose=propose, general=True)
