"""Columns, ids, actions, times and numbers."""

from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from glsm.events.output import write_table
from glsm.events.requests import format_time, parse_time, read_requests, read_scores
from glsm.events.schema import ACTION_NAMES
from glsm.events.settings import EventSettings
from glsm.storage.errors import UserError


def log(column, *values):
    fixed = {name: value for name, value in {"user": "u", "item": "i", "time": "2024-01-01"}.items() if name != column}
    rows = [[*fixed, column], *([*fixed.values(), f'"{value}"'] for value in values)]
    return "".join(",".join(row) + "\n" for row in rows)


def times(events):
    return [format_time(time, "UTC").removesuffix("+00:00") for time in events["time"]]


def actions(events):
    return [ACTION_NAMES[action] for action in events["action"]]


SPELLINGS = {
    "2024-03-25T13:05:09": [
        *("2024-03-25 13:05:09", "2024-03-25T13:05:09Z", "2024-03-25T21:05:09+08:00", "2024-03-25 08:05:09-05"),
        *("2024-03-25 13:05:09 UTC", "1711371909", "1711371909000", "1711371909000000", "1711371909000000000"),
        *("1711371909.0", "25/03/2024 13:05:09", "3/25/24 1:05:09 PM", "25.03.2024, 13:05:09", "20240325130509"),
        *(
            "Mon, 25 Mar 2024 13:05:09 GMT",
            "March 25th, 2024 at 1:05:09 p.m.",
            "20240325T130509Z",
            "2024/3/25 13:05:09",
        ),
    ],
    "2024-03-25T13:05:09.001000": ["2024-03-25T13:05:09.001", "2024-03-25 13:05:09,001", "1711371909.001"],
    "2024-03-25T13:00:00": ["2024-03-25 13", "2024032513", "25-Mar-2024 1 PM"],
    "2024-03-25T00:00:00": ["2024-03-25", "20240325", "2024年3月25日"],
}


@pytest.mark.parametrize(("meant", "spelled"), [(meant, one) for meant, all_ in SPELLINGS.items() for one in all_])
def test_time_spellings(meant, spelled):
    assert format_time(parse_time(spelled, "UTC"), "UTC") == f"{meant}+00:00"


def test_one_column_may_mix_spellings(read):
    spelled = [one for one in SPELLINGS["2024-03-25T13:05:09"] if "/24 " not in one and one != "20240325130509"]
    assert times(read(log("time", *spelled))) == ["2024-03-25T13:05:09"] * len(spelled)


def test_close_times_keep_their_order(read):
    start = 1_767_225_600_000_000
    assert read(log("time", start + 1000, start, start + 1))["time"].to_list() == [start + 1000, start, start + 1]


def test_day_first_needs_the_data_or_a_flag(read, file):
    with pytest.raises(UserError, match=r"'03/04/2012'.*--time-format '%d/%m/%Y'"):
        read(log("time", "03/04/2012", "05/04/2012"))
    assert times(read(log("time", "03/04/2012"), time_format="%m/%d/%Y")) == ["2012-03-04T00:00:00"]
    assert times(read(log("time", "03/04/2012", "04/13/2012")))[0] == "2012-03-04T00:00:00"
    days = [file(log("time", day), f"days/{number}.csv") for number, day in enumerate(["03/04/2012", "13/04/2012"])]
    assert times(read(days[0].parent))[0] == "2012-04-03T00:00:00"
    with pytest.raises(UserError, match="both day-first"):
        read(log("time", "13/04/2012", "04/13/2012"))


def test_spreadsheet_day_numbers_need_a_flag(read):
    with pytest.raises(UserError, match="--time-format excel"):
        read(log("time", "45376.5"))
    assert times(read(log("time", "45376.5"), time_format="excel")) == ["2024-03-25T12:00:00"]


def test_zones(read, put, workspace):
    noon = log("time", "2024-07-01 12:00", "2024-07-01T12:00Z")
    assert times(read(noon, time_zone="Asia/Shanghai")) == ["2024-07-01T04:00:00", "2024-07-01T12:00:00"]
    assert times(read(noon, time_zone="Asia/Shanghai", input_time_zone="Europe/Paris"))[0] == "2024-07-01T10:00:00"
    changes = log("time", "2024-03-31 02:30", "2024-10-27 02:30")  # skipped, and twice over
    assert times(read(changes, time_zone="Europe/Paris")) == ["2024-03-31T01:30:00", "2024-10-27T00:30:00"]
    put(noon, time_zone="Asia/Shanghai")
    assert type(workspace)(workspace.path).settings.events.time_zone == "Asia/Shanghai"


def test_a_date_column_beside_a_clock_column(read):
    assert times(read("user,item,Date,Time\nu,i,2024-03-25,13:05\n")) == ["2024-03-25T13:05:00"]


def test_future_and_damaged_times_are_set_aside(put):
    now = datetime.now(UTC)
    soon, late = (int((now + timedelta(days=days)).timestamp()) for days in (1, 3))
    account = put(log("time", soon, soon, soon, late, "15115"))
    assert account.tables["events"].set_aside == {"dated after tomorrow": 1, "unreadable time": 1}


