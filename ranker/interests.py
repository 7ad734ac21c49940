"""GLSM's account of a user's interest in each candidate: long-term, short-term, and the two fused."""

from torch import Tensor, nn

from .batch import Batch, padded
from .embeddings import Embeddings
from .fusion import Fusion
from .long_term import LongTerm
from .settings import RankerSettings
from .short_term import ShortTerm


class InterestModel(nn.Module):
    """What the top network reads of a user's history. Called as `Interests` is, it gives [R, parts, width]."""

    parts: int
    auxiliary_loss: Tensor | float = 0.0  # of the last call in training; it is added to the lists' loss


class Interests(InterestModel):
    def __init__(self, settings: RankerSettings, scenes: int, profile: int) -> None:
        super().__init__()
        interacting = settings.attention == "dot"
        self.long_term = LongTerm(settings.width, interacting)
        self.short_term = ShortTerm(settings.width, scenes, interacting)
        self.fusion = Fusion(settings.fusion, settings.width, profile)
        self.parts = self.fusion.parts

    def forward(self, batch: Batch, embeddings: Embeddings, target: Tensor, profile: Tensor) -> Tensor:
        """[R, parts, width] from the targets [R, width] and the profiles [B, any]."""
        targets, recent = batch.by_request(target), batch.recent
        long = self.over_pool(batch, embeddings, targets)[0]
        long = long + batch.by_request(self.long_term.own(target, embeddings.history(batch.own), batch.own.group))
        short = self.short_term(targets, embeddings.history(recent), recent.group, batch.recent_scene, batch.scene)
        return batch.by_candidate(self.fusion(long, short, profile))

    def over_pool(self, batch: Batch, embeddings: Embeddings, targets: Tensor) -> tuple[Tensor, Tensor]:
        """E_long over the shared pool [B, C, width], and the attention over centers [B, C, centers]."""
        pool = batch.pool
        nodes, reach = (
            padded(values, pool.group, pool.place, len(batch), pool.longest)
            for values in (embeddings.history(pool), batch.reach)
        )
        found: tuple[Tensor, Tensor] = self.long_term(targets, nodes, reach, batch.by_request(batch.nearest))
        return found
