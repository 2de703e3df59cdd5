"""Runs a query that a model wrote, on a copy of the tables in memory. It can only read them."""

import contextlib
import re
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from earmark.errors import EarmarkError
from earmark.search.passages import Passage
from earmark.search.words import fold
from earmark.tables import queries
from earmark.tables.columns import Column, Value
from earmark.tables.records import Records

LONGEST_SECONDS, MOST_ROWS, MOST_COLUMNS = 10, 500, 500
_LONGEST_VALUE = 20_000_000
_STEPS_BETWEEN_CHECKS = 20_000
_TYPES = {"number": "REAL", "date": "TEXT", "text": "TEXT COLLATE NOCASE"}


class QueryFailed(EarmarkError):
    """The query is wrong, or goes past a limit. Another might do."""


@dataclass(frozen=True)
class SqlTable:
    """Names are plain words that need no quoting, so no document's text can become SQL."""

    name: str
    columns: dict[str, Column]
    headings: dict[str, str]
    records: Records


@dataclass(frozen=True)
class Result:
    """`sources` are the rows of the documents from which `rows` were worked out."""

    query: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Value]]
    sources: Sequence[Passage] = ()
    notices: Sequence[str] = ()


def sql_tables(lists: Sequence[Records]) -> list[SqlTable]:
    tables: dict[str, SqlTable] = {}
    for records in lists:
        if len(records.headings) > MOST_COLUMNS:
            raise EarmarkError(f"{records.title} has more than {MOST_COLUMNS} columns.")
        columns: dict[str, Column] = {}
        headings: dict[str, str] = {}
        for heading, column in zip(records.headings, records.columns, strict=True):
            name = _identifier(heading, columns, "column")
            columns[name], headings[name] = column, heading
            if column.currencies:
                columns[_identifier(f"{name} currency", columns)] = Column(
                    "text", column.currencies
                )
        if records.parts:
            columns[_identifier("file", columns)] = Column("text", records.parts)
        name = _identifier(records.title.rpartition("/")[2], tables, "table")
        tables[name] = SqlTable(name, columns, headings, records)
    return list(tables.values())


def run(query: str, tables: Sequence[SqlTable], tick: Callable[[], None]) -> Result:
    dated = {name for table in tables for name, c in table.columns.items() if c.kind == "date"}
    query = queries.with_whole_periods(queries.with_exact_division(query.strip(" ;")), dated)
    query = queries.with_groups_counted(query)
    undated = {name for table in tables for name in table.columns} - dated
    if mistaken := queries.taken_for_dates(query) & undated:  # SQLite would make days up
        raise QueryFailed(f"the column {min(mistaken)} does not hold whole dates")
    with contextlib.closing(_Database(tables, tick)) as database:
        headings, rows = database.select(query)
        if not database.read:
            raise QueryFailed("it reads no table")
        used = [(t, name) for t in tables for name in t.columns if (t.name, name) in database.read]
        result = Result(query, headings, rows, notices=list(_notices(tables, used, database.read)))
        try:
            result = replace(result, sources=database.rows_behind(query))
        except QueryFailed:
            notice = "The rows behind this result could not be listed."
            result = replace(result, notices=[*result.notices, notice])
    for table, name in used:
        if table.columns[name].other_reading:
            _refuse_if_in_doubt(result, tables, table, name, tick)
    return result


def _refuse_if_in_doubt(
    result: Result, tables: Sequence[SqlTable], table: SqlTable, name: str, tick: Callable[[], None]
) -> None:
    """Cells that can be read in two ways do no harm where both give the same result."""
    column = table.columns[name]
    other = replace(column, values=column.other_reading or ())
    changed = replace(table, columns=table.columns | {name: other})
    with contextlib.closing(_Database([changed if t is table else t for t in tables], tick)) as db:
        if db.select(result.query)[1] != result.rows:
            raise EarmarkError(
                f"In {table.records.rows[0].document}, nothing in the column "
                f"“{table.headings[name]}” shows {column.doubt}, and the answer depends on it. "
                "Save the table as .xlsx, or write its cells like 2024-03-31 and 1250.00."
            )


