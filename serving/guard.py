"""What every request passes first: the key, the host and the size. It is counted and timed here too."""

from hmac import compare_digest
from ipaddress import ip_address
from time import perf_counter
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .metrics import Metrics

OPEN = {"/", "/health", "/docs", "/openapi.json"}  # these and /static/ hold no one's data


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, key: str | None, most_bytes: int, metrics: Metrics) -> None:
        self.app, self.key, self.most_bytes, self.metrics = app, key, most_bytes, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            if refusal := self._refusal(scope):
                await refusal(scope, receive, noting)
            elif not await self._pass_on(scope, receive, noting):
                status = 499  # the caller hung up
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self.metrics.requests.labels(route, status).inc()
            self.metrics.seconds.labels(route).observe(perf_counter() - start)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, path = Headers(scope=scope), scope["path"]
        if self.key is None:
            # Any web page can send requests to a loopback port, and read the answers once its own name points there.
            host = headers.get("host", "localhost")
            if not is_loopback(_name_in(host)) or headers.get("origin", f"http://{host}") != f"http://{host}":
                return _refused(403, "Without GLSM_API_KEY, only localhost is answered. Set a key, and send it.")
        elif path not in OPEN and not path.startswith("/static/"):
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not compare_digest(token.strip().encode("latin-1"), self.key.encode()):
                challenge = {"WWW-Authenticate": "Bearer"}
                return _refused(401, "Send the server's GLSM_API_KEY as `Authorization: Bearer KEY`.", challenge)
        length = headers.get("content-length", "")
        return self._too_large() if length.isdecimal() and int(length) > self.most_bytes else None

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send) -> bool:
        """Read the body first, since one that comes in chunks does not say how long it is."""
        body, more = bytearray(), True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                return False
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > self.most_bytes:
                await self._too_large()(scope, receive, send)
                return True
        unread = [{"type": "http.request", "body": bytes(body)}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, again, send)
        return True

    def _too_large(self) -> JSONResponse:
        limit = f"{self.most_bytes / 2**20:g} MB (serving.max_body_megabytes)"
        return _refused(413, f"The body is over {limit}. Send it in parts.")


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _refused(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)
