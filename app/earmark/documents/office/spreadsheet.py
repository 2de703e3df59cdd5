"""XLSX, XLS and ODS, with formulas as their stored values and dates as ISO."""

import datetime
import io
from collections.abc import Iterator

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from earmark.documents.document import Mark
from earmark.documents.office.sheet_extras import find_extras
from earmark.documents.source import PROTECTED, Content, RawFile, Unreadable
from earmark.documents.structure.pages import Block, build_page, one_line
from earmark.documents.structure.tables import Row, sheet_blocks


def read(source: RawFile) -> Content:
    extras = find_extras(source.data)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
    except PasswordError as error:
        raise Unreadable(PROTECTED) from error
    blocks: list[Block] = []
    warnings = list(extras.warnings)
    for index, sheet in enumerate(book.sheets_metadata):
        rows = []
        if sheet.typ == SheetTypeEnum.WorkSheet:
            rows = list(_rows(_open_sheet(book, index)))
        found = [*sheet_blocks(rows, sheet.name), *extras.blocks.get(sheet.name, ())]
        if found:
            mark = Mark("sheet", title=one_line(sheet.name))
            blocks += [Block(f"Sheet: {sheet.name}", sheet.name, gap="\n\n", marks=(mark,)), *found]
            if sheet.visible != SheetVisibleEnum.Visible:
                warnings.append(f'The sheet "{sheet.name}" is hidden, and was read like the rest.')
    return Content((build_page(None, blocks),), tuple(warnings), extras.unread)


def _open_sheet(book: CalamineWorkbook, index: int) -> CalamineSheet:
    try:
        return book.get_sheet_by_index(index)
    except CalamineError as error:
        if "limit exceeded" not in str(error):
            raise
        raise Unreadable(
            f'The sheet "{one_line(book.sheet_names[index])}" spreads over too many cells: '
            "delete stray cells far from its table, or split it."
        ) from error


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    top, left = sheet.start or (0, 0)
    grid: list[list[str | None]] = [[_text(value) for value in row] for row in sheet.to_python()]
    for (first_row, first), (last_row, last) in sheet.merged_cell_ranges or ():
        if first_row < top or first < left:
            continue
        merged = grid[first_row - top : last_row - top + 1]
        for row in merged:
            span = range(first - left, min(last - left + 1, len(row)))
            for column in span:
                if not row[column] and (value := merged[0][span[0]]):
                    # A label is said again in each row that it covers, but not an amount.
                    again = value if value[0].isalpha() and len(value) < 50 else ""
                    row[column] = again if column == span[0] else None
    for number, values in enumerate(grid, top + 1):
        yield Row(values, f"{sheet.name}, row {number}")


def _text(value: object) -> str:
    match value:
        case str():
            return one_line(value)
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"  # the digits that Excel shows, so 0.1 + 0.2 is 0.3
        case datetime.datetime():
            rounded = value + datetime.timedelta(milliseconds=500 * (value.year < 9999))
            return rounded.isoformat(" ", "seconds").removesuffix(" 00:00:00")
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
