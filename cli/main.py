"""The `glsm` command. A command's module is imported only when it runs, so start-up stays short."""

import errno
import gc
import logging
import os
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from ..storage.errors import GlsmError, UserError

# Each name is a module here, which holds a function of that name or a `typer.Typer` named `app`.
COMMANDS = {
    "demo": "Run the whole job on a public grocery log.",
    "ingest": "Store a behaviour log, then build from it.",
    "build": "Build graphs, embeddings and center nodes from the stored events.",
    "retrieve": "Show the part of a user's long history that bears on an item.",
    "train": "Train a ranker.",
    "rank": "Score items for a user, or a file of requests.",
    "recommend": "Recommend from the whole catalogue.",
    "evaluate": "Measure the ranker and the funnel on held-out time.",
    "serve": "Answer over HTTP, and take live events.",
    "status": "Show what is stored, built and trained.",
    "cypher": "Run a read-only Cypher query.",
    "neo4j": "Start, stop, browse or drop the Neo4j graph.",
    "inputs": "List what was ingested, or undo an ingest.",
    "models": "List the trained models, or choose one.",
    "explain": "Show what was served for a request, and why.",
    "export": "Write embeddings or center nodes to a file.",
    "forget": "Erase users.",
}


class LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """A stand-in that is enough for the list of commands."""
        return TyperCommand(cmd_name, help=COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)
        module = import_module(f".{name}", __package__)
        one = typer.Typer(add_completion=False, rich_markup_mode=None)
        if hasattr(module, "app"):
            one.add_typer(module.app, name=name)
        else:
            one.command(name)(getattr(module, str(name)))
        return name, typer.main.get_group(one).commands[str(name)], rest


app = typer.Typer(
    cls=LazyCommands, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)


@app.callback()
def _glsm() -> None:
    """A graph-backed recommendation engine. Start with `glsm demo`, or `glsm ingest YOUR_LOG`."""


def main(arguments: list[str] | None = None) -> None:
    # Threads that spin while they wait make training many times slower beside a running server.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Looking for cycles among the libraries' objects again and again as they load takes a tenth of a short command.
    gc.set_threshold(50_000)
    logger, handler = logging.getLogger("glsm"), logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="glsm")
    except (GlsmError, OSError) as error:
        from .output import plain

        full = isinstance(error, OSError) and error.errno == errno.ENOSPC
        message = "The disk is full. Free some space and run the command again." if full else str(error)
        print(f"glsm: {plain(message, lines=True)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UserError | FileNotFoundError) else 1)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
