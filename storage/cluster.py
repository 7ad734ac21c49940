"""Joining a Ray cluster."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from .errors import GlsmError, UserError
from .executor import attached


@contextmanager
def ray_cluster(address: str | None) -> Iterator[None]:
    """Within the block, this thread's builds, training and batches run on the Ray cluster at `address`.

    That is the head's HOST:PORT, or `auto` for the cluster that this machine is part of. None runs them here.
    """
    if address is None:
        yield
        return
    if find_spec("ray") is None:
        raise UserError('Running on Ray needs an extra. In the glsm folder, run: pip install ".[ray]"')
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    from .ray_executor import RayExecutor

    ours = not ray.is_initialized()
    if ours:
        _check_address(address)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
            raise GlsmError(f"Could not join the Ray cluster at {address}: {error}") from error
    try:
        with attached(RayExecutor()):
            yield
    finally:
        if ours:
            ray.shutdown()


def _check_address(address: str) -> None:
    """Ray itself would wait for minutes on a wrong address."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise UserError(
            f"{address!r} is not a Ray address. On a node of the cluster, give auto or the head's HOST:PORT."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except OSError as error:
        raise GlsmError(f"No Ray cluster answers at {address} ({error}). Start one with `ray start --head`.") from error
