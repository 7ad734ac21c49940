import pytest
from pydantic import ValidationError

from glsm.graphstore.guard import read_only
from glsm.graphstore.settings import GraphSettings
from glsm.storage.errors import UserError


@pytest.mark.parametrize(
    "query",
    [
        "LOAD CSV FROM 'file:///a.csv' AS row RETURN row",
        "WITH 1 AS x load /* */ csv FROM 'file:///a.csv' AS row RETURN row",
        "WITH 1 AS x LOAD FROM 'a.csv' RETURN *",
        "WITH 1. AS x LOAD WITH HEADERS (a STRING) FROM 'a.csv' RETURN *",
        "WITH 1 AS x \\u004cOAD CSV FROM 'file:///a.csv' AS row RETURN row",
        "CALL apoc.export.csv.all('a.csv', {})",
        "MATCH (n) CALL `apoc`.`export`.csv.all('a.csv', {}) YIELD file RETURN file",
        "CALL { CALL db.checkpoint() }",
        "RETURN apoc.cypher.runFirstColumnSingle('RETURN 1', {})",
        "RETURN `apoc.cypher.runFirstColumnSingle`('RETURN 1', {})",
        "CALL read_csv_serial('a.csv') RETURN *",
        "CALL threads = 1",
        "INSTALL json",
        "ATTACH 'other' AS other (dbtype lbug)",
        "SHOW TRANSACTIONS",
        "USE system SHOW USERS",
    ],
)
def test_files_plugins_and_administration_are_refused(query):
    with pytest.raises(UserError):
        read_only(query)


@pytest.mark.parametrize(
    "query",
    [
        "MATCH (i:Item) WHERE i.title = 'LOAD FROM; CALL x.y() // \\' COPY' RETURN i.load, i.call ORDER BY i.id",
        "MATCH (u:User) CALL (u) { RETURN 1 AS x } CALL { RETURN 2 AS y } RETURN x, y",
        "RETURN duration.between(date('2020-01-01'), datetime.truncate('day')) AS `a;b`",
        "explain match (n) return {call: 1}",
        "CALL db.schema.visualization()",
        "CALL show_tables() RETURN *",
        "SHOW INDEXES",
    ],
)
def test_reads_pass_as_they_are(query):
    assert read_only(query) == query


@pytest.mark.parametrize(
    "fields",
    [
        {"store": "bolt://neo4j:secret@host"},
        {"store": "bolt://neo4j:secret/x@host"},
        {"store": "bolt://host?password=secret"},
        {"store": "http://host:7474"},
        {"store": "bolt://host:port"},
        {"store": "bolt://"},
        {"store": "ladybug"},
        {"prefix": "a`b"},
        {"prefix": "1a"},
    ],
)
def test_bad_settings_are_refused_without_echoing_them(fields):
    with pytest.raises(ValidationError) as refusal:
        GraphSettings(**fields)
    assert "secret" not in str(refusal.value)
