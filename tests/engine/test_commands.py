import json
import shlex

import polars as pl
import pytest
from small import EVENTS, ITEMS, SMALL

from glsm.cli.main import COMMANDS


def refused(result, *words):
    code, out, err = result
    message = [line for line in err.splitlines() if line.startswith("glsm: ")]
    assert (code, out, len(message)) == (2, "", 1) and err.endswith(message[0] + "\n")
    assert all(word in message[0] for word in words), message


def next_commands(out):
    return [shlex.split(line)[1:] for line in out.split("Next:\n")[1].splitlines() if line.startswith("  glsm")]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(run, command):
    code, out, _ = run(command, "--help")
    assert code == 0 and f"glsm {command}" in out


def test_ingest_prints_commands_that_run_as_pasted(run, tmp_path):
    folder = tmp_path / "my shop's data"
    folder.mkdir()
    (folder / "glsm.toml").write_text("".join(f"{key} = {value}\n" for key, value in SMALL.items()))
    code, out, _ = run("ingest", EVENTS, "--items", ITEMS, "--workspace", folder)
    assert code == 0 and "embedded" in out
    retrieve, _, rank = next_commands(out)
    assert run(*retrieve)[0] == 0
    code, out, notices = run(*rank, "--json")
    assert code == 0 and "training one" in notices
    scores = [one["score"] for one in json.loads(out)["items"]]
    assert scores == sorted(scores, reverse=True) and len(scores) > 1
    assert json.loads(run("status", "--json", "--workspace", folder)[1])["model"]["name"] == "1"


def test_the_demo(run):
    code, out, _ = run("demo", "--share", "0.01", "--set", "ranker.epochs=1", "--set", "ranker.periods=2")
    assert code == 0 and "popularity" in out and "Milk" in out
    for command in next_commands(out):
        assert run(*command)[0] == 0


def test_the_demo_keeps_out_of_a_real_workspace(run, trained):
    refused(run("demo", "--workspace", trained.path), "other data")


def test_rank_writes_a_file_of_scores(run, trained, tmp_path):
    (tmp_path / "in.csv").write_text("Request,User ID,item\nr1,u1,d2\nr1,u1,007\n")
    assert run("rank", "--requests", "in.csv", "--output", "out.parquet", "--workspace", trained.path)[0] == 0
    assert pl.read_parquet("out.parquet").drop("score").rows() == [("r1", "d2"), ("r1", "007")]


@pytest.mark.parametrize("command", ["rank --user u i", "retrieve --user u", "train", "build"])
def test_a_command_before_ingest_names_the_mend_and_creates_nothing(run, command, tmp_path):
    refused(run(*command.split()), "glsm ingest")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "cause"), [("user,item\nu,i\n", "time"), ("", "no rows"), ("user,item,time\n", "no rows")]
)
def test_a_bad_file_loses_nothing(run, trained_copy, tmp_path, text, cause):
    before = trained_copy.status()
    (tmp_path / "bad.csv").write_text(text)
    refused(run("ingest", "bad.csv", "--workspace", trained_copy.path), cause)
    assert trained_copy.status() == before


@pytest.mark.parametrize("rows", ["u,a,2026-01-01\n", "u,a,2026-01-01\nu,b,2026-01-02\nv,a,2026-01-03\n"])
def test_a_log_too_small_to_train_on_still_retrieves(run, tmp_path, rows):
    (tmp_path / "tiny.csv").write_text("user,item,time\n" + rows)
    assert run("ingest", "tiny.csv")[0] == 0
    refused(run("train"), "too small", "Ingest more")
    assert json.loads(run("retrieve", "--user", "u", "--item", "a", "--json")[1])["own"][0]["item"] == "a"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("status --set retrieval.hop=1", "no setting retrieval.hop"),
        ("status --set seed.x=1", "seed"),
        ("retrieve --user u1 --hops 99", "retrieval.hops"),
        ("rank --user u1", "ITEM"),
        ("rank --user u1 d1 --lat 5", "lon"),
        ("rank --user u1 d1 --time soon", "soon"),
        ("train --model forest", "groves"),
        ("train --until 2001-01-01", "later time"),
    ],
)
def test_mistakes_get_one_line(run, trained, words, cause):
    refused(run(*words.split(), "--workspace", trained.path), cause)


def test_users_text_stays_text_in_a_table(run, trained_copy):
    trained_copy.ingest(items=[{"item": "d1", "title": "[red]x\x1b[2J\ny"}], build=False)
    assert "[red]x\\x1b[2J\\ny" in run("rank", "--user", "u1", "d1", "--workspace", trained_copy.path)[1]
