"""A connection to Neo4j that reports a dead or frozen server within seconds, and never shows a password."""

import random
import time
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeVar

import neo4j
from neo4j import exceptions

from ..storage.errors import GlsmError, UserError
from .address import Address
from .queries import prefixed
from .reading import Rows

T = TypeVar("T")

PATIENCE_SECONDS = 1.0  # after this long without an answer, ask whether the server is alive
IDLE_SECONDS = 10.0
ATTEMPTS = 8


class ServerDown(GlsmError):
    """The server cannot be reached, or the connection broke."""


class ServerSilent(GlsmError):
    """The server holds its connections open and does not answer."""


class QueryRefused(GlsmError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Transaction:
    """Runs glsm's own queries, with the label prefix put in."""

    def __init__(self, runner: neo4j.Session | neo4j.Transaction, prefix: str) -> None:
        self._runner = runner
        self._prefix = prefix

    def run(self, query: str, **parameters: Any) -> Rows:
        return [tuple(record) for record in self._runner.run(prefixed(query, self._prefix), parameters)]


class Connection:
    def __init__(self, address: Address, prefix: str, timeout_seconds: float) -> None:
        self.address = address
        self.prefix = prefix
        self._timeout = timeout_seconds
        self._callers = _Callers()
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager() if address.uri.startswith("neo4j") else None
        self._driver = neo4j.GraphDatabase.driver(
            address.uri,
            auth=(address.username, address.password) if address.password else None,
            connection_timeout=timeout_seconds,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
        # A reader that moves on to a newer build drops its store without closing it, since requests may still use it.
        weakref.finalize(self, self._driver.close).atexit = False

    def read(self, query: str, **parameters: Any) -> Rows:
        return self.call(lambda session: Transaction(session, self.prefix).run(query, **parameters), neo4j.READ_ACCESS)

    def write(self, query: str, **parameters: Any) -> Rows:
        return self.transact(lambda transaction: transaction.run(query, **parameters))

    def transact(self, work: Callable[[Transaction], T]) -> T:
        """One write transaction, tried again after a conflict. The driver's own retries wait 30 s on a dead server."""

        def attempts(session: neo4j.Session) -> T:
            attempt = 0
            while True:
                try:
                    with session.begin_transaction() as transaction:
                        return work(Transaction(transaction, self.prefix))
                except exceptions.TransientError as error:
                    attempt += 1
                    if attempt == ATTEMPTS or isinstance(error, exceptions.DatabaseUnavailable):
                        raise
                    time.sleep(random.uniform(0, 0.02 * 2**attempt))

        return self.call(attempts, neo4j.WRITE_ACCESS)

    def query(self, text: str, parameters: Mapping[str, Any]) -> list[neo4j.Record]:
        """A user's query, as it is. The server refuses writes in a read session."""
        return self.call(lambda session: list(session.run(text, dict(parameters))), neo4j.READ_ACCESS)

    def call(self, work: Callable[[neo4j.Session], T], access: str) -> T:
        """Wait for the work as long as the server is alive. A query's own timeout is no help: the server keeps it."""
        answer = self._callers.submit(lambda: self._in_session(work, access))
        while not _done(answer, PATIENCE_SECONDS):
            probe = self._callers.submit(self._driver.verify_connectivity)
            if not _done(probe, self._timeout) and not answer.done():
                raise ServerSilent(
                    f"Neo4j at {self.address.uri} has not answered for {self._timeout:g} s. Check on it."
                )
        return answer.result()

    def close(self) -> None:
        _done(self._callers.submit(self._driver.close), PATIENCE_SECONDS)

    def _in_session(self, work: Callable[[neo4j.Session], T], access: str) -> T:
        where = f"Neo4j at {self.address.uri}"
        try:
            with self._driver.session(
                database=self.address.database, default_access_mode=access, bookmark_manager=self._bookmarks
            ) as session:
                return work(session)
        except (exceptions.DriverError, exceptions.DatabaseUnavailable, OSError) as error:
            cause = str(error).partition("\n")[0].partition(" (resolved to")[0]
            raise ServerDown(f"{where} cannot be reached ({cause}). Check the URI and that it is running.") from None
        except exceptions.Neo4jError as error:
            code, cause = error.code, error.message.partition("\n")[0]
            if any(name in code for name in ("Unauthorized", "AuthenticationRateLimit", "CredentialsExpired")):
                raise UserError(
                    f"{where} refused the log-in of {self.address.username!r}. Set NEO4J_USERNAME and NEO4J_PASSWORD."
                ) from None
            if "DatabaseNotFound" in code:
                raise UserError(f"{where} has no database {self.address.database!r}. Set NEO4J_DATABASE.") from None
            raise QueryRefused(code, f"{where} refused a query: {cause}") from None


def _done(future: Future[Any], seconds: float) -> bool:
    try:
        future.exception(seconds)
    except TimeoutError:
        return False
    return True


class _Callers:
    """Threads for the blocking calls. Unlike an executor's, one stuck on a frozen server does not hold up exit."""

    def __init__(self) -> None:
        self._idle: list[SimpleQueue[tuple[Callable[[], Any], Future[Any]]]] = []

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            Thread(target=self._serve, args=(inbox,), daemon=True, name="glsm-bolt").start()
        inbox.put((work, future))
        return future

    def _serve(self, inbox: SimpleQueue[tuple[Callable[[], Any], Future[Any]]]) -> None:
        while True:
            try:
                work, future = inbox.get(timeout=IDLE_SECONDS)
            except Empty:
                try:
                    self._idle.remove(inbox)
                except ValueError:
                    continue  # just taken: its work is on the way
                return
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
            self._idle.append(inbox)
