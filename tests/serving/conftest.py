import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from threading import Thread

import httpx
import pytest
import uvicorn

import glsm
from glsm.serving.app import create_app

PATIENT = {"serving.deadline_ms": 60_000}  # so that a busy machine degrades no answer


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


@pytest.fixture
def eventually():
    return wait_until


@contextmanager
def _in_this_process(path, settings=None, key=None):
    app = create_app(path, settings, key)
    server = uvicorn.Server(uvicorn.Config(app, host="127.0.0.1", port=0, log_level="critical"))
    thread = Thread(target=server.run, daemon=True)
    thread.start()
    wait_until(lambda: server.started or not thread.is_alive(), 300)
    port = server.servers[0].sockets[0].getsockname()[1]
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
            client.app = app
            yield client
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture
def serve():
    """`serve(path, settings, key)` starts the service on a loopback port, and gives a client of it."""
    with ExitStack() as stack:
        yield lambda *arguments, **named: stack.enter_context(_in_this_process(*arguments, **named))


@pytest.fixture(scope="module")
def engine(trained, tmp_path_factory):
    """A copy of `trained` that the tests of one module share."""
    with glsm.Engine(shutil.copytree(trained.path, tmp_path_factory.mktemp("served") / "workspace")) as engine:
        yield engine


@pytest.fixture(scope="module")
def client(engine):
    with _in_this_process(engine.path, PATIENT) as client:
        yield client


@pytest.fixture
def spawn(tmp_path):
    """`spawn(path, workers)` runs the real command, and gives its process, address and workers' ids."""
    started = []

    def spawn(path, workers=1):
        log = tmp_path / f"serve-{len(started)}.log"
        command = [sys.executable, "-m", "glsm", "serve", "--workspace", path, "--port", "0", "--workers", str(workers)]
        with log.open("w") as errors:
            started.append(process := subprocess.Popen(command, stderr=errors, cwd=tmp_path, start_new_session=True))

        def ready():
            assert process.poll() is None, log.read_text()
            lines = re.findall(r"Serving on (\S+) \(process (\d+)\)", log.read_text())
            return len(lines) == workers and lines

        lines = wait_until(ready, 300)
        return process, lines[0][0], {int(pid) for _, pid in lines}

    yield spawn
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
