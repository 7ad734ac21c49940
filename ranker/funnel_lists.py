"""Past requests for the funnel: who asked, and what they went on to choose."""

from dataclasses import dataclass, replace

import numpy as np

from ..events.log import Log
from ..events.moments import Moments, ends_before
from ..retrieval.blending import learn_shares
from ..retrieval.build import Build
from ..retrieval.funnel import Proposals
from ..retrieval.rules import Filters, Shelf, shelf_of
from ..retrieval.scored import Scored
from ..retrieval.triggers.registry import fit_triggers
from ..retrieval.triggers.settings import FunnelSettings
from ..storage.arrays import groups_of, spans
from .lists import NO_CONTEXT_SHARE, moments_of, spread

MODES = {"all": Filters(), "new": Filters(new_only=True)}
LOOKAHEAD = 1000  # events
MID_VISIT_SHARE = 0.1


@dataclass(frozen=True)
class Asked:
    moments: Moments
    wanted: Scored  # for each moment, the distinct items that its user chose from then on

    def __len__(self) -> int:
        return len(self.moments)

    def chunks(self, size: int) -> list["Asked"]:
        parts = (np.arange(first, min(first + size, len(self))) for first in range(0, len(self), size))
        return [Asked(self.moments.take(rows), self.wanted.take(rows)) for rows in parts]


def asked_in(log: Log, start: int, stop: int, most: int, seed: int, training: bool) -> Asked:
    """Users' first visits from `start` on, in random order, with what each user chose from there until `stop`.

    Training adds later moments, since live requests also come in the middle of a visit.
    """
    events, random = log.events, np.random.default_rng([seed, start % 2**63])
    chosen = np.flatnonzero((events.time >= start) & (events.time < stop) & (events.strength > 0))
    first = np.diff(log.user[chosen], prepend=-1) != 0
    picked = random.permutation(chosen[first])[:most]
    if training:
        later = chosen[~first & (np.diff(events.time[chosen], prepend=0) > 0)]
        extra = later[spread(log.user[later], int(len(picked) * MID_VISIT_SHARE), random)]
        picked = random.permutation(np.concatenate([picked, extra]))
    moments = moments_of(log, picked, NO_CONTEXT_SHARE if training else 0, random)
    queries = np.array([*log.numbering.queries.ids, None], object)[events.take(picked).query]
    horizon = ends_before(events.time, moments.end, log.offsets[moments.user + 1], np.full(len(picked), stop))
    rows, offsets = spans(moments.end, np.minimum(horizon, moments.end + LOOKAHEAD))
    positive = events.strength[rows] > 0
    wanted = Scored.of(groups_of(offsets)[positive], events.item[rows[positive]], np.ones(positive.sum()), len(picked))
    return Asked(replace(moments, query=queries), wanted.rescored(np.ones(len(wanted.item))))


def with_triggers(build: Build, settings: FunnelSettings) -> Build:
    return build if build.triggers else replace(build, triggers=fit_triggers(build, settings))


def open_shelf(log: Log) -> Shelf:
    """Today's rules and hidden items say nothing of what could be chosen in the past."""
    shelf = shelf_of(log.catalogue, (), {})
    return shelf._replace(barred=np.zeros_like(shelf.barred))


def wanted_by_mode(proposals: Proposals, wanted: Scored) -> dict[str, Scored]:
    return {"all": wanted, "new": wanted.where(~proposals.asking.habits.has(wanted))}


def held_out_shares(proposals: Proposals, shelf: Shelf, wanted: Scored) -> dict[str, dict[str, float]]:
    """The triggers' shares, for lists of all items and of new ones. Every user's hits weigh the same in all."""
    size = proposals.asking.settings.candidates
    return {
        mode: learn_shares(proposals.lists(proposals.gate(shelf, MODES[mode]), size), hits.shares(), size)
        for mode, hits in wanted_by_mode(proposals, wanted).items()
    }
