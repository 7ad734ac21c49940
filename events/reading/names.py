"""Which of a file's columns is which."""

import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache

import polars as pl

from ...storage.errors import UserError
from ..schema import EVENTS, ITEMS, USERS

REQUESTS = pl.Schema(
    {name: EVENTS[name] for name in ("request", "user", "item", "time", "scene", "lat", "lon", "region", "query")}
    | {"device": pl.String()}
)
SCORES = pl.Schema({"request": pl.String, "item": pl.String, "score": pl.Float64})
SCHEMAS = {"events": EVENTS, "items": ITEMS, "users": USERS, "requests": REQUESTS, "scores": SCORES}
QUESTIONS = ("requests", "scores")  # tables that are answered row by row, and never stored
REQUIRED = {"events": ("user", "item", "time"), "items": ("item",), "users": ("user",)}

# Other names for a column. Those after the bar count only when the file has none of those before it.
SPELLINGS = {
    "user": "userid uid customerid customer customerno customernumber clientid visitorid memberid householdid buyerid"
    " reviewerid shopperid 用户id | username member visitor client household accountid distinctid 用户",
    "item": "itemid iid productid sku skuid stockcode productcode itemcode itemno movieid articleid venueid poiid"
    " businessid goodsid dealid asin bookid isbn trackid songid videoid contentid newsid 商品id | product article 商品",
    "time": "timestamp ts datetime eventtime eventtimestamp eventts invoicedate transactiontimestamp transactiontime"
    " ordertime unixtime unixtimestamp unixreviewtime timestampms timems timestamputc timeutc utctime occurredat 时间"
    " | date day eventdate orderdate transactiondate purchasedate createdat created tdat 日期",
    "action": "actiontype behavior behaviour behaviortype behaviourtype eventtype eventname interactiontype 行为"
    " | event interaction activity type clicked isclick label",
    "category": "categoryid itemcategory productcategory categoryname cateid catid | categorycode genre genres",
    "lat": "latitude",
    "lon": "longitude lng | long",
    "region": "regionid",
    "query": "searchquery searchterm | keyword",
    "request": "requestid | impressionid",
    "rating": "stars starrating",
    "text": "reviewtext | review comment",
    "quantity": "qty",
    "amount": "salesvalue revenue gmv",
    "device": "devicetype",
    "score": "prediction pred probability prob",
    "title": "itemname productname itemtitle producttitle | name",
    "price": "unitprice",
    "expires": "expiresat expiry expirydate",
    "hidden": "ishidden",
    "excluded": "isexcluded",
    "home_lat": "homelatitude",
    "home_lon": "homelongitude homelng",
    "work_lat": "worklatitude",
    "work_lon": "worklongitude worklng",
}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without its letter case, spaces and underscores."""
    return re.sub(r"[\s_\ufeff]+|(?<=[^\W\d])[-.](?=[^\W\d])", "", unicodedata.normalize("NFKC", name).casefold())


def candidates(kind: str, column: str, names: Sequence[str]) -> list[str]:
    """Those of `names` that have the best claim to be `column`."""
    tiers = [[plain(column)], *(tier.split() for tier in SPELLINGS.get(column, "").split("|"))]
    if REQUIRED.get(kind) == (column,):
        tiers.append(["id"])
    for spell in (plain, _without_unit):
        for tier in tiers:
            if found := [name for name in names if spell(name) in tier]:
                return found
    return []


def _without_unit(name: str) -> str:
    return re.sub(r"\(.*\)$|[*:]$", "", plain(name))


def recognised(kind: str, names: Sequence[str], chosen: Mapping[str, str]) -> int:
    """How many of the table's columns `names` has: the sign of a header."""
    known = _spellings(kind) | {plain(name) for value in chosen.values() for name in value.split("+")} - {""}
    return len({name for name in names if plain(name) in known or _without_unit(name) in known})


@cache
def _spellings(kind: str) -> set[str]:
    others = (name for column in SCHEMAS[kind] for name in SPELLINGS.get(column, "").replace("|", "").split())
    return {*map(plain, SCHEMAS[kind]), *others, "id"}


def check_choices(chosen: Mapping[str, str]) -> None:
    for key in chosen:
        kind, _, column = key.rpartition(".")
        schemas = [SCHEMAS.get(plain(kind), pl.Schema())] if kind else list(SCHEMAS.values())
        if not any(plain(column) == plain(name) for schema in schemas for name in schema):
            known = ", ".join(schemas[0] or EVENTS)
            raise UserError(f"--column {key}=…: glsm has no column {key!r}. Put its own name first, one of: {known}.")


def match(
    kind: str, names: Sequence[str], chosen: Mapping[str, str], required: Sequence[str], source: str
) -> dict[str, list[str]]:
    """For each of the table's columns that the file has, the file's column, or a date's and a clock time's."""
    found = _chosen(kind, names, chosen, source)
    free = [name for name in names if not any(name in taken for taken in found.values())]
    for column in SCHEMAS[kind]:
        if column not in found:
            found[column] = candidates(kind, column, free)
            if len(found[column]) > 1:
                first, *others = found[column]
                raise UserError(
                    f"{source}: {first!r} and {' and '.join(map(repr, others))} could each be the {column} column."
                    f" {_mend(kind, column, first)}"
                )
    only_searches = kind == "events" and found["query"] and not found["item"] and found["action"]
    for column in required:
        if not found[column] and not (column == "item" and only_searches):
            listed = ", ".join(repr(name[:40]) for name in names[:30]) or "none"
            headless = kind not in QUESTIONS and not any(found.values())
            hint = f" If the file has no header, name its columns in order: --header {','.join(required)},…"
            raise UserError(
                f"{source} has no {column} column (its columns: {listed}). {_mend(kind, column)}{hint * headless}"
            )
    return {column: found[column] for column in SCHEMAS[kind] if found[column]}


def column_flag(kind: str, column: str, name: str = "NAME") -> str:
    return "--column " + shlex.quote(f"{column if kind == 'events' else f'{kind}.{column}'}={name}")


def _mend(kind: str, column: str, name: str = "NAME") -> str:
    return f"Name one of them {column!r}." if kind in QUESTIONS else f"Say which: {column_flag(kind, column, name)}."


def _chosen(kind: str, names: Sequence[str], chosen: Mapping[str, str], source: str) -> dict[str, list[str]]:
    """The `--column` choices that bear on this table. One with no table is for events, and for other tables' ids."""
    columns = {plain(name): name for name in SCHEMAS[kind]}
    spelled = {plain(name): name for name in names} | {name: name for name in names}
    found = {}
    for key, value in sorted(chosen.items(), key=lambda pair: "." in pair[0]):
        table, _, name = key.rpartition(".")
        column = columns.get(plain(name))
        if column is None or plain(table) not in ("", kind):
            continue
        borrowed = not table and kind != "events" and column in EVENTS
        wanted = value.split("+") if column == "time" and plain(value) not in spelled else [value]
        picked = [spelled.get(one) or spelled.get(plain(one), "") for one in wanted if one]
        if all(picked) and (picked or not borrowed):
            found[column] = picked
        elif not borrowed:
            listed = ", ".join(repr(one[:40]) for one in names[:30])
            raise UserError(f"--column {key}={value}: {source} has no such column. Its columns: {listed}.")
    return found
