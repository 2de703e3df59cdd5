"""How a workbook shows its cells, which calamine passes over: formats, and what is hidden."""

import functools
import io
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from earmark.documents.office.number_formats import NumberFormat, parse
from earmark.documents.office.package import (
    Element,
    Package,
    attribute,
    child,
    children,
    descendants,
    integer,
    tag,
)

_BUILT_IN = {9: "0%", 10: "0.00%"}
_BLANK = re.compile(r";;;?")
_ROW_OR_CELL = re.compile(rb"<(?:\w+:)?(row|col|c)(?=[\s/>])([^>]*)>")
_ATTRIBUTE = re.compile(rb"""(\w+)=["']([^"']*)""")
_ADDRESS = re.compile(rb"([A-Z]{1,3})(\d{1,7})")
_ODS_MATTERS = re.compile(
    rb"table:visibility|percentage|currency|min-integer-digits=\"[2-9]|through"
)
_WIDEST, _MOST_REPEATS = 16_384, 1000
# The records of the old Excel format.
_START, _SHEET, _FONT, _FORMAT, _STYLE = 0x809, 0x85, 0x31, 0x41E, 0xE0
_ROW, _COLUMNS, _NUMBERS = 0x208, 0x7D, 0xBD
_CELLS = (0x203, 0x27E, 0x06, 0xFD, 0x204)


class Look(NamedTuple):
    format: NumberFormat | None = None
    is_struck: bool = False
    is_blank: bool = False
    """True for the format ";;;", which shows nothing."""


@dataclass(frozen=True)
class Looks:
    """One sheet's. Rows and columns count from 0, and a cell that looks plain is not listed."""

    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    cells: defaultdict[int, dict[int, Look]] = field(default_factory=lambda: defaultdict(dict))


def find_looks(data: bytes) -> dict[str, Looks]:
    """By the name of the sheet."""
    if not data.startswith(b"PK"):
        return _xls(data)
    package = Package(data)
    return _ods(package) if "content.xml" in package else _xlsx(package)


