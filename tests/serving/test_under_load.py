"""What happens around a server while requests keep coming."""

import os
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from threading import Event, Thread
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from glsm.events.erasing import erase_users

ITEMS = [f"d{k}" for k in range(1, 121, 3)]
MOST_REQUESTS = 5000


@contextmanager
def load(client, users=range(1, 40)):
    """Send requests for as long as the block runs. Every one must succeed."""
    answers, stopping = [], Event()

    def send():
        for k in range(MOST_REQUESTS):
            route, more = [("/rank", {"items": ITEMS}), ("/recommend", {}), ("/retrieve", {"item": "d1"})][k % 3]
            response = client.post(route, json={"user": f"u{users[k % len(users)]}", **more})
            assert response.status_code == 200, response.text
            answers.append(response.json())
            if stopping.wait(0.02):
                return

    with ThreadPoolExecutor(1) as threads:
        sending = threads.submit(send)
        try:
            yield answers
        finally:
            stopping.set()
            sending.result()


def test_new_builds_models_and_settings_are_taken_up(trained_copy, serve, eventually, caplog):
    engine, client = trained_copy, serve(trained_copy.path)
    with load(client) as answers:
        client.post("/events", json=[{"user": "late", "item": "d1"}, {"user": "late", "item": "d2"}])
        engine.build()
        eventually(lambda: client.post("/retrieve", json={"user": "late"}).json()["centers"])
        shutil.copytree(engine.models.root / "1", engine.models.root / "2")
        engine.use_model(2)
        eventually(lambda: answers[-1].get("model") == "2")
        engine.remember({"experiments.ranker.variants": {"lost": {"share": 1, "model": 9}}})
        eventually(lambda: "There is no model 9" in caplog.text)
        (engine.path / "glsm.toml").write_text("[experiments.ranker.variants]\nold = { share = 1, model = 1 }\n")
        eventually(lambda: (answers[-1].get("variant"), answers[-1].get("model")) == ({"ranker": "old"}, "1"))


def test_a_deleted_user_leaves_no_trace_and_is_not_logged_again(trained_copy, serve):
    client, user = serve(trained_copy.path), "o'neil/zq"
    client.post("/events", json=[{"user": user, "item": item} for item in ITEMS[:3]])
    assert client.post("/recommend", json={"user": user}).json()["known_user"]
    with load(client):
        erased = client.delete(f"/users/{user}").json()
        assert not client.post("/recommend", json={"user": user}).json()["known_user"]
    assert (erased["events"], erased["served"]) == (3, 1)
    assert client.post("/events", json=[{"user": user, "item": "d1"}]).json()["forgotten"] == 1
    assert not [path for path in trained_copy.path.rglob("*") if path.is_file() and b"neil/zq" in path.read_bytes()]


def test_an_erased_user_is_a_stranger_before_the_next_build(trained_copy, serve):
    client = serve(trained_copy.path)
    erase_users(trained_copy.store, ["u1"])
    gone, other = (client.post("/retrieve", json={"user": user}).json() for user in ("u1", "u2"))
    assert (gone["known_user"], gone["centers"]) == (False, [])
    assert other["centers"]


def test_the_server_learns_by_itself(trained_copy, serve, eventually):
    client = serve(trained_copy.path, {"online.settle_seconds": 0, "online.every_seconds": 0.1, "serving.clock": "log"})
    answer = client.post("/recommend", json={"user": "u1"}).json()
    assert answer["context"]["time"].startswith("2026-04-15")
    client.post("/events", json=[{"user": "u1", "item": answer["items"][2]["item"]}])
    assert eventually(trained_copy.checkpoints.standings)[0]["labels"] == 3


class Cable:
    """A way to the tests' Neo4j that can be frozen and cut, since other tests need the server itself."""

    def __init__(self, uri):
        self.far = urlsplit(uri).hostname, urlsplit(uri).port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.uri = f"bolt://127.0.0.1:{self.listener.getsockname()[1]}"
        self.state, self.ends = "up", []
        Thread(target=self._accept, daemon=True).start()

    def switch(self, state):
        self.state = state
        while state == "down" and self.ends:
            with suppress(OSError):
                self.ends.pop().shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while near := self.listener.accept()[0]:
                if self.state == "down":
                    near.close()
                    continue
                self.ends += (ends := [near, socket.create_connection(self.far)])
                for pair in (ends, ends[::-1]):
                    Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source, target):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            while data := source.recv(65536):
                while self.state == "frozen":
                    time.sleep(0.01)
                target.sendall(data)


