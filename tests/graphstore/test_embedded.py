from contextlib import closing

import pytest
from sample_graphs import expected, make_graph, random_histories, stored

from glsm.graphstore.embedded import FILE, EmbeddedStore

GRAPH = make_graph(random_histories(7))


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
        damage(tmp_path / FILE)
        assert stored(store) == expected(GRAPH)


def test_many_readers_share_a_sound_file_without_rebuilding_it(tmp_path):
    stores = [EmbeddedStore(tmp_path, lambda: pytest.fail("rebuilt")) for _ in range(20)]
    stores[0].load(GRAPH, tmp_path, None)
    for store in stores:
        assert store.cypher("MATCH (u:User) RETURN count(u) AS n") == [{"n": GRAPH.users.height}]
    for store in stores:
        store.close()
    assert [path.name for path in tmp_path.iterdir()] == [FILE]
