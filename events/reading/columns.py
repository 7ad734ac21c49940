"""One source's columns, each read as its type. What holds for a whole column is settled once, when first needed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from ...storage.errors import UserError
from .names import SCHEMAS, candidates, match, plain
from .options import ReadOptions
from .source import Batch, Source
from .values import NUMBERS, as_flags, as_label, as_numbers, as_text, bare, shown_mark, spelled_as_floats, standard

IDS = ("user", "item", "request", "event_id")
CODES = ("category", "region")  # names or ids, and so open to the float spelling too
LOCAL_NUMBER = r"[,−]|\.\d{3}$|^\d{1,3}( \d{3})+$"
CLOCK_ALONE = r"(?i)^\d\d?:\d\d(:\d\d(\.\d+)?)?\s*([ap]m)?$"


class Columns:
    def __init__(self, kind: str, source: Source, options: ReadOptions, required: Sequence[str]) -> None:
        self.kind, self.source, self.options, self.required = kind, source, options, required
        self.float_ids: dict[str, bool] = {}
        self.marks: dict[str, str] = {}
        self._matches: dict[tuple[str, ...], dict[str, list[str]]] = {}

    def matched(self, batch: Batch) -> Mapping[str, list[str]]:
        names = tuple(batch.cells.columns)
        if names not in self._matches:
            found = match(self.kind, names, self.options.columns, self.required, self.source.name)
            dates = candidates(self.kind, "time", [name for name in names if [name] != found.get("time")])
            if len(found.get("time", ())) == len(dates) == 1:
                clocks = as_text(batch.cells[found["time"][0]].head(100)).drop_nulls()
                if clocks.str.contains(CLOCK_ALONE).sum() * 2 > len(clocks):
                    found["time"] = dates + found["time"]
            self._matches[names] = found
        return self._matches[names]

    def cells(self, batch: Batch, column: str) -> pl.Series:
        first, *others = (batch.cells[name] for name in self.matched(batch)[column])
        for other in others:
            first = as_text(first) + " " + as_text(other)
        return first

    def whole(self, column: str) -> Iterator[pl.Series]:
        return (self.cells(batch, column) for batch in self.source.batches() if column in self.matched(batch))

    def read(self, batch: Batch, column: str) -> pl.Series:
        """Any column but a time or an action."""
        cells, dtype = self.cells(batch, column), SCHEMAS[self.kind][column]
        if dtype == pl.String:
            return self._ids(cells, exact=column in IDS) if column in IDS + CODES else as_label(cells)
        if dtype == pl.Boolean:
            return as_flags(cells)
        numbers = as_numbers(cells, partial(self._decimal_mark, batch, cells.name))
        if column.endswith(("lat", "lon")):
            return numbers.set(numbers.abs() > (90 if column.endswith("lat") else 180), None)
        return (
            numbers.set(numbers != numbers.floor(), None).cast(dtype, strict=False) if dtype.is_integer() else numbers
        )

    def others(self, batch: Batch) -> list[str]:
        """The columns that have a name and no place in the schema."""
        taken = {name for names in self.matched(batch).values() for name in names}
        free = [name for name in batch.cells.columns if name not in taken]
        return [name for name in free if not name.startswith(("(column ", "Unnamed: "))]

    def read_other(self, batch: Batch, name: str) -> pl.Series:
        """A column of the user's own, as text. Numbers lose their local spelling, where the decimal mark is clear."""
        text = as_label(batch.cells[name])
        if text.str.contains(r"^[-−]?\d[\d., ]*$").all() and text.str.contains(LOCAL_NUMBER).any():
            commas = batch.semicolons or "," in self.marks.values()  # elsewhere, `1,2` may be a list
            mark = shown_mark([text])[0] or self.options.decimal or next(iter(self.marks.values()), None)
            if (mark == "." or (mark and commas)) and (digits := bare(text)).str.contains(NUMBERS[mark]).all():
                text = standard(digits, mark)
        # The name of a column of the schema is free only because `--column` gave its place to another.
        clashes = any(plain(name) == plain(column) for column in SCHEMAS[self.kind])
        return text.alias(f"{name.strip()}_original" if clashes else name)

    def _ids(self, cells: pl.Series, exact: bool) -> pl.Series:
        if (
            cells.dtype.is_float()
            and (cells.fill_nan(None).abs() >= 2 ** (24 if cells.dtype == pl.Float32 else 53)).any()
        ):
            raise UserError(
                f"{self.source.name}: the ids in {cells.name!r} are floats too large to be exact, so different ids may"
                " have become one. Export them as text or as integers."
            )
        text = as_text(cells) if exact else as_label(cells)
        if cells.name not in self.float_ids and text.null_count() < len(text) and not self.source.live:
            begins_so = spelled_as_floats([text.drop_nulls().head(1)])
            self.float_ids[cells.name] = begins_so and spelled_as_floats(self._ids_of_whole_rows(cells.name))
        return text.str.replace(r"\.0+$", "") if self.float_ids.get(cells.name) else text

    def _ids_of_whole_rows(self, name: str) -> Iterator[pl.Series]:
        """A footer, a second header or a last line cut short says nothing of how ids are spelled."""
        for batch in self.source.batches():
            if name in batch.cells:
                ids = as_text(batch.cells[name])
                whole = ids != name.strip() if batch.faults is None else (ids != name.strip()) & batch.faults.is_null()
                if "time" in self.matched(batch):
                    whole &= as_text(self.cells(batch, "time")).str.contains(r"\d")
                yield ids.filter(whole)

    def _decimal_mark(self, batch: Batch, name: str) -> str:
        if name not in self.marks:
            self.marks[name] = self.options.decimal or self._shown_mark(batch, name)
        return self.marks[name]

    def _shown_mark(self, batch: Batch, name: str) -> str:
        """The column's own values decide; failing that, the file's other numbers."""
        mark, doubtful = shown_mark(self.source.column(name))
        if mark or not doubtful:
            return mark or "."
        for column, [other, *_] in self.matched(batch).items():
            numeric = SCHEMAS[self.kind][column] == pl.Float64
            if numeric and other != name and (mark := shown_mark(self.source.column(other))[0]):
                return mark
        if "," in doubtful or batch.semicolons:
            raise UserError(
                f"{self.source.name}: {doubtful!r} in {name!r} may have a decimal mark or a thousands separator."
                " Name the decimal mark: --decimal . or --decimal ,"
            )
        return "."