def test_ids_spelled_as_floats(read, put):
    assert read(log("user", "17850.0", "", "12.0"))["user"].to_list() == ["17850", "12"]
    assert "floats" in put(log("user", "17850.0")).tables["events"].columns["user"]
    assert read(log("item", "1.0", "1.1", "1"))["item"].to_list() == ["1.0", "1.1", "1"]
    frame = pl.DataFrame({"user": [17850.0, float("nan"), 3.0], "item": 1, "time": 1})
    assert read(frame)["user"].to_list() == ["17850", "3"]
    with pytest.raises(UserError, match="too large to be exact"):
        read(frame.with_columns(user=2.0**53))


def test_ids_that_a_spreadsheet_rounded_are_pointed_out(put):
    assert "1.23457E+11" in put(log("item", "1.23457E+11")).notes[0]


def test_rival_columns_are_both_named(read):
    rivals = "user_id,customer_id,item,time\na,b,i,1\n"
    with pytest.raises(UserError, match=r"'user_id' and 'customer_id'.*--column user=user_id"):
        read(rivals)
    assert read(rivals, columns={"user": "Customer ID"})["user"].to_list() == ["b"]


def test_missing_columns_and_headers(read):
    with pytest.raises(UserError, match=r"no time column.*'when'.*--column time=NAME"):
        read("user,item,when\nu,i,1\n")
    with pytest.raises(UserError, match="--header"):
        read("1,2,1511544070\n")
    with pytest.raises(UserError, match="names 4 columns"):
        read("1,2,1511544070\n", header="user,item,action,time")
    with pytest.raises(UserError, match="no column 'usr'"):
        read("user,item,time\nu,i,1\n", columns={"usr": "user"})
    assert read("1,2,1511544070\n3,4,1511544071\n", header="user,item,time")["user"].to_list() == ["1", "3"]


def test_actions(read):
    assert actions(read(log("action", "PV", "Add to Cart", "fav", "buy"))) == ["click", "cart", "favorite", "order"]
    with pytest.raises(UserError, match=r"line 3: unknown actions '4', 'app open'.*--action 4=click"):
        read(log("action", "view", "4", "app open"))
    assert actions(read(log("action", "4", "app open"), actions={4: "order", "app_open": "ignore"})) == ["order"]
    assert actions(read(log("rating", "1", ""))) == ["review", "click"]
    assert actions(read(log("quantity", "2", "-1"))) == ["order", "refund"]
    assert actions(read(log("quantity", "2"), default_action="cart")) == ["cart"]
    assert read("user,item,time,action,query\nu,,1,search,tea\n").select("item", "query").rows() == [(None, "tea")]
    with pytest.raises(UserError, match="unknown action '0' in 'clicked'"):
        read(log("clicked", "0"))


def test_numbers(read):
    amounts = read(log("amount", "$1,234.50", "(3)", "−2.5", "4-", "n/a", "１２", "1e3"))["amount"]
    assert amounts.to_list() == [1234.5, -3, -2.5, -4, None, 12, 1000]
    assert read(log("amount", "1.234", "2,5"))["amount"].to_list() == [1234, 2.5]
    with pytest.raises(UserError, match=r"'1,234'.*--decimal"):
        read(log("amount", "1,234"))
    assert read(log("amount", "1,234"), decimal=",")["amount"].to_list() == [1.234]


def test_labels_that_look_alike_are_one_but_ids_are_exact(read):
    spellings = ["Café noir", "Cafe\u0301\xa0noir"]
    assert read(log("category", *spellings))["category"].to_list() == ["Café noir"] * 2
    assert read(log("item", *spellings))["item"].to_list() == spellings


def test_requests_keep_every_row_or_are_refused(file):
    settings, ids = EventSettings(time_zone="Asia/Shanghai"), ["request", "user", "item"]
    table = read_requests(file("Item ID,user,request,time,x\n007,u,1,1970-01-01 08:00,a\n007,u,1,,b\n"), ids, settings)
    assert table.rows() == [("1", "u", "007", 0), ("1", "u", "007", None)]
    with pytest.raises(UserError, match=r"line 3: unreadable time \('soon'"):
        read_requests(file("user,time\nu,1\nv,soon\n"), ["user"], settings)


def test_scores(file):
    assert read_scores(file("request;item;pred;time\n1;a;0,25;x\n"), EventSettings()).rows() == [("1", "a", 0.25)]
    with pytest.raises(UserError, match="line 2: no score"):
        read_scores(file("request,item,score\n1,a,NaN\n"), EventSettings())


def test_written_tables_hold_no_formula(tmp_path):
    frame = pl.DataFrame({"item": ["=1+1", "@x", "-7", "+cmd|x", "ok", None], "score": -0.5})
    write_table(frame, tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv")
    assert written.rows() == [(item, -0.5) for item in ["'=1+1", "'@x", "-7", "'+cmd|x", "ok", None]]
    write_table(frame, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(frame)
    with pytest.raises(UserError, match=r"\.parquet"):
        write_table(frame, tmp_path / "out.xlsx")
