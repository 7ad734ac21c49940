import numpy as np
import pytest

from glsm.retrieval.blending import FLOOR, blend, learn_shares
from glsm.retrieval.scored import Scored


def ranked(*rows):
    row, item = (np.array(column) for column in zip(*((r, i) for r, one in enumerate(rows) for i in one), strict=True))
    lists = Scored.grouped(row, item, np.ones(len(row)), len(rows))
    return lists.rescored(1 / (1 + lists.place))


LISTS = {"good": ranked([1, 2, 3, 4, 5], []), "fair": ranked([2, 6, 4, 7], [1]), "poor": ranked([8], [2, 3, 1, 4])}
SHARES = {"poor": 1, "good": 2.1, "fair": 1.1}


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("graded", [[1, 2, 3, 4], [1, 2, 3, 4]]),
        ("modulated", [[1, 2, 6, 8], [1, 2]]),
        ("modulated+graded", [[1, 2, 6, 8], [1, 2, 3, 4]]),
        ("weighted", [[2, 1, 8, 4], [1, 2, 3, 4]]),
        ("filtering", [[2, 4], [1]]),
    ],
)
def test_each_way_of_blending(method, expected):
    blended = blend(LISTS, SHARES, method, size=4, least=2)
    assert [one.tolist() for one in np.split(blended.item, blended.offsets[1:-1])] == expected


def test_shares_go_to_hits_that_no_other_trigger_has():
    lists = {"wide": range(100), "copy": range(100), "narrow": range(100, 200), "blind": range(200, 300)}
    wanted = ranked([*range(60), *range(100, 120)]).rescored(np.ones(80))
    shares = learn_shares({name: ranked(items) for name, items in lists.items()}, wanted, size=80)
    assert shares["wide"] + shares["copy"] == pytest.approx(0.75, abs=0.07)
    assert shares["narrow"] == pytest.approx(0.25, abs=0.07)
    assert shares["blind"] == FLOOR
