"""The GLSM paper's Tables 2 and 3, and graph retrieval against simpler histories, on any logs.

    python benchmarks/quality.py DATA [--minutes 3]

DATA holds one folder a log, with `events.parquet` and, optionally, `items.parquet`, `users.parquet` and `features.txt`
(names for `--feature`). Every model is judged as `glsm evaluate` judges it. Each finished run is kept in the cache, so
the same command resumes after a stop. The tables, in Markdown, go to standard output.
"""

import argparse
import hashlib
import json
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import platformdirs

import glsm
from glsm.evaluation.comparison import Scores, compare
from glsm.evaluation.estimates import mean
from glsm.evaluation.held_out import hold_out
from glsm.evaluation.rivals import changes_of
from glsm.evaluation.trial import Trial
from glsm.ranker.metrics import list_aucs
from glsm.storage.atomic import write_text

# Far under the defaults, so that some three hundred models train in twenty minutes on two cores.
BUDGET = "ranker.lists=6000,ranker.negatives=8,ranker.epochs=2"
HELD_OUT_LISTS = 1500

# So few steps need higher learning rates than the default, most of all for models that have only ids to learn from.
IDS = "ranker.features=false,ranker.learning_rate=0.03"
FEATURES = "ranker.learning_rate=0.01"
WHOLE = f"glsm,{IDS}"
PAPER = {
    "DIN + short": f"din,{IDS}",
    "DIEN + short": f"dien,{IDS}",
    "GLSM + short": f"short-only,{IDS}",
    "DIN + long": f"din-long,{IDS}",
    "DIEN + long": f"dien-long,{IDS}",
    "SIM + long": f"sim-long,{IDS}",
    "GLSM + long": f"long-only,{IDS}",
    "GLSM + short + long": WHOLE,
    "the same, equations as written": f"as-written,{IDS}",
}
FUSIONS = {kind: f"ranker.fusion={kind},{IDS}" for kind in ("add", "weight", "multiply", "concat", "softmax_gate")}
FUSIONS["gate"] = WHOLE
HISTORIES = {"none": f"retrieval.history=none,{FEATURES}"} | {
    f"{history}, {nodes}": f"retrieval.history={history},retrieval.max_nodes={nodes},{FEATURES}"
    for nodes in (32, 256)
    for history in ("recent", "category", "graph")
}
MODELS = list(dict.fromkeys([*PAPER.values(), *FUSIONS.values(), *HISTORIES.values()]))  # neighbours share inputs
CLAIMS = {
    "DIEN over DIN, short": (PAPER["DIEN + short"], PAPER["DIN + short"]),
    "GLSM over DIEN, short": (PAPER["GLSM + short"], PAPER["DIEN + short"]),
    "SIM over DIN, long": (PAPER["SIM + long"], PAPER["DIN + long"]),
    "GLSM over SIM, long": (PAPER["GLSM + long"], PAPER["SIM + long"]),
    "GLSM over DIN, long": (PAPER["GLSM + long"], PAPER["DIN + long"]),
    "GLSM, long over short": (PAPER["GLSM + long"], PAPER["GLSM + short"]),
    "GLSM, both over long": (WHOLE, PAPER["GLSM + long"]),
    **{f"gate over {kind}": (WHOLE, FUSIONS[kind]) for kind in ("add", "weight", "multiply", "concat")},
}
GAINS = {
    f"graph over {other}, {nodes}": (
        HISTORIES[f"graph, {nodes}"],
        HISTORIES.get(f"{other}, {nodes}", HISTORIES["none"]),
    )
    for nodes in (32, 256)
    for other in ("none", "recent", "category")
}


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def home(cache, data):
    """A log's folder in the cache. Other data or other code gets another."""
    root = Path(glsm.__file__).parent
    code = [
        path.read_bytes() for part in ("events", "retrieval", "ranker") for path in sorted((root / part).glob("*.py"))
    ]
    files = [(path.name, path.stat().st_size, path.stat().st_mtime) for path in sorted(data.iterdir())]
    return cache / f"{data.name}-{digest(code, files, HELD_OUT_LISTS)}"


def result_file(options, folder, model, seed):
    return folder / f"{digest(sorted(changes_of(f'{model},{options.budget}').items()), seed)}.json"


def missing(options, folders):
    runs = [(folder, model, seed) for folder in folders for seed in range(options.seeds) for model in MODELS]
    return [run for run in runs if not result_file(options, *run).exists()]


def ingest(data, folder):
    tables = {name: data / f"{name}.parquet" for name in ("items", "users") if (data / f"{name}.parquet").exists()}
    features = (data / "features.txt").read_text().split() if (data / "features.txt").exists() else []
    glsm.Engine(folder / "workspace").ingest(data / "events.parquet", **tables, features=features, build=False)


