"""Generated logs for the benchmarks."""

import numpy as np
import polars as pl

START, SPAN = 1_511_000_000, 800_000  # seconds: nine days, as in the GLSM paper's Taobao set
CATEGORIES = 9000
ROWS_AT_ONCE = 1_000_000


def _table(user, item, start, total, random):
    return pl.DataFrame(
        {
            "user_id": user,
            "item_id": item,
            "category": item % CATEGORIES,
            "behavior_type": pl.Series(["pv", "fav", "cart", "buy"]).gather(
                (random.geometric(0.85, len(user)) - 1) % 4
            ),
            "timestamp": START + (start + np.arange(len(user))) * SPAN // total,
        }
    )


def taobao_like(rows):
    """Pieces of a log with 100 events a user and 25 an item, both skewed. Users keep to a few categories."""
    random, users, items = np.random.default_rng(0), rows // 100, rows // 25
    for start in range(0, rows, ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, rows - start)
        user = (random.random(count) ** 1.3 * users).astype(int)
        item = (random.random(count) ** 3 * items).astype(int)
        liked = (user * 7 + random.integers(4, size=count) * 131) % CATEGORIES
        item = np.where(random.random(count) < 0.5, item - item % CATEGORIES + liked, item) % items
        yield _table(user, item, start, rows, random)


def skewed(shape):
    """A log of one of `SHAPES`, in one piece."""
    random, rows = np.random.default_rng(0), 2_000_000 if shape == "many-users" else 500_000
    user, item = random.integers(10_000, size=rows), (random.random(rows) ** 2 * 50_000).astype(int)
    if shape == "heavy-user":  # 200,000 events
        user[random.permutation(rows)[:200_000]] = 0
    elif shape == "hot-item":  # touched by half of all users
        item = np.where((user % 2 == 0) & (random.random(rows) < 0.2), 0, item + 1)
    else:  # a million, with two events each
        user = random.permutation(rows) // 2
    table = _table(user, item, 0, rows, random)
    # Over a year, so that the heavy user is a person and not a robot.
    yield table.with_columns(timestamp=START + (pl.col("timestamp") - START) * 40)


SHAPES = ("heavy-user", "hot-item", "many-users")


def write_csv(pieces, path):
    with path.open("wb") as file:
        for number, piece in enumerate(pieces):
            piece.write_csv(file, include_header=number == 0)
