"""Latency of `glsm serve` over HTTP, or its memory over time, on a copy of a trained workspace.

    python benchmarks/serving.py WORKSPACE [--users 600] [--workers 1]
    python benchmarks/serving.py WORKSPACE --minutes 10 [--rate 20]

It measures the graph store that the workspace uses. On the private Neo4j server, it ends by killing that server under
load. The client runs on the same machine, and all traffic stays on loopback.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

import glsm
from glsm.engine.graphs import private_server

CANDIDATES, OWN = 200, 20
MOST_USERS = 2500
CLICK_EVERY = 4  # lists


class Traffic:
    """Requests of real users. Candidates are drawn by popularity, with some from the user's own history."""

    def __init__(self, log, port):
        self.log, self.port, self.random = log, port, np.random.default_rng(0)
        self.users = self.random.permutation(np.flatnonzero(np.diff(log.offsets))).tolist()
        self.local, self.statuses = threading.local(), Counter()

    def post(self, route, body):
        if not hasattr(self.local, "connection"):
            self.local.connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        self.local.connection.request("POST", route, json.dumps(body).encode(), {"Content-Type": "application/json"})
        response = self.local.connection.getresponse()
        self.statuses[response.status] += 1
        return response.read()

    def ranking(self, user):
        items = self.log.events.item
        own = self.random.choice(items[self.log.offsets[user] : self.log.offsets[user + 1]], OWN)
        drawn = dict.fromkeys(item for item in [*own, *self.random.choice(items, 5 * CANDIDATES)] if item >= 0)
        return {"user": self.log.users.ids[user], "items": self.log.catalogue.items.names(list(drawn)[:CANDIDATES])}

    def one_by_one(self, users):
        """The seconds that each `/rank` takes, and whether it was degraded."""
        measured = []
        for body in [self.ranking(user) for user in users]:
            start = time.perf_counter()
            answer = self.post("/rank", body)
            measured.append((time.perf_counter() - start, b'"degraded":true' in answer))
        return measured

    def at_rate(self, requests, rate):
        """Requests leave on schedule whatever the answers do, and are timed from when they were due."""

        def send(k, route, body, due):
            text = self.post(route, body)
            seconds, answer = time.perf_counter() - due, json.loads(text)
            if k % CLICK_EVERY == 0 and answer.get("items"):
                item = answer["items"][k % 7 % len(answer["items"])]["item"]
                self.post("/events", [{"user": body["user"], "item": item, "request": answer["request"]}])
            return seconds, answer.get("degraded", False)

        start, sent = time.perf_counter(), []
        with ThreadPoolExecutor(16) as threads:
            for k, (route, body) in enumerate(requests):
                time.sleep(max(start + k / rate - time.perf_counter(), 0))
                sent.append(threads.submit(send, k, route, body, start + k / rate))
        return [one.result() for one in sent]

    def recommending(self, users):
        return [("/recommend", {"user": self.log.users.ids[user]}) for user in users]


@contextmanager
def serving(workspace, workers):
    log = workspace.parent / "serve.log"
    command = [
        sys.executable,
        "-m",
        "glsm",
        "serve",
        "--workspace",
        workspace,
        "--port",
        "0",
        "--workers",
        str(workers),
    ]
    with log.open("w") as errors, subprocess.Popen(command, stderr=errors, cwd=workspace.parent) as server:
        try:
            while len(ports := re.findall(r"Serving on \S+:(\d+)", log.read_text())) < workers:
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.1)
            time.sleep(0.5)
            yield server, int(ports[0])
        finally:
            server.terminate()


def report(name, measured):
    seconds, degraded = np.array(measured).T
    p50, p99, most = np.quantile(seconds * 1e3, [0.5, 0.99, 1])
    print(f"| {name} | {len(seconds)} | {p50:.1f} | {p99:.1f} | {most:.0f} | {degraded.sum():.0f} |", flush=True)


def latency(traffic, engine, users):
    ranked, recommended, spare = traffic.users[:users], traffic.users[users : 2 * users], traffic.users[2 * users :]
    print("| request | count | p50 ms | p99 ms | most ms | degraded |\n|---|---|---|---|---|---|")
    report("`/rank`, uncached user", traffic.one_by_one(ranked))
    report("`/rank`, cached user, other candidates", traffic.one_by_one(ranked))
    for name in ("uncached", "cached"):
        report(f"`/recommend` at 40 a second, {name} user", traffic.at_rate(traffic.recommending(recommended), 40))
    if engine.settings.graph.store == "neo4j":
        threading.Timer(1, os.kill, [private_server(engine).running().pid, signal.SIGKILL]).start()
        measured = traffic.at_rate(traffic.recommending(spare[:300]), 20)
        report("`/recommend` at 20 a second, Neo4j killed", measured)
        last = max(k for k, (_, degraded) in enumerate(measured) if degraded)
        print(f"The last degraded answer came {last / 20 - 1:.1f} s after the kill, of 14 s measured.")


def memory(traffic, server, minutes, rate):
    """Each user asks once first. That fills the caches, whose bounded growth would hide a leak."""

    def note(when):
        used = psutil.Process(server.pid).memory_info()
        print(f"| {when} | {used.rss >> 20} | {used.rss - getattr(used, 'shared', 0) >> 20} |", flush=True)

    print("| when | resident MB | of which not mapped files |\n|---|---|---|")
    note("at the start")
    users = traffic.users[:MOST_USERS]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda request: traffic.post(*request), traffic.recommending(users)))
    note("caches filled")
    for minute in range(1, minutes + 1):
        asking = traffic.random.choice(users, 30 * rate).tolist()
        pairs = zip(traffic.recommending(asking), [("/rank", traffic.ranking(u)) for u in asking[::-1]], strict=True)
        traffic.at_rate([request for pair in pairs for request in pair], rate)
        note(f"minute {minute}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--users", type=int, default=600, help="for each row of the latency table")
    parser.add_argument("--workers", type=int, default=1, help="each has its own cache")
    parser.add_argument("--minutes", type=int, help="measure memory for this long instead")
    parser.add_argument("--rate", type=int, default=20, help="requests a second while memory is measured")
    given = parser.parse_args()
    with TemporaryDirectory() as folder, glsm.Engine(shutil.copytree(given.workspace, Path(folder) / "copy")) as engine:
        try:
            with serving(engine.path, 1 if given.minutes else given.workers) as (server, port):
                traffic = Traffic(engine.present().build.log, port)
                if given.minutes:
                    memory(traffic, server, given.minutes, given.rate)
                else:
                    latency(traffic, engine, given.users)
                print(f"Store: {engine.settings.graph.store}. Statuses: {dict(traffic.statuses)}")
        finally:
            private_server(engine).stop()


if __name__ == "__main__":
    main()