def xls_records(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The place, the kind and the content of each record of an old Excel file."""
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        stream = file.openstream("Workbook" if file.exists("Workbook") else "Book").read()
    position = 0
    while position + 4 <= len(stream):
        kind, length = struct.unpack_from("<HH", stream, position)
        yield position, kind, stream[position + 4 : position + 4 + length]
        position += 4 + length


def xls_sheets(data: bytes) -> dict[int, str]:
    """The names of an old Excel file's sheets, by the place of their first record."""
    names, is_unicode = {}, True
    for position, kind, record in xls_records(data):
        if position == 0:
            is_unicode = int.from_bytes(record[:2], "little") >= 0x600
        elif kind == _SHEET:
            names[int.from_bytes(record[:4], "little")] = _xls_text(record[7:], is_unicode)
        elif kind == _START:
            break
    return names


@functools.cache
def column_number(letters: bytes) -> int:
    """0 for column A."""
    return functools.reduce(lambda number, code: 26 * number + code - 64, letters, 0) - 1


def _look(code: str, is_struck: bool) -> Look | None:
    look = Look(parse(code), is_struck, bool(_BLANK.fullmatch(code)))
    return look if any(look) else None


def _xlsx(package: Package) -> dict[str, Looks]:
    main = package.linked("", "officeDocument")[0]
    if main.endswith(".bin"):
        return {}
    sheets = (package.xml(part) for part in package.linked(main, "styles") if part in package)
    styles, links = _xlsx_styles(next(sheets, None)), package.links(main)
    return {
        sheet.get("name"): _xlsx_sheet(package.read(link.part), styles)
        for sheet in descendants(package.xml(main), "sheet")
        if (link := links.get(attribute(sheet, "id")))
    }


def _xlsx_styles(root: Element | None) -> dict[bytes, Look]:
    codes = _BUILT_IN | {
        integer(each, "numFmtId", -1): attribute(each, "formatCode")
        for each in children(child(root, "numFmts"), "numFmt")
    }
    struck = {
        index
        for index, font in enumerate(children(child(root, "fonts"), "font"))
        if child(font, "strike") is not None
        and attribute(child(font, "strike"), "val") not in ("0", "false")
    }
    return {
        b"%d" % index: look
        for index, style in enumerate(children(child(root, "cellXfs"), "xf"))
        for code in [codes.get(integer(style, "numFmtId", 0), "")]
        if (look := _look(code, integer(style, "fontId", 0) in struck))
    }


def _xlsx_sheet(xml: bytes, styles: dict[bytes, Look]) -> Looks:
    looks, row, column = Looks(), -1, -1
    if not styles and not re.search(rb"""hidden=["'][1t]""", xml):
        return looks
    for found in _ROW_OR_CELL.finditer(xml):
        if found[1] == b"c" and not styles:
            continue
        given = dict(_ATTRIBUTE.findall(found[2]))
        is_hidden = given.get(b"hidden") in (b"1", b"true")
        if found[1] == b"c":
            column += 1
            if address := _ADDRESS.fullmatch(given.get(b"r", b"")):
                row, column = int(address[2]) - 1, column_number(address[1])
            if look := styles.get(given.get(b"s", b"0")):
                looks.cells[row][column] = look
        elif found[1] == b"row":
            row, column = _whole(given.get(b"r"), row + 2) - 1, -1
            looks.hidden_rows.extend([range(row, row + 1)] * is_hidden)
        elif is_hidden:
            first, last = (_whole(given.get(edge), 0) for edge in (b"min", b"max"))
            looks.hidden_columns.append(range(first - 1, last))
    return looks


def _whole(digits: bytes | None, default: int) -> int:
    return int(digits) if digits and digits.isdigit() and len(digits) < 10 else default


def _xls(data: bytes) -> dict[str, Looks]:
    codes, names, found = dict(_BUILT_IN), xls_sheets(data), dict[str, Looks]()
    fonts: list[bool] = []
    styles: dict[int, Look | None] = {}
    looks, is_unicode = Looks(), True
    for position, kind, record in xls_records(data):
        first, second, third = struct.unpack_from("<3H", record.ljust(6, b"\0"))
        if position == 0:
            is_unicode = first >= 0x600
        elif kind == _START and position in names:
            looks = found[names[position]] = Looks()
        elif kind == _FORMAT:
            codes[first] = _xls_text(record[3 + is_unicode :], is_unicode)
        elif kind == _FONT:
            fonts += [bool(second & 8)] * (1 + (len(fonts) == 3))  # no font has the number 4
        elif kind == _STYLE:
            styles[len(styles)] = _look(codes.get(second, ""), any(fonts[first : first + 1]))
        elif kind == _ROW and record[12:13] and record[12] & 0x20:
            looks.hidden_rows.append(range(first, first + 1))
        elif kind == _COLUMNS and record[8:9] and record[8] & 1:
            looks.hidden_columns.append(range(first, second + 1))
        elif kind in _CELLS and (look := styles.get(third)):
            looks.cells[first][second] = look
        elif kind == _NUMBERS:
            for column, at in enumerate(range(4, len(record) - 7, 6), second):
                if look := styles.get(record[at] | record[at + 1] << 8):
                    looks.cells[first][column] = look
    return found


def _xls_text(record: bytes, is_unicode: bool) -> str:
    if not is_unicode:
        return record.decode("cp1252", "replace")
    return record[1:].decode("utf-16-le" if record[:1] == b"\1" else "latin-1", "replace")


def _ods(package: Package) -> dict[str, Looks]:
    parts = [part for part in ("styles.xml", "content.xml") if part in package]
    if not any(_ODS_MATTERS.search(package.read(part)) for part in parts):
        return {}
    roots = [package.xml(part) for part in parts]
    styles = _ods_styles(roots)
    return {
        attribute(table, "name"): _ods_sheet(table, styles)
        for table in descendants(roots[-1], "table")
    }


def _ods_styles(roots: list[Element]) -> dict[str, Look | None]:
    kinds = ("number-style", "percentage-style", "currency-style")
    formats = {attribute(f, "name"): f for root in roots for f in descendants(root, *kinds)}
    named = {attribute(s, "name"): s for root in roots for s in descendants(root, "style")}
    styles = {}
    for name, style in named.items():
        parent = named.get(attribute(style, "parent-style-name"))
        own = formats.get(
            attribute(style, "data-style-name") or attribute(parent, "data-style-name")
        )
        # A format of its own for negative numbers names the one for positive numbers.
        own = formats.get(attribute(child(own, "map"), "apply-style-name"), own)
        line = attribute(child(style, "text-properties"), "text-line-through-style", "none")
        styles[name] = _look("" if own is None else "".join(map(_ods_code, own)), line != "none")
    return styles


def _ods_code(part: Element) -> str:
    """A part of a format, as Excel would write it."""
    if tag(part) == "number":
        zeros, decimals = (
            "0" * min(integer(part, name, 0), 30)
            for name in ("min-integer-digits", "decimal-places")
        )
        return f"{zeros or '#'}.{decimals}".rstrip(".") + "," * bool(
            attribute(part, "display-factor")
        )
    text = (part.text or "").replace('"', "") if tag(part) in ("text", "currency-symbol") else ""
    is_percentage = tag(part.getparent()) == "percentage-style"
    return text if is_percentage and text.strip() == "%" else f'"{text}"'


def _ods_sheet(table: Element, styles: dict[str, Look | None]) -> Looks:
    looks, defaults = Looks(), dict[int, str]()
    for span, column in ods_spans(descendants(table, "table-column"), "columns"):
        looks.hidden_columns.extend([span] * _is_collapsed(column))
        style = attribute(column, "default-cell-style-name")
        defaults |= dict.fromkeys(range(span.start, min(span.stop, _WIDEST)), style)
    for rows, row in ods_spans(descendants(table, "table-row"), "rows"):
        looks.hidden_rows.extend([rows] * _is_collapsed(row))
        own = {
            column: look
            for span, cell in ods_spans(iter(row), "columns")
            if attribute(cell, "value-type")
            for column in span[:_MOST_REPEATS]
            if (look := styles.get(attribute(cell, "style-name", defaults.get(column, ""))))
        }
        looks.cells.update(dict.fromkeys(rows[:_MOST_REPEATS] if own else (), own))
    return looks


def ods_spans(elements: Iterator[Element], way: str) -> Iterator[tuple[range, Element]]:
    start = 0
    for element in elements:
        end = start + max(1, integer(element, f"number-{way}-repeated", 1))
        yield range(start, end), element
        start = end


def _is_collapsed(element: Element) -> bool:
    return attribute(element, "visibility", "visible") != "visible"