def test_neo4j_freezing_or_stopping_degrades_answers_and_then_they_recover(
    trained_copy, neo4j_graph, serve, eventually
):
    cable = Cable(neo4j_graph.store)
    trained_copy.build(graph=cable.uri, graph_prefix=neo4j_graph.prefix)
    client = serve(trained_copy.path, {"serving.deadline_ms": 300})

    def ask(user):
        answer = client.post("/rank", json={"user": user, "items": ITEMS, "time": "2026-05-01"})
        rows = [{"request": "r", "user": user, "item": item} for item in ITEMS]
        expected = dict(trained_copy.rank_requests(rows, time="2026-05-01").select("item", "score").rows())
        assert {one["item"]: one["score"] for one in answer.json()["items"]} == pytest.approx(expected, abs=1e-6)
        assert answer.elapsed.total_seconds() < trained_copy.settings.graph.timeout_seconds
        return answer.json()["degraded"]

    with load(client):
        eventually(lambda: not ask("u40"))
        for fault, uncached in (("frozen", "u60"), ("down", "u61")):
            cable.switch(fault)
            assert ask(uncached)
            assert not ask("u40")
            eventually(lambda: client.get("/health").json()["status"] == "degraded")
            cable.switch("up")
            eventually(lambda user=uncached: not ask(user))
            eventually(lambda: client.get("/health").json()["status"] == "ok")
    cable.switch("down")
    cable.listener.close()


def test_workers_share_events_and_kill_9_loses_none_that_was_acknowledged(trained_copy, spawn, eventually):
    process, address, workers = spawn(trained_copy.path, workers=2)
    clients = {}

    def one_for_each_worker():
        client = httpx.Client(base_url=address, timeout=60, trust_env=False)
        with suppress(httpx.ConnectError):
            if clients.setdefault(client.get("/health").json()["pid"], client) is not client:
                client.close()
        return set(clients) == workers

    eventually(one_for_each_worker)
    first, second = clients.values()
    for user, writer, reader in (("a", first, second), ("b", second, first)):
        assert not reader.post("/recommend", json={"user": user}).json()["known_user"]
        writer.post("/events", json=[{"user": user, "item": "d1"}])
        assert reader.post("/recommend", json={"user": user}).json()["known_user"]
    assert 'glsm_requests_total{route="/recommend",status="200"} 4.0' in first.get("/metrics").text

    acknowledged, numbers = [], count()

    def write(client):
        with suppress(httpx.TransportError):
            while (k := next(numbers)) < MOST_REQUESTS:
                client.post("/events", json=[{"user": "c", "item": "d1", "event_id": f"e{k}"}]).raise_for_status()
                acknowledged.append(f"e{k}")

    with ThreadPoolExecutor(4) as threads:
        writing = [threads.submit(write, client) for client in (first, second, first, second)]
        eventually(lambda: len(acknowledged) > 60)
        os.killpg(process.pid, signal.SIGKILL)
        for one in writing:
            one.result()
    assert set(acknowledged) <= set(trained_copy.store.events().collect()["event_id"])


def test_sigterm_finishes_the_request_under_way_and_exits_cleanly(trained, spawn, eventually, tmp_path):
    process, address, _ = spawn(shutil.copytree(trained.path, tmp_path / "workspace"))
    port, body = urlsplit(address).port, b'[{"user": "u1", "item": "d1"}]'

    def listening():
        return any(one.status == "LISTEN" for one in psutil.Process(process.pid).net_connections())

    eventually(listening)
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        headers = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        connection.sendall(f"POST /events HTTP/1.1\r\n{headers}Expect: 100-continue\r\n\r\n".encode())
        assert b"100 Continue" in connection.recv(1000)
        process.terminate()
        eventually(lambda: not listening())
        connection.sendall(body)
        assert b"200 OK" in connection.recv(1000)
    assert process.wait(30) == 0
