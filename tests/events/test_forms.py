"""A table reads back equal in every form in which it may be saved."""

import csv
import gzip
import io
import json
import random
import zipfile
from datetime import UTC, datetime, timedelta

import polars as pl
import pyarrow as pa
import pytest

from glsm.events.reading import text as text_blocks
from glsm.events.schema import ACTION_NAMES
from glsm.storage.errors import UserError

IDS = [
    "9007199254740993",
    "9007199254740992",
    "007",
    "7",
    "NA",
    "null",
    "a/b;c",
    'O\'Neil "x"',
    "店铺",
    "a,b",
    "1e5",
    "=1",
]
TEXTS = [None, "plain", 'a 12" pizza', "two\nlines, and a comma", "tab\there", '"quoted"', "semi;colon"]
COLUMNS = ["user", "item", "time", "action", "amount", "text"]


def table(seed):
    chance = random.Random(seed)
    start = datetime(2024, 1, 1)
    rows = [
        {
            "user": chance.choice(IDS),
            "item": chance.choice(IDS),
            "time": start + timedelta(milliseconds=chance.randrange(10**10)),
            "action": chance.choice(["click", "order", "refund", "impression"]),
            "amount": chance.choice([None, 0.5, -12.25, 1234.5, 3.0]),
            "text": chance.choice(TEXTS),
        }
        for _ in range(60)
    ]
    return rows + rows[:2]  # real repeats


def delimited(rows, separator=",", end="\n", names=COLUMNS, **dialect):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator=end, **dialect)
    writer.writerows([names, *([row[name] for name in COLUMNS] for row in rows)])
    return out.getvalue()


def changed(rows, name, change):
    return [row | {name: None if row[name] is None else change(row[name])} for row in rows]


def lines(rows):
    return "".join(json.dumps(row, default=datetime.isoformat) + "\n" for row in rows)


def zipped(name, content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
        archive.writestr(f"__MACOSX/._{name}", "junk")
    return out.getvalue()


def parquet(rows):
    out = io.BytesIO()
    pl.DataFrame(rows).write_parquet(out)
    return out.getvalue()


def folder(rows, file):
    file("About these files", "days/README.txt")
    file(delimited(rows[:30]), "days/1.csv")
    file(parquet(rows[30:]), "days/2.parquet")
    return file(delimited([]), "days/3.csv").parent


FORMS = {
    "csv": lambda rows, file: file(delimited(rows)),
    "tsv": lambda rows, file: file(delimited(rows, "\t"), "log.tsv"),
    "windows": lambda rows, file: file("\ufeff" + delimited(rows, end="\r\n", quoting=csv.QUOTE_ALL)),
    "old mac": lambda rows, file: file(delimited(rows, end="\r", quoting=csv.QUOTE_ALL)),
    "no last line end": lambda rows, file: file(delimited(rows).rstrip("\n")),
    "german": lambda rows, file: file(
        delimited(changed(rows, "amount", lambda x: f"{x:_.2f} €".replace(".", ",").replace("_", ".")), ";")
    ),
    "title and empty rows": lambda rows, file: file("User report\nMarch, 2024\n\n" + delimited(rows) + "\n,,,,,\n  \n"),
    "spaces": lambda rows, file: file(delimited(changed(changed(rows, "user", " {} ".format), "action", str.upper))),
    "names": lambda rows, file: file(
        delimited(rows, names=["Customer ID", "StockCode", "TIMESTAMP", "behavior_type", "Amount ($)", " Text "])
    ),
    "gzip": lambda rows, file: file(gzip.compress(delimited(rows).encode()), "log.csv.gz"),
    "zstd": lambda rows, file: file(pa.compress(lines(rows).encode(), "zstd", asbytes=True), "log.jsonl.zst"),
    "zip": lambda rows, file: file(zipped("log.csv", delimited(rows)), "log.zip"),
    "zipped parquet": lambda rows, file: file(zipped("log.parquet", parquet(rows)), "parquet.zip"),
    "parquet": lambda rows, file: file(parquet(rows), "log [1].parquet"),
    "json lines": lambda rows, file: file(lines(rows), "log.jsonl"),
    "json with gaps": lambda rows, file: file(lines(rows).replace("}\n", "}\n\n"), "log.ndjson"),
    "folder": folder,
    "glob": lambda rows, file: folder(rows, file) / "[0-9].*",
    "polars": lambda rows, file: pl.DataFrame(rows),
    "arrow": lambda rows, file: pa.Table.from_pylist(rows),
    "pandas": lambda rows, file: pl.DataFrame(rows).to_pandas().astype({"user": object, "item": "category"}),
    "dicts": lambda rows, file: rows,
}


def as_given(events):
    times = [datetime.fromtimestamp(0, UTC).replace(tzinfo=None) + timedelta(microseconds=t) for t in events["time"]]
    named = pl.Series([ACTION_NAMES[action] for action in events["action"]])
    return events.select(COLUMNS).with_columns(time=pl.Series(times), action=named).to_dicts()


@pytest.mark.parametrize("form", FORMS)
def test_any_form_reads_back_equal(form, read, file):
    for seed in range(2):
        assert as_given(read(FORMS[form](table(seed), file))) == table(seed)


@pytest.mark.parametrize("form", ["csv", "json lines"])
def test_blocks_may_end_anywhere(form, read, file, monkeypatch):
    monkeypatch.setattr(text_blocks, "BLOCK", 300)
    assert as_given(read(FORMS[form](table(3), file))) == table(3)


def test_another_encoding_is_one_flag(read):
    log = "user,item,time\nJosé,café,2024-01-01\n"
    for encoding in ("cp1252", "utf-16", "utf-16-le"):
        with pytest.raises(UserError, match="--encoding"):
            read(log.encode(encoding))
        assert read(log.encode(encoding), encoding=encoding).row(0)[:2] == ("José", "café")


def test_stray_quotes_are_text_and_swallow_no_row(read):
    texts = ['12" pizza', '"Best in town', "fine", 'really"', '"Wow" she said']
    events = read("user,item,time,text\n" + "".join(f"u,i,2024-01-01,{text}\n" for text in texts))
    assert events["text"].to_list() == texts


def test_spaces_around_quotes(read):
    assert read('user, item, time\nu, "a, b" , 2024-01-01\n')["item"].to_list() == ["a, b"]


def test_a_column_in_folder_names(read, file):
    path = file(parquet([{"user": "u", "item": "i", "time": 1_700_000_000}]), "log/action=order/part-0.parquet")
    assert as_given(read(path.parent.parent))[0]["action"] == "order"


def test_json_numbers_keep_their_digits(read, file):
    log = '{"user": 9007199254740993, "item": 1, "time": 1}\n{"user": 2.5, "item": "x", "time": 2}\n'
    assert read(file(log, "log.jsonl")).select("user", "item").rows() == [("9007199254740993", "1"), ("2.5", "x")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", b"", "no rows"),
        ("header.csv", b"user,item,time\n", "no rows"),
        ("cut.csv.gz", gzip.compress(b"user,item,time\n" + b"u,i,1\n" * 999)[:-9], "cut short"),
        ("cut.parquet", parquet(table(0))[:-20], "cut short"),
        ("book.xlsx", b"PK", "Save it as CSV"),
        ("not.zip", b"text", "Cannot read"),
    ],
)
def test_a_broken_file_is_refused_and_stores_nothing(name, content, message, put, file, workspace):
    with pytest.raises(UserError, match=message):
        put([file("user,item,time\nu,i,1\n")], items=file(content, name))
    assert workspace.store.summary().events == 0
    assert not list(workspace.store.folder.glob("inputs/*"))
