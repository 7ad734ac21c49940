"""A real Neo4j for the tests, always one that they started themselves.

`neo4j_server` is one server for the session, which stands in for a user's own. `neo4j_graph` gives a test its own label
prefix there, with the log-in in the environment. `private_servers` stops whatever a test started under `tmp_path`.
"""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

from glsm.graphstore.java import find_java, jars
from glsm.graphstore.server import PrivateServer
from glsm.graphstore.settings import GraphSettings
from glsm.storage.errors import GlsmError

IMAGE = "neo4j:5.26.30-community"


@dataclass(frozen=True)
class Server:
    uri: str
    password: str = field(repr=False)

    def run(self, query, **parameters):
        """Run any query, writes too, behind glsm's back."""
        import neo4j

        auth = ("neo4j", self.password)
        with neo4j.GraphDatabase.driver(self.uri, auth=auth, notifications_min_severity="OFF") as driver:
            return [record.data() for record in driver.execute_query(query, parameters, database_="neo4j").records]


def unavailable(reason):
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False


def need_private_server(also=""):
    try:
        find_java()
        jars()
    except GlsmError as error:
        unavailable(f"No Neo4j to test against. {also}{error}")


STOP_WHEN_ORPHANED = """
import sys
if not sys.stdin.read():
    from pathlib import Path
    from glsm.graphstore.server import PrivateServer
    from glsm.graphstore.settings import GraphSettings
    for conf in Path(sys.argv[1]).rglob("neo4j/conf"):
        PrivateServer(conf.parent.parent, GraphSettings()).stop()
"""


@pytest.fixture(scope="session", autouse=True)
def _no_server_outlives_a_killed_run(tmp_path_factory):
    """A private server is meant to outlive its starter, so another process waits for this one's pipe to break."""
    command = [sys.executable, "-c", STOP_WHEN_ORPHANED, tmp_path_factory.getbasetemp()]
    watcher = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)
    yield
    watcher.communicate(b"ended well")


@pytest.fixture(scope="session", autouse=True)
def _quick_java():
    """A test's server does too little to repay the optimising compiler."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1", prepend=" ")
        yield


@contextmanager
def container():
    from testcontainers.community.neo4j import Neo4jContainer

    password = secrets.token_hex(16)
    server = Neo4jContainer(IMAGE, username="neo4j", password=password)
    with server.with_env("NEO4J_dbms_usage__report_enabled", "false"):
        yield Server(server.get_connection_url(), password)


@contextmanager
def private(folder):
    need_private_server(also="No Docker engine answers. ")
    server = PrivateServer(folder, GraphSettings(heap_mb=512, page_cache_mb=128))
    try:
        address = server.address()
        yield Server(address.uri, address.password)
    finally:
        server.stop()
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory):
    with container() if docker_answers() else private(tmp_path_factory.mktemp("neo4j")) as server:
        yield server


@pytest.fixture
def neo4j_graph(neo4j_server, monkeypatch):
    monkeypatch.setenv("NEO4J_PASSWORD", neo4j_server.password)
    return GraphSettings(store=neo4j_server.uri, prefix=f"T{secrets.token_hex(4)}")


@pytest.fixture
def private_servers(tmp_path):
    need_private_server()
    yield
    for home in tmp_path.rglob("neo4j/conf"):
        PrivateServer(home.parent.parent, GraphSettings()).stop()
