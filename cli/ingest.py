"""glsm ingest"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..events.account import Account, TableAccount
from ..storage.cluster import ray_cluster
from ..storage.errors import UserError
from .options import GraphOption, GraphPrefixOption, JsonOption, RayOption, SetOption, WorkspaceOption, open_engine
from .output import command_line, plain, print_json

NAMED_USERS = 10


def _option(flag: str, metavar: str, description: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=description, show_default=False)


Many = list[str] | None
Text = str | None


def ingest(
    files: Annotated[Many, typer.Argument(metavar="[FILE]...", help="Events: files, folders or globs.")] = None,
    items: Annotated[Many, _option("--items", "FILE", "Items to add or change.")] = None,
    users: Annotated[Many, _option("--users", "FILE", "Users to add or change.")] = None,
    graph: GraphOption = None,
    graph_prefix: GraphPrefixOption = None,
    column: Annotated[Many, _option("--column", "OURS=YOURS", "As in user=household_id or items.item=sku.")] = None,
    feature: Annotated[Many, _option("--feature", "COLUMN", "Let the model use a column, as in users.age.")] = None,
    header: Annotated[Text, _option("--header", "NAMES", "The columns of a file with no header.")] = None,
    action: Annotated[Many, _option("--action", "YOURS=OURS", "As in 4=order or app_open=ignore.")] = None,
    default_action: Annotated[Text, _option("--default-action", "ACTION", "For rows that name none.")] = None,
    time_format: Annotated[
        Text, _option("--time-format", "FORMAT", "As in '%d/%m/%Y %H:%M', seconds or excel.")
    ] = None,
    time_zone: Annotated[Text, _option("--time-zone", "ZONE", "The workspace's, UTC at first. Remembered.")] = None,
    input_time_zone: Annotated[Text, _option("--input-time-zone", "ZONE", "These files', if another.")] = None,
    encoding: Annotated[str, _option("--encoding", "NAME", "As in cp1252, if not UTF-8.")] = "utf-8",
    decimal: Annotated[Text, _option("--decimal", "MARK", "'.' or ',', where the numbers do not show it.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Give the account, and store nothing.")] = False,
    no_build: Annotated[bool, typer.Option("--no-build", help="Only store; `glsm build` does the rest.")] = False,
    ray: RayOption = None,
    workspace: WorkspaceOption = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store a behaviour log (CSV, TSV, Parquet or JSON Lines), then build graphs, embeddings and center nodes."""
    engine = open_engine(workspace, assignments)
    with ray_cluster(ray):
        account = engine.ingest(
            files or None,
            items=items or None,
            users=users or None,
            graph=graph,
            graph_prefix=graph_prefix,
            columns=_pairs("--column", column, "user=household_id"),
            features=feature or (),
            header=header,
            actions=_pairs("--action", action, "4=order"),
            default_action=default_action,
            time_format=time_format,
            time_zone=time_zone,
            input_time_zone=input_time_zone,
            encoding=encoding,
            decimal=decimal,
            dry_run=dry_run,
            build=not no_build,
        )
    if as_json:
        print_json(account.to_json())
    else:
        print_account(account, engine.path)


def _pairs(flag: str, assignments: Many, example: str) -> dict[str, str]:
    pairs = {}
    for text in assignments or ():
        name, sign, value = text.rpartition("=") if flag == "--action" else text.partition("=")
        if not sign:
            raise UserError(f"{flag} {text} lacks its '='. Write it like {flag} {example}.")
        pairs[name.strip()] = value.strip()
    return pairs


def print_account(account: Account, workspace: Path) -> None:
    for line in [*_account_lines(account), "", *_closing_lines(account, workspace)]:
        print(plain(line))


def _account_lines(account: Account) -> Iterator[str]:
    for kind, table in account.tables.items():
        yield f"{kind.capitalize()}: {_count(table.rows, 'row')}" + f" in {table.files:,} files" * (table.files > 1)
        fields = {f"{ours} ←": theirs for ours, theirs in table.columns.items()}
        fields["not used" if kind == "events" else "also kept"] = ", ".join(table.other_columns)
        if kind == "events" and account.actions:
            fields["actions"] = _counts(account.actions)
            fields["holding"] = f"{_count(account.users, 'user')} and {_count(account.items, 'item')}"
            fields["from"] = f"{account.first_time} to {account.last_time}"
        fields["to store" if account.dry_run else "stored"] = _stored(kind, table)
        fields["set aside"] = _counts(table.set_aside)
        yield from (f"  {name:>11}  {value}" for name, value in fields.items() if value)
    if account.set_aside_file:
        yield f"The rows set aside, with their line numbers: {account.set_aside_file}"
    if account.features:
        yield f"Model features: {', '.join(account.features)}"
    if account.left_out:
        yield f"Stored, but left out of graphs and training: {_count(len(account.left_out), 'user')}"
        robots_first = sorted(account.left_out.items(), key=lambda pair: pair[1])
        yield from (f"  {user}  {reason}" for user, reason in robots_first[:NAMED_USERS])
        if len(account.left_out) > NAMED_USERS:
            yield "  … (--json names them all)"
    yield from (f"Note: {note}" for note in account.notes)


def _stored(kind: str, table: TableAccount) -> str:
    unstored = {
        "already stored or repeated" if kind == "events" else "replaced by a later row": table.repeated,
        "ignored": table.ignored,
        "of forgotten users": table.forgotten,
    }
    others = _counts({why: count for why, count in unstored.items() if count})
    return _count(table.stored, "new event" if kind == "events" else kind[:-1]) + f" ({others})" * bool(others)


def _closing_lines(account: Account, workspace: Path) -> Iterator[str]:
    if account.dry_run:
        if estimate := account.graph_estimate:
            size = f"{estimate['nodes']:,} nodes, {estimate['relationships']:,} relationships"
            yield f"The graph would be about {size} and {estimate['disk_bytes'] / 1e6:,.0f} MB, in {account.graph}."
        yield "This was a dry run: nothing was stored."
        return
    built = f"the graph is in {account.graph}" if account.build else f"a build will use {account.graph}"
    yield f"Stored as input {account.input} in {workspace}; {built}."
    commands = [["status"]]
    if account.example and not account.build:
        commands = [["build"]]
    elif account.example:
        user, items = account.example["user"], account.example["items"]
        dashes = ["--"] * any(item.startswith("-") for item in items)
        commands = [
            ["retrieve", "--user", user, "--item", items[0]],
            ["train"],
            ["rank", "--user", user, *dashes, *items],
        ]
    yield "Next:"
    yield from (f"  {command_line(workspace, *words)}" for words in commands)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())
