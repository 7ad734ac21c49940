"""The fast forms against the paper's equations, written out in loops."""

import pytest
import torch

from glsm.ranker.fusion import Fusion
from glsm.ranker.long_term import LongTerm
from glsm.ranker.short_term import ShortTerm

WIDTH = 6


def randomised(module, seed):
    torch.manual_seed(seed)
    for weight in module.parameters():
        torch.nn.init.normal_(weight, std=0.5)
    return module


def attention(unit, entry, target, extra=0):
    query, bias = unit(target)
    return torch.sigmoid(query @ entry + bias + extra)


@pytest.mark.parametrize("interacting", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_long_term_interest(seed, interacting):
    module = randomised(LongTerm(WIDTH, interacting), seed)
    target, nodes = torch.randn(3, 4, WIDTH), torch.randn(3, 9, WIDTH)
    reach, nearest = (torch.rand(3, 9, 5) < 0.25).float(), (torch.rand(3, 4, 5) < 0.6).float()
    fast = module(target, nodes, reach, nearest)[0]
    for b in range(3):
        for c in range(4):
            centers = []
            for j in range(5):
                members = nodes[b][reach[b, :, j] > 0]
                if nearest[b, c, j] and len(members):
                    weighted = [attention(module.over_nodes, node, target[b, c]) * node for node in members]  # eq. 7
                    centers.append(sum(weighted) / len(members))  # eq. 8
            weighted = [attention(module.over_centers, center, target[b, c]) * center for center in centers]  # eq. 9
            torch.testing.assert_close(fast[b, c], sum(weighted, torch.zeros(WIDTH)) / max(len(centers), 1))  # eq. 10


def test_own_nodes_are_one_more_center():
    module = randomised(LongTerm(WIDTH, True), 0)
    target, nodes = torch.randn(2, WIDTH), torch.randn(3, WIDTH)
    own = module.own(target, nodes, torch.tensor([1, 1, 1]))
    as_center = module(target[None, 1:], nodes[None], torch.ones(1, 3, 1), torch.ones(1, 1, 1))[0]
    torch.testing.assert_close(own, torch.stack([torch.zeros(WIDTH), as_center[0, 0]]))


@pytest.mark.parametrize("seed", range(3))
def test_short_term_interest(seed):
    module = randomised(ShortTerm(WIDTH, 4, True), seed)
    request = torch.tensor([0] * 7 + [2] * 12)  # request 1 has no history
    target, actions = torch.randn(3, 2, WIDTH), torch.randn(19, WIDTH)
    scene, now = torch.randint(4, (19,)), torch.randint(4, (3,))
    fast = module(target, actions, request, scene, now)
    for b in range(3):
        for c in range(2):
            short = torch.zeros(WIDTH)
            for s in scene[request == b].unique():
                states = module.gru(actions[(request == b) & (scene == s)])[0]  # eq. 11
                summary = states.sum(0) / len(states) ** 0.5  # eq. 12
                asked, same = target[b, c] + module.current[now[b]], module.same_scene * (s == now[b])
                short = short + attention(module.over_scenes, summary, asked, same) * summary  # eq. 13, 14
            torch.testing.assert_close(fast[b, c], short)


@pytest.mark.parametrize("kind", ["gate", "softmax_gate"])
def test_the_gate_splits_each_dimension_and_stops_its_gradient(kind):
    module, ones = randomised(Fusion(kind, WIDTH, 3), 0), torch.ones(2, 1, WIDTH)
    profile = torch.randn(2, 3, requires_grad=True)
    fused = module(ones, ones, profile)
    torch.testing.assert_close(fused.sum(2), ones)
    assert not torch.allclose(fused[0], fused[1])
    assert torch.allclose(fused[:, 0, 0].sum(1), torch.ones(2)) == (kind == "softmax_gate")
    fused[:, :, 0].square().sum().backward()
    assert profile.grad is None and module.gate[0].weight.grad.abs().sum() > 0
