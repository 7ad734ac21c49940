"""Users whose events are stored but never learned from: known fraud, and robots."""

import polars as pl

from .schema import DAY, HOUR, MINUTE, SECOND, Action
from .settings import EventSettings

BASKET_ACTIONS = [int(action) for action in (Action.CART, Action.ORDER, Action.CANCEL, Action.REFUND)]
# Clicks may share a time because the log's clock is coarse, or because they are an unlabelled basket.
MOST_ACTS_AT_AN_INSTANT = 10


def left_out(
    events: pl.LazyFrame, users: pl.DataFrame, settings: EventSettings, tally: pl.LazyFrame | None = None
) -> pl.DataFrame:
    """The `user` and `reason` of everyone marked `excluded` in `users`, and of every robot in `events`."""
    excluded = users.filter(pl.col("excluded")).select("user", reason=pl.lit("marked as excluded"))
    return pl.concat([excluded, robots(events, settings, tally)]).unique("user", keep="first").sort("user")


def robots(events: pl.LazyFrame, settings: EventSettings, tally: pl.LazyFrame | None = None) -> pl.DataFrame:
    """Users who acted faster than a person can. A `tally` of each user's `events` saves one pass.

    An impression is not the user's act, and all that goes into a basket within one second is one act.
    """
    windows = [
        ("a minute", MINUTE, settings.robot_per_minute),
        ("an hour", HOUR, settings.robot_per_hour),
        ("a day", DAY, settings.robot_per_day),
    ]
    fewest = min(limit for _, _, limit in windows)
    acts = events.filter(pl.col("action") != int(Action.IMPRESSION)).select("user", "time", "action")
    acts = acts.with_columns(day=pl.col("time") // DAY)

    # Two cheap counts clear nearly everyone, so that only a few days of a few users are looked at closely.
    tally = acts.group_by("user").len("events") if tally is None else tally
    busy = tally.filter(pl.col("events") > fewest).select("user").collect(engine="streaming")
    if busy.height:
        days = acts.join(busy.lazy(), on="user", how="semi").group_by("user", "day").len()
        busy = days.filter(pl.col("len") > fewest).collect(engine="streaming")
    if busy.is_empty():
        return pl.DataFrame(schema={"user": pl.String, "reason": pl.String})

    basket = pl.col("action").is_in(BASKET_ACTIONS)
    instant = pl.when(basket).then(pl.col("time") // SECOND * SECOND).otherwise("time")
    instants = (
        acts.join(busy.lazy(), on=["user", "day"], how="semi")
        .group_by("user", instant.alias("time"), basket.alias("basket"))
        .len()
        .with_columns(acts=pl.when("basket").then(1).otherwise(pl.col("len").clip(0, MOST_ACTS_AT_AN_INSTANT)))
        .collect(engine="streaming")
    )
    found = [
        instants.group_by("user", pl.col("time") // length)
        .agg(pl.sum("acts"))
        .filter(pl.col("acts") > limit)
        .select("user", reason=pl.lit(f"a robot: over {limit:,} acts in {name}"))
        for name, length, limit in windows
    ]
    return pl.concat(found).unique("user", keep="first")
