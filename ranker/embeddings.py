"""Id embeddings with side information: E = E_item + E_category + E_action + E_time (GLSM eq. 5)."""

import torch
from torch import Tensor, nn

from ..events.schema import Action
from .batch import Batch, Entries
from .encoding import PADDING, UNSEEN, Encoding
from .inputs import AGE_BUCKETS


class Embeddings(nn.Module):
    def __init__(self, encoding: Encoding, width: int) -> None:
        super().__init__()
        self.item = nn.Embedding(encoding.size("item"), width, PADDING, sparse=True)
        self.tag = nn.Embedding(encoding.size("category", "items"), width, PADDING)
        self.profile = nn.Embedding(encoding.size("device", "users"), width, PADDING)
        self.action = nn.Embedding(len(Action), width)
        self.age = nn.Embedding(AGE_BUCKETS, width)
        for table in self.parameters():
            nn.init.normal_(table, std=0.05)

    def targets(self, batch: Batch) -> Tensor:
        """[R, width]"""
        item = batch.item if batch.nameless is None else torch.where(batch.nameless, UNSEEN, batch.item)
        targets: Tensor = self.item(item) + _rows(self.tag.weight, batch.tags.flatten()).view(
            *batch.tags.shape, -1
        ).sum(1)
        return targets

    def history(self, entries: Entries) -> Tensor:
        """[entries, width]"""
        side = (self.action.weight[:, None] + self.age.weight).flatten(0, 1)
        side = _rows(side, entries.action * AGE_BUCKETS + entries.age)
        summed: Tensor = self.item(entries.item) + _rows(self.tag.weight, entries.category) + side
        return summed


def _rows(table: Tensor, index: Tensor) -> Tensor:
    return table.index_select(0, index)
