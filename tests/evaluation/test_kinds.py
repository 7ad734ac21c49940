"""`--model groves` and `--model ftrl`, as users train, store and call them."""

import pytest

import glsm
from glsm.evaluation.held_out import hold_out
from glsm.evaluation.trial import Trial
from glsm.ranker import groves


@pytest.mark.parametrize("kind", ["groves", "ftrl"])
def test_a_kind_learns_and_scores_from_disk_what_it_scored_in_memory(kind, trained_copy, monkeypatch):

    monkeypatch.setattr(groves, "EARLY_GROVES", 2)
    monkeypatch.setattr(groves, "LATE_GROVES", 1)
    held = hold_out(trained_copy, None, None, 40)
    report = trained_copy.train(kind, until=held.start)
    assert report["kind"] == kind
    assert report["held_out"]["gauc"] > report["held_out"]["popularity_gauc"] + 0.05
    trained_copy.use_model(report["model"])

    in_memory = Trial(trained_copy, held, False).run(trained_copy.settings.changed({"ranker.model": kind})).scores
    with glsm.Engine(trained_copy.path) as fresh:
        assert fresh.rank_requests(held.table())["score"].to_numpy() == pytest.approx(in_memory, abs=1e-5)
