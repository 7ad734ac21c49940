"""The account, rows set aside, cleaning and limits."""

import gzip
import json
import shlex

import polars as pl
import pytest
from small import EVENTS, SMALL

from glsm.events import limits
from glsm.events.reading import text as text_blocks
from glsm.storage.errors import UserError

GOOD = "u,i,2024-01-01,view,\n"
START = 1_700_000_000_000_000


@pytest.mark.parametrize("block", [40, 2**20])
def test_bad_rows_go_to_a_file_with_their_line_numbers(block, put, monkeypatch):
    monkeypatch.setattr(text_blocks, "BLOCK", block)
    head = "Report\nuser,item,time,action,text\n"
    rows = [
        'u,i,2024-01-01,view,"two\nlines"\n\n',
        ",i,2024-01-01,view,\n",
        GOOD * 6,
        "=cmd(),i,never,view,\n",
        "u,i,2024-01-01,view,a,b\n",
        f"{'x' * 1025},i,2024-01-01,view,\n",
        "u,i,2024-01-01,vi",
    ]
    account = put(head + "".join(rows))
    bad = pl.read_csv(account.set_aside_file)
    assert bad.select("line", "reason").rows() == [
        (6, "no user"),
        (13, "unreadable time"),
        (14, "more cells than the header"),
        (15, "over 1,024 characters in user"),
        (16, "unreadable action"),
    ]
    assert bad["row"][1] == "'=cmd(),i,never,view,"
    assert (account.events, account.set_aside, account.actions) == (7, 5, {"click": 7})


def test_a_last_line_cut_inside_its_time_is_not_an_event(put):
    account = put("user,item,time,action\n" + "u,i,2024-01-15,view\n" * 2 + "u,i,2024-01-1")
    assert account.tables["events"].set_aside == {"the last line is cut short": 1}


def test_mostly_bad_rows_store_nothing(put, workspace):
    with pytest.raises(UserError, match=r"2 of 3 rows.*line 3: unreadable time \('18:18'.*--time-format"):
        put("user,item,time\nu,i,2024-01-01\nu,i,18:18\nu,i,18:19\n", items="item\ni\n", time_zone="Asia/Tokyo")
    assert (workspace.store.summary().events, workspace.store.items().height) == (0, 0)
    assert workspace.settings.events.time_zone == "UTC"


def test_a_dry_run_gives_the_account_and_creates_nothing(run, file, workspace):
    log = file("user,item,time,action,note\n" + GOOD * 2 + ",i,2024-01-01,view,\n")
    command = ["ingest", log, "--workspace", workspace.path, "--json", "--no-build", "--time-zone", "Asia/Tokyo"]
    dry = json.loads(run(*command, "--dry-run")[1])
    assert not workspace.path.exists()
    real = json.loads(run(*command)[1])
    assert (dry["tables"], dry["first_time"]) == (real["tables"], "2024-01-01T00:00:00+09:00")
    assert (real["events"], real["set_aside"], real["tables"]["events"]["other_columns"]) == (2, 1, ["note"])


def test_the_next_commands_run_as_pasted(run, tmp_path, workspace):
    events = pl.read_csv(EVENTS, infer_schema=False).head(600)
    odd = events.with_columns(user="-[b]O'Neil $" + pl.col("user"), item="--" + pl.col("item"))
    odd.write_parquet(tmp_path / "odd.parquet")
    folder = tmp_path / "my workspace"
    type(workspace)(folder).remember(SMALL)
    code, out, _ = run("ingest", tmp_path / "odd.parquet", "--workspace", folder)
    assert code == 0 and "embedded" in out
    commands = [shlex.split(line) for line in out.partition("Next:\n")[2].splitlines()]
    assert [words[1] for words in commands] == ["retrieve", "train", "rank"]
    for words in commands:
        assert run(*words[1:])[0] == 0
    assert "odd.parquet" in run("inputs", "list", "--workspace", folder)[1]
    assert run("inputs", "remove", 2, "--workspace", folder)[0] == 2
    assert json.loads(run("inputs", "remove", 1, "--workspace", folder, "--json")[1])["events_removed"] == 600
    assert json.loads(run("status", "--workspace", folder, "--json")[1])["build"] is None


def test_robots_and_excluded_users_are_stored_but_not_learned_from(put, workspace):
    def acts(user, count, gap_seconds, action="click", at_once=1):
        step = pl.int_range(count) // at_once * int(gap_seconds * 1e6)
        return pl.select(user=pl.lit(user), item=pl.int_range(count), time=START + step, action=pl.lit(action))

    people = [
        acts("browser", 1500, 4),
        acts("bulk buyer", 5000, 0.001, "order"),
        acts("baskets", 6000, 1800, at_once=2000),
        acts("scroller", 9000, 1, "impression", at_once=30),
    ]
    others = [
        acts("burst", 900, 0.05),
        acts("coarse", 2000, 1, at_once=10),
        acts("steady", 8000, 1),
        acts("fraud", 3, 60),
    ]
    account = put(pl.concat(people + others), users="user,excluded\nfraud,yes\nbrowser,no\n")
    assert set(account.left_out) == {"burst", "coarse", "steady", "fraud"}
    assert workspace.store.summary().users == 8
    assert set(workspace.log().users.ids.gather(workspace.log().user)) == {
        "browser",
        "bulk buyer",
        "baskets",
        "scroller",
    }


def test_limits(put, file, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_FLOOR", 2**20)
    monkeypatch.setattr(limits, "MAX_EVENTS_OF_USER", 3)
    with pytest.raises(UserError, match="unpacks to over 200 times"):
        put(file(gzip.compress(b"user,item,time\n" + b"u,i,1\n" * 10**6), "log.csv.gz"))
    with pytest.raises(UserError, match="a line of over"):
        put("user,item,time\n" + "x" * (limits.MAX_LINE_LENGTH + 2**20))
    with pytest.raises(UserError, match="over 2,000 columns"):
        put("user,item,time" + ",x" * 2000 + "\n")
    crowd = "user,item,time\n" + "guest,i,1\n" * 4
    with pytest.raises(UserError, match="'guest' has 4 events"):
        put(crowd)
    assert put(crowd, users="user,excluded\nguest,1\n").events == 4
