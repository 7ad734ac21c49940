"""Local graphs (GLSM §3.2.1): a node for each item that a user chose, an edge for each step from one to another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..events.log import Events
from ..storage.arrays import Array, joined_offsets, spans
from ..storage.compiled import kernel


class LocalGraphs(NamedTuple):
    """One graph a row. Within a graph, nodes are in order of item, and edges name nodes by that position."""

    offsets: Array  # graph g's nodes are offsets[g]:offsets[g + 1]
    item: Array
    count: Array  # type: ignore[assignment]
    last_time: Array
    action: Array  # the strongest one
    edge_offsets: Array
    source: Array  # edges are in order of source, then target
    target: Array
    edge_count: Array

    def take(self, rows: Array) -> "LocalGraphs":
        """These graphs. Row -1, the unknown user's, is empty."""
        first = np.maximum(rows, 0)
        nodes, offsets = spans(self.offsets[first], self.offsets[rows + 1])
        edges, edge_offsets = spans(self.edge_offsets[first], self.edge_offsets[rows + 1])
        return LocalGraphs._make(
            [offsets, *(column[nodes] for column in self[1:5]), edge_offsets, *(column[edges] for column in self[6:])]
        )

    def part(self, rows: slice) -> "LocalGraphs":
        """A run of the graphs, with no copy of their nodes and edges."""
        offsets, edge_offsets = (column[rows.start : rows.stop + 1] for column in (self.offsets, self.edge_offsets))
        nodes = (column[offsets[0] : offsets[-1]] for column in self[1:5])
        edges = (column[edge_offsets[0] : edge_offsets[-1]] for column in self[6:])
        return LocalGraphs._make([offsets - offsets[0], *nodes, edge_offsets - edge_offsets[0], *edges])

    @staticmethod
    def stacked(parts: Sequence["LocalGraphs"]) -> "LocalGraphs":
        columns = zip(LocalGraphs._fields, zip(*parts, strict=True), strict=True)
        return LocalGraphs._make(
            joined_offsets(column) if name.endswith("offsets") else np.concatenate(column) for name, column in columns
        )

    def ends(self) -> tuple[Array, Array]:
        """Each edge's source and target, as rows among the nodes of all graphs."""
        first = self.offsets[:-1].astype(np.int32 if self.offsets[-1] < 2**31 else np.int64)
        first = first.repeat(np.diff(self.edge_offsets))
        return first + self.source, first + self.target


def local_graphs(events: Events, start: Array, end: Array) -> LocalGraphs:
    """The graph of each span of events. Only positive actions make nodes and edges."""
    return LocalGraphs(*_local_graphs(events, start, end))


@kernel
def _local_graphs(events: Events, start: Array, end: Array) -> tuple[Array, ...]:
    room = (end - start).sum()
    offsets, edge_offsets = np.zeros(len(start) + 1, np.int64), np.zeros(len(start) + 1, np.int64)
    item, count, action = np.empty(room, np.int32), np.zeros(room, np.int32), np.empty(room, np.int8)
    last_time = np.empty(room, np.int64)
    source, target, edge_count = np.empty(room, np.int32), np.empty(room, np.int32), np.zeros(room, np.int32)
    nodes = edges = 0
    for graph in range(len(start)):
        chosen = start[graph] + np.flatnonzero(events.strength[start[graph] : end[graph]] > 0)
        keys = np.empty(len(chosen), np.int64)
        for step in range(len(chosen)):
            keys[step] = np.int64(events.item[chosen[step]]) << 32 | step
        keys.sort()

        node_of = np.empty(len(chosen), np.int64)
        strongest = 0
        for k in range(len(keys)):
            step = keys[k] & 0xFFFFFFFF
            event = chosen[step]
            if k == 0 or keys[k] >> 32 != keys[k - 1] >> 32:
                item[nodes], strongest = events.item[event], 0
                nodes += 1
            if events.strength[event] >= strongest:
                action[nodes - 1], strongest = events.action[event], events.strength[event]
            count[nodes - 1] += 1
            last_time[nodes - 1] = events.time[event]
            node_of[step] = nodes - 1 - offsets[graph]

        steps = 0
        for step in range(1, len(chosen)):
            if node_of[step - 1] != node_of[step]:
                keys[steps] = node_of[step - 1] << 32 | node_of[step]
                steps += 1
        keys[:steps].sort()
        for k in range(steps):
            if k == 0 or keys[k] != keys[k - 1]:
                source[edges], target[edges] = keys[k] >> 32, keys[k] & 0xFFFFFFFF
                edges += 1
            edge_count[edges - 1] += 1
        offsets[graph + 1], edge_offsets[graph + 1] = nodes, edges
    return (
        offsets,
        item[:nodes],
        count[:nodes],
        last_time[:nodes],
        action[:nodes],
        edge_offsets,
        source[:edges],
        target[:edges],
        edge_count[:edges],
    )
