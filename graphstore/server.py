"""The private Neo4j server: one JVM for a workspace, on loopback, which outlives the command that started it."""

import hashlib
import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import psutil

from ..storage.atomic import replacing, write_text
from ..storage.errors import GlsmError
from ..storage.lock import write_lock
from ..storage.manifest import MANIFEST, read_manifest, write_manifest
from ..storage.progress import step
from .address import Address
from .java import java_command
from .settings import GraphSettings

KIND, FORMAT = "Neo4j server", 1
MAIN_CLASS = "org.neo4j.server.CommunityEntryPoint"
START_SECONDS = 300  # recovery after a crash in a large load takes a while
STOP_SECONDS = 60


@dataclass(frozen=True)
class Running:
    pid: int
    bolt: int
    http: int


class PrivateServer:
    def __init__(self, workspace: Path, settings: GraphSettings) -> None:
        self.home = workspace.resolve() / "neo4j"
        self.data = self.home / "data"
        self.password_file = self.home / "password"
        self.log = self.home / "console.log"
        self._settings = settings

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from starting, stopping or replacing the server."""
        self.home.mkdir(parents=True, exist_ok=True)
        self.home.chmod(0o700)
        with write_lock(self.home):
            yield

    def running(self) -> Running | None:
        """A pid on file proves nothing: it may be stale, reused, or copied with the workspace from a live one."""
        last = self._last_start()
        if last is not None:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(last.pid)
                if MAIN_CLASS in process.cmdline() and self.home.samefile(process.cwd()):
                    return last
        return None

    def start(self) -> Running:
        """Start the server if need be, and wait until it answers."""
        running = self._running_here()
        if running is not None and self._started():
            return running
        with self.locked(), step("Starting the private Neo4j server"):
            running = self._running_here() or self._launch()
            deadline = time.monotonic() + START_SECONDS
            while not self._started():
                if self.running() is None or time.monotonic() > deadline:
                    self.stop()
                    raise GlsmError(
                        f"The private Neo4j server did not start: see {self.log}. "
                        f"If its files are damaged, delete {self.home}, and the graph is loaded again."
                    )
                time.sleep(0.05)
            return running

    def address(self) -> Address:
        """Start the server if need be."""
        running = self.start()
        return Address(f"bolt://127.0.0.1:{running.bolt}", "neo4j", self._password(), "neo4j")

    def stop(self) -> bool:
        """Whether there was a server to stop."""
        if not self.home.exists():
            return False
        with self.locked():
            running = self.running()
            if running is None:
                return False
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(running.pid)
                process.terminate()
                process.resume()  # a stopped process would not see the signal
                if not _ends(process, STOP_SECONDS):
                    process.kill()
                    _ends(process, STOP_SECONDS)
            return True

    def erase(self) -> None:
        """Stop the server and delete its data, transaction logs included."""
        if self.home.exists():
            with self.locked():
                self.stop()
                if self.data.exists():
                    doomed = self.home / "erased"
                    shutil.rmtree(doomed, ignore_errors=True)
                    shutil.rmtree(self.data.rename(doomed))

    def _running_here(self) -> Running | None:
        """The server, unless its folder was moved from under it, which leaves it with paths that lead nowhere."""
        running = self.running()
        with suppress(psutil.Error):
            if running is not None and f"--home-dir={self.home}" in psutil.Process(running.pid).cmdline():
                return running
        return None

    def _last_start(self) -> Running | None:
        if not (self.home / MANIFEST).exists():
            return None
        fields = read_manifest(self.home, KIND, FORMAT)
        return Running(fields["pid"], fields["bolt"], fields["http"])

    def _started(self) -> bool:
        try:
            return b" Started.\n" in self.log.read_bytes()
        except FileNotFoundError:
            return False

    def _launch(self) -> Running:
        java = java_command()
        self.stop()
        last = self._last_start()
        bolt, http = _free_ports([last.bolt, last.http] if last else [0, 0])
        for name in ("conf", "import", "web"):  # Browser is served only if `web` exists
            (self.home / name).mkdir(exist_ok=True)
        template = Path(__file__).with_name("neo4j.conf").read_text(encoding="utf-8")
        configuration = template.format(bolt=bolt, http=http, page_cache_mb=self._settings.page_cache_mb)
        write_text(self.home / "conf" / "neo4j.conf", configuration)
        self._set_first_password()
        memory = [f"-Xmx{self._settings.heap_mb}m", "-XX:+UseG1GC", "-XX:+ExitOnOutOfMemoryError"]
        folders = [f"--home-dir={self.home}", f"--config-dir={self.home / 'conf'}"]
        with self.log.open("wb") as log:
            process = subprocess.Popen(
                [*java, *memory, MAIN_CLASS, *folders, "--console-mode"],
                cwd=self.home,
                env=java_environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        Thread(target=process.wait, daemon=True).start()  # so that it leaves no zombie while this process lives
        write_manifest(self.home, KIND, FORMAT, {"pid": process.pid, "bolt": bolt, "http": http})
        return Running(process.pid, bolt, http)

    def _password(self) -> str:
        try:
            return self.password_file.read_text(encoding="utf-8").strip()
        except FileNotFoundError:
            raise GlsmError(
                f"{self.password_file} is gone. Run `glsm neo4j stop`; the next start makes a new password."
            ) from None

    def _set_first_password(self) -> None:
        """Write what `neo4j-admin dbms set-initial-password` would, without the two seconds that its JVM takes."""
        if not self.password_file.exists():
            # The accounts live in the system database, which Neo4j makes again. The graph is not in it.
            for name in ("databases", "transactions"):
                shutil.rmtree(self.data / name / "system", ignore_errors=True)
            with replacing(self.password_file) as draft:
                draft.touch(0o600)
                draft.write_text(secrets.token_hex(16) + "\n", encoding="utf-8")
        self.password_file.chmod(0o600)  # a copy of the workspace may have lost the mode
        salt, rounds = secrets.token_bytes(32), 1024
        hashed = salt + self._password().encode()
        for _ in range(rounds):
            hashed = hashlib.sha256(hashed).digest()
        (self.data / "dbms").mkdir(parents=True, exist_ok=True)
        write_text(self.data / "dbms" / "auth.ini", f"neo4j:SHA-256,{hashed.hex()},{salt.hex()},{rounds}:\n")


def java_environment() -> dict[str, str]:
    """Without the variables of the user's own Neo4j. Java names files in the locale's encoding, so that is UTF-8."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("NEO4J_")}
    return kept | {"LC_ALL": "C.UTF-8"}


def _free_ports(preferred: Sequence[int]) -> list[int]:
    """The last start's ports where they are still free, so that a bookmark goes on working."""
    with ExitStack() as held:
        ports = []
        for port in preferred:
            try:
                listener = socket.create_server(("127.0.0.1", port))
            except OSError:
                listener = socket.create_server(("127.0.0.1", 0))
            ports.append(held.enter_context(listener).getsockname()[1])
        return ports


def _ends(process: psutil.Process, seconds: float) -> bool:
    """A zombie has ended too: a container may have no process that reaps it."""
    deadline = time.monotonic() + seconds
    while process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
