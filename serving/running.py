"""Running the service under uvicorn, in one process or several."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from ..engine.engine import Engine
from ..engine.graphs import check_store
from ..engine.served import now
from ..engine.training import model_of
from ..events.schema import DAY
from ..storage.errors import GlsmError, UserError
from ..storage.progress import logger, say, warn
from .app import create_app
from .guard import is_loopback
from .metrics import SHARED_FOLDER

KEY = "GLSM_API_KEY"
DRAIN_SECONDS = 20
START_SECONDS = 300  # a worker's first start compiles its kernels


def serve(workspace: Path | None, settings: Mapping[str, Any], host: str, port: int, workers: int) -> None:
    """Answer until SIGINT or SIGTERM, and then finish the requests that are under way."""
    if not _key() and not is_loopback(host):
        raise UserError(f"Serving on {host} would open the data to the network. Set {KEY}, or use --host 127.0.0.1.")
    with Engine(workspace, settings) as engine:
        engine.require()
        listener = _bound(host, port)
        try:
            check_store(engine)
        except UserError:
            raise
        except GlsmError as error:  # a store that is down may come back; a wrong password will not mend itself
            warn(str(error))
        newest = engine.present().newest  # whatever is missing is made once, here, and a mistake is told plainly
        if engine.settings.serving.clock == "wall" and (days := (now() - newest) // DAY) > 7:
            say(f"The newest event is {days:,} days old. To answer as of then, add `--set serving.clock=log`.")
        for name in engine.settings.experiments.models:
            engine.model(name)
        if engine.models.current() is None:
            model_of(engine)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    config = uvicorn.Config(
        partial(_worker_app, engine.path, dict(settings), address),
        factory=True,
        lifespan="on",
        workers=workers,
        access_log=False,
        log_level="warning",
        timeout_keep_alive=75,  # longer than a proxy's, so that it is the proxy that closes
        timeout_graceful_shutdown=DRAIN_SECONDS,
        timeout_worker_healthcheck=START_SECONDS,
    )
    del engine
    say("Warming up…")
    server = uvicorn.Server(config)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again once it has drained
    with listener, suppress(KeyboardInterrupt):
        if workers == 1:
            server.run([listener])
            if not server.started:
                raise GlsmError("The server could not start.")
        else:
            with TemporaryDirectory(prefix="glsm-metrics-") as folder:
                os.environ[SHARED_FOLDER] = folder
                Multiprocess(config, sockets=[listener]).run()


def _key() -> str | None:
    return os.environ.get(KEY, "").strip() or None


def _bound(host: str, port: int) -> socket.socket:
    """Bound, but not listening: a worker does that once it is warm."""
    # asyncio turns Nagle's delay off only on a socket that names its protocol.
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise UserError(
            f"Cannot serve on {host}, port {port}: {error.strerror}. Give another --host or --port."
        ) from None
    return listener


def _worker_app(workspace: Path, settings: Mapping[str, Any], address: str) -> FastAPI:
    import torch

    torch.set_num_threads(1)  # a request is too small to share out; workers use the cores
    if parent := multiprocessing.parent_process():
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
        Thread(target=_end_with, args=(parent,), daemon=True).start()

    def ready() -> None:
        gc.freeze()  # else each full collection walks every object of torch and numba, in the middle of a request
        say(f"Serving on {address} (process {os.getpid()}). The console is at /, and the API's docs at /docs.")

    return create_app(workspace, settings, _key(), ready)


def _end_with(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker whose supervisor was killed would hold the port for ever."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