def _notices(
    tables: Sequence[SqlTable],
    used: Sequence[tuple[SqlTable, str]],
    read: Collection[tuple[str, str]],
) -> Iterator[str]:
    for table in tables:
        if table.records.totals and any(name == table.name for name, _ in read):
            yield f"Left out, as totals or titles and not entries: {_listed(table.records.totals)}."
    for table, name in used:
        column, heading = table.columns[name], table.headings.get(name)
        if column.unreadable:
            rows = _listed([table.records.rows[row] for row in column.unreadable])
            yield f"“{heading}” counts as empty where it holds no {column.kind}: {rows}."
        if currencies := sorted(set(filter(None, column.currencies))):
            yield f"“{heading}” is in {' and '.join(currencies)}. Nothing was converted."


def _listed(rows: Sequence[Passage]) -> str:
    places = [f"{row.document}, {row.section or f'“{row.text[:40]}”'}" for row in rows[:3]]
    return "; ".join(places) + (f"; and {len(rows) - 3:,} more" if rows[3:] else "")


class _Database:
    def __init__(self, tables: Sequence[SqlTable], tick: Callable[[], None]) -> None:
        self._tables, self._tick = {table.name: table for table in tables}, tick
        self.read: set[tuple[str, str]] = set()
        """The tables and columns that queries have used."""
        self._db = db = sqlite3.connect(":memory:")
        db.execute("PRAGMA temp_store = MEMORY")
        for table in tables:
            tick()
            declared = ", ".join(f"{name} {_TYPES[c.kind]}" for name, c in table.columns.items())
            db.execute(f"CREATE TABLE {table.name} ({declared})")
            db.executemany(
                f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(table.columns))})",
                zip(*(column.values for column in table.columns.values()), strict=True),
            )
        db.commit()
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        db.set_authorizer(self._allows)

    def close(self) -> None:
        self._db.close()

    def select(self, query: str, most: int = MOST_ROWS) -> tuple[list[str], list[list[Value]]]:
        deadline = time.monotonic() + LONGEST_SECONDS

        def is_over() -> bool:
            self._tick()  # SQLite takes an exception for a yes, so it is raised again below
            return time.monotonic() > deadline

        self._db.set_progress_handler(is_over, _STEPS_BETWEEN_CHECKS)
        try:
            cursor = self._db.execute(query)
            rows = cursor.fetchmany(most + 1)
        except sqlite3.Error as error:
            if is_over():
                raise QueryFailed(f"it ran for more than {LONGEST_SECONDS} seconds") from None
            raise QueryFailed(str(error)) from None
        if len(rows) > most:
            raise QueryFailed(f"it gives more than {most:,} rows")
        headings = [column[0] for column in cursor.description or ()]
        return headings, [list(map(_tidy, row)) for row in rows]

    def rows_behind(self, query: str) -> list[Passage]:
        found: dict[tuple[str, int], None] = {}
        if not (tracings := queries.tracings(query, self._tables)):
            raise QueryFailed("it cannot be traced")
        most = sum(len(table.records.rows) for table in self._tables.values())
        for tracing, names in tracings:
            for row in self.select(tracing, max(most, MOST_ROWS))[1]:
                for name, numbers in zip(names, row[-len(names) :], strict=True):
                    listed = re.findall(r"\d+", str(numbers or ""))
                    found |= dict.fromkeys((name, int(number) - 1) for number in listed)
        return [self._tables[name].records.rows[number] for name, number in found]

    def _allows(self, action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ and (name := (table or "").lower()) in self._tables:
            self.read.add((name, column or ""))
            return sqlite3.SQLITE_OK
        is_derived = action == sqlite3.SQLITE_READ and not column
        reads = is_derived or action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION)
        return sqlite3.SQLITE_OK if reads else sqlite3.SQLITE_DENY


def _tidy(value: object) -> Value:
    """Sums of binary fractions are off in their last digits, far below a cent."""
    if isinstance(value, float):
        return round(value, 6 if abs(value) < 1e7 else 3) + 0.0
    return value if value is None or isinstance(value, int | str) else repr(value)


def _identifier(words: str, taken: Collection[str], otherwise: str = "column") -> str:
    name = "_".join(re.findall(r"[^\W_]+", fold(words)))[:40].rstrip("_")
    if not name or name[0].isdigit() or name.startswith("sqlite") or name in ("rowid", "oid"):
        name = f"{otherwise}_{name}".rstrip("_")
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        try:
            row = db.execute(f"SELECT {name} FROM (SELECT 7 AS {name}) AS {name}").fetchone()
        except sqlite3.Error:
            row = None
    name += "_" * (row != (7,))  # it is one of SQL's own words, such as "order"
    return next(
        n for n in (name, *(f"{name}_{i}" for i in range(2, len(taken) + 3))) if n not in taken
    )
