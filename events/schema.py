"""The columns and actions of stored tables, named once."""

from enum import IntEnum

import polars as pl

SECOND = 1_000_000  # times are microseconds since 1970, UTC, in 64-bit integers
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


class Action(IntEnum):
    """What a user did. The first four are the positive actions, weakest to strongest."""

    CLICK = 0
    FAVORITE = 1
    CART = 2
    ORDER = 3
    REVIEW = 4
    SEARCH = 5
    IMPRESSION = 6
    DISLIKE = 7
    CANCEL = 8
    REFUND = 9


ACTION_NAMES = [action.name.lower() for action in Action]

EVENTS = pl.Schema(
    {
        "user": pl.String,
        "item": pl.String,  # null for a search
        "time": pl.Int64,
        "action": pl.Int8,
        "category": pl.String,
        "scene": pl.String,
        "lat": pl.Float64,
        "lon": pl.Float64,
        "region": pl.String,
        "query": pl.String,
        "request": pl.String,
        "position": pl.Int32,
        "rating": pl.Float64,
        "text": pl.String,
        "quantity": pl.Float64,
        "amount": pl.Float64,
        "device": pl.String,
        "event_id": pl.String,
    }
)

ITEMS = pl.Schema(
    {
        "item": pl.String,
        "category": pl.String,
        "title": pl.String,
        "price": pl.Float64,
        "discount": pl.Float64,
        "lat": pl.Float64,
        "lon": pl.Float64,
        "region": pl.String,
        "city": pl.String,
        "hidden": pl.Boolean,
        "expires": pl.Int64,
    }
)

USERS = pl.Schema(
    {
        "user": pl.String,
        "excluded": pl.Boolean,
        "home_lat": pl.Float64,
        "home_lon": pl.Float64,
        "work_lat": pl.Float64,
        "work_lon": pl.Float64,
    }
)
