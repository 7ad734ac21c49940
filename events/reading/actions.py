"""The names that logs give to actions."""

import shlex
from collections.abc import Mapping, Sequence

import polars as pl

from ...storage.errors import UserError
from ..schema import ACTION_NAMES, Action
from .names import plain

IGNORE = -1

SPELLINGS = {
    Action.CLICK: "clicked clk pv view viewed pageview productview viewitem itemview detail browse visit checkin"
    " read watch play 点击 浏览",
    Action.FAVORITE: "favourite favorited fav like liked collect bookmark wishlist addtowishlist save 收藏",
    Action.CART: "addtocart addcart addedtocart basket addtobasket addtobag 加购",
    Action.ORDER: "ordered buy bought purchase purchased pay paid payment transaction 购买 下单",
    Action.REVIEW: "reviewed rate rated rating comment 评价",
    Action.SEARCH: "searched query 搜索",
    Action.IMPRESSION: "imp show shown exposure expose 曝光",
    Action.DISLIKE: "disliked notinterested",
    Action.CANCEL: "canceled cancelled cancellation",
    Action.REFUND: "refunded return returned 退款",
}
CODES = {name: int(action) for action, names in SPELLINGS.items() for name in [action.name.lower(), *names.split()]}
IMPLIED = {"rating": "review where rated", "quantity": "order or refund by the quantity's sign"}


def action_key(name: str) -> str:
    return plain(name).rstrip("\0").removesuffix(".0")


def action_code(name: str, flag: str) -> int:
    """The action that a flag names."""
    code = (CODES | {"ignore": IGNORE}).get(plain(name))
    if code is None:
        raise UserError(f"{flag}: {name!r} is not an action. Use one of {', '.join(ACTION_NAMES)} or ignore.")
    return code


def action_codes(mapped: Mapping[str, str]) -> dict[str, int]:
    return CODES | {action_key(str(name)): action_code(action, "--action") for name, action in mapped.items()}


def as_actions(text: pl.Series, codes: Mapping[str, int]) -> pl.Series:
    names = text.drop_nulls().unique()
    known = pl.Series([codes.get(action_key(name)) for name in names], dtype=pl.Int8)
    return text.replace_strict(names, known, default=None, return_dtype=pl.Int8)


def implied_action(columns: Sequence[str]) -> pl.Expr:
    """The action of a row that names none."""
    clues = [("query", Action.SEARCH), ("rating", Action.REVIEW), ("quantity", Action.ORDER)]
    implied = [
        pl.when(pl.col(name).is_not_null(), pl.col("item").is_null() | (name != "query")).then(int(action))
        for name, action in clues
        if name in columns
    ]
    return pl.coalesce(*implied, int(Action.CLICK)).cast(pl.Int8)


def unknown_actions(place: str, column: str, names: Sequence[str], live: bool) -> UserError:
    shown = [name[:60] for name in names[:8]]
    start = f"{place}: unknown action{'s' * (len(names) > 1)} {', '.join(map(repr, shown))} in {column!r}."
    if live:
        return UserError(f"{start} Use one of {', '.join(ACTION_NAMES)}.")
    flags = " ".join("--action " + shlex.quote(f"{name}=click") for name in shown)
    return UserError(f"{start} Map each, as in {flags}, to one of {', '.join(ACTION_NAMES)} or ignore.")
