"""glsm demo"""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..storage.errors import UserError
from .options import GraphOption, GraphPrefixOption, JsonOption, SetOption, open_engine
from .output import command_line, plain, print_json, print_table
from .rank import print_ranking
from .recommend import print_recommendations
from .retrieve import print_history

MARKER = "demo"
SHOWN = 8


def demo(
    share: Annotated[float, typer.Option(min=0.005, max=1, help="The share of households to take.")] = 0.1,
    graph: GraphOption = None,
    graph_prefix: GraphPrefixOption = None,
    workspace: Annotated[Path, typer.Option(metavar="DIR", help="The demo's own folder.")] = Path("glsm-demo"),
    assignments: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the whole job on a year of real grocery baskets (Complete Journey, by 84.51°)."""
    from ..engine.demo import FEATURES, grocery_tables, showcase

    with open_engine(workspace, ["ranker.periods=4", "ranker.lists=6000", *(assignments or [])]) as engine:
        if engine.exists and not (engine.path / MARKER).exists():
            raise UserError(f"{engine.path} holds other data. Give the demo a new folder with --workspace.")
        events, items, users = grocery_tables(share)
        with engine.writing():
            (engine.path / MARKER).touch()
        account = engine.ingest(
            events, items=items, users=users, features=FEATURES, graph=graph, graph_prefix=graph_prefix
        )
        user, candidates = showcase(events)
        results = {
            "account": account.to_json(),
            "model": engine.train(),
            "centers": engine.retrieve(user),
            "history": engine.retrieve(user, candidates[1]),
            "ranking": engine.rank(user, candidates),
            "recommendations": engine.recommend(user, 5, explain=True),
        }
    if as_json:
        print_json(results)
        return
    _print_results(results)
    print(f"\nThe workspace is {engine.path}, and the graph is in {account.graph}.\nNext:")
    if not shutil.which("glsm"):  # run from a virtual environment that is not active
        print(f"  source {shlex.quote(str(Path(sys.prefix, 'bin', 'activate')))}")
    for words in (
        ["retrieve", "--user", user, "--item", candidates[1], "--html", "graph.html"],
        ["rank", "--user", user, *candidates[:3]],
        ["recommend", "--user", user, "--new-only"],
        ["cypher", "MATCH (a:Item)-[n:NEXT]->(b:Item) RETURN a.title, b.title, n.count ORDER BY n.count DESC LIMIT 5"],
    ):
        print(f"  {command_line(engine.path, *words)}")


def _print_results(results: dict[str, Any]) -> None:
    history, held_out = results["history"], results["model"]["held_out"]
    target = next(one for one in results["ranking"]["items"] if one["item"] == history["item"])
    print(f"\n1. Household {history['user']}'s center nodes: the products that stand for its interests\n")
    print_table(results["centers"]["centers"][:SHOWN], ["item", "title", "importance", "cluster", "count"])
    print(f"\n2. The history that Cypher retrieves for {plain(target['title'])}\n")
    print_history(history, SHOWN)
    print("\n3. Ten products, ranked for it\n")
    print_ranking(results["ranking"])
    print(f"\n4. GAUC on {held_out['lists']:,} held-out visits (0.5 is chance)\n")
    rankers = {"glsm": "gauc", "buy again": "buy_again_gauc", "popularity": "popularity_gauc"}
    print_table({"ranker": name, "gauc": held_out[key]} for name, key in rankers.items())
    print("\n5. Recommendations from the whole catalogue, and why\n")
    print_recommendations(results["recommendations"])