@lru_cache(maxsize=1)
def trial_in(folder):
    engine = glsm.Engine(folder / "workspace")
    return Trial(engine, hold_out(engine, None, None, HELD_OUT_LISTS), keep_builds=True)


def make_runs(options, deadline, runs):
    """Builds are made once, with seed 0. A run's seed draws its training lists and starts its network."""
    for folder, model, seed in runs:
        if time.time() > deadline:
            return
        trial = trial_in(folder)
        held, settings = trial.held, trial.workspace.settings
        began = time.process_time()
        run = trial.run(settings.changed(changes_of(f"{model},{options.budget}")), seed)
        figures = compare(held, {model: Scores(run.scores, run.probabilities)})["models"][0]
        result = {name: (figures[name] or {"value": np.nan})["value"] for name in ("auc", "gauc", "log_loss")}
        result["seconds"] = time.process_time() - began
        print(
            f"{folder.name}, seed {seed}, {model}: {result['gauc']:.4f} in {result['seconds']:.0f} s", file=sys.stderr
        )
        result |= {
            "aucs": list_aucs(held.lists.offsets, held.lists.label, run.scores).tolist(),
            "user": held.user.tolist(),
        }
        write_text(result_file(options, folder, model, seed), json.dumps(result))


def difference(ours, theirs):
    """In GAUC, with a 95% interval for both the held-out users and the seeds. Bold if that leaves out 0."""
    gaps = np.array([run["aucs"] for run in ours]) - np.array([run["aucs"] for run in theirs])
    gap, by_seed = mean(gaps.mean(0), np.array(ours[0]["user"])).interval(), np.nanmean(gaps, 1)
    margin = np.hypot(gap["high"] - gap["value"], 2 * by_seed.std() / max(len(by_seed) - 1, 1) ** 0.5)
    text = f"{gap['value']:+.3f}"
    return f"**{text}**" if abs(gap["value"]) > margin else text


def print_tables(results):
    def table(title, rows):
        print(f"\n### {title}\n\n| | {' | '.join(results)} |\n|---|{'--:|' * len(results)}")
        for name, cells in rows.items():
            print(f"| {name} | {' | '.join(cells)} |")

    def means(models, *measures):
        def cell(runs):
            return " / ".join(f"{np.mean([run[measure] for run in runs]):.3f}" for measure in measures)

        return {name: [cell(log[model]) for log in results.values()] for name, model in models.items()}

    def differences(pairs):
        return {name: [difference(log[a], log[b]) for log in results.values()] for name, (a, b) in pairs.items()}

    table("Table 2: GAUC", means(PAPER, "gauc"))
    table("Table 2: AUC / log loss", means(PAPER, "auc", "log_loss"))
    table("Table 3: AUC / GAUC", means(FUSIONS, "auc", "gauc"))
    table("The paper's claims: differences in GAUC", differences(CLAIMS))
    table("Long-term history at an equal number of nodes: GAUC", means(HISTORIES, "gauc"))
    table("The graph's gain in GAUC", differences(GAINS))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--logs", nargs="+", help="names of folders in DATA [default: all]")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budget", default=BUDGET, help="settings for every model [default: %(default)s]")
    parser.add_argument("--minutes", type=float, default=np.inf, help="start no run after this long")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes, of one thread each")
    parser.add_argument("--cache", type=Path, default=platformdirs.user_cache_path("glsm") / "quality")
    options = parser.parse_args()
    found = [path.parent for path in sorted(options.data.glob("*/events.parquet"))]
    logs = {data: home(options.cache, data) for data in found if not options.logs or data.name in options.logs}
    if not logs:
        parser.error(f"{options.data} has no such folder with an events.parquet")

    deadline, todo = time.time() + 60 * options.minutes, missing(options, logs.values())
    for data, folder in logs.items():
        if missing(options, [folder]):
            ingest(data, folder)
    os.environ["OMP_NUM_THREADS"] = "1"
    size = len(todo) // options.jobs + 1  # each process takes one stretch, so few logs are built twice
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(partial(make_runs, options, deadline), [todo[k : k + size] for k in range(0, len(todo), size)]))
    if left := len(missing(options, logs.values())):
        sys.exit(f"{left} runs are left. The same command goes on from here.")

    def runs(folder, model):
        return [json.loads(result_file(options, folder, model, seed).read_text()) for seed in range(options.seeds)]

    print_tables({data.name: {model: runs(folder, model) for model in MODELS} for data, folder in logs.items()})


if __name__ == "__main__":
    main()
