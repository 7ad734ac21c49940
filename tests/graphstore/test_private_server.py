"""The server that glsm runs."""

import json
import os
import shutil
import signal
import stat
from contextlib import closing, suppress

import psutil
import pytest
from neo4j_server import Server, need_private_server
from sample_graphs import digest, expected, later, make_graph, random_histories, stored

from glsm.graphstore import java, loading
from glsm.graphstore.neo4j_store import PrivateStore
from glsm.graphstore.server import PrivateServer
from glsm.graphstore.settings import GraphSettings
from glsm.storage.errors import GlsmError, UserError

SETTINGS = GraphSettings(store="neo4j", heap_mb=384, page_cache_mb=64)
HISTORIES = random_histories(5)
GRAPH = make_graph(HISTORIES)


def open_private(workspace, settings=SETTINGS):
    return closing(PrivateStore(settings, workspace, "workspace", lambda: GRAPH))


def answers(store):
    return store.around_items("loner", digest(["i0"]), ["i0"]) == {"i0": {"i0": 0}}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Never loaded: the first question finds no data, and has the graph imported."""
    need_private_server()
    folder = tmp_path_factory.mktemp("it's a café")
    try:
        with open_private(folder) as store:
            assert answers(store)
        yield folder
    finally:
        PrivateServer(folder, SETTINGS).stop()


def test_the_importer_writes_the_graph_as_given(workspace):
    with open_private(workspace) as store:
        assert (store.server.home / "import.log").exists()
        assert stored(store) == expected(GRAPH)
        assert store.cypher("MATCH (c:Center) RETURN count(c) AS n") == [{"n": GRAPH.centers.height}]
        assert len(store.cypher("SHOW CONSTRAINTS")) == 3


def test_it_is_private(workspace):
    server = PrivateServer(workspace, SETTINGS)
    address, running = server.address(), server.running()
    process = psutil.Process(running.pid)
    listening = {(c.laddr.ip.removeprefix("::ffff:"), c.laddr.port) for c in process.net_connections() if not c.raddr}
    assert listening == {("127.0.0.1", running.bolt), ("127.0.0.1", running.http)}
    assert stat.S_IMODE(server.password_file.stat().st_mode) == 0o600
    assert address.password not in " ".join([*process.cmdline(), *process.environ().values(), repr(address)])
    query = "SHOW SETTINGS 'dbms.usage_report.enabled', 'client.allow_telemetry' YIELD value"
    assert Server(address.uri, address.password).run(query) == [{"value": "false"}] * 2
    with pytest.raises(Exception, match="Unauthorized"):
        Server(address.uri, "neo4j").run("RETURN 1")


def test_a_frozen_server_is_reported_and_used_again_once_it_thaws(workspace):
    with open_private(workspace, SETTINGS.model_copy(update={"timeout_seconds": 1})) as store:
        assert answers(store)
        pid = store.server.running().pid
        os.kill(pid, signal.SIGSTOP)
        try:
            with pytest.raises(GlsmError, match="not answered"):
                answers(store)
        finally:
            os.kill(pid, signal.SIGCONT)
        assert answers(store)


def test_a_copy_runs_a_server_of_its_own_even_without_the_password(workspace, tmp_path, private_servers):
    original = PrivateServer(workspace, SETTINGS).running()
    shutil.copytree(workspace, tmp_path / "copy", ignore=shutil.ignore_patterns("password"))
    with open_private(tmp_path / "copy") as store:
        assert store.server.running() is None
        assert not store.server.stop()
        assert answers(store)
        assert store.server.running().bolt != original.bolt
        assert store.server.stop()
        assert store.server.running() is None
    assert PrivateServer(workspace, SETTINGS).running() == original


def test_killed_during_a_load_it_restarts_and_the_next_load_finishes(workspace, monkeypatch):
    graph = make_graph(later(HISTORIES, 6))
    apply_changes, batches = loading.apply_changes, iter(range(2))
    with open_private(workspace) as store:
        pid = store.server.running().pid

        def kill_in_the_third_batch(transaction, changes):
            apply_changes(transaction, changes)
            if next(batches, None) is None:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

        with monkeypatch.context() as patch, pytest.raises(GlsmError, match=r"during the load.*glsm build"):
            patch.setattr(loading, "NODES_A_TRANSACTION", 100)
            patch.setattr(loading, "apply_changes", kill_in_the_third_batch)
            store.load(graph, workspace, GRAPH)
        store.load(graph, workspace, GRAPH)
        assert store.server.running().pid != pid
        assert stored(store) == expected(graph)


def test_a_stale_pid_that_another_process_has_is_left_alone(tmp_path):
    (tmp_path / "neo4j").mkdir()
    manifest = {"kind": "Neo4j server", "format": 1, "pid": os.getpid(), "bolt": 1, "http": 2}
    (tmp_path / "neo4j" / "manifest.json").write_text(json.dumps(manifest))
    assert not PrivateServer(tmp_path, SETTINGS).stop()


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """An empty PATH and cache, and a way to put a shell script on that PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr(java, "user_cache_path", lambda name: tmp_path / "cache")

    def add(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return add


def test_a_missing_or_old_java_or_maven_gets_the_install_command(programs):
    with pytest.raises(UserError, match="install maven"):
        java.java_command()
    programs("java", "echo 'openjdk version \"1.8.0_292\"' >&2")
    with pytest.raises(UserError, match=r"is Java 8.*install openjdk"):
        java.java_command()
    programs("java", "echo 'openjdk version \"21.0.2\"' >&2")
    with pytest.raises(UserError, match=r"Maven.*install maven"):
        java.java_command()


def test_a_fetch_cut_short_leaves_nothing(programs, tmp_path):
    programs("mvn", "/bin/mkdir lib; echo half > lib/a.jar; echo '[ERROR] checksum'; exit 1")
    with pytest.raises(GlsmError, match="checksum"):
        java.jars()
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]
