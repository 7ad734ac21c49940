"""A kill or a full disk leaves the last good state, and the same command then finishes the job."""

import errno
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import glsm
from glsm.storage.atomic import DRAFT_PREFIX


def crashed(workspace, images, last, *command):
    """The workspace of a command that was killed, and then what kills at earlier points would have left."""
    arguments = [sys.executable, Path(__file__).with_name("crashing.py"), workspace, images, last, *command]
    done = subprocess.run([str(one) for one in arguments], capture_output=True, text=True, check=False)
    assert done.returncode == -signal.SIGKILL, done.stderr
    return [glsm.Engine(folder) for folder in [workspace, *images.iterdir()]]


def test_ingest_cut_short(put, file, workspace, tmp_path, run):
    put("user,item,time\nu,a,1\nu,b,2\n", items="item,price\na,1\n")
    log, items = file("user,item,time\nu,b,2\nu,c,3\nv,c,4\n,c,5\n"), file("item,price\na,2\n")
    command = ["ingest", log, "--items", items, "--no-build", "--graph", "embedded"]
    states = set()
    for engine in crashed(workspace.path, tmp_path / "images", "glsm.toml", *command):
        states.add((engine.store.summary().events, engine.store.items()["price"].item()))
        assert run(*command, "--workspace", engine.path)[0] == 0
        assert (engine.store.summary().events, engine.store.items()["price"].item()) == (4, 2)
        assert len(list(engine.path.glob("events/inputs/*"))) == len(engine.inputs()) == 2
    assert states == {(2, 1), (4, 2)}  # all or nothing


def test_a_write_that_the_system_refuses_halfway(put, workspace):
    put("user,item,time\nu,a,1\n")
    events = pl.select(user=pl.int_range(200_000).hash(), item=1, time=2)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, usual[1]))
    try:
        with pytest.raises(OSError) as failure:
            put(events)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (failure.value.errno, workspace.store.summary().events) == (errno.EFBIG, 1)
    assert len(list(workspace.path.glob("events/inputs/*"))) == 1
    assert put(events).events == 200_000


@pytest.mark.parametrize(("command", "made"), [("build", "builds"), ("train", "models")])
def test_build_or_train_cut_short(command, made, trained_copy, tmp_path, run):
    trained_copy.store.append([{"user": "u1", "item": "d1", "time": trained_copy.store.summary().last_time}])
    last_good = getattr(trained_copy, made).current()

    def scores(engine):
        with engine:
            return [item["score"] for item in engine.rank("u2", ["d1", "d2", "d3"])["items"]]

    before = scores(trained_copy)
    engines = crashed(trained_copy.path, tmp_path / "images", "CURRENT", command)
    assert len(engines) >= 5
    for engine in engines:
        assert getattr(engine, made).current() == last_good
        assert scores(engine) == pytest.approx(before, abs=1e-6)
    engine = next(engine for engine in engines if list(engine.path.glob(f"{made}/{DRAFT_PREFIX}*/")))
    assert run(command, "--workspace", engine.path)[0] == 0
    assert getattr(engine, made).current() != last_good
    assert len(scores(engine)) == 3
    assert not list(engine.path.glob(f"{made}/{DRAFT_PREFIX}*/"))


def test_readers_answer_while_writers_take_turns(trained_copy):
    start, before = trained_copy.store.summary().last_time, trained_copy.store.summary().events

    def write(number):
        rows = [{"user": "u1", "item": "d1", "time": start + second * 10**6} for second in range(1, 10 + number)]
        with glsm.Engine(trained_copy.path) as writer:
            return writer.ingest(rows).events

    with ThreadPoolExecutor(3) as pool:
        writes = [pool.submit(write, number) for number in range(3)]
        while not all(write.done() for write in writes):
            assert trained_copy.retrieve("u1", "d2")["centers"]
    assert sum(write.result() for write in writes) == trained_copy.store.summary().events - before == 11
    assert len(trained_copy.builds.names()) == 2
