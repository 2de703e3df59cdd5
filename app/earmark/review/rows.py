"""A review's row as it is shown: the answer, and whether it counts as found."""

import sqlite3
from dataclasses import dataclass
from typing import Literal

from earmark.answer.finding import UNSURE
from earmark.answer.reply import Coverage, Reply, Source
from earmark.storage.decoding import decode

Status = Literal["answered", "not found", "not read", "waiting"]


@dataclass(frozen=True)
class Row:
    """One question for one file or, where `document` is None, for all the files together."""

    id: int
    question: str
    document: str | None
    status: Status
    answer: str = ""
    note: str | None = None
    edited: bool = False
    reply: Reply | None = None
    """What the model said."""
    answered_at: float | None = None
    attachment: int | None = None

    @property
    def sources(self) -> list[Source]:
        return self.reply.sources if self.reply else []

    @property
    def unsupported(self) -> list[str]:
        return (
            [text for text in self.reply.unsupported if text in self.answer] if self.reply else []
        )


def row_of(cell: sqlite3.Row) -> Row:
    reply = decode(cell["reply_json"], Reply) if cell["reply_json"] else None
    status: Status = "not read" if cell["failure"] else "waiting"
    answer, note = "", cell["failure"]
    if reply:
        status, answer, note = _judge(reply, alone=cell["document"] is not None)
    if edited := cell["edit"] is not None:
        answer = cell["edit"]
        status = "answered" if answer.strip() else "not found"
    place = (cell["id"], cell["question"], cell["document"])
    return Row(*place, status, answer, note, edited, reply, cell["answered"], cell["attachment"])


def _judge(reply: Reply, *, alone: bool) -> tuple[Status, str, str | None]:
    """An answer counts only with a passage behind it. A reply that found nothing has none."""
    notes = [document.note for document in reply.coverage.documents if alone]
    if not _anything_read(reply.coverage):
        return "not read", "", " ".join(filter(None, notes)) or "No document could be read."
    if reply.unsure:
        notes.append(UNSURE)
    if not reply.sources and reply.status == "answered":
        notes.append("No passage supports this answer.")
    if reply.finish == "length":
        notes.append("The answer reached its length limit.")
    status: Status = "answered" if reply.sources else "not found"
    return status, reply.text.strip(), " ".join(filter(None, notes)) or None


def _anything_read(coverage: Coverage) -> bool:
    return any(document.read != "none" for document in coverage.documents)
