"""Users alike by place: collaborative filtering on the regions that they go to."""

import numpy as np

from ..likelihood import alike
from .interface import Source, Tables, Trigger, from_similar_users, similar_table
from .regions import usual_regions, visits

PER_USER = 10
PER_REGION = 256


def fit(source: Source) -> Tables | None:
    found = visits(source, source.settings.grid)
    if not len(found.keys):
        return None
    usual = usual_regions(source, found, PER_USER)
    regulars = usual.rescored(usual.score / np.maximum(usual.highest(), 1e-30)[usual.row]).transposed(len(found.keys))
    return similar_table(alike(regulars.best(PER_REGION), usual.n_rows, source.settings.neighbors // 2 + 1))


TRIGGER = Trigger(
    reason="chosen by people who go to the same places",
    needs="users who share regions",
    fit=fit,
    propose=from_similar_users,
    similar="users",
)
