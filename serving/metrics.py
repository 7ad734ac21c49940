"""Prometheus metrics. With several workers, any one of them reports the sum of all."""

import os
from collections.abc import Iterator
from dataclasses import asdict

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from ..engine.live import LiveEngine
from ..engine.trace import Trace
from ..events.store import Receipt

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.requests = self._counter("requests", "Answers.", "route", "status")
        self.seconds = self._histogram("request_seconds", "From a request's arrival to its answer.", "route")
        self.stages = self._histogram("stage_seconds", "Time in each stage of a request.", "route", "stage")
        self.cache = self._counter("history_cache", "Look-ups of a user's retrieved history.", "result")
        self.fallbacks = self._counter("fallbacks", "Answers in which arrays stood in for the graph store.", "reason")
        self.rows = self._counter("rows", "Rows that were posted.", "table", "result")
        self.reloads = self._counter("reloads", "Moves to a new build, model or settings.")
        self.failures = self._counter("failures", "Of work that no answer depends on.", "task")
        for result in ("hit", "miss"):
            self.cache.labels(result)
        for reason in ("late", "down", "other_build"):
            self.fallbacks.labels(reason)

    def traced(self, route: str, trace: Trace) -> None:
        for stage, seconds in trace.seconds.items():
            self.stages.labels(route, stage).observe(seconds)
        if trace.cached is not None:
            self.cache.labels("hit" if trace.cached else "miss").inc()
        for reason in trace.fallbacks:
            self.fallbacks.labels(reason).inc()
        if trace.unlogged:
            self.failures.labels("log").inc()

    def received(self, table: str, receipt: Receipt) -> None:
        for result, rows in asdict(receipt).items():
            self.rows.labels(table, result).inc(rows)

    def text(self, engine: LiveEngine) -> bytes:
        scraped = CollectorRegistry()
        scraped.register(MultiProcessCollector(None) if SHARED_FOLDER in os.environ else self.registry)  # type: ignore[no-untyped-call]
        scraped.register(_State(engine))
        return generate_latest(scraped)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, "glsm", registry=self.registry)

    def _histogram(self, name: str, meaning: str, *labels: str) -> Histogram:
        return Histogram(name, meaning, labels, "glsm", registry=self.registry, buckets=SECONDS)


class _State(Collector):
    """What is read from the workspace when it is asked for."""

    def __init__(self, engine: LiveEngine) -> None:
        self.engine = engine

    def collect(self) -> Iterator[Metric]:
        engine, present = self.engine, self.engine.present()
        yield GaugeMetricFamily("glsm_build", "The build that answers.", int(present.built.name))
        yield GaugeMetricFamily("glsm_model", "The current model.", int(engine.model_name or 0))
        yield GaugeMetricFamily("glsm_graph_up", "1 while the graph store answers.", engine.courier.healthy)
        yield GaugeMetricFamily("glsm_unbuilt_events", "Events that wait for the next build.", len(present.unbuilt))
        yield GaugeMetricFamily("glsm_served_megabytes", "The served log's size.", engine.served.megabytes())
        counts = GaugeMetricFamily("glsm_online_counts", "1 while scores are corrected.", labels=["model", "route"])
        losses = GaugeMetricFamily("glsm_online_log_loss", "Running log loss.", labels=["model", "route", "of"])
        for head in engine.checkpoints.standings():
            counts.add_metric([head["model"], head["route"]], head["counts"])
            for name, loss in head["log_loss"].items():
                losses.add_metric([head["model"], head["route"], name], loss)
        yield from (counts, losses)
