"""Failures of the disk, as Python reports them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from polars.exceptions import PolarsError


@contextmanager
def disk_errors() -> Iterator[None]:
    """polars names a full disk only in the text of its error. Raise the `OSError` that it stands for."""
    try:
        yield
    except (PolarsError, OSError) as error:
        if found := re.search(r"\(os error (\d+)\)", str(error)):
            raise OSError(int(found[1]), os.strerror(int(found[1]))) from error
        raise
