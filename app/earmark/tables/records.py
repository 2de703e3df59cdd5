"""Turns a document's tables into typed lists of records, without the rows that are no entries."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from earmark.documents.document import Document, Table
from earmark.search.passages import Passage
from earmark.tables.columns import Column, columns_of

_TOTAL = re.compile(
    r"\W*(?:(?:grand|net|sub|sous)[- ]?)?"
    r"(?:totals?|sum|(?:zwischen|gesamt)?summe|gesamt|合计|合計)\b",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_LONGEST_STATEMENT, _MOST_LINE_ITEMS, _MOST_HEADING_ROWS = 60, 8, 2


@dataclass(frozen=True)
class Records:
    """One table, or several with the same headings. `rows` has each entry's place."""

    title: str
    headings: Sequence[str]
    columns: Sequence[Column]
    rows: Sequence[Passage]
    totals: Sequence[Passage]
    """The rows that were left out, because they add up others or only head them."""
    parts: Sequence[str] = ()
    """For each entry, the file or sheet that it is from, where there are several."""


def as_list(table: Table) -> Table | None:
    """The table with a heading for each column, if its rows are entries of one kind.

    None for a statement, whose rows are different things and whose columns are periods. Adding up
    its columns would mean nothing, so its figures are picked one by one instead.
    """
    if not table.rows or not (table := table if table.header else _with_headings(table)).header:
        return None
    return None if len(table.rows) <= _LONGEST_STATEMENT and _is_statement(table) else table


def _is_statement(table: Table) -> bool:
    kinds = [column.kind for column in columns_of(table.rows)]
    tops = [(*table.header, table.caption or ""), *(r[1:] for r in table.rows[:_MOST_HEADING_ROWS])]
    has_periods = any(sum(bool(_YEAR.search(cell)) for cell in row) > 1 for row in tops)
    is_unnamed = not all(table.header[:2]) or len(set(table.header)) < len(table.header)
    has_line_items = len(kinds) > 2 and set(kinds[1:]) == {"number"} and kinds[0] == "text"
    is_short = len(table.rows) <= _MOST_LINE_ITEMS
    return "date" not in kinds and (has_periods or is_unnamed or (has_line_items and is_short))


def _with_headings(table: Table) -> Table:
    """A reader names no headings where it is unsure. The columns' types can tell more."""
    first, *rest = table.rows
    kinds = [column.kind for column in columns_of(rest[:_LONGEST_STATEMENT])]
    in_words = all(first) and all(column.kind == "text" for column in columns_of([first]))
    if in_words and set(kinds) - {"text"}:
        return replace(table, header=first, rows=tuple(rest), passages=table.passages[1:])
    if "date" in kinds or len(rest) > _LONGEST_STATEMENT:  # as a bank's export may be
        return replace(table, header=tuple(f"Column {n + 1}" for n in range(len(first))))
    return table


def records_of(documents: Iterable[tuple[str, Document]], more_rows_than: int = 0) -> list[Records]:
    """Tables with the same headings, such as one for each month, become one list."""
    alike: dict[tuple[str, ...], list[tuple[str, Table, list[Passage]]]] = defaultdict(list)
    for name, document in documents:
        tables = [table for table in document.tables if len(table.rows) > more_rows_than]
        if tables := list(filter(None, map(as_list, tables))):
            passages = list(_passages(name, document))
            for table in tables:
                title = " ".join(filter(None, (name.rpartition(".")[0] or name, table.sheet)))
                key = tuple(heading.casefold() for heading in table.header)
                alike[key].append((title, table, [passages[index] for index in table.passages]))
    return [records for parts in alike.values() if (records := _joined(parts)).rows]


def _joined(parts: Sequence[tuple[str, Table, list[Passage]]]) -> Records:
    cells: list[Sequence[str]] = []
    rows, totals, titles = list[Passage](), list[Passage](), list[str]()
    for title, table, passages in parts:
        sums, header = _total_rows(table.rows), tuple(h.casefold() for h in table.header)
        for number, (row, passage) in enumerate(zip(table.rows, passages, strict=True)):
            has_units = number == 0 and not all(row) and not re.search(r"\d", "".join(row))
            is_label = has_units or (len(row) > 2 and not any(row[1:]))
            if number in sums or is_label:
                totals.append(passage)
            elif tuple(cell.casefold() for cell in row) != header:
                cells.append(row)
                rows.append(passage)
                titles.append(title)
    title, first, _ = parts[0]
    several = len(set(titles)) > 1
    name = "entries" if several else title
    return Records(
        name, first.header, columns_of(cells, first.header), rows, totals, titles * several
    )


def _total_rows(rows: Sequence[Sequence[str]]) -> set[int]:
    """A word alone does not make a total, since a supplier may be called Total Energies.

    The row must also lack what entries have, or have the sum of the rows above it. A row that has
    both of those needs no word.
    """
    columns = columns_of(rows)
    amounts = [column.values for column in columns if column.kind == "number"]
    usual = [
        place
        for place, column in enumerate(columns)
        if column.kind != "number" and 2 * sum(bool(row[place]) for row in rows) > len(rows)
    ]
    found: set[int] = set()
    overall, section, count = [0.0] * len(amounts), [0.0] * len(amounts), 0
    for number, row in enumerate(rows):
        values = [value if isinstance(value := each[number], float) else 0.0 for each in amounts]
        label = next((cell for cell in row if _TOTAL.match(cell)), None)
        is_bare = sum(bool(row[place]) for place in usual) < min(2, len(usual))
        adds_up = (count > 1 or bool(found)) and any(
            value and any(abs(value - above) < 0.005 for above in sums)
            for value, *sums in zip(values, overall, section, strict=True)
        )
        is_only_a_word = bool(label and len(usual) < 2 and _TOTAL.fullmatch(label.rstrip(":")))
        if bool(label) + is_bare + adds_up > 1 or is_only_a_word:
            found.add(number)
            section, count = [0.0] * len(amounts), 0
        else:
            overall = [a + b for a, b in zip(overall, values, strict=True)]
            section, count = [a + b for a, b in zip(section, values, strict=True)], count + 1
    return found


def _passages(name: str, document: Document) -> Iterator[Passage]:
    for page in document.pages:
        for part in page.passages:
            text = page.text[part.start : part.end]
            yield Passage(name, page.number, part.section, part.start, text)
        if not page.passages:
            yield Passage(name, page.number, None, 0, page.text)
