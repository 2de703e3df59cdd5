"""Writes a table one row a line, so that each value keeps its row and its heading."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from earmark.documents.structure.pages import Block, one_line

_WIDEST_SPAN = 1000
_LONGEST_LABEL = 48
_LONGEST_HEADING = 200
_LOOK_AHEAD = 10
_FIGURE = re.compile(r"[^\w]*(?:[A-Z]{3} ?)?\d[\d\W]*(?:[A-Za-z]{1,3})?")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:-\d\d){0,2}")


@dataclass(frozen=True)
class Cell:
    text: str
    columns: int = 1
    rows: int = 1
    continued: bool = False
    """True where the cell is the lower part of the one above."""
    section: str | None = None


@dataclass(frozen=True)
class Row:
    """A value for each column. `None` stands under a cell that spans from the left."""

    values: Sequence[str | None]
    section: str | None = None


def cell_text(blocks: Iterable[Block]) -> str:
    """A cell's paragraphs on one line, with each row of an inner table in brackets."""
    texts = (one_line(block.text) for block in blocks)
    return " ".join(f"[{text}]" if " | " in text else text for text in texts if text)


def cell_of(
    blocks: Sequence[Block], columns: int = 1, rows: int = 1, *, continued: bool = False
) -> Cell:
    section = next((block.section for block in blocks if block.text), None)
    return Cell(cell_text(blocks), columns, rows, continued, section)


def table_blocks(table: Iterable[Sequence[Cell]], *, headed: bool = False) -> list[Block]:
    """`headed` says that the file marks its first row as headings."""
    return list(row_blocks(list(_spread(table)), headed=headed))


def row_blocks(
    rows: Sequence[Row], *, headed: bool = False, likely: bool = False
) -> Iterator[Block]:
    """`likely` is for sheets, which mostly start with headings but do not mark them.

    A wrong heading misleads more than none does, so without evidence the values go unlabelled,
    and empty cells are kept to hold the columns in line.
    """
    filled = [(index, row) for index, row in enumerate(rows) if any(row.values)]
    headings: list[str] = []
    upper: Sequence[str | None] = ()  # the row before, if it held headings that span columns
    first = True
    for position, (index, row) in enumerate(filled):
        values = row.values
        title = sum(map(bool, values)) == 1 and (bool(values[0]) or (first and None not in values))
        after_gap = position > 0 and filled[position - 1][0] < index - 1
        # A title, or a few rows of "key, value", may stand above the headings.
        early = not headings and position < _LOOK_AHEAD
        starts = False
        if not title and (first or upper or after_gap or early):
            below = [other.values for _, other in filled[position + 1 : position + _LOOK_AHEAD]]
            lower = bool(upper) and values[0] in ("", upper[0])
            marked = first and headed and bool(below)
            starts = marked or are_headings(values, below, likely=lower or (first and likely))
            first = False
        if starts:
            headings = _headings(values, headings if upper else [])
        upper = values if starts and not upper and None in values else ()
        yield Block(_line(values, [] if starts or title else headings), row.section)


def _spread(table: Iterable[Sequence[Cell]]) -> Iterator[Row]:
    """Puts cells that span rows and columns on a grid."""
    above: list[str | None] = []
    reach: dict[int, int] = {}  # for each column, the row at which a span from above ends
    for number, cells in enumerate(table):
        values: list[str | None] = []
        for cell in [*cells, None]:
            while reach.get(len(values), 0) > number:
                values.append(_carried(above, len(values)))
            if cell is None:
                break
            text = _carried(above, len(values)) if cell.continued else cell.text
            for offset in range(min(max(cell.columns, 1), _WIDEST_SPAN)):
                reach[len(values)] = number + cell.rows
                values.append(None if offset else text)
        yield Row(values, next((cell.section for cell in cells if cell.text), None))
        above = values


def _carried(above: Sequence[str | None], column: int) -> str | None:
    """A short label is said again. An amount is not, or it would be counted twice."""
    value = above[column] if column < len(above) else ""
    if value and (len(value) > _LONGEST_LABEL or _is_amount(value)):
        return "(merged with above)"
    return value


def _is_amount(value: str) -> bool:
    return bool(_FIGURE.fullmatch(value)) and not _PERIOD.fullmatch(value)


def are_headings(
    values: Sequence[str | None], below: Sequence[Sequence[str | None]], *, likely: bool
) -> bool:
    named = {column: value for column, value in enumerate(values) if value}
    if any(_is_amount(v) or v.endswith(":") or len(v) > _LONGEST_HEADING for v in named.values()):
        return False
    used = {column for row in below for column, value in enumerate(row) if value}
    unnamed = used - {0} - {column for column, value in enumerate(values) if value != ""}
    if not used or len(unnamed) > len(used) / 4:
        return False
    # Two columns may be a list of keys and values, so they need more to go on.
    pair = len(used | named.keys()) <= 2
    over_figures = False
    for column, heading in named.items():
        under = [value for row in below if column < len(row) and (value := row[column])]
        if heading in under[1:]:
            return False
        if _PERIOD.fullmatch(heading) and under and all(map(_PERIOD.fullmatch, under)):
            return False
        figures = sum(bool(_FIGURE.fullmatch(value)) for value in under)
        over_figures |= figures >= max(3, len(under)) if pair else figures > 0.6 * len(under)
    return over_figures or (likely and not pair)


def _headings(values: Sequence[str | None], upper: Sequence[str]) -> list[str]:
    """A heading for each column, under the row of wider headings above, if there is one."""
    headings: list[str] = []
    own = ""
    for column, value in enumerate(values):
        own = own if value is None else value
        wider = upper[column] if column < len(upper) and upper[column] != own else ""
        heading = f"{wider} {own}".strip()
        if len(heading) > _LONGEST_LABEL:
            heading = heading[: _LONGEST_LABEL - 1] + "…"
        headings.append(heading)
    return headings


def _line(values: Sequence[str | None], headings: Sequence[str]) -> str:
    if not headings:
        return " | ".join(_trimmed([value for value in values if value is not None]))
    parts = []
    for column, value in enumerate(values):
        if value:
            end = column + 1
            while end < len(values) and values[end] is None:
                end += 1
            heading = " / ".join(dict.fromkeys(filter(None, headings[column:end])))
            parts.append(f"{heading}: {value}" if heading else value)
    return " | ".join(parts)


def _trimmed(values: list[str]) -> list[str]:
    while not values[-1]:
        values.pop()
    return values
