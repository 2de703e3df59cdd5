"""Closes up a sheet whose cells lie far apart, since calamine takes memory for every empty one."""

import io
import re
import struct
import zipfile
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lxml import etree

from earmark.documents.office.package import Element, Package, attribute, descendants
from earmark.documents.office.sheet_looks import column_number, ods_spans, xls_records, xls_sheets

_SMALL_AREA = 1_000_000
_MOSTLY_EMPTY = 10  # times as many places as filled cells
_DIMENSION = re.compile(rb"""dimension ref=["'][A-Z\d]+:([A-Z]{1,3})(\d{1,7})""")
_EMPTY_CELL = re.compile(rb"<(?:\w+:)?c(?:\s[^<>]*)?/>")
_CELL = re.compile(rb"<(?:\w+:)?c[\s>]")
_ADDRESS = re.compile(rb"""(<(?:\w+:)?c\s(?:[^<>]*?\s)??r=["'])([A-Z]{1,3})(\d{1,7})""")
_ODS_GAP = re.compile(
    rb"""rows-repeated=["']\d{3}|columns-repeated=["']\d{2,}["'][^<>]*/>\s*<[^<>]*value-type"""
)
_XLS_CELLS = (0x06, 0xBD, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E)
"""The records that hold values. Each begins with its row and its column."""
_XLS_WIDTH = 256


class Spread(NamedTuple):
    """Which of a sheet's own rows and columns are left, counted from 0."""

    rows: list[int]
    columns: list[int]


def close_up(data: bytes) -> tuple[bytes, dict[str, Spread]]:
    """The workbook for calamine, and by its name each sheet that was closed up."""
    if not data.startswith(b"PK"):
        return _xls(data)
    package = Package(data)
    parts, spreads = _ods(package) if "content.xml" in package else _xlsx(package)
    if not parts:
        return data, {}
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as archive:
        for part in package:
            if "/media/" not in part:
                archive.writestr(part, parts.get(part.lower()) or package.read(part))
    return copy.getvalue(), spreads


def _xlsx(package: Package) -> tuple[dict[str, bytes], dict[str, Spread]]:
    main = package.linked("", "officeDocument")[0]
    if main.endswith(".bin"):
        return {}, {}
    links, parts, spreads = package.links(main), {}, {}
    for sheet in descendants(package.xml(main), "sheet"):
        link = links.get(attribute(sheet, "id"))
        if link and (closed := _xlsx_sheet(package.read(link.part))):
            parts[link.part.lower()], spreads[sheet.get("name")] = closed
    return parts, spreads


def _xlsx_sheet(xml: bytes) -> tuple[bytes, Spread] | None:
    most = max(_SMALL_AREA, _MOSTLY_EMPTY * xml.count(b"</c>"))
    corner = _DIMENSION.search(xml, 0, 4096)
    if corner and (column_number(corner[1]) + 1) * int(corner[2]) < most:
        return None
    xml = _EMPTY_CELL.sub(b"", xml)
    rows, letters, count = set(), set(), 0
    for address in _ADDRESS.finditer(xml):
        letters.add(address[2])
        rows.add(int(address[3]) - 1)
        count += 1
    # A cell without an address follows the one before it, so none could be moved.
    if not count or count != sum(1 for _ in _CELL.finditer(xml)):
        return None
    spread = Spread(_with_gaps(rows), _with_gaps(map(column_number, letters)))
    if (spread.rows[-1] + 1) * (spread.columns[-1] + 1) < most:
        return None
    new_rows = {row + 1: b"%d" % at for at, row in enumerate(spread.rows, 1)}
    new_columns = {column: _letters(at) for at, column in enumerate(spread.columns)}
    moved = _ADDRESS.sub(
        lambda cell: cell[1] + new_columns[column_number(cell[2])] + new_rows[int(cell[3])], xml
    )
    return moved, spread


def _ods(package: Package) -> tuple[dict[str, bytes], dict[str, Spread]]:
    # Most sheets have no long gap before their last value, and are not worth parsing.
    sheets = package.read("content.xml").split(b"</table:table>")
    if not any(_ODS_GAP.search(xml, 0, xml.rfind(b"value-type") + 10) for xml in sheets):
        return {}, {}
    root = package.xml("content.xml")
    tables = list(descendants(root, "table"))
    spreads = {attribute(t, "name"): spread for t in tables if (spread := _ods_sheet(t))}
    return {"content.xml": etree.tostring(root)} if spreads else {}, spreads


def _ods_sheet(table: Element) -> Spread | None:
    """An empty row or cell says how often it is repeated, and only those numbers are lowered."""
    rows = list(ods_spans(descendants(table, "table-row"), "rows"))
    filled = [
        (down, across)
        for down, row in rows
        for across, cell in ods_spans(iter(row), "columns")
        if len(cell) or attribute(cell, "value-type")
    ]
    count = sum(len(down) * len(across) for down, across in filled)
    area = filled[-1][0].stop * max(across.stop for _, across in filled) if filled else 0
    if count > _SMALL_AREA or area < max(_SMALL_AREA, _MOSTLY_EMPTY * count):
        return None
    spread = Spread(*(_with_gaps(n for each in filled for n in each[way]) for way in (0, 1)))
    for _, row in rows:
        _repeat_only(ods_spans(iter(row), "columns"), spread.columns, "columns")
    _repeat_only(iter(rows), spread.rows, "rows")
    return spread


def _repeat_only(spans: Iterator[tuple[range, Element]], kept: list[int], way: str) -> None:
    for span, element in list(spans):
        if times := bisect_left(kept, span.stop) - bisect_left(kept, span.start):
            namespace = etree.QName(element).namespace
            element.set(etree.QName(namespace, f"number-{way}-repeated"), str(times))
        else:
            element.getparent().remove(element)


def _xls(data: bytes) -> tuple[bytes, dict[str, Spread]]:
    """Only rows are closed up, as the format has few columns."""
    names, name, widths = xls_sheets(data), "", defaultdict[str, int](int)
    cells = defaultdict[str, list[tuple[int, int]]](list)
    for position, kind, record in xls_records(data):
        name = names.get(position, name)
        if kind in _XLS_CELLS and len(record) >= 4:
            row, column = struct.unpack_from("<HH", record)
            cells[name].append((position + 4, row))
            widths[name] = max(widths[name], column + 1)
    spreads = {}
    for name, places in cells.items():
        rows = _with_gaps(row for _, row in places)
        if rows[-1] * widths[name] > max(_SMALL_AREA, _MOSTLY_EMPTY * len(places)):
            spreads[name] = Spread(rows, list(range(max(_XLS_WIDTH, widths[name]))))
    if not spreads:
        return data, {}
    import olefile

    with olefile.OleFileIO(copy := io.BytesIO(data), write_mode=True) as file:
        part = "Workbook" if file.exists("Workbook") else "Book"
        stream = bytearray(file.openstream(part).read())
        for name, spread in spreads.items():
            for position, row in cells[name]:
                struct.pack_into("<H", stream, position, bisect_left(spread.rows, row))
        file.write_stream(part, bytes(stream))
        return copy.getvalue(), spreads


def _with_gaps(used: Iterable[int]) -> list[int]:
    """One empty row or column is kept of each run of them, as it may part two tables."""
    return sorted({index + step for index in used for step in (0, 1)})


def _letters(column: int) -> bytes:
    rest, last = divmod(column, 26)
    return (_letters(rest - 1) if rest else b"") + bytes([ord("A") + last])
