"""Times in any common spelling, as microseconds since 1970. A cell that is no time becomes null."""

import math
import re
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import polars as pl

from ...storage.errors import UserError
from ..schema import DAY, HOUR, SECOND
from .values import as_text

EPOCHS = {"seconds": SECOND, "milliseconds": 1000, "microseconds": 1, "nanoseconds": 0.001}
COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
EARLIEST, LATEST = -25_567 * DAY, 2_932_896 * DAY  # the years 1900 and 9999
EXCEL_1970 = 25_569  # Excel counts days from 1899
MOST_SHAPES = 500

SPELLING = re.compile(
    r"(?P<weekday>(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"((?P<a>\d{4}|\d\d?|[a-z]{3,9})(?P<s1>[-/. 年]|\. )(?P<b>\d\d?|[a-z]{3,9})(?P<s2>[-/. 月]|[,.] )(?P<c>\d{4}|\d\d?)"
    r"(?P<s3>日?)|(?P<basic>\d{8}))"
    r"((?P<s4>T|,? | at |[_:])(?P<clock>\d\d?(:\d\d(:\d\d)?)?|\d{6}|\d{4})(?P<fraction>\.\d{1,9})?(?P<half> ?[ap]m)?"
    r"(?P<utc> ?(z|utc|gmt))?(?P<offset> ?[+-]\d\d(:?\d\d)?)?)?",
    re.IGNORECASE,
)


class TimeReader:
    """Reads one column. `whole` yields all of it, for what a single value cannot settle."""

    def __init__(self, label: str, whole: Callable[[], Iterable[pl.Series]], zone: str, given: str | None) -> None:
        self.label, self.whole, self.zone, self.given = label, whole, zone, given
        self.how = ""  # for the account
        self._typical: float | None = None  # the size of the numbers, in a column that starts with numbers

    def read(self, cells: pl.Series) -> pl.Series:
        if cells.dtype in (pl.Datetime, pl.Date):
            times = self._from_datetimes(cells.cast(pl.Datetime("us")) if cells.dtype == pl.Date else cells)
        elif self.given and self.given not in (*EPOCHS, "excel"):
            times = self._from_given(as_text(cells), self.given)
        elif cells.dtype.is_numeric():
            times = self._from_numbers(cells)
        else:
            times = self._from_text(as_text(cells))
        return _plausible(times)

    def _from_datetimes(self, moments: pl.Series, how: str = "dates and times") -> pl.Series:
        zoned = getattr(moments.dtype, "time_zone", None)
        self.how = self.how or (how if zoned else f"{how}, in {self.zone}")
        if zoned or self.zone == "UTC":
            return moments.dt.epoch("us")

        def placed(hours_back: int) -> pl.Series:
            clock = (moments.dt.epoch("us") - hours_back * HOUR).cast(pl.Datetime("us"))
            placed = clock.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
            return placed.dt.epoch("us") + hours_back * HOUR

        # A time that the spring change skipped is read as by a clock not yet put forward.
        times = placed(0)
        return times.fill_null(placed(2)) if times.null_count() > moments.null_count() else times

    def _from_given(self, text: pl.Series, pattern: str) -> pl.Series:
        try:
            return self._from_pattern(text, re.sub(r"\.%f", "%.f", pattern))
        except pl.exceptions.PolarsError:
            raise UserError(f"--time-format {pattern!r} is not a format. One is '%d/%m/%Y %H:%M'.") from None

    def _from_pattern(self, text: pl.Series, pattern: str, utc: bool = False) -> pl.Series:
        how = pattern
        if re.search("%[HI]", pattern) and "%M" not in pattern:  # polars wants no hour without its minute
            text, pattern = text + " 00", pattern + " %M"
        moments = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        return _plausible(self._from_datetimes(moments.dt.replace_time_zone("UTC") if utc else moments, how))

    def _from_text(self, text: pl.Series) -> pl.Series:
        """Nearly always one spelling fits all. What it leaves is read shape by shape."""
        first = text.drop_nulls().first()
        times = (
            self._spelled_like(text, str(first)) if first else pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
        )
        if times.null_count() == text.null_count():
            return times
        rest = pl.DataFrame({"text": text}).with_row_index().filter(times.is_null(), pl.col("text").is_not_null())
        tidy = pl.col("text").str.replace_all(r"\s+", " ").str.replace(r"(:\d\d),(\d)", "$1.$2")
        tidy = tidy.str.replace(r"(?i)([ap])\.m\.", "${1}m").str.replace(r"(\d)(st|nd|rd|th)\b", "$1")
        rest = rest.with_columns(tidy).with_columns(shape=pl.col("text").str.replace_all(r"\d", "0"))
        common = rest["shape"].value_counts(sort=True)["shape"].head(MOST_SHAPES)
        for alike in rest.filter(pl.col("shape").is_in(common.implode())).partition_by("shape"):
            times = times.scatter(alike["index"], self._spelled_like(alike["text"], alike["text"][0]))
        return times

    def _spelled_like(self, text: pl.Series, example: str) -> pl.Series:
        if re.fullmatch(r"-?\d+", example):
            return self._from_numbers(text.cast(pl.Int64, strict=False))
        if re.fullmatch(r"\d+[.,]\d+", example):  # not 1.51E+12, which a spreadsheet has rounded to days
            fractions = text.set(text.str.contains("[eE]"), None).str.replace(",", ".", literal=True)
            return self._from_numbers(fractions.cast(pl.Float64, strict=False))
        if match := SPELLING.fullmatch(example):
            utc = bool(match["utc"]) and not match["offset"]
            return self._from_pattern(text, self._date_pattern(match) + _clock_pattern(match), utc)
        return pl.repeat(None, len(text), dtype=pl.Int64, eager=True)

    def _date_pattern(self, match: re.Match[str]) -> str:
        if match["basic"]:
            return "%Y%m%d"
        a, b, c = match["a"], match["b"], match["c"]
        year = "%Y" if len(c) == 4 else "%y"
        if a.isalpha():
            fields = "%B", "%d", year
        elif len(a) == 4:
            fields = "%Y", "%B" if b.isalpha() else "%m", "%d"
        elif b.isalpha():
            fields = "%d", "%B", year
        elif year == "%y" and match["s1"] == "-":
            raise UserError(
                f"{self.label}: {match[0]!r} may start with its day, its month or its year."
                f" Say which, as in --time-format '%y-%m-%d{_clock_pattern(match)}'."
            )
        else:
            day_first = self._day_first
            if day_first is None:
                rest = f"{match['s2']}{year}{_clock_pattern(match)}"
                raise UserError(
                    f"{self.label}: {match[0]!r} may be day-first or month-first, and the other values do not settle"
                    f" it. Add --time-format '%d{match['s1']}%m{rest}' or --time-format '%m{match['s1']}%d{rest}'."
                )
            fields = ("%d", "%m", year) if day_first else ("%m", "%d", year)
        weekday = re.sub("[a-zA-Z]+", "%A", match["weekday"] or "")
        return f"{weekday}{fields[0]}{match['s1']}{fields[1]}{match['s2']}{fields[2]}{match['s3']}"

    @cached_property
    def _day_first(self) -> bool | None:
        shown: dict[bool, str] = {}
        differ = False
        for cells in self.whole():
            dates = as_text(cells).str.head(24).str.extract(r"^((?:[A-Za-z]+,? )?\d\d?[-/. ]+\d\d?[-/. ]+\d+)")
            for date in dates.drop_nulls().unique(maintain_order=True):
                a, b = map(int, re.findall(r"\d+", date)[:2])
                differ |= a != b
                if min(a, b) <= 12 < max(a, b) <= 31:
                    shown.setdefault(a > 12, date)
        if len(shown) == 2:
            raise UserError(
                f"{self.label} has both day-first dates ({shown[True]!r}) and month-first ones ({shown[False]!r})."
                " Export it again in one form, or name the right one with --time-format."
            )
        return next(iter(shown), None if differ else True)

    def _from_numbers(self, numbers: pl.Series) -> pl.Series:
        if numbers.dtype.is_decimal():
            numbers = numbers.cast(pl.Float64)
        if numbers.dtype.is_float():
            numbers = numbers.cast(pl.Float64).fill_nan(None)
        if numbers.null_count() == len(numbers):
            return numbers.cast(pl.Int64)
        if self.given == "excel":  # days as floats are good to about a millisecond
            clock = ((numbers - EXCEL_1970) * (DAY // 1000)).round().cast(pl.Int64, strict=False) * 1000
            return self._from_datetimes(_plausible(clock).cast(pl.Datetime("us")), "Excel's day numbers")
        if self.given:
            return self._from_epoch(numbers, self.given)
        if self._typical is None:
            self._typical = math.inf if self.how else float(np.median(numbers.drop_nulls().head(10_000).to_numpy()))
        typical = self._typical
        if re.fullmatch(r"(19[7-9]|20\d)\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?", first := _first(numbers)):
            dates = self._from_pattern(as_text(numbers), COMPACT[len(first)])
            if dates.null_count() - numbers.null_count() < len(numbers) / 2:
                return dates
        if 30_000 < typical < 60_000:
            raise UserError(
                f"{self.label}: {first} may be a spreadsheet's day number or a count of seconds."
                " Add --time-format excel or --time-format seconds."
            )
        # From 1973 to the year 5000, a count's size shows its unit. A smaller one among such counts is damaged.
        times = pl.repeat(None, len(numbers), dtype=pl.Int64, eager=True)
        for power, unit in enumerate(EPOCHS):
            low = 10.0 ** (8 + 3 * power) if power or typical >= 1e8 else 0
            fits = numbers.cast(pl.Float64).is_between(low, 10.0 ** (11 + 3 * power), closed="left")
            if fits.any():
                times = self._from_epoch(numbers, unit).zip_with(fits, times)
                if fits.all():
                    break
        return times

    def _from_epoch(self, numbers: pl.Series, unit: str) -> pl.Series:
        self.how = self.how or f"{unit} since 1970"
        scale = EPOCHS[unit]
        numbers = numbers.set(numbers.cast(pl.Float64).abs() * scale > LATEST, None)
        if numbers.dtype.is_float():
            return (numbers * scale).round().cast(pl.Int64, strict=False)
        whole = numbers.cast(pl.Int64, strict=False)
        return whole // 1000 if scale < 1 else whole * scale


def _first(numbers: pl.Series) -> str:
    return str(as_text(numbers.drop_nulls().head(1))[0])


def _clock_pattern(match: re.Match[str]) -> str:
    if not match["clock"]:
        return ""
    fields = ["%I" if match["half"] else "%H", "%M", "%S"]
    parts = match["clock"].split(":")
    clock = ":".join(fields[: len(parts)]) if len(parts[0]) <= 2 else "".join(fields[: len(parts[0]) // 2])
    half = re.sub("[a-zA-Z]+", "%p", match["half"] or "")
    offset = re.sub("[+-].*", "%#z", match["offset"] or "")
    return f"{match['s4']}{clock}{'%.f' if match['fraction'] else ''}{half}{match['utc'] or ''}{offset}"


def _plausible(times: pl.Series) -> pl.Series:
    inside = times.is_between(EARLIEST, LATEST)
    return times if inside.all() else times.set(~inside, None)
