"""Duplicates, live rows, upserts, marks, and undoing an ingest."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import polars as pl
import pytest

from glsm.engine.forgetting import inputs, remove_input
from glsm.engine.workspace import Workspace
from glsm.events import duplicates, intake
from glsm.events.schema import EVENTS
from glsm.events.store import Mark, Receipt
from glsm.storage.errors import UserError


def event(time, user="u", item="i", **more):
    return {"user": user, "item": item, "time": time, **more}


def held(workspace, *columns):
    return Counter(workspace.store.events().select("user", "item", "time", *columns).collect().rows())


def counted(rows, *columns):
    return Counter((row["user"], row["item"], row["time"] * 10**6, *map(row.get, columns)) for row in rows)


def test_a_missing_store_is_empty_and_stays_missing(workspace):
    store = workspace.store
    assert store.events().collect().schema == EVENTS
    assert (store.mark(), store.summary().events, store.items().height, store.features()) == (Mark(), 0, 0, [])
    assert not workspace.path.exists()


@pytest.mark.parametrize("seed", range(4))
def test_overlapping_pieces_equal_the_whole(seed, tmp_path, put, file, monkeypatch):
    monkeypatch.setattr(duplicates, "ROWS_AT_ONCE", 150)
    monkeypatch.setattr(intake, "BATCH_ROWS", 100)
    chance = random.Random(seed)
    rows = [event(chance.randrange(40), chance.choice("ab"), chance.choice("xy")) for _ in range(200)]
    rows = [row | {"quantity": chance.choice([1, 2])} for row in rows]
    cuts = [0, *sorted(chance.sample(range(5, 35), 3)), 40]
    pieces = [[row for row in rows if low - 4 <= row["time"] < high] for low, high in pairwise(cuts)]
    chance.shuffle(pieces)
    paths = [file(pl.DataFrame(piece).write_csv(), f"exports/{number}.csv") for number, piece in enumerate(pieces)]

    one_by_one, together, folder, live = (Workspace(tmp_path / name) for name in "abcd")
    for path in paths + paths[:1]:
        put(path, into=one_by_one)
    put(paths, into=together)
    put(paths[0].parent, into=folder)
    for number, piece in enumerate(pieces):
        live.store.append(piece) if number % 2 else put(piece, into=live)
    for workspace in (one_by_one, together, folder, live):
        assert held(workspace, "quantity") == counted(rows, "quantity")

    remove_input(one_by_one, 1)
    others = Counter()
    for piece in pieces[1:]:
        others |= counted(piece, "quantity")
    assert held(one_by_one, "quantity") == others


def test_repeats_across_the_parts_of_one_table_are_real(put, file, workspace):
    rows = [event(time) for time in range(20)] + [event(3), event(15)]
    for number, part in enumerate([rows[0:20:2] + rows[20:], rows[1:20:2]]):
        path = file(pl.DataFrame(part).write_csv(), f"table/part-{number}.csv")
    put(path.parent)
    assert held(workspace) == counted(rows)


def test_the_same_file_again_changes_nothing(put, file, workspace):
    tables = {"events": file("user,item,time\nu,i,1\nu,i,1\n"), "items": file("item,price\ni,2\n")}
    first, mark = put(**tables), workspace.store.mark()
    again = put(**tables)
    assert (first.events, again.events, again.tables["events"].repeated, again.input) == (2, 0, 2, first.input)
    assert workspace.store.mark() == mark
    assert len(inputs(workspace)) == 1


def test_an_export_with_more_columns_is_still_a_repeat(put):
    put([event(1)])
    assert put([event(1, category="tea", amount=3), event(2, category="tea", amount=3)]).events == 1


def test_event_ids_decide(put, workspace):
    assert put([event(1, event_id="a"), event(1, event_id="b"), event(2, event_id="a")]).events == 2
    assert put([event(9, event_id="b"), event(1, event_id="c")]).events == 1
    assert workspace.store.append([event(1, event_id="a"), event(20, event_id="d")]) == Receipt(1, 1)
    assert workspace.store.append([event(21, event_id="d"), event(20, event_id="e")]) == Receipt(1, 1)
    assert put([event(30, event_id="d")]).events == 0
    assert put([event(1)] * 4).events == 1


def test_marks(put, workspace):
    store = workspace.store
    put([event(1)])
    first = store.mark()
    Workspace(workspace.path).store.append([event(2)])
    second = store.mark()
    put([event(3)], users="user\nu\n")
    third = store.mark()
    assert third.extends(second) and second.extends(first) and not first.extends(second)
    assert third.tables > second.tables == first.tables
    assert Mark.from_json(json.loads(json.dumps(third.to_json()))) == third
    for upto, after, times in [(first, None, [1]), (second, first, [2]), (None, second, [3]), (None, first, [2, 3])]:
        events = store.events(upto, after).collect()
        assert events.schema == EVENTS
        assert sorted(events["time"] // 10**6) == times
    remove_input(workspace, 2)
    assert not store.mark().extends(first)


def test_one_bad_live_row_refuses_the_call(workspace):
    for bad, message in [
        (event("soon"), "row 2: unreadable time"),
        ({}, "row 2: no user"),
        (event(1, "\ud800"), "Unicode"),
    ]:
        with pytest.raises(UserError, match=message):
            workspace.store.append([event(1), bad])
    assert workspace.store.summary().events == 0
    workspace.store.append([{"user": 7.0, "item": "1.0"}], default_time=5)
    assert held(workspace) == {("7", "1.0", 5): 1}


def test_live_rows_do_not_wait_for_a_writer_and_none_is_lost(workspace):
    def send(number):
        store = Workspace(workspace.path).store
        store.upsert_items([{"item": number}])
        return store.append([event(number % 20, event_id=f"e{number % 20}")]).stored

    with workspace.writing(), ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(send, range(40))) == 20
    assert (workspace.store.summary().events, workspace.store.items().height) == (20, 40)


def test_upserts(put, file, workspace):
    store = workspace.store

    def items():
        assert Workspace(workspace.path).store.items().sort("item").equals(store.items().sort("item"))
        return store.items().sort("item").select("item", "price", "hidden", "Stock").rows()

    put(items="sku,price,Stock\na,9,1\na,1,5\nb,2,6\n", features=["items.stock"])
    assert items() == [("a", 1, None, 5), ("b", 2, None, 6)]
    store.upsert_items([{"item": "a", "hidden": True}, {"item": "b", "price": None, "stock": 7}, {"item": "c"}])
    assert items() == [("a", 1, True, 5), ("b", None, None, 7), ("c", None, None, None)]
    put(items="item,hidden\na,no\nc,YES\n")
    put(items=file('{"item": "a", "price": 4}\n{"item": "b", "STOCK": 8}\n', "items.jsonl"))
    assert items() == [("a", 4, False, 5), ("b", None, None, 8), ("c", None, True, None)]
    remove_input(workspace, 2)
    assert items() == [("a", 4, True, 5), ("b", None, None, 8), ("c", None, None, None)]
    assert store.features() == ["items.Stock"]
    with pytest.raises(UserError, match="no column 'age'"):
        put(features=["users.age"])


def test_tables_as_they_were(put, workspace):
    store, marks = workspace.store, []
    for price in range(5):
        rows = [{"item": "a", "price": price}]
        put(items=rows) if price == 2 else store.upsert_items(rows)
        marks.append(store.mark())
    for price in (4, 0, 3, 1, 2):
        assert (store.items(marks[price])["price"].item(), store.items()["price"].item()) == (price, 4)


def test_odd_column_names(put, workspace):
    for value in (1, 2):
        put(items=f"item,x,X,^y$,*\na,{value},5,6,7\n")
    workspace.store.upsert_items([{"item": "a", "^y$": 8}])
    assert workspace.store.items().row(0)[-3:] == (2, 5, 8)


def test_own_columns_get_the_type_of_their_values(put, workspace):
    put(users="user;zip;spend;visits;member\na;01234;2,5;1200;TRUE\nb;99;10;7;false\nTotal;;;;\n")
    assert workspace.store.users().select("user", "zip", "spend", "member").rows() == [
        ("a", "01234", 2.5, True),
        ("b", "99", 10, False),
    ]
    assert workspace.store.users()["visits"].to_list() == [1200, 7]


@pytest.mark.parametrize("folder", [".", "events", "events/inputs/*"])
def test_a_newer_format_is_refused_by_name(folder, put, workspace):
    put([event(1)])
    [path] = workspace.path.glob(f"{folder}/manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="format 99"):
        Workspace(workspace.path).store.summary()
