import itertools

import pytest

from glsm.engine.ingesting import ingest
from glsm.engine.workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def file(tmp_path):
    """Save text or bytes, and give the path."""
    numbers = itertools.count()

    def file(content, name=None):
        path = tmp_path / (name or f"file{next(numbers)}.csv")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return file


@pytest.fixture
def put(workspace, file):
    """Store events, given as CSV text or in any form that `ingest` takes, with no build. Gives the account."""

    def put(events=None, into=workspace, **options):
        options |= {"events": events}
        for kind in ("events", "items", "users"):
            if isinstance(options.get(kind), str | bytes):
                options[kind] = file(options[kind])
        return ingest(into, build=False, **options)

    return put


@pytest.fixture
def read(tmp_path, put):
    """The events that a new workspace holds after one ingest."""
    numbers = itertools.count()

    def read(events, **options):
        fresh = Workspace(tmp_path / f"fresh{next(numbers)}")
        put(events, into=fresh, **options)
        return fresh.store.events().collect()

    return read
