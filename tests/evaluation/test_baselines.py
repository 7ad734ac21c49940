"""DIN, DIEN and SIM against plain versions of their papers' equations, one candidate at a time."""

from copy import deepcopy

import numpy as np
import pytest
import torch

from glsm.evaluation.held_out import hold_out
from glsm.ranker import baselines
from glsm.ranker.baselines import DIEN, DIN, HEADS, SIM, Dice
from glsm.ranker.batch import make_batch
from glsm.ranker.embeddings import Embeddings
from glsm.ranker.encoding import Encoding
from glsm.ranker.examples import examples_of
from glsm.ranker.inputs import Featurizer
from glsm.ranker.named import Named
from glsm.retrieval.making import make_build


@pytest.fixture(scope="module")
def given(trained):
    """Settings, a batch whose users have no, a short and a full history, its embeddings, and its targets."""
    settings = trained.settings.changed({"retrieval.history": "category", "ranker.short_term": 6, "ranker.width": 8})
    held = hold_out(trained, int(np.quantile(trained.log().events.time, 0.2)), None)
    chosen = [np.flatnonzero(rows)[0] for rows in (held.history > 20, held.history == 0, np.isin(held.history, (2, 3)))]
    build = make_build(held.log.before(held.start), settings.recipe)
    featurizer = Featurizer(settings.retrieval, settings.ranker, Named())
    inputs = examples_of(held.log, build, held.lists.take(np.array(chosen)), featurizer).inputs
    encoding = Encoding.fit(held.log, inputs, Named())
    encoded = encoding.encode(inputs, held.log.catalogue, held.log.numbering.scenes)
    batch = make_batch(encoded, np.arange(3), np.zeros(3, bool), torch.device("cpu"))
    torch.manual_seed(0)
    embeddings = Embeddings(encoding, 8).eval()
    for table in embeddings.parameters():
        torch.nn.init.normal_(table, std=0.5)
    return settings.ranker, batch, embeddings, embeddings.targets(batch).detach()


def check(model, given, plain, entries="recent"):
    _, batch, embeddings, targets = given
    entries, groups = (batch.recent, batch.request) if entries == "recent" else (batch.own, range(len(targets)))
    with torch.no_grad():
        histories = [embeddings.history(entries)[entries.group == group] for group in groups]
        assert {min(len(history), 2) for history in histories} >= {0, 2}
        expected = [plain(h, t) if len(h) else torch.zeros_like(t) for h, t in zip(histories, targets, strict=True)]
        torch.testing.assert_close(model.eval()(batch, embeddings, targets, None)[:, 0], torch.stack(expected))


def test_din_sums_the_history_by_weights_that_are_not_normalised(given, monkeypatch):
    monkeypatch.setattr(baselines, "PAIRS", 37)
    din = DIN(given[0])
    check(din, given, lambda history, t: sum(din.unit(torch.cat([e, t, e * t])[None])[0] * e for e in history))


def test_dice_bends_at_the_mean_of_its_inputs_and_remembers_it():
    dice, s = Dice(3), torch.randn(500, 3) * 2 + 5
    torch.nn.init.constant_(dice.alpha, 0.25)
    p = torch.sigmoid((s - s.mean(0)) / s.std(0, correction=0))
    for _ in range(100):
        learning = dice(s)
    torch.testing.assert_close(learning, p * s + (1 - p) * 0.25 * s)
    averaged = Dice(3).eval()  # training averages parameters, and nothing else
    averaged.load_state_dict(dict(dice.named_parameters()))
    torch.testing.assert_close(averaged(s[:1]), learning[:1], atol=0.01, rtol=0)


def test_dien_evolves_interest_with_an_attentional_update_gate(given):
    dien = DIEN(given[0])

    def plain(history, target):
        states, evolved = dien.extractor(history)[0], torch.zeros_like(target)
        for state, attention in zip(states, torch.softmax(states @ dien.bilinear(target), 0), strict=True):
            (xu, xr, xh), (hu, hr, hh) = dien.from_input(state).chunk(3), dien.from_state(evolved).chunk(3)
            update = attention * torch.sigmoid(xu + hu)
            evolved = (1 - update) * evolved + update * torch.tanh(xh + torch.sigmoid(xr + hr) * hh)
        return evolved

    check(dien, given, plain)


def test_the_auxiliary_loss_teaches_the_gru_the_next_item(given):
    settings, batch, embeddings, targets = given
    dien, embeddings, losses = DIEN(settings), deepcopy(embeddings).requires_grad_(False), []
    optimizer = torch.optim.Adam(dien.extractor.parameters(), 0.05)
    for _ in range(60):
        dien(batch, embeddings, targets, None)
        losses.append(dien.auxiliary_loss.item())
        optimizer.zero_grad()
        dien.auxiliary_loss.backward()
        optimizer.step()
    assert np.mean(losses[-10:]) < 0.6 * np.mean(losses[:3])


def test_sim_is_multi_head_attention_over_the_targets_category(given):
    settings, batch, *_ = given
    assert (batch.own.category == batch.tags[batch.own.group, 0]).all()
    sim, library = SIM(settings), torch.nn.MultiheadAttention(8, HEADS, bias=False)
    weights = torch.cat([sim.query.weight, sim.key.weight, sim.value.weight])
    library.load_state_dict({"in_proj_weight": weights, "out_proj.weight": sim.output.weight})
    check(sim, given, lambda history, target: library(target[None], history, history)[0][0], "own")
