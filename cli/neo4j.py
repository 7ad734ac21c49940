"""glsm neo4j start|stop|status|browse|drop"""

import shlex
import sys
import webbrowser
from typing import Annotated, Any

import typer

from ..engine import graphs
from ..graphstore.stores import describe
from ..storage.errors import UserError
from ..storage.progress import say
from .options import GraphPrefixOption, JsonOption, SetOption, WorkspaceOption, open_engine
from .output import command_line, plain, print_fields, print_json

app = typer.Typer(help="Start, stop, browse or drop the Neo4j graph.", no_args_is_help=True, rich_markup_mode=None)

ServerOption = Annotated[
    str | None,
    typer.Option("--graph", envvar="GLSM_GRAPH", metavar="STORE", help="neo4j or a URI [default: the workspace's]."),
]


@app.command()
def start(workspace: WorkspaceOption = None, assignments: SetOption = None, as_json: JsonOption = False) -> None:
    """Start the workspace's private server. A command that needs it does so by itself."""
    with open_engine(workspace, assignments) as engine:
        _show(graphs.start(engine), as_json)
        if engine.settings.graph.store != "neo4j":
            verb = ("build",) if engine.builds.current() else ("ingest", "FILE")
            say(f"To put the graph in it: {command_line(engine.path, *verb, '--graph', 'neo4j')}")


@app.command()
def stop(workspace: WorkspaceOption = None, assignments: SetOption = None, as_json: JsonOption = False) -> None:
    """Stop the workspace's private server. Its data is kept."""
    stopped = graphs.private_server(open_engine(workspace, assignments)).stop()
    if as_json:
        print_json({"stopped": stopped})
    else:
        print("Stopped the private Neo4j server." if stopped else "The private Neo4j server is not running.")


@app.command()
def status(
    graph: ServerOption = None,
    graph_prefix: GraphPrefixOption = None,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show whether the server is up, and what glsm has in it."""
    engine = open_engine(workspace, assignments)
    engine.apply({"graph.store": graph, "graph.prefix": graph_prefix})
    _show(graphs.neo4j_status(engine), as_json)


@app.command()
def browse(
    user: Annotated[str | None, typer.Option(help="Whose graph [default: any user's].")] = None,
    page: Annotated[
        str | None, typer.Option("--browser", metavar="URL", help="Where Browser is served [default: ask the server].")
    ] = None,
    launch: Annotated[bool, typer.Option("--open/--no-open", help="Open the address in a web browser.")] = True,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open Neo4j Browser on a user's centers and local graph."""
    with open_engine(workspace, assignments) as engine:
        address = graphs.browse(engine, user, page)
    if as_json:
        print_json(address)
        return
    print(address["url"])
    file = address["password_file"]
    password = f"the password that `cat {shlex.quote(file)}` prints" if file else "your Neo4j password"
    say(f"Log in with {password}, then press ▶ to draw the graph of user {plain(address['user'])}.")
    if launch and sys.stdout.isatty():
        webbrowser.open(address["url"])


@app.command()
def drop(
    graph: ServerOption = None,
    graph_prefix: GraphPrefixOption = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove one glsm graph from Neo4j, and nothing else. With --graph URI, no workspace is needed."""
    engine = open_engine(workspace, assignments)
    engine.apply({"graph.store": graph, "graph.prefix": graph_prefix})
    where = describe(engine.settings.graph)

    def confirm(holding: dict[str, Any]) -> bool:
        whose = "this workspace's" if holding["this_workspace"] else "ANOTHER workspace's"
        what = f"{whose} graph ({holding['users']:,} users, {holding['items']:,} items) from {where}"
        if yes and not (holding["this_workspace"] or graph):
            raise UserError(f"That would remove {what}. If you mean to, name the server with --graph.")
        try:
            return yes or typer.confirm(f"Remove {what}?", err=True)
        except typer.Abort:
            raise UserError("Nothing was removed. To remove it without being asked, pass --yes.") from None

    removed = graphs.drop(engine, confirm)
    if as_json:
        print_json({"removed": removed})
    else:
        print(f"Removed the graph from {where}." if removed else f"There is no glsm graph in {where}.")


def _show(fields: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(fields)
    else:
        print_fields(fields | ({"pid": str(fields["pid"])} if "pid" in fields else {}))
