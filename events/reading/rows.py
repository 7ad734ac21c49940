"""Sorting a table's rows into the good and the bad."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from ...storage.errors import UserError
from ..limits import MAX_ID_LENGTH
from ..schema import SECOND, Action
from .actions import IGNORE, IMPLIED, action_code, action_codes, as_actions, implied_action, unknown_actions
from .columns import Columns
from .names import QUESTIONS, REQUIRED, SCHEMAS, column_flag, plain
from .options import ReadOptions
from .source import Batch, Source, ahead
from .times import TimeReader
from .values import as_text, unread

BAD_ROWS = pl.Schema(
    {"file": pl.String, "line": pl.Int64, "reason": pl.String, "value": pl.String, "user": pl.String, "row": pl.String}
)
TIMES = ("time", "expires")
TRIMMINGS = r"(?i)^(-+|```|(grand )?total:?)$"
FUTURE = "dated after tomorrow"
_NO_BAD_ROWS = pl.DataFrame(schema=BAD_ROWS)


@dataclass(frozen=True)
class Rows:
    """One batch, read."""

    source: Source
    good: pl.DataFrame  # those columns of the schema that the source has; for items and users, its others too
    bad: pl.DataFrame  # BAD_ROWS
    ignored: int  # by `--action NAME=ignore`


@dataclass
class _Faults:
    """What is wrong with which rows, most telling first."""

    found: list[tuple[str | pl.Series, pl.Series, pl.Series | None]] = field(default_factory=list)

    def add(self, reason: str | pl.Series, rows: pl.Series | None, cells: pl.Series | None = None) -> None:
        if rows is not None and rows.any():
            self.found.append((reason, rows.fill_null(False), cells))

    def frame(self) -> pl.DataFrame:
        reason, value = pl.lit(None, pl.String), pl.lit(None, pl.String)
        for why, rows, cells in reversed(self.found):
            reason = pl.when(rows).then(pl.lit(why)).otherwise(reason)
            value = pl.when(rows).then(None if cells is None else as_text(cells)).otherwise(value)
        return pl.select(reason=reason, value=value)


class TableReader:
    """Reads the sources of one table. Files, frames and live calls all pass through here."""

    def __init__(
        self, kind: str, sources: Sequence[Source], options: ReadOptions, zone: str, required: Sequence[str] = ()
    ) -> None:
        self.kind, self.options, self.schema = kind, options, SCHEMAS[kind]
        self.required = [name for name in required or REQUIRED[kind] if name != "time" or options.default_time is None]
        self.files = [Columns(kind, source, options, self.required) for source in sources]
        self.zone = zone
        self.read_as: dict[str, list[str]] = {}  # for each column, the names that it had
        self.unused: dict[str, None] = {}
        self.times: dict[tuple[str, str], TimeReader] = {}
        self._codes = action_codes(options.actions)
        self._default = options.default_action and action_code(options.default_action, "--default-action")
        tomorrow_ends = datetime.combine(datetime.now(ZoneInfo(zone)) + timedelta(days=2), time(), ZoneInfo(zone))
        self._latest = int(tomorrow_ends.timestamp()) * SECOND

    def __iter__(self) -> Iterator[Rows]:
        for columns in self.files:
            batches = columns.source.batches()
            for batch in batches if columns.source.live else ahead(batches):
                yield self._read(columns, batch)

    def read_all(self) -> pl.DataFrame:
        """Every row, refusing the first bad one."""
        frames = []
        for rows in self:
            if rows.bad.height:
                raise UserError(self.complaint(rows.source, rows.bad))
            frames.append(rows.good)
        if not frames:
            raise UserError(f"{self.files[0].source.name if self.files else 'The input'} is empty. Name another file.")
        return frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal")

    def described(self) -> dict[str, str]:
        """How each column was read."""
        described = {}
        for column, names in self.read_as.items():
            notes = [reader.how for (name, _), reader in self.times.items() if name == column]
            if any(file.float_ids.get(name) for file in self.files for name in names):
                notes.append("whole numbers spelled as floats, so the .0 is dropped")
            if any(file.marks.get(name) == "," for file in self.files for name in names):
                notes.append("with decimal commas")
            described[column] = ", ".join(names) + "".join(f" ({note})" for note in notes if note)
        if self.kind == "events" and "action" not in described:
            implied = [meaning for name, meaning in IMPLIED.items() if name in described] + ["click"]
            described["action"] = f"(no column: {self.options.default_action or ', else '.join(implied)})"
        return described

    def complaint(self, source: Source, bad: pl.DataFrame) -> str:
        """The first of the bad rows, and its mend."""
        _, line, reason, value, *_ = bad.row(0)
        column = reason.rpartition(" ")[2]
        named = "+".join(self.read_as.get(column, [column]))
        quoted = "" if value is None else f" ({value[:60]!r}{f' in {named!r}' * (column in self.schema)})"
        mend = "Correct it"
        if self.kind not in QUESTIONS and not source.live:
            if column in TIMES or reason == FUTURE:
                flag = column_flag(self.kind, "expires" if self.kind == "items" else "time")
                mend = f"Name the format with --time-format, or another column with {flag}"
            elif column in self.required:
                mend = f"Check the column, or name another with {column_flag(self.kind, column)}"
            elif column in self.schema:
                mend = f"Correct the column, or leave it out with {column_flag(self.kind, column, '')}"
        return f"{source.name}, {source.unit} {line}: {reason}{quoted}. {mend}."

    def _read(self, columns: Columns, batch: Batch) -> Rows:
        matched, source = columns.matched(batch), columns.source
        for column, names in matched.items():
            self.read_as[column] = list(dict.fromkeys(self.read_as.get(column, []) + names))
        self.unused |= dict.fromkeys(columns.others(batch))
        faults, lesser = _Faults(), _Faults()
        if batch.faults is not None:
            faults.add(batch.faults, batch.faults.is_not_null())
        values = {}
        for column in matched:
            cells = columns.cells(batch, column)
            values[column] = self._values(columns, batch, column)
            if column in ("user", "item", "request", "event_id"):
                if (values[column].str.len_bytes() > MAX_ID_LENGTH).any():
                    too_long = values[column].str.len_chars() > MAX_ID_LENGTH
                    faults.add(f"over {MAX_ID_LENGTH:,} characters in {column}", too_long, cells)
            elif self.schema[column] != pl.String and column != "action":
                noted = faults if column in self.required else lesser
                noted.add(f"unreadable {column}", unread(cells, values[column]), cells)
        table = pl.DataFrame(values)
        if self.kind == "events":
            table = self._complete_events(table, columns, batch, faults)
        elif self.kind not in QUESTIONS:
            table = table.with_columns(columns.read_other(batch, name) for name in columns.others(batch))
            if source.unit == "line" and not source.sparse:
                ids = table.to_series()
                faults.add("the header again", ids == matched[ids.name][0].strip())
                at_an_end = batch.lines.is_in([batch.lines.first(), batch.lines.filter(ids.is_not_null()).last()])
                faults.add("a row of units or totals", at_an_end & ids.str.contains(TRIMMINGS))
        for column in self.required:
            if table[column].has_nulls():
                needed = table["action"] != Action.SEARCH if (self.kind, column) == ("events", "item") else True
                faults.add(f"no {column}", table[column].is_null() & needed)
        return self._sorted(table, batch, source, _Faults(faults.found + lesser.found))

    def _values(self, columns: Columns, batch: Batch, column: str) -> pl.Series:
        cells = columns.cells(batch, column)
        if column == "action":
            return as_actions(cells if cells.dtype == pl.String else as_text(cells), self._codes)
        if column not in TIMES:
            return columns.read(batch, column)
        zone = self.options.input_time_zone or ("UTC" if "utc" in plain(cells.name) else self.zone)
        if (column, zone) not in self.times:

            def whole() -> Iterator[pl.Series]:  # one day's file cannot show whether its dates are day-first
                return (cells for file in self.files for cells in file.whole(column))

            label = f"{columns.source.name}, column {cells.name!r}"
            label += " (a format applies to it when the file is ingested alone)" * (column == "expires")
            self.times[column, zone] = TimeReader(label, whole, zone, self.options.time_format)
        return self.times[column, zone].read(cells)

    def _complete_events(self, table: pl.DataFrame, columns: Columns, batch: Batch, faults: _Faults) -> pl.DataFrame:
        """Give each event its action, and find what only an event can have wrong."""
        unnamed = "action" in table and table["action"].has_nulls()
        named = as_text(columns.cells(batch, "action")) if unnamed else None
        for name in ("item", "time", "action"):
            if name not in table:
                table.insert_column(
                    table.width, pl.repeat(None, table.height, dtype=self.schema[name], eager=True).alias(name)
                )
        if self.options.default_time is not None:
            table = table.with_columns(table["time"].fill_null(self.options.default_time))
        if (future := table["time"] >= self._latest).any():
            faults.add(FUTURE, future, columns.cells(batch, "time") if "time" in columns.matched(batch) else None)
        if table["action"].has_nulls():
            if named is not None:
                self._check_actions(table, named, columns.source, batch, faults)
            default = implied_action(table.columns) if self._default is None else pl.lit(self._default, pl.Int8)
            table = table.with_columns(pl.col("action").fill_null(default))
        action = pl.col("action")
        if "quantity" in table:
            returned = (action == int(Action.ORDER)) & (pl.col("quantity") < 0)
            table = table.with_columns(
                action=pl.when(returned).then(pl.lit(int(Action.REFUND), pl.Int8)).otherwise(action)
            )
        if (table["action"] == Action.SEARCH).any():
            table = table.with_columns(item=pl.when(action != int(Action.SEARCH)).then("item"))
        return table

    def _check_actions(
        self, table: pl.DataFrame, named: pl.Series, source: Source, batch: Batch, faults: _Faults
    ) -> None:
        unknown = table["action"].is_null() & named.is_not_null()
        # A name is worth a refusal only in a row that is otherwise an event: not in a footer or a cut-off line.
        meant = unknown & table["user"].is_not_null() & table["time"].is_not_null()
        if batch.faults is not None:
            meant &= batch.faults.is_null()
        if batch.ends_open and meant[-1] and any(name.startswith(plain(named[-1])) for name in self._codes):
            meant[-1] = False
        if meant.any():
            place = f"{source.name}, {source.unit} {batch.lines.filter(meant)[0]}"
            names = named.filter(meant).unique(maintain_order=True).head(9).to_list()
            raise unknown_actions(place, named.name, names, source.live)
        faults.add("unreadable action", unknown, named)
        if self._default is None and not source.sparse:
            faults.add("no action", named.is_null() & table["user"].is_not_null() & table["time"].is_not_null())

    def _sorted(self, table: pl.DataFrame, batch: Batch, source: Source, faults: _Faults) -> Rows:
        ignored = table["action"] == IGNORE if self.kind == "events" else pl.repeat(False, table.height, eager=True)
        if not faults.found:
            return Rows(source, table.filter(~ignored) if ignored.any() else table, _NO_BAD_ROWS, int(ignored.sum()))
        found = faults.frame()
        wrong = found["reason"].is_not_null() & ~ignored
        cells = [as_text(column).fill_null("").alias(str(at)) for at, column in enumerate(batch.cells.filter(wrong))]
        bad = found.filter(wrong).with_columns(
            file=pl.lit(source.name),
            line=batch.lines.filter(wrong),
            user=table["user"].filter(wrong) if "user" in table else pl.lit(None, pl.String),
            row=pl.DataFrame(cells).select(pl.concat_str(pl.all(), separator=",")).to_series(),
        )
        if not source.live:  # an empty row is no row
            bad = bad.filter(pl.col("row").str.strip_chars(",`\x1a") != "")
        return Rows(source, table.filter(~wrong & ~ignored), bad.select(BAD_ROWS.names()), int(ignored.sum()))
