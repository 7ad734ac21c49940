"""`Engine.ingest`: store users' tables, then build."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from ..events.account import Account
from ..events.cleaning import left_out
from ..events.inputs import SET_ASIDE, Input, scan_events
from ..events.intake import check_crowds, stage
from ..events.reading.locating import locate
from ..events.reading.options import ReadOptions, check_zone
from ..events.schema import Action
from ..events.store import EventStore
from ..graphstore.stores import describe
from ..storage.disk import disk_errors
from ..storage.errors import GlsmError, UserError
from ..storage.progress import step
from .graphs import check, check_store
from .workspace import Workspace


def ingest(
    workspace: Workspace,
    events: Any = None,
    *,
    items: Any = None,
    users: Any = None,
    graph: str | None = None,
    graph_prefix: str | None = None,
    columns: Mapping[str, str] | None = None,
    features: Sequence[str] = (),
    header: Sequence[str] | str | None = None,
    actions: Mapping[Any, str] | None = None,
    default_action: str | None = None,
    time_format: str | None = None,
    time_zone: str | None = None,
    input_time_zone: str | None = None,
    encoding: str = "utf-8",
    decimal: str | None = None,
    dry_run: bool = False,
    build: bool = True,
) -> Account:
    """Store events, items and users, all or nothing, and then build from the store.

    Each table is a path, a folder, a glob, a pandas, polars or Arrow table, a list of dicts, or a list of these. The
    other arguments are the flags of `glsm ingest`: `columns={"user": "household_id"}`, `actions={4: "order"}`.
    `graph`, `graph_prefix` and `time_zone` are remembered.
    """
    given = {"events": events, "items": items, "users": users}
    given = {kind: table for kind, table in given.items() if table is not None}
    features = [features] if isinstance(features, str) else features
    if not given and not features:
        raise UserError("There is nothing to ingest. Name a file of events, or --items or --users.")
    if time_zone is not None:
        check_zone(time_zone)
    header = header.split(",") if isinstance(header, str) else header
    first = ReadOptions(
        columns or {}, header, actions or {}, default_action, time_format, input_time_zone, encoding, decimal
    )
    # The header and the time format describe the first table: the events, if there are any.
    rest = replace(first, header=None, time_format=None)
    options = {kind: rest if number else first for number, kind in enumerate(given)}
    tables = {kind: locate(table, kind, options[kind]) for kind, table in given.items()}

    before = workspace.settings
    chosen_graph = {"graph.store": graph, "graph.prefix": graph_prefix}
    try:
        workspace.apply({**chosen_graph, "events.time_zone": time_zone})
        described = describe(workspace.settings.graph)
        if dry_run:
            with disk_errors(), TemporaryDirectory(prefix="glsm-") as folder:
                draft, account = stage(workspace.store, Path(folder), tables, options, features)
                _review(workspace.store, draft, account)
                account.dry_run, account.graph = True, described
                account.graph_estimate = _estimate(workspace, draft)
            return account
        if build:
            check_store(workspace)
        with workspace.writing():
            store = workspace.store
            with step("Reading"), store.drafting():
                draft, account = stage(store, store.new_folder(), tables, options, features)
                _review(store, draft, account)
                workspace.settings = before
                workspace.remember({"events.time_zone": time_zone})
                before = workspace.settings
                _keep(store, draft, account)
            account.graph = described
            if build and ((mark := store.mark()).inputs or mark.live):
                account.build = _build(workspace, graph, graph_prefix)
            else:
                workspace.remember(chosen_graph)
            before = workspace.settings
        return account
    finally:
        workspace.apply({"events.time_zone": before.events.time_zone})
        workspace.settings = before


def _review(store: EventStore, draft: Input, account: Account) -> None:
    """Name the users who will not be learned from, and pick one who will, as an example."""
    users = store.upserted("users", draft.of("users"))
    check_crowds(draft, users)
    events = scan_events(draft.of("events") + draft.of("repeats"))
    unwanted = left_out(events, users, store.settings, None if draft.of("repeats") else draft.tally("user"))
    account.left_out = dict(unwanted.iter_rows())
    chosen = (pl.col("action") <= int(Action.REVIEW)) & ~pl.col("user").is_in(unwanted["user"].implode())
    sample = events.head(100_000).filter(chosen).select("user", "item").unique(maintain_order=True).collect()
    if sample.height:
        user = sample["user"].mode().min()
        own = sample.filter(pl.col("user") == user)["item"].tail(2)
        items = pl.concat([own, sample["item"].head(100)]).unique(maintain_order=True).head(3)
        account.example = {"user": user, "items": items.to_list()}


def _keep(store: EventStore, draft: Input, account: Account) -> None:
    """Add the draft to the store, unless it is an earlier ingest run again."""

    def size(one: Input) -> tuple[int, ...]:
        return one.rows("events") + one.rows("repeats"), one.rows("items"), one.rows("users")

    earlier = [one for one in store.inputs() if one.sources == draft.sources and size(one) == size(draft)]
    unchanged = (
        earlier
        and not draft.of("events")
        and set(draft.features) <= set(store.features())
        and store.upserted("items", draft.of("items")).equals(store.items())
        and store.upserted("users", draft.of("users")).equals(store.users())
        and (earlier[-1].set_aside or not draft.set_aside)
    )
    kept = earlier[-1] if unchanged else store.add(draft)
    account.input = kept.id
    account.set_aside_file = str(kept.folder / SET_ASIDE) if draft.set_aside else None
    if earlier and draft.of("events") and all(Path(name).exists() for name in draft.sources):
        account.notes.append(
            f"Input {earlier[-1].id} came from the same files and has as many rows, but other events. If it was read"
            f" wrongly, undo it with `glsm inputs remove {earlier[-1].id}`."
        )


def _build(workspace: Workspace, graph: str | None, graph_prefix: str | None) -> dict[str, Any]:
    from .building import build

    try:
        return build(workspace, graph=graph, graph_prefix=graph_prefix)
    except GlsmError as error:
        raise type(error)(f"The rows are stored, but not built. {error}") from error


def _estimate(workspace: Workspace, draft: Input) -> dict[str, Any] | None:
    if workspace.settings.graph.store == "embedded":
        return None
    return check(workspace, scan_events(draft.of("events")))
