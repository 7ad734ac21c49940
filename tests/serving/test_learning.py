"""Online learning, in a simulation where tastes shift."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from filelock import FileLock

import glsm
from glsm.engine.corrections import Checkpoints, Head
from glsm.evaluation.online import evaluate_online

START = datetime(2026, 4, 16, tzinfo=UTC)
ITEMS = [f"d{k}" for k in range(1, 121)]
SHOWN = 10
HEAD = Head("1", "rank")
SETTINGS = {
    "online.settle_seconds": 0,
    "experiments.ranker.variants": {"frozen": {"share": 0.5, "online": False}, "online": {"share": 0.5}},
}


def play(engine, round_number, chance, random):
    """Each user is shown the best of some candidates. Then the learner runs."""
    rows = []
    for k in range(1, 121):
        user, time = f"u{k}", START + timedelta(hours=round_number, seconds=k)
        asked = {"request": f"r{round_number}-{k}", "time": time}
        answer = engine.rank(user, random.choice(ITEMS, 40, replace=False), **asked)
        for one in answer["items"][:SHOWN]:
            actions = ["impression", "click"] if random.random() < chance(one) else ["impression"]
            rows += [{"user": user, "item": one["item"], "action": action, **asked} for action in actions]
    engine.store.append(rows)
    return engine.learn()["heads"][0]


@pytest.fixture(scope="module")
def shifted(trained, tmp_path_factory):
    """First users click at a third of the model's odds. Then they take to a few items that it knows nothing of."""
    with glsm.Engine(shutil.copytree(trained.path, tmp_path_factory.mktemp("shifted") / "workspace")) as engine:
        engine.remember(SETTINGS)
        random, craze = np.random.default_rng(0), set(ITEMS[::8])
        steady = [play(engine, k, lambda one: one["score"] / (3 - 2 * one["score"]), random) for k in range(2)]
        after = [play(engine, k, lambda one: 0.6 if one["item"] in craze else 0.05, random) for k in range(2, 7)]
        yield engine, steady, after


def test_a_correction_that_only_recalibrates_does_not_count(shifted):
    _, steady, _ = shifted
    assert [head["counts"] for head in steady] == [False, False]
    assert steady[-1]["log_loss"]["online"] < steady[-1]["log_loss"]["model"]
    assert steady[-1]["labels"] == 2 * 120 * SHOWN


def test_after_the_shift_online_learning_beats_the_frozen_model(shifted):
    engine, _, after = shifted
    assert after[-1]["counts"]
    assert after[-1]["log_loss"]["online"] < 0.9 * after[-1]["log_loss"]["model"]
    layer = evaluate_online(engine, (START + timedelta(hours=4)).isoformat())["layers"]["ranker"]
    frozen, online = (variant["ctr"] for variant in layer["variants"])
    assert online["value"] > 1.2 * frozen["value"]
    assert online["difference"]["low"] > 0
    assert layer["split"]["as_set"]


def test_every_engine_reads_the_checkpoint(shifted, run):
    engine, _, after = shifted
    users = {engine.settings.experiments.assign(f"u{k}")["ranker"]: f"u{k}" for k in range(1, 20)}
    for variant, checkpoint in (("frozen", None), ("online", after[-1]["checkpoint"])):
        user = users[variant]
        answer = engine.rank(user, ITEMS)
        assert (answer["variant"], answer["checkpoint"]) == ({"ranker": variant}, checkpoint)
        printed = json.loads(run("rank", "--workspace", engine.path, "--user", user, "--json", *ITEMS)[1])
        assert printed["items"] == answer["items"]
    rows = [{"request": user, "user": user, "item": item} for user in users.values() for item in ITEMS]
    single = {(user, one["item"]): one["score"] for user in users.values() for one in engine.rank(user, ITEMS)["items"]}
    assert {(u, i): score for u, i, score in engine.rank_requests(rows).rows()} == pytest.approx(single, abs=1e-6)


def test_old_requests_replay_on_their_own_checkpoints(shifted):
    engine, _, _ = shifted
    k = next(k for k in range(1, 20) if engine.settings.experiments.assign(f"u{k}") == {"ranker": "online"})
    replays = [engine.explain(f"r{round_number}-{k}") for round_number in range(7)]
    assert len({one["checkpoint"] for one in replays}) >= 4
    assert all(one["replay"]["same"] for one in replays)


def test_the_table_names_the_winner(shifted, run):
    code, out, _ = run("evaluate", "--online", "--workspace", shifted[0].path, "--from", "2026-04-16T04:00:00")
    assert code == 0 and "online against frozen" in out and "higher" in out


def test_one_learner_works_at_a_time(shifted):
    engine, _, _ = shifted
    with FileLock(engine.served.folder / "learner.lock"):
        assert not engine.learn()["learner"]
    assert engine.learn()["learner"]


def test_checkpoints_read_back_whole_and_are_pruned(trained_copy):
    writer, follower = Checkpoints(trained_copy.served), Checkpoints(trained_copy.served)
    random, state, states = np.random.default_rng(0), writer.newest(HEAD).state.copy(), {}
    for _ in range(32):
        changed = random.choice(50, 20, replace=False)
        state[changed] = random.random((20, 2)) + 0.1
        with trained_copy.served.database.transaction():
            states[writer.publish(HEAD, state, changed, {}, True)] = state[:50].copy()
        if random.random() < 0.3:
            assert (follower.newest(HEAD).state == state).all()
    assert all((writer.read(HEAD, number).state[:50] == old).all() for number, old in states.items())
    writer.prune(["1"])
    assert trained_copy.served.database.query("SELECT count(*) FROM checkpoints")[0][0] < len(states) / 2
    assert (Checkpoints(trained_copy.served).newest(HEAD).state == state).all()
