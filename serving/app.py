"""The HTTP routes. Each is one call of the engine, on a thread."""

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import asdict
from importlib.metadata import version
from typing import Annotated, Any
from uuid import uuid4

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Body, FastAPI, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json

from ..engine.engine import Engine
from ..engine.live import LiveEngine
from ..engine.trace import tracing
from ..events.store import Receipt
from ..storage.errors import GlsmError, UserError
from . import pages, schemas
from .guard import OPEN, Guard
from .keeper import Keeper
from .metrics import Metrics

# Threads, by kind of work, so that writes which wait for the disk or a build never keep an answer waiting.
# More than two answering at once lose a third of their speed in handing the GIL around.
THREADS = {"answer": 2, "write": 4, "erase": 1}
REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schemas.Refusal, "description": "The caller's mistake."},
    503: {"model": schemas.Refusal, "description": "The disk or a store failed. Try again."},
}

routes = APIRouter(responses=REFUSALS)


def create_app(
    workspace: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    key: str | None = None,
    ready: Callable[[], None] = lambda: None,
) -> FastAPI:
    """The service on one workspace. Once its engine is warm it calls `ready`, and starts to answer."""
    metrics, limits = Metrics(), Engine(workspace, settings).settings.serving

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.keeper = await to_thread.run_sync(Keeper, workspace, settings, metrics)
        app.state.threads = {kind: CapacityLimiter(count) for kind, count in THREADS.items()}
        ready()
        try:
            yield
        finally:
            app.state.keeper.close()

    app = FastAPI(title="glsm", version=version("glsm"), lifespan=lifespan, docs_url=None, redoc_url=None)
    app.state.metrics, app.state.fresh_engine = metrics, lambda: Engine(workspace, settings)
    app.include_router(routes)
    app.include_router(pages.routes)
    for kind in (GlsmError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, key=key, most_bytes=int(limits.max_body_megabytes * 2**20), metrics=metrics)
    if key:
        _ask_for_key(app.openapi())
    return app


def _ask_for_key(schema: dict[str, Any]) -> None:
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path in set(schema["paths"]) - OPEN:
        for operation in schema["paths"][path].values():
            operation["security"] = [{"key": []}]


async def _refuse(request: Request, error: Exception) -> Response:
    status, detail = 400 if isinstance(error, UserError) else 503, str(error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][1:])) if first["type"] != "json_invalid" else ""
        status, detail = 422, f"{where[:200] or 'The body'}: {first['msg']}."
        if isinstance(error.body, bytes):
            detail = "Send the body as JSON, with `Content-Type: application/json`."
    return _json({"detail": detail.encode(errors="replace").decode()}, status)


def _json(value: Any, status: int = 200) -> Response:
    """Answers are not checked against their schemas on the way out, which would cost as much as scoring."""
    return Response(to_json(value, inf_nan_mode="null"), status, media_type="application/json")


async def _run(request: Request, kind: str, work: Callable[[LiveEngine], Any]) -> Response:
    state = request.app.state

    def traced() -> Response:
        with tracing() as trace:
            answer = _json(work(state.keeper.engine))
        state.metrics.traced(request.scope["route"].path, trace)
        return answer

    return await to_thread.run_sync(traced, limiter=state.threads[kind])


async def _store(request: Request, table: str, work: Callable[[LiveEngine], Receipt]) -> Response:
    def counted(engine: LiveEngine) -> dict[str, int]:
        receipt = work(engine)
        request.app.state.metrics.received(table, receipt)
        return asdict(receipt)

    return await _run(request, "write", counted)


def _named(asked: schemas.Asked) -> dict[str, Any]:
    return dict(asked) | {"request": asked.request or uuid4().hex}


@routes.post("/recommend", response_model=schemas.ListAnswer, tags=["answers"])
async def recommend(asked: schemas.RecommendAsked, request: Request) -> Response:
    """The best items of the whole catalogue."""
    return await _run(request, "answer", lambda engine: engine.recommend(**_named(asked)))


@routes.post("/rank", response_model=schemas.ListAnswer, tags=["answers"])
async def rank(asked: schemas.RankAsked, request: Request) -> Response:
    """A score for each of the items, best first."""
    return await _run(request, "answer", lambda engine: engine.rank(**_named(asked)))


@routes.post("/retrieve", response_model=schemas.HistoryAnswer, tags=["answers"])
async def retrieve(asked: schemas.RetrieveAsked, request: Request) -> Response:
    """The part of a user's long history that bears on an item."""
    arguments = _named(asked)
    name = {"request": arguments.pop("request")}
    return await _run(request, "answer", lambda engine: name | engine.retrieve(**arguments))


@routes.post("/events", response_model=schemas.Stored, tags=["data"])
async def add_events(
    rows: Annotated[schemas.Rows, Body(examples=[[{"user": "u1", "item": "d9", "action": "click", "event_id": "e1"}]])],
    request: Request,
) -> Response:
    """Store events. They are on disk when the answer comes, and count in their user's next request.

    Rows have the columns of an events file. One with no `time` happened now. One bad row refuses them all.
    """
    return await _store(request, "events", lambda engine: engine.add_events(rows))


@routes.post("/items", response_model=schemas.Stored, tags=["data"])
async def upsert_items(
    rows: Annotated[schemas.Rows, Body(examples=[[{"item": "d9", "hidden": False}]])], request: Request
) -> Response:
    """Add or change items, at once. A key that a row lacks keeps its value, and null clears it."""
    return await _store(request, "items", lambda engine: engine.store.upsert_items(rows))


@routes.post("/users", response_model=schemas.Stored, tags=["data"])
async def upsert_users(
    rows: Annotated[schemas.Rows, Body(examples=[[{"user": "u1", "home_lat": 31.2, "home_lon": 121.5}]])],
    request: Request,
) -> Response:
    """Add or change users, as for items."""
    return await _store(request, "users", lambda engine: engine.store.upsert_users(rows))


@routes.delete("/users/{id:path}", response_model=schemas.Open, tags=["data"])
async def forget(id: Annotated[schemas.Id, Path()], request: Request) -> Response:
    """Erase a user from every file and from the graph. It takes as long as a full build; requests go on meanwhile."""
    return await _run(request, "erase", lambda _: request.app.state.fresh_engine().forget(id))


@routes.get("/health", response_model=schemas.Health, tags=["monitoring"])
async def health(request: Request) -> Response:
    """Answered by warm workers only. A graph store that is down degrades the service, but does not stop it."""
    engine: LiveEngine = request.app.state.keeper.engine
    status = "ok" if engine.courier.healthy else "degraded"
    return _json({"status": status, "build": engine.build_name, "model": engine.model_name, "pid": os.getpid()})


@routes.get("/metrics", response_class=Response, tags=["monitoring"])
def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    return Response(request.app.state.metrics.text(request.app.state.keeper.engine), media_type=CONTENT_TYPE_LATEST)
