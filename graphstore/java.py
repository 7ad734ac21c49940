"""Java, and Neo4j's jars, which Maven fetches once into a cache that all workspaces share."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from ..storage.atomic import DRAFT_PREFIX, sync
from ..storage.errors import GlsmError, UserError
from ..storage.lock import write_lock
from ..storage.progress import step

POM = Path(__file__).with_name("pom.xml")
OLDEST_JAVA = 17
INSTALL = "brew install maven" if sys.platform == "darwin" else "sudo apt install maven"
INSTALL_JAVA = "brew install openjdk@21" if sys.platform == "darwin" else "sudo apt install openjdk-17-jre-headless"
FLAGS = [
    *(f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.nio", "java.io", "sun.nio.ch")),
    "--add-opens=java.base/java.util.concurrent=ALL-UNNAMED",
    "-Dfile.encoding=UTF-8",
    "-Dio.netty.tryReflectionSetAccessible=true",
]


def java_command() -> list[str]:
    """The start of a command line that runs one of Neo4j's classes."""
    return [find_java(), "-cp", f"{jars()}/*", *FLAGS]


def check_tools() -> None:
    """Raise what a start would if Java or Maven is missing, without fetching anything."""
    find_java()
    if not _jar_folder().exists():
        _find_maven()


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=f"{home}/bin" if home else None)
    if java is None and home:
        raise UserError(f"JAVA_HOME is {home}, which holds no Java. Unset it, or install Java: {INSTALL_JAVA}")
    if java is None:
        raise UserError(f"The private Neo4j server needs Java and Maven. One package brings both: {INSTALL}")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if version is None or int(version[1]) < OLDEST_JAVA:
        found = f"is Java {version[1]}" if version else "does not run"
        raise UserError(
            f"Neo4j needs Java {OLDEST_JAVA} or later, and {java} {found}. "
            f"Point JAVA_HOME at a newer one, or install one: {INSTALL_JAVA}"
        )
    return java


def jars() -> Path:
    """The folder of jars. It gets its name only when it is whole."""
    folder = _jar_folder()
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with write_lock(folder.parent):
            if not folder.exists():
                _fetch(folder)
    return folder


def _jar_folder() -> Path:
    return user_cache_path("glsm") / f"neo4j-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"


def _find_maven() -> str:
    maven = shutil.which("mvn")
    if maven is None:
        raise UserError(f"The private Neo4j server is fetched by Maven, which is not installed. Run: {INSTALL}")
    return maven


def _fetch(folder: Path) -> None:
    maven = _find_maven()
    draft = folder.with_name(f"{DRAFT_PREFIX}{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        shutil.copyfile(POM, draft / POM.name)
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=lib"]
        with step(f"Fetching Neo4j Community (GPL, 140 MB) into {folder.parent}, once"):
            run = subprocess.run(
                [maven, "--batch-mode", "--quiet", "--strict-checksums", *goal],
                cwd=draft,
                capture_output=True,
                text=True,
                check=False,
            )
        if run.returncode:
            cause = next(iter((run.stdout + run.stderr).strip().splitlines()), f"exit status {run.returncode}")
            raise GlsmError(f"Maven could not fetch Neo4j. Check the network and ~/.m2/settings.xml. It said: {cause}")
        for jar in (draft / "lib").iterdir():
            sync(jar)
        (draft / "lib").rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
