"""The Engine. The command line and the HTTP service both call it."""

from . import (
    building,
    exporting,
    forgetting,
    graphs,
    ingesting,
    learning,
    models,
    ranking,
    recommending,
    replaying,
    retrieving,
    status,
    training,
)
from .reader import Reader


class Engine(Reader):
    """A recommendation engine on one workspace folder. Its reading methods may be called from several threads.

    >>> engine = Engine("glsm-workspace", settings={"retrieval.hops": 1})
    >>> engine.ingest("orders.csv")
    >>> engine.train()
    >>> engine.rank("u1", ["i9", "i4"])
    """

    ingest = ingesting.ingest
    build = building.build
    status = status.status
    retrieve = retrieving.retrieve
    show_cypher = retrieving.show_cypher
    cypher = graphs.cypher
    train = training.train
    list_models = models.list_models
    use_model = models.use_model
    rank = ranking.rank
    rank_requests = ranking.rank_requests
    recommend = recommending.recommend
    recommend_batch = recommending.recommend_batch
    learn = learning.learn
    explain = replaying.explain
    embeddings = exporting.embeddings
    centers = exporting.centers
    inputs = forgetting.inputs
    remove_input = forgetting.remove_input
    forget = forgetting.forget
