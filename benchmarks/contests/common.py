"""What the contests share. Each has `run(options)`, which yields: the work, glsm's seconds, the peer's, a note."""

from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import glsm
from glsm.retrieval.local_graph import local_graphs
from glsm.retrieval.scored import Scored


def timed(work, repeats=3):
    """The median seconds of `work` after one call to warm it up, and its result."""
    result, times = work(), []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return median(times), result


def graphs_of(folder):
    """The local graphs of the folder's log, and its number of items."""
    with TemporaryDirectory() as scratch, glsm.Engine(scratch) as engine:
        engine.ingest(folder / "events.parquet", build=False)
        log = engine.log()
    return local_graphs(log.events, log.offsets[:-1], log.offsets[1:]), log.n_items


def chosen(graphs):
    """Each user's items."""
    return Scored(graphs.offsets, graphs.item, np.ones(len(graphs.item), np.float32))
