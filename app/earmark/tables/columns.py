"""Finds whether a column holds numbers, dates or text, and reads its cells accordingly.

The column as a whole decides what "1.250" and "03/04/2024" mean. No single cell can.
"""

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from earmark.citations.dates import dates

Value = str | float | None

_MOSTLY = 0.7
_CURRENCY = r"(?:US|A|C|HK|NZ|R)?\$|[£€¥₹]|USD|GBP|EUR|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|CZK"
_SIGNS = {"$": "USD", "US$": "USD", "£": "GBP", "€": "EUR", "₹": "INR", "¥": "JPY"}
_AMOUNT = re.compile(
    rf"(?P<before>(?:[-−–+(\s]|{_CURRENCY})*)"
    r"(?P<digits>\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d+)?|\d[\d.,]*(?:E[-+]?\d{1,2})?|\.\d+)"
    rf"(?P<after>(?:[-−)%\s]|CR|DR|{_CURRENCY})*)",
    re.IGNORECASE,
)
_WITH_POINT = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d+)?(?:E[-+]?\d+)?", re.I)
_WITH_COMMA = re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?")
_NOTHING = re.compile(rf"(?:{_CURRENCY})?[-–—\s]*|n/?a|none|null|nil", re.IGNORECASE)
_TIME = re.compile(r"[T\s,]+\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[ap]m|Z|[-+]\d\d:?\d\d)?$", re.I)
_IN_DIGITS = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)")
# A spreadsheet that has lost a column's format gives its dates as counts of days.
_DATE_HEADING = re.compile(r"(?<![a-z])(?<!to )date$|^date|datum", re.IGNORECASE)
_SERIAL, _DAY_ZERO = re.compile(r"[345]\d{4}(?:\.\d+)?"), datetime.date(1899, 12, 30)
_SHORT_YEAR = re.compile(r"(?<=[^\W\d][- ])\d\d$")


@dataclass(frozen=True)
class Column:
    """`values` has numbers as floats and dates as ISO text. An `unreadable` cell's is None."""

    kind: Literal["number", "date", "text"]
    values: Sequence[Value]
    unreadable: Sequence[int] = ()
    other_reading: Sequence[Value] | None = None
    """Where nothing shows which way the cells are written, what they would be the other way."""
    currencies: Sequence[str | None] = ()
    """For each cell, where the column has more than one."""

    @property
    def doubt(self) -> str:
        if self.kind == "date":
            return "whether the day or the month comes first"
        return "whether a full stop marks decimals or thousands"


def columns_of(rows: Sequence[Sequence[str]], headings: Sequence[str] = ()) -> list[Column]:
    cells = [list(column) for column in zip(*rows, strict=True)]
    marks = [_decimal_marks(column) for column in cells]
    for column, heading in zip(cells, headings, strict=False):
        if _DATE_HEADING.search(heading) and all(_SERIAL.fullmatch(c) for c in column if c):
            column[:] = (c and str(_DAY_ZERO + datetime.timedelta(float(c))) for c in column)
    return [_column(c, own or set().union(*marks)) for c, own in zip(cells, marks, strict=True)]


def _column(cells: Sequence[str], marks: set[str]) -> Column:
    filled = [row for row, cell in enumerate(cells) if not _NOTHING.fullmatch(cell)]
    plain = [unicodedata.normalize("NFKC", cell) for cell in cells]
    for column in (_numbers(plain, marks), _dates(plain)):
        unreadable = [row for row in filled if column.values[row] is None]
        if filled and len(unreadable) <= (1 - _MOSTLY) * len(filled):
            return Column(
                column.kind, column.values, unreadable, column.other_reading, column.currencies
            )
    return Column("text", [cell or None for cell in cells])


def _decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks of the cells that can be read in only one way."""
    marks = set()
    for found in filter(None, map(_AMOUNT.fullmatch, cells)):
        digits = re.sub(r"[\s'’]", "", found["digits"])
        point, comma = _WITH_POINT.fullmatch(digits), _WITH_COMMA.fullmatch(digits)
        if bool(point) != bool(comma):
            marks.add("." if point else ",")
    return marks


def _numbers(cells: Sequence[str], marks: set[str]) -> Column:
    # An account number such as 00420 is a name, and so is one too long for a float to hold.
    if any(re.fullmatch(r"0\d+|\d{16,}", cell) for cell in cells):
        return Column("number", [None] * len(cells))
    found = [_AMOUNT.fullmatch(cell) for cell in cells]
    values = [each and _number(each, comma=marks == {","}) for each in found]
    other = None
    if len(marks) != 1:  # "1,250" is then taken for thousands, but "1.250" stays in doubt
        other = [each and _number(each, comma="," not in each["digits"]) for each in found]
    signs = [each and re.search(_CURRENCY, each[0].upper()) for each in found]
    currencies = [sign and _SIGNS.get(sign[0], sign[0]) for sign in signs]
    several = len({*currencies} - {None}) > 1
    return Column("number", values, (), other if other != values else None, currencies * several)


def _number(found: re.Match[str], *, comma: bool) -> float | None:
    digits, around = re.sub(r"[\s'’]", "", found["digits"]), found["before"] + found["after"]
    if _WITH_COMMA.fullmatch(digits) and (comma or not _WITH_POINT.fullmatch(digits)):
        digits = digits.replace(".", "").replace(",", ".")
    elif _WITH_POINT.fullmatch(digits):
        digits = digits.replace(",", "")
    else:
        return None
    return float(digits) * (-1 if re.search(r"[-−–(]|CR", around.upper()) else 1)


def _dates(cells: Sequence[str]) -> Column:
    bare = {cell: _TIME.sub("", cell) for cell in set(cells) if len(cell) < 50}
    orders = Counter(
        (found[2], int(found[1]) > 12)
        for found in filter(None, map(_IN_DIGITS.fullmatch, bare.values()))
        if (int(found[1]) > 12) != (int(found[3]) > 12)
    )

    def reading(*, day_first_in_doubt: bool) -> list[Value]:
        day_first = {
            mark: (mark == "." or day_first_in_doubt)
            if bool(orders[mark, True]) == bool(orders[mark, False])
            else bool(orders[mark, True])
            for mark in "-/."
        }
        read = {cell: _date(text, day_first) for cell, text in bare.items()}
        return [read.get(cell) for cell in cells]

    values, other = reading(day_first_in_doubt=True), reading(day_first_in_doubt=False)
    return Column("date", values, other_reading=other if other != values else None)


def _date(text: str, day_first: dict[str, bool]) -> str | None:
    if found := _IN_DIGITS.fullmatch(text):
        day, month, year = int(found[1]), int(found[3]), _full_year(found[4])
        if month > 12 or (day <= 12 and not day_first[found[2]]):
            day, month = month, day
        days = [(year, month, day)]
    else:
        text = _SHORT_YEAR.sub(lambda year: str(_full_year(year[0])), text)
        whole = (d for d in dates(text) if d.end == len(text) and d.start <= len("Wednesday, "))
        days = [(y, m, d) for date in whole for y, m, d in date.days if y and d]
    try:
        return datetime.date(*days[0]).isoformat() if len(days) == 1 else None
    except ValueError:
        return None


def _full_year(digits: str) -> int:
    """Two digits are read as spreadsheets read them."""
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if year < 50 else 1900)
