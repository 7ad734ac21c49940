"""Settings of Algorithms 1 and 2."""

from typing import Literal

from pydantic import Field

from ..storage.settings import Section

MAX_CENTERS = 64  # one bit a center makes a hop an OR
MAX_HOPS = 6


class RetrievalSettings(Section):
    centers: int = Field(30, ge=1, le=MAX_CENTERS, description="Center nodes kept for each user.")
    clusters: int = Field(28, ge=1, le=64, description="Most interest clusters for a user; short histories get fewer.")
    silhouette: bool = Field(False, description="Choose each user's number of clusters by eq. 18.")
    top_k: int = Field(15, ge=1, le=MAX_CENTERS, description="Centers expanded for a target.")
    hops: int = Field(2, ge=0, le=MAX_HOPS, description="How far a center is expanded.")
    max_nodes: int = Field(256, ge=1, le=4096, description="Most retrieved nodes that the ranker reads.")
    history: Literal["graph", "recent", "category", "none"] = Field(
        "graph", description="Where long-term history comes from. All but `graph` are for comparison."
    )
    retrain_growth: float = Field(
        0.25, gt=0, description="Growth of the log since the last full build at which embeddings are trained again."
    )
