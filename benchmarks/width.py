"""The time of every command, `Engine` method and HTTP route, on a copy of a trained workspace.

    python benchmarks/width.py WORKSPACE

Requests are by the user with most events, about the items with most. `scale.py` times `ingest`, `build` and `train`.
"""

import argparse
import json
import os
import shutil
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import polars as pl
from processes import glsm as command
from processes import seconds

import glsm
from serving import serving

CANDIDATES, BATCH = 200, 1000


def warm(work):
    """The median of five calls after the first, or of one where they are slow."""
    work()
    first = seconds(work)
    return first if first > 0.5 else median([first, *(seconds(work) for _ in range(4))])


class Asks:
    def __init__(self, engine, folder):
        log = engine.present().build.log
        self.user = log.users.ids[int(np.diff(log.offsets).argmax())]
        self.items = log.catalogue.items.names(np.argsort(-np.bincount(log.events.item + 1)[1:])[:CANDIDATES])
        users = pl.DataFrame({"user": log.users.ids.sample(BATCH, with_replacement=len(log.users) < BATCH, seed=0)})
        self.others, self.users, self.requests = users["user"], folder / "users.parquet", folder / "requests.parquet"
        users.write_parquet(self.users)
        users.with_row_index("request").join(pl.DataFrame({"item": self.items}), how="cross").write_parquet(
            self.requests
        )
        self.query = f"MATCH (u:User {{id: {json.dumps(self.user)}}})-[:CENTER]->(n) RETURN n.item"
        self._time = log.end // 10**6

    def event(self):
        self._time += 60
        return {"user": self.user, "item": self.items[0], "time": self._time}


def methods(engine, asks):
    user, items = asks.user, asks.items
    engine.recommend(user, request="kept")
    yield "cypher, first call", seconds(partial(engine.cypher, asks.query))
    for name, arguments in {
        "status": [], "inputs": [], "list_models": [], "use_model": [engine.models.current()],
        "retrieve": [user, items[0]], "show_cypher": [engine.retrieve(user)], "cypher": [asks.query],
        "rank": [user, items], "recommend": [user], "rank_requests": [asks.requests], "recommend_batch": [asks.users],
        "explain": ["kept"], "learn": [], "embeddings": [], "centers": [],
    }.items():  # fmt: skip
        yield name, warm(partial(getattr(engine, name), *arguments))


def commands(folder, asks):
    user, output = ["--user", asks.user], ["--output", folder / "output.parquet"]
    return {
        "status": [], "inputs list": [], "models list": [], "models use": ["1"], "cypher": [asks.query],
        "retrieve": [*user, "--item", asks.items[0]], "rank": [*user, "--", *asks.items], "recommend": user,
        "rank --requests": [asks.requests, *output], "recommend --users": [asks.users, *output],
        "explain": ["--request", "kept"], "export embeddings": output, "export centers": output, "evaluate": [],
    }  # fmt: skip


def routes(port, asks):
    connection = HTTPConnection("127.0.0.1", port, timeout=3600)

    def call(route, body=None):
        method, path = route.split()
        connection.request(method, path, body and json.dumps(body()), {"Content-Type": "application/json"})
        response = connection.getresponse()
        text = response.read()
        assert response.status == 200, text

    user, item = {"user": asks.user}, {"item": asks.items[0]}
    for route, body in {
        "POST /retrieve": lambda: user | item,
        "POST /rank": lambda: user | {"items": asks.items},
        "POST /recommend": lambda: user,
        **dict.fromkeys(["GET /health", "GET /metrics", "GET /", "GET /docs", "GET /console/users"]),
        f"GET /console/user?id={asks.user}": None,
        "POST /events": lambda: [asks.event()],
        "POST /items": lambda: [item | {"price": 2}],
        "POST /users": lambda: [user | {"home_lat": 1, "home_lon": 2}],
    }.items():
        yield route.partition("?")[0], warm(partial(call, route, body))
    yield "POST /rank after those writes", seconds(partial(call, "POST /rank", lambda: user | {"items": asks.items}))
    yield "DELETE /users", seconds(partial(call, f"DELETE /users/{asks.others[0]}"))


def timings(workspace):
    """What only reads comes first. What erases comes last, since it ends the replay of served lists."""
    os.environ["GLSM_WORKSPACE"] = str(workspace)
    with glsm.Engine(workspace) as engine:
        asks = Asks(engine, workspace.parent)
        yield from ((f"Engine.{name}", taken) for name, taken in methods(engine, asks))
    for name, words in commands(workspace.parent, asks).items():
        yield f"glsm {name}", command(*name.split(), *words)[0]
    with glsm.Engine(workspace) as engine:
        yield "Engine.ingest, one event, and its build", seconds(partial(engine.ingest, [asks.event()]))
    start = perf_counter()
    with serving(workspace, 1) as (_, port):
        yield "glsm serve, until it is warm", perf_counter() - start
        yield from routes(port, asks)
    yield "glsm forget", command("forget", "--user", asks.others[1])[0]
    yield "glsm inputs remove --no-build", command("inputs", "remove", 2, "--no-build")[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workspace", type=Path)
    source = parser.parse_args().workspace
    with TemporaryDirectory() as scratch:
        for name, taken in timings(shutil.copytree(source, Path(scratch, "workspace"))):
            print(f"{name:40}{taken:10.4f} s", flush=True)


if __name__ == "__main__":
    main()
