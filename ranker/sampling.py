"""Candidates for a visit at which nothing is known to have been shown."""

import numpy as np

from ..events.log import Events
from ..events.schema import Action
from ..storage.arrays import Array
from ..storage.compiled import kernel

# By strength + 1: an explicit negative, a plain one, then click, favorite, cart and order.
STRENGTH_WEIGHTS = np.array([3.0, 1.0, 1.0, 1.25, 1.5, 2.0])
VISIT_POSITIVES = 10
FEWEST_POSITIVES = 5  # a short visit is filled up with the user's next choices, at a lower weight
LATER_WEIGHT = 0.5
LOOKAHEAD = 1000
REFUSALS = (int(Action.DISLIKE), int(Action.REVIEW))


@kernel
def sample_candidates(
    events: Events, start: Array, end: Array, active: Array, n_items: int, negatives: int, gap: int, seed: int
) -> tuple[Array, Array, Array, Array]:
    """One list for each span of future events. Returns their sizes, then item, label and weight for each candidate.

    Negatives are distinct items of `active` that the user does not choose in the span. `active` is shuffled.
    """
    np.random.seed(seed)
    room = len(start) * (VISIT_POSITIVES + negatives)
    item, label, weight = np.empty(room, np.int32), np.zeros(room, np.float32), np.ones(room, np.float32)
    sizes, taken, n = np.zeros(len(start), np.int64), np.full(n_items, -1, np.int32), 0
    for row in range(len(start)):
        first, same_visit = n, True
        for e in range(start[row], min(end[row], start[row] + LOOKAHEAD)):
            same_visit &= e == start[row] or events.time[e] - events.time[e - 1] <= gap
            refused = same_visit and events.strength[e] < 0 and events.action[e] in REFUSALS
            if (events.strength[e] > 0 or refused) and taken[events.item[e]] != row:
                taken[events.item[e]] = row
                if n - first < (VISIT_POSITIVES if same_visit else FEWEST_POSITIVES):
                    item[n], label[n] = events.item[e], not refused
                    weight[n] = STRENGTH_WEIGHTS[events.strength[e] + 1] * (1 if same_visit else LATER_WEIGHT)
                    n += 1
        wanted = n + negatives
        # A partial shuffle draws without replacement, so it ends even for a user who chose everything.
        for draw in range(len(active)):
            if n == wanted:
                break
            other = np.random.randint(draw, len(active))
            active[draw], active[other] = active[other], active[draw]
            if taken[active[draw]] != row:
                item[n] = active[draw]
                n += 1
        sizes[row] = n - first
    return sizes, item[:n], label[:n], weight[:n]
