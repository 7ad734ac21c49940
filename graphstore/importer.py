"""The first load into the private server, by Neo4j's offline importer."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ..storage.atomic import DRAFT_PREFIX
from ..storage.errors import GlsmError
from . import tables
from .java import java_command
from .model import Graph
from .queries import MARKER
from .server import PrivateServer, java_environment


def import_graph(server: PrivateServer, graph: Graph, prefix: str, workspace_id: str) -> None:
    """Replace the server's data by the graph, and leave it stopped. The data gets its name only when it is whole."""
    java = java_command()
    draft = server.home / f"{DRAFT_PREFIX}import"
    with server.locked():
        server.stop()
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "conf").mkdir(parents=True)
        try:
            (draft / "conf" / "neo4j.conf").write_text("db.tx_log.preallocate=false\n", encoding="utf-8")
            inputs = []
            for number, (option, table) in enumerate(_files(graph, prefix, workspace_id)):
                table.write_csv(draft / f"{number}.csv", quote_style="non_numeric")
                inputs.append(f"{option}={number}.csv")
            _run_importer(java, draft, inputs, server.home / "import.log")
            server.erase()
            (draft / "data").rename(server.data)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _run_importer(java: list[str], home: Path, inputs: list[str], log: Path) -> None:
    command = [
        *(*java, "-Xmx1g", "-XX:+UseParallelGC", "org.neo4j.cli.AdminTool", "database", "import", "full", "neo4j"),
        *("--id-type=actual", "--multiline-fields=true", "--report-file=report.txt", *inputs),
    ]
    environment = java_environment() | {"NEO4J_HOME": str(home), "NEO4J_CONF": str(home / "conf")}
    with log.open("wb") as output:
        run = subprocess.run(
            command, cwd=home, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False
        )
    if run.returncode:
        raise GlsmError(f"Neo4j's importer failed: see {log}. Nothing was changed.")


def _files(graph: Graph, prefix: str, workspace_id: str) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each file with its option. Nodes are numbered here (items, users, user items), so the importer maps no ids."""
    first_user = graph.items.height
    first_node = first_user + graph.users.height
    row = pl.int_range(pl.len())
    owned = pl.lit(True).alias("glsm:boolean")

    def link(start: pl.Expr, end: pl.Expr) -> list[pl.Expr]:
        return [start.alias(":START_ID"), end.alias(":END_ID")]

    def column(name: str, offset: int = 0) -> pl.Expr:
        return pl.col(name).cast(pl.Int64) + offset

    count = pl.col("count").alias("count:long")
    yield f"--nodes={prefix}Item", tables.items(graph).select(row.alias(":ID"), pl.all(), owned)
    yield (
        f"--nodes={prefix}User",
        graph.users.select((row + first_user).alias(":ID"), "id", pl.col("digest").alias("digest:long"), owned),
    )
    is_center = pl.col("key").is_in(graph.centers["node"].cast(pl.Int64).implode())
    yield (
        f"--nodes={prefix}UserItem",
        tables.user_items(graph).select(
            column("key", first_node).alias(":ID"),
            pl.when(is_center).then(pl.lit(f"{prefix}Center")).alias(":LABEL"),
            *("item", "title", "action", count),
            pl.from_epoch("last_time", "us").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").alias("last_time:datetime"),
        ),
    )
    marker = {":ID": first_node + graph.nodes.height, "name": MARKER, "workspace": workspace_id}
    yield (
        f"--nodes={prefix}{MARKER}",
        pl.DataFrame([marker | {"format:long": tables.FORMAT, "digest:long": graph.digest}]),
    )
    yield "--relationships=NEXT", graph.next.select(*link(column("source"), column("target")), count)
    yield (
        "--relationships=FOLLOWED_BY",
        graph.edges.select(*link(column("source", first_node), column("target", first_node)), count),
    )
    yield "--relationships=TOUCHED", graph.nodes.select(link(column("user", first_user), row + first_node))
    yield "--relationships=OF", graph.nodes.select(link(row + first_node, column("item")))
    yield (
        "--relationships=CENTER",
        graph.centers.with_columns(user=graph.nodes["user"].gather(graph.centers["node"])).select(
            *link(column("user", first_user), column("node", first_node)),
            pl.col("importance").cast(pl.Float64).alias("importance:double"),
            pl.col("cluster").alias("cluster:long"),
        ),
    )
