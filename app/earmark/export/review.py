"""A review as a file to hand over. In every format, a cell is text and nothing else."""

import dataclasses
import datetime
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earmark.answer.reply import UNSUPPORTED, describe_place
from earmark.answer.retrieve import NOTHING_GIVEN
from earmark.export import destination, tables
from earmark.paths import write_atomically
from earmark.review.reviews import Reviews
from earmark.review.rows import Row

_HEADINGS = ("Document", "Question", "Status", "Answer", "Sources", "Notes")
_WIDTHS = (24, 36, 12, 50, 70, 36)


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
    destination.check(out, SUFFIXES, inputs, "review")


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


def _rows(table: Table) -> tables.Rows:
    return [_HEADINGS, *map(_cells, table.rows)]


def _csv(table: Table) -> bytes:
    unread = "\n".join(f"{name}: {why}" for name, why in table.unread)
    rows = [[*_HEADINGS, "Model", "Date", "Not read in full"]]
    for row in table.rows:
        rows.append([*_cells(row), table.model, table.date, unread if len(rows) == 1 else ""])
    return tables.to_csv(rows)


def _xlsx(table: Table) -> bytes:
    about = ("About", [("Review", table.title), *table.facts], (18, 100))
    return tables.to_xlsx(("Review", _rows(table), _WIDTHS), about)


def _docx(table: Table) -> bytes:
    return tables.to_docx(f"Review of {table.title}", table.facts, _rows(table))


def _markdown(table: Table) -> bytes:
    return tables.to_markdown(f"Review of {table.title}", table.facts, _rows(table))


def _json(table: Table) -> bytes:
    return json.dumps(to_json(table), ensure_ascii=False, indent=2).encode()


_WRITERS: dict[str, Callable[[Table], bytes]] = {
    ".csv": _csv,
    ".xlsx": _xlsx,
    ".docx": _docx,
    ".md": _markdown,
    ".json": _json,
}
SUFFIXES = tuple(_WRITERS)
