"""Training and ranking beside torch-rechub's DIN, with the same embedding width and length of history.

Every user of the generated log has the stated history before the first training list. glsm's training time includes
making the lists, retrieving their histories and computing their features, but not the private builds; DIN's is its
gradient steps alone, on ready tensors.
"""

from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import torch
from torch_rechub.basic.features import SequenceFeature, SparseFeature
from torch_rechub.models.ranking import DIN

import glsm
from glsm.ranker.encoding import Encoding
from glsm.ranker.fitting import Fitter
from glsm.ranker.inputs import Featurizer
from glsm.ranker.named import Named
from glsm.ranker.network import Network
from glsm.ranker.periods import periods
from glsm.ranker.training import make_course
from glsm.storage.executor import Team

from .common import timed

USERS, ITEMS, CATEGORIES, VISIT = 300, 20_000, 500, 5
SETTINGS = {"ranker.periods": 2, "ranker.period_share": 0.1, "ranker.lists": 3000, "ranker.epochs": 1}


def log_of(history):
    random, events = np.random.default_rng(0), history * 5 // 4
    user, step = np.repeat(np.arange(USERS), events), np.tile(np.arange(events), USERS)
    item = (random.random(len(user)) ** 3 * ITEMS).astype(int)
    time = 1_700_000_000 + step // VISIT * 86_400 + user * 60 + step % VISIT
    return pl.DataFrame({"user": user, "item": item, "category": item % CATEGORIES, "time": time})


def din_of(rows, history, width):
    sizes = {"item": ITEMS, "category": CATEGORIES}
    targets = [SparseFeature(name, size, width) for name, size in sizes.items()]
    past = [SequenceFeature(f"past_{name}", size, width, "concat", name) for name, size in sizes.items()]
    model = DIN([SparseFeature("user", USERS, width)], past, targets, {"dims": [128, 64]}, {"dims": [36]})
    batch = {name: torch.randint(size, (rows,)) for name, size in (sizes | {"user": USERS}).items()}
    return model, batch | {f"past_{name}": torch.randint(size, (rows, history)) for name, size in sizes.items()}


def din_row_seconds(history, width):
    """At the best of a few batch sizes."""

    def step(model, batch, optimizer):
        optimizer.zero_grad()
        scores = model(batch)
        torch.nn.functional.binary_cross_entropy(scores, (batch["user"] % 2).float()).backward()
        optimizer.step()

    tried = ((rows, *din_of(rows, history, width)) for rows in (32, 128, 512))
    return min(timed(partial(step, m, batch, torch.optim.Adam(m.parameters())))[0] / rows for rows, m, batch in tried)


def glsm_row_seconds(engine):
    log, settings = engine.log(), engine.settings
    built = list(periods(log, settings.recipe, settings.ranker))

    def one_pass():
        examples = make_course(log, built, Featurizer(settings.retrieval, settings.ranker, Named()), 0).examples
        encoding = Encoding.fit(log, examples.inputs, Named())
        encoded = encoding.encode(examples.inputs, log.catalogue, log.numbering.scenes)
        Fitter(Network(encoding, settings.ranker), examples, encoded, 0, Team()).run(np.arange(len(examples)), "")
        return len(examples.label)

    seconds, rows = timed(one_pass, 1)
    return seconds / rows


def run(options):
    for history in (200, 1000):
        with TemporaryDirectory() as folder, glsm.Engine(folder, SETTINGS) as engine:
            engine.ingest(log_of(history), build=False)
            width = engine.settings.ranker.width
            ours, theirs = glsm_row_seconds(engine), din_row_seconds(history, width)
            note = f"{1 / ours:,.0f} rows a second against {1 / theirs:,.0f}"
            yield f"training, a row, histories of {history:,}", ours, theirs, note
            if history == 1000:
                engine.train()
                items, (model, batch) = [str(item) for item in range(0, 2000, 10)], din_of(200, history, width)
                ours = timed(partial(engine.rank, "0", items), 200)[0]
                with torch.inference_mode():
                    theirs = timed(partial(model.eval(), batch), 10)[0]
                yield "Engine.rank, 200 candidates, history of 1,000", ours, theirs, "against DIN's forward pass alone"
