"""The events that were stored after a build, indexed by user."""

from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

import numpy as np

from ..events.log import Events
from ..storage.arrays import Array, groups_of, spans

_numbering = Lock()


class _Run(NamedTuple):
    owner: Array  # ascending; one owner's events are in order of arrival
    events: Events


def joined(parts: list[Events]) -> Events:
    return Events(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Unbuilt:
    """Sorted runs, each over twice as long as the next, so adding and finding both take logarithmic time."""

    runs: tuple[_Run, ...] = ()
    owners: dict[str, int] = field(default_factory=dict)  # only grows, so every later `Unbuilt` shares it

    def __len__(self) -> int:
        return sum(len(run.owner) for run in self.runs)

    def extended(self, users: list[str], events: Events) -> "Unbuilt":
        if not users:
            return self
        with _numbering:
            owner = np.array([self.owners.setdefault(user, len(self.owners)) for user in users], np.int64)
        runs, parts = list(self.runs), [_Run(owner, events)]
        while runs and len(runs[-1].owner) <= 2 * sum(len(part.owner) for part in parts):
            parts.insert(0, runs.pop())
        owner = np.concatenate([part.owner for part in parts])
        order = np.argsort(owner, kind="stable")
        return Unbuilt((*runs, _Run(owner[order], joined([part.events for part in parts]).take(order))), self.owners)

    def of(self, users: list[str]) -> list[tuple[Array, Events]]:
        """These users' events in order of arrival, in parts, each with its user's position among `users`."""
        owner = np.array([self.owners.get(user, -1) for user in users], np.int64)
        found = []
        for run in self.runs if (owner >= 0).any() else ():
            start, stop = run.owner.searchsorted(owner), run.owner.searchsorted(owner, "right")
            if (stop > start).any():
                rows, offsets = spans(start, stop)
                found.append((groups_of(offsets), run.events.take(rows)))
        return found
