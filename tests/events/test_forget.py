"""`forget` erases: no file of the workspace holds the id afterwards, however it is encoded."""

import json
import sqlite3
from contextlib import closing

import polars as pl
import pytest

GONE = "gone-7f3a9c"


def decoded(path):
    """A file's bytes, and its content where the format compresses or encodes it."""
    raw = path.read_bytes()
    yield raw
    if raw.startswith((b"PAR1", b"ARROW1")):
        table = pl.read_parquet(raw) if raw.startswith(b"PAR1") else pl.read_ipc(raw)
        yield repr(table.rows()).encode()
    elif raw.startswith(b"SQLite format"):
        with closing(sqlite3.connect(path)) as connection:
            yield "\n".join(connection.iterdump()).encode()


def holders(folder, user):
    spellings = [user.encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-32-le")]
    files = [path for path in folder.rglob("*") if path.is_file() and not path.name.endswith("-shm")]
    return {path for path in files if any(one in content for content in decoded(path) for one in spellings)}


def export(engine):
    start = engine.store.summary().last_time // 10**6
    rows = [f"{user},d{number % 9 + 1},{start + 60 * number}\n" for number in range(30) for user in (GONE, "stays")]
    return "user,item,time\n" + "".join(rows) + f"{GONE},d1,never\nx,{GONE},d1,1\nstays,d1,never\n"


def graph_users(engine):
    prefix = engine.settings.graph.prefix
    return {row["id"] for row in engine.cypher(f"MATCH (u:{prefix}User) RETURN u.id AS id")}


def test_forget_erases_and_a_later_export_does_not_undo_it(trained_copy, put, run, file):
    engine, log = trained_copy, export(trained_copy)
    put(log, into=engine, users=f"user,age\n{GONE},40\nstays,30\n")
    put(log, into=engine)  # kept as repeats
    engine.build()
    engine.store.append([{"user": GONE, "item": "d1", "time": 1_700_000_000}])
    engine.store.upsert_users([{"user": GONE, "age": 41}])
    engine.build()
    before = engine.store.summary().events
    assert {path.relative_to(engine.path).parts[0] for path in holders(engine.path, GONE)} == {"events", "builds"}
    assert GONE in graph_users(engine)

    code, out, _ = run(
        "forget", "--user", "typo", "--users", file(f"user\n{GONE}\n"), "--workspace", engine.path, "--json"
    )
    answer = json.loads(out)
    assert (code, answer["events"], answer["profiles"], answer["set_aside"], answer["unknown"]) == (
        0,
        31,
        1,
        4,
        ["typo"],
    )
    assert "glsm train" in answer["remains"][1]
    assert not holders(engine.path, GONE)
    assert engine.store.summary().events == before - 31
    assert GONE not in graph_users(engine) and "stays" in graph_users(engine)
    assert len(engine.rank("stays", ["d1", "d2"])["items"]) == 2

    account = put(log, into=engine, users=f"user,age\n{GONE},40\n")
    assert (account.events, account.tables["events"].forgotten, account.set_aside) == (0, 32, 1)
    assert engine.store.append([{"user": GONE, "item": "d1", "time": 1}]).forgotten == 1
    assert engine.store.upsert_users([{"user": GONE}]).forgotten == 1
    assert not holders(engine.path, GONE)


@pytest.mark.parametrize("everyone", [False, True])
def test_forget_reaches_neo4j(everyone, neo4j_graph, neo4j_server, tmp_path):
    import glsm

    rows = [
        {"user": user, "item": number % 4, "time": 600 * number} for number in range(12) for user in (GONE, "stays")
    ]
    with glsm.Engine(tmp_path / "workspace") as engine:
        engine.ingest(rows, graph=neo4j_graph.store, graph_prefix=neo4j_graph.prefix)
        assert graph_users(engine) == {GONE, "stays"}
        answer = engine.forget([GONE, "stays"] if everyone else GONE)
    ours = "MATCH (n) WHERE any(label IN labels(n) WHERE label STARTS WITH $prefix) RETURN properties(n) AS node"
    left = repr(neo4j_server.run(ours, prefix=neo4j_graph.prefix))
    assert (GONE in left, "stays" in left) == (False, not everyone)
    assert "transaction logs" in answer["remains"][-1]
    assert not holders(tmp_path, GONE)
