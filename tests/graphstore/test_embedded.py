from contextlib import closing

import pytest
from sample_graphs import (
    breadth_first,
    centers_of,
    digest,
    expected,
    later,
    make_graph,
    random_histories,
    stored,
    transitions,
)

from glsm.graphstore import pieces
from glsm.graphstore.embedded import EmbeddedStore
from glsm.graphstore.pieces import WHOLE

HISTORIES = random_histories(7)
GRAPH = make_graph(HISTORIES)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"not a database" * 1000),
        lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    ],
    ids=["missing", "empty", "garbage", "cut short"],
)
def test_a_file_that_will_not_open_is_rebuilt(tmp_path, damage):
    with closing(EmbeddedStore(tmp_path, lambda: GRAPH)) as store:
        store.load(GRAPH, tmp_path, None)
        damage(tmp_path / WHOLE)
        assert stored(store) == expected(GRAPH)


def test_a_file_of_another_format_is_rebuilt(tmp_path, monkeypatch):
    with closing(EmbeddedStore(tmp_path, lambda: GRAPH)) as store:
        with monkeypatch.context() as patch:
            patch.setattr("glsm.graphstore.tables.FORMAT", 99)
            store.load(GRAPH, tmp_path, None)
        assert store.cypher("MATCH (g:GlsmGraph) RETURN g.format AS format") == [{"format": 1}]


def test_many_readers_share_a_sound_file_without_rebuilding_it(tmp_path):
    stores = [EmbeddedStore(tmp_path, lambda: pytest.fail("rebuilt")) for _ in range(20)]
    stores[0].load(GRAPH, tmp_path, None)
    for store in stores:
        assert store.cypher("MATCH (u:User) RETURN count(u) AS n") == [{"n": GRAPH.users.height}]
    for store in stores:
        store.close()
    assert [path.name for path in tmp_path.glob("*.lbug*")] == [WHOLE]


def loaded(histories, folder, earlier=None):
    graph = make_graph(histories)
    folder.mkdir()
    store = EmbeddedStore(earlier or folder, lambda: graph)
    store.load(graph, folder, None)
    return closing(store)


def check_answers(store, histories):
    for user, history in histories.items():
        centers = centers_of(history)
        around = {center: breadth_first(history, center, 2) for center in centers}
        assert store.around_centers(user, digest(history), centers, 2) == around
        assert store.around_items(user, digest(history), history[:1]) == {
            history[0]: breadth_first(history, history[0], 1)
        }
    assert store.around_items("nobody", 1, ["i0"]) is None
    following = {}
    for history in histories.values():
        for (a, b), count in transitions(history).items():
            following.setdefault(a, {})[b] = following.get(a, {}).get(b, 0) + count
    assert store.successors(make_graph(histories).digest, [*following, "unknown"], 1000) == following


def test_a_large_graph_is_cut_into_pieces_that_answer_as_the_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE", 300)
    with loaded(HISTORIES, tmp_path / "1") as store:
        check_answers(store, HISTORIES)
        assert len(list(tmp_path.glob("1/*.lbug"))) > 4 and not (tmp_path / "1" / WHOLE).exists()
        assert stored(store) == expected(GRAPH)  # a user's own query gets the whole file


def test_a_later_load_shares_the_earlier_files_and_adds_what_changed(tmp_path):
    histories, earlier = HISTORIES, None
    for day in range(3):
        with loaded(histories, tmp_path / str(day), earlier) as store:
            check_answers(store, histories)
            assert len(list(tmp_path.glob(f"{day}/*.lbug"))) == 1 + 2 * day
            if day == 2:
                assert stored(store) == expected(make_graph(histories))
        histories = histories | {
            f"u{day}": [*histories[f"u{day}"], f"new{day}", "i1"],
            f"new{day}": [f"i{day + 2}", "7"],
        }
        earlier = tmp_path / str(day)
    assert (tmp_path / "0" / WHOLE).samefile(tmp_path / "2" / "graph-1.lbug")


def test_no_file_is_taken_over_once_a_user_is_gone(tmp_path):
    with loaded(HISTORIES, tmp_path / "1"), loaded(later(HISTORIES, 1), tmp_path / "2", tmp_path / "1"):
        assert [(path.name, path.stat().st_nlink) for path in tmp_path.glob("2/*.lbug")] == [(WHOLE, 1)]


@pytest.mark.parametrize("name", ["graph-1.lbug", "graph-users.arrow"])
def test_the_whole_file_stands_in_for_a_damaged_piece_or_index(tmp_path, monkeypatch, name):
    monkeypatch.setattr(pieces, "PIECE", 600)
    with loaded(HISTORIES, tmp_path / "1") as store:
        (tmp_path / "1" / name).write_bytes(b"not what it was" * 1000)
        check_answers(store, HISTORIES)
