"""A review as a file to hand over. In every format, a cell is text and nothing else."""

import csv
import dataclasses
import datetime
import io
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earmark.answer.reply import UNSUPPORTED, describe_place
from earmark.answer.retrieve import NOTHING_GIVEN
from earmark.errors import EarmarkError
from earmark.export.markup import literal_markdown
from earmark.paths import write_atomically
from earmark.review.reviews import Reviews
from earmark.review.rows import Row

_HEADINGS = ("Document", "Question", "Status", "Answer", "Sources", "Notes")
_WIDTHS = (24, 36, 12, 50, 70, 36)
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_FORMULA = re.compile(r"\s*[=+@＝＋－＠]|[\t\r]|\s*-(?![\d.,]+$)")
_LONGEST_CELL = 32_767
_CUT = " … (cut: a cell holds no more)"


@dataclass(frozen=True)
class Table:
    """`unread` names each file that was not read whole, with why."""

    id: str
    title: str
    model: str
    date: str
    unread: list[tuple[str, str]]
    rows: list[Row]

    @property
    def facts(self) -> list[tuple[str, str]]:
        unread = [("Not read in full", f"{name}: {why}") for name, why in self.unread]
        return [("Model", self.model), ("Date", self.date), *unread]


def table_of(reviews: Reviews, review: str) -> Table:
    rows = reviews.rows(review)
    replies = [row.reply for row in rows if row.reply]
    unread = {a.name: a.failure for a in reviews.attachments(review) if a.failure}
    for document in (document for reply in replies for document in reply.coverage.documents):
        if document.note:
            unread.setdefault(document.name, document.note.removesuffix(NOTHING_GIVEN).strip())
    summary = reviews.review(review)
    last = max((row.answered_at for row in rows if row.answered_at), default=summary.created)
    models = ", ".join(dict.fromkeys(reply.model for reply in replies))
    date = datetime.date.fromtimestamp(last).isoformat()
    return Table(review, summary.title, models, date, list(unread.items()), rows)


