"""`Engine.learn`: one round of online learning, from the served log and the events that have answered it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from ..events.schema import SECOND
from ..events.store import Mark
from ..ranker.proximal import Learner, Rates
from ..storage.arrays import Array, offsets_of
from .corrections import Checkpoint, Head, logits_of
from .labels import labels_of, reactions_to, window_of
from .reader import Reader
from .served import AMONG, ServedList, now
from .settings import OnlineSettings

LISTS_AT_ONCE = 2000
JUDGED_AT_ONCE = 32  # lists that are scored before any of them is learned
FEWEST_LABELS = 200
MARGIN = 0.002  # of the log loss; a smaller lead comes and goes by chance
SEEN = ("impression", "skip-above", "action")
POSITIONS = 16


class Lesson(NamedTuple):
    """One row a label."""

    slots: Array  # the last is the term for how and where it was seen, which is learned but never served
    offset: Array
    label: Array
    weight: Array  # -1 takes back a negative that a late click has overturned


def learn(reader: Reader) -> dict[str, Any]:
    """Label the served lists that have settled, learn from them, and publish a checkpoint for each head that gained.

    One learner works at a time: where another holds the lock, nothing is done.
    """
    done = {"lists": 0, "labels": 0}
    with _learner_lock(reader) as held:
        if held:
            if reader.settings.online.enabled:
                _reopen_answered(reader)
                settled = now() - int(reader.settings.online.settle_seconds * SECOND)
                due = "SELECT number FROM lists WHERE due AND logged <= ? ORDER BY number LIMIT ?"
                while numbers := [row[0] for row in reader.served.database.query(due, [settled, LISTS_AT_ONCE])]:
                    done["lists"] += len(numbers)
                    done["labels"] += _learn_lists(reader, numbers)
            reader.served.trim()
            reader.checkpoints.prune(reader.models.names())
            reader.served.database.query("PRAGMA wal_checkpoint(PASSIVE)")
    return {"learner": held, **done, "heads": reader.checkpoints.standings()}


@contextmanager
def _learner_lock(reader: Reader) -> Iterator[bool]:
    if not reader.served.database.path.exists():
        yield False
        return
    lock = FileLock(reader.served.folder / "learner.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        yield False
    else:
        try:
            yield True
        finally:
            lock.release()


def _reopen_answered(reader: Reader) -> None:
    """Make lists due again where events have arrived that may label them, however late."""
    database, mark, window = reader.served.database, reader.store.mark(), window_of(reader)
    cursor = next((Mark.from_json(json.loads(text)) for (text,) in database.query("SELECT mark FROM cursor")), None)
    if cursor == mark:
        return
    spans = []
    if cursor:  # else nothing has been learned, and every list is due as it is
        arrived = reader.store.events(mark, after=cursor).group_by("user")
        spans = arrived.agg(first=pl.min("time") - window, last=pl.max("time") + window).collect().rows()
    with database.transaction() as connection:
        within = "time BETWEEN ?2 AND ?3 OR logged BETWEEN ?2 AND ?3"
        connection.executemany(f"UPDATE lists SET due = 1 WHERE user = ?1 AND NOT due AND ({within})", spans)
        connection.execute("DELETE FROM cursor")
        connection.execute("INSERT INTO cursor VALUES (?)", [json.dumps(mark.to_json())])


def _learn_lists(reader: Reader, numbers: list[int]) -> int:
    served, listed = reader.served, json.dumps(numbers)
    # An event that names no list goes to the latest with its item, so the users' later lists have a say.
    lists = served.lists(f"number >= ? AND user IN (SELECT user FROM lists WHERE number {AMONG})", [numbers[0], listed])
    labels = labels_of(lists, reactions_to(reader, lists)[0]).filter(pl.col("number").is_in(numbers))
    learned = {number: dict(json.loads(text)) for number, text in lists.select("number", "learned").iter_rows()}
    news = labels.filter(
        pl.Series(
            [learned[n].get(place, -1) < label for n, place, label in labels["number", "place", "label"].rows()],
            dtype=pl.Boolean,
        )
    )
    found = served.get(news["number"].unique().to_list())
    by_head: dict[Head, list[Lesson]] = {}
    for (number,), rows in news.group_by("number", maintain_order=True):
        if one := found.get(number):  # else it has just been trimmed, erased or retried
            by_head.setdefault(Head(one.model, one.route), []).append(_lesson(one, rows, learned[number]))
            learned[number] |= dict(rows["place", "label"].rows())
    taught = {
        head: _taught(reader.checkpoints.newest(head), lessons, reader.settings.online)
        for head, lessons in by_head.items()
    }
    # One transaction, so that a label is learned exactly once whenever the process dies.
    with served.database.transaction() as connection:
        for head, (state, changed, standing) in taught.items():
            reader.checkpoints.publish(head, state, changed, standing, _counts(standing))
        connection.execute(f"UPDATE lists SET due = 0 WHERE number {AMONG}", [listed])
        notes = [(json.dumps(list(learned[number].items())), number) for number in found]
        connection.executemany("UPDATE lists SET learned = ? WHERE number = ?", notes)
    return len(news)


def _lesson(one: ServedList, labels: pl.DataFrame, learned: dict[int, bool]) -> Lesson:
    rows = [(place, position, label, 1) for place, position, label in labels["place", "position", "label"].rows()]
    rows += [(place, position, False, -1) for place, position, _, _ in rows if place in learned]
    place, label, weight = (np.array([row[k] for row in rows]) for k in (0, 2, 3))
    # Items high in a list are chosen more for that alone, and skip-above keeps only lists with a click.
    seen = SEEN.index(labels["seen"][0])
    position = np.array([row[0] if row[1] is None else row[1] for row in rows])
    term = 1 + seen * POSITIONS + np.minimum(2 * np.log2(1 + np.maximum(position, 0)), POSITIONS - 1)
    slots = np.column_stack([one.slots[place], term.astype(np.int32)])
    return Lesson(slots, logits_of(one.base[place]), label, weight)


def _taught(last: Checkpoint, lessons: list[Lesson], settings: OnlineSettings) -> tuple[Array, Array, dict[str, Any]]:
    """The weights after these lists, the slots that changed, and the new standing.

    `levelled` gives each item its list's mean correction. That shows how much of the gain is mere calibration, which
    orders no list.
    """
    learner = Learner(last.state.copy(), Rates(alpha=settings.rate, beta=1.0, l1=0.1, l2=1.0))
    labels, mass = last.standing.get("labels", 0), last.standing.get("mass", 0.0)
    losses = dict(last.standing.get("log_loss", dict.fromkeys(("online", "model", "levelled"), 0.0)))
    for first in range(0, len(lessons), JUDGED_AT_ONCE):
        some = lessons[first : first + JUDGED_AT_ONCE]
        slots, offset, label, weight = map(np.concatenate, zip(*some, strict=True))
        sizes = np.array([len(lesson.label) for lesson in some])
        online, correction = learner.logits(slots, offset), learner.logits(np.ascontiguousarray(slots[:, :-1]))
        level = np.repeat(np.add.reduceat(correction, offsets_of(sizes)[:-1]) / sizes, sizes)
        n = int((weight > 0).sum())
        labels, mass = labels + n, mass * np.exp(-n / settings.judged_over) + n
        for name, logit in {"online": online, "model": offset, "levelled": online - correction + level}.items():
            loss = (np.logaddexp(0, logit) - label * logit)[weight > 0].mean()
            losses[name] += float((loss - losses[name]) * n / mass)
        learner.learn(slots, label, weight, offset)
    standing = {"rates": learner.rates, "labels": labels, "mass": mass, "log_loss": losses}
    return learner.state, np.unique(np.concatenate([lesson.slots.ravel() for lesson in lessons])), standing


def _counts(standing: dict[str, Any]) -> bool:
    loss = standing["log_loss"]
    return bool(
        standing["labels"] >= FEWEST_LABELS and loss["online"] < (1 - MARGIN) * min(loss["model"], loss["levelled"])
    )
