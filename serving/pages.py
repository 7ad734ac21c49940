"""The console at `/` and the API's documentation at `/docs`. Every script comes from this server."""

from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse

from ..engine.live import LiveEngine
from ..engine.portrait import busy_users, portrait
from .schemas import Id

HERE = Path(__file__).parent
SWAGGER = Path(str(distribution("fastapi-offline").locate_file("fastapi_offline/static")))
FILES = {
    **{name: HERE / name for name in ("console.js", "console.css", "graph.js", "docs.js")},
    **{name: SWAGGER / name for name in ("swagger-ui-bundle.js", "swagger-ui.css")},
}
POLICY = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'"
}

routes = APIRouter(include_in_schema=False)


@routes.get("/")
async def console() -> FileResponse:
    return FileResponse(HERE / "console.html", headers=POLICY)


@routes.get("/docs")
async def docs() -> FileResponse:
    return FileResponse(HERE / "docs.html", headers=POLICY)


@routes.get("/static/{name}")
async def static(name: str) -> FileResponse:
    if name not in FILES:
        raise HTTPException(404)
    return FileResponse(FILES[name])


@routes.get("/console/users")
def users(request: Request) -> list[str]:
    return busy_users(request.app.state.keeper.engine)


@routes.get("/console/user")
def user(id: Id, request: Request, new_only: bool = False) -> dict[str, Any]:
    """Looking at a user serves them nothing, so it is not logged."""
    engine: LiveEngine = request.app.state.keeper.engine
    return portrait(engine, id, new_only)
