"""On a local cluster of two nodes, results equal the local ones."""

import os
import signal
import socket
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import ray
from polars.testing import assert_frame_equal
from ray.cluster_utils import Cluster
from small import EVENTS, ITEMS

import glsm
from glsm.engine import ranking, recommending
from glsm.ranker import examples, neural
from glsm.retrieval import making
from glsm.storage import cluster
from glsm.storage.executor import in_shards

pytestmark = pytest.mark.slow

USERS = pl.DataFrame({"user": [f"u{n}" for n in range(40)]})
REQUESTS = USERS.with_columns(request="user").join(pl.DataFrame({"item": [f"d{n}" for n in range(30)]}), how="cross")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    # Even with usage reporting off, a head that finds no such file asks the clouds' metadata servers where it runs.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        node = {"num_cpus": 1, "object_store_memory": 300 * 2**20, "node_ip_address": "127.0.0.1"}
        nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        try:
            nodes.add_node(**node)
            nodes.wait_for_nodes()
            yield nodes.address
        finally:
            nodes.shutdown()


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(making, "SHARD", 1000)
    monkeypatch.setattr(examples, "CHUNK", 64)
    monkeypatch.setattr(ranking, "SHARD_REQUESTS", 8)
    monkeypatch.setattr(recommending, "SHARD_ROWS", 2000)


def killing_once(folder):
    """Wraps a function, so that the first process to call it dies. Calls leave their node's id in the folder."""

    def call(function, *arguments):
        Path(folder, f"node-{ray.get_runtime_context().get_node_id()}").touch()
        try:
            Path(folder, "killed").touch(exist_ok=False)
        except FileExistsError:
            return function(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    Path(folder).mkdir()
    return lambda function: partial(call, function)


def test_a_build_is_the_same_though_a_worker_is_killed(address, trained, tmp_path, run, small_shards, monkeypatch):
    monkeypatch.setattr(making, "in_shards", lambda work, shards: in_shards(killing(work), shards))
    killing = killing_once(tmp_path / "calls")
    code, _, errors = run("ingest", EVENTS, "--items", ITEMS, "--workspace", tmp_path / "w", "--ray", address)
    assert code == 0, errors
    assert sorted(path.name[:4] for path in (tmp_path / "calls").iterdir()) == ["kill", "node", "node"]
    ours, local = (engine.present().built for engine in (glsm.Engine(tmp_path / "w"), trained))
    np.testing.assert_array_equal(ours.digests, local.digests)
    np.testing.assert_array_equal(ours.build.vectors, local.build.vectors)


def test_batches_are_the_same(address, trained_copy, small_shards):
    trained_copy.store.append([{"user": "u1", "item": "d7", "time": "2026-06-01"}])  # not yet built
    with glsm.ray_cluster(address):
        scores, lists = trained_copy.rank_requests(REQUESTS), trained_copy.recommend_batch(USERS, 5)
        with pytest.raises(glsm.UserError, match="needs a place"):
            trained_copy.recommend_batch(USERS, 5, max_km=1)
    assert_frame_equal(scores, trained_copy.rank_requests(REQUESTS), check_exact=True)
    assert_frame_equal(lists, trained_copy.recommend_batch(USERS, 5), check_exact=True)


def test_training_on_two_nodes_gives_the_local_model_though_a_worker_is_killed(
    address, trained, trained_copy, tmp_path, small_shards, monkeypatch
):
    monkeypatch.setattr(neural, "in_team", partial(lambda in_team, work: in_team(killing(work)), neural.in_team))
    killing = killing_once(tmp_path / "calls")
    with glsm.ray_cluster(address):
        report = trained_copy.train()
    assert sorted(path.name[:4] for path in (tmp_path / "calls").iterdir()) == ["kill", "node", "node"]
    assert report["current"] and report["held_out"] == pytest.approx(trained.status()["model"]["held_out"], abs=1e-3)
    ours, local = (engine.rank_requests(REQUESTS)["score"].to_numpy() for engine in (trained_copy, trained))
    np.testing.assert_allclose(ours, local, atol=1e-4)


@pytest.mark.parametrize("wrong", ["ray://127.0.0.1:10001", "local", "127.0.0.1:99999"])
def test_a_malformed_address_is_refused(run, wrong):
    code, _, errors = run("build", "--ray", wrong)
    assert code == 2 and "is not a Ray address" in errors


def test_an_address_where_nothing_listens_fails_at_once(run):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        code, _, errors = run("build", "--ray", f"127.0.0.1:{closed.getsockname()[1]}")
    assert code == 1 and "No Ray cluster answers" in errors


def test_without_the_extra_the_message_names_the_command(run, monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    code, _, errors = run("train", "--ray", "auto")
    assert code == 2 and 'pip install ".[ray]"' in errors