def check_destination(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse before the work what would fail, or do harm, after it."""
    if out.suffix.lower() not in _WRITERS:
        raise EarmarkError(f"Cannot export to {out.name}: end its name in {', '.join(SUFFIXES)}.")
    if out.is_dir():
        raise EarmarkError(f"Cannot write {out}: it is a folder.")
    if not out.absolute().parent.is_dir():
        raise EarmarkError(f"Cannot write {out}: there is no folder {out.parent}.")
    if out.resolve() in {path.resolve() for path in inputs}:
        raise EarmarkError(f"{out} is one of this review's own files. Export to another name.")


def export_review(reviews: Reviews, review: str, out: Path) -> None:
    check_destination(out, (attachment.path for attachment in reviews.attachments(review)))
    write_atomically(out, _WRITERS[out.suffix.lower()](table_of(reviews, review)))


def to_json(table: Table) -> dict[str, Any]:
    return {
        "id": table.id,
        "model": table.model,
        "date": table.date,
        "unread": [{"name": name, "note": why} for name, why in table.unread],
        "rows": [
            {
                "question": row.question,
                "document": row.document,
                "status": _status(row),
                "answer": row.answer,
                "sources": [dataclasses.asdict(source) for source in row.sources],
                "unsupported": row.unsupported,
                "note": _note(row),
                "edited": row.edited,
            }
            for row in table.rows
        ],
    }


def _status(row: Row) -> str:
    return "not read" if row.status == "waiting" else row.status


def _note(row: Row) -> str | None:
    return "The review stopped before this question." if row.status == "waiting" else row.note


def _cells(row: Row) -> list[str]:
    notes = [_note(row), "Edited by hand." if row.edited else None]
    if row.unsupported:
        notes.append(f"{UNSUPPORTED}: {'; '.join(row.unsupported)}")
    sources = "\n".join(f"{describe_place(source)}: “{source.text}”" for source in row.sources)
    document = "All documents" if row.document is None else row.document
    remarks = " ".join(filter(None, notes))
    return [document, row.question, _status(row), row.answer, sources, remarks]


def _csv(table: Table) -> bytes:
    """CSV cannot mark a cell as text, so what a spreadsheet would run gets an apostrophe."""
    out = io.StringIO()
    unread = "\n".join(f"{name}: {why}" for name, why in table.unread)
    rows = [[*_HEADINGS, "Model", "Date", "Not read in full"]]
    for row in table.rows:
        rows.append([*_cells(row), table.model, table.date, unread if len(rows) == 1 else ""])
    # Quoted throughout, as Excel parts cells at semicolons in some countries.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerows(["'" * bool(_FORMULA.match(cell)) + cell for cell in row] for row in rows)
    return out.getvalue().encode("utf-8-sig")  # without the mark, Excel guesses the encoding


def _xlsx(table: Table) -> bytes:
    import openpyxl  # slow to import, and seldom needed
    from openpyxl.styles import Alignment, Font

    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.worksheets[0])
    sheets = (
        ("Review", [_HEADINGS, *map(_cells, table.rows)], _WIDTHS),
        ("About", [("Review", table.title), *table.facts], (18, 100)),
    )
    for name, rows, widths in sheets:
        sheet = book.create_sheet(name)
        for number, row in enumerate(rows, 1):
            for column, text in enumerate(map(_for_xml, row), 1):
                if len(text) > _LONGEST_CELL:
                    text = text[: _LONGEST_CELL - len(_CUT)] + _CUT
                cell = sheet.cell(number, column, text)
                # The prefix keeps it text even after it has been edited in a spreadsheet.
                cell.data_type, cell.quotePrefix = "s", bool(_FORMULA.match(text))
                cell.alignment = Alignment(wrap_text=True, vertical="top")
                if number == 1:
                    cell.font = Font(bold=True)
        for letter, width in zip("ABCDEF", widths, strict=False):
            sheet.column_dimensions[letter].width = width
        sheet.freeze_panes = "A2"
    book.save(out)
    return out.getvalue()


def _docx(table: Table) -> bytes:
    import docx  # slow to import, and seldom needed
    from docx.enum.section import WD_ORIENT

    document, out = docx.Document(), io.BytesIO()
    document.core_properties.author = document.core_properties.comments = ""
    page = document.sections[0]
    page.orientation = WD_ORIENT.LANDSCAPE
    page.page_width, page.page_height = page.page_height, page.page_width
    document.add_heading(_for_xml(f"Review of {table.title}"), 1)
    for name, value in table.facts:
        document.add_paragraph(_for_xml(f"{name}: {value}"))
    grid = document.add_table(0, len(_HEADINGS), "Table Grid")
    for number, row in enumerate([_HEADINGS, *map(_cells, table.rows)]):
        for cell, text in zip(grid.add_row().cells, row, strict=True):
            cell.paragraphs[0].add_run(_for_xml(text)).bold = number == 0
    document.save(out)
    return out.getvalue()


def _markdown(table: Table) -> bytes:
    def inline(text: str) -> str:
        return "<br>".join(literal_markdown(text).splitlines())

    lines = [f"# Review of {inline(table.title)}", ""]
    lines += [*(f"- {name}: {inline(value)}" for name, value in table.facts), ""]
    rows = [_HEADINGS, ["---"] * len(_HEADINGS), *(map(inline, _cells(r)) for r in table.rows)]
    return "\n".join([*lines, *(f"| {' | '.join(row)} |" for row in rows), ""]).encode()


def _json(table: Table) -> bytes:
    return json.dumps(to_json(table), ensure_ascii=False, indent=2).encode()


def _for_xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


_WRITERS: dict[str, Callable[[Table], bytes]] = {
    ".csv": _csv,
    ".xlsx": _xlsx,
    ".docx": _docx,
    ".md": _markdown,
    ".json": _json,
}
SUFFIXES = tuple(_WRITERS)
