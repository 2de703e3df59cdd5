"""A review's cell as it is shown: the answer, whether it counts as found, and who has checked it.

It is called a row because it is one in the JSON and in the Review sheet.
"""

import datetime
import functools
import sqlite3
from dataclasses import dataclass, field, replace
from typing import Literal

from earmark.answer.finding import UNSURE
from earmark.answer.reply import Coverage, Reply, Source, describe_place, page_and_section
from earmark.citations.claims import DocumentFacts, claims
from earmark.review.columns import Column, holds_words
from earmark.review.values import Scalar, show_date, show_value, usual_unit
from earmark.storage.decoding import decode

Status = Literal["answered", "not found", "not read", "waiting"]
STALE = "The file has changed since this answer."
SEARCHED = "It was searched for the passages that bear on each question."
_FORMER_REMARKS = ("There was room for", "The model would answer")
"""Earlier releases stored no `remarks`. They began those notices with these words."""
_NO_SOURCE = "No passage supports this answer."


@dataclass(frozen=True)
class CellReply(Reply):
    remarks: list[str] | None = None
    """The notices that belong in the cell's note."""


@dataclass(frozen=True, slots=True)
class Row:
    """One question for one file or, where `document` is None, for all the files together."""

    id: int
    question: str
    document: str | None
    status: Status
    answer: str = ""
    note: str | None = None
    """What Earmark has to say of the answer. A person's own note is the `comment`."""
    edited: bool = False
    reply_json: str | None = field(default=None, repr=False)
    answered_at: float | None = None
    attachment: int | None = None
    column: Column = field(default=Column(""))
    place: int | None = None
    """The column's number, from 0. A row that only names an unread file has none."""
    value: Scalar | None = None
    unit: str | None = None
    shown: str = ""
    """The answer in short, on one line."""
    departs: bool | None = None
    unsure: bool = False
    stale: bool = False
    edited_by: str | None = None
    checked_by: str | None = None
    checked_at: float | None = None
    comment: str = ""

    @property
    def checked(self) -> bool:
        return self.checked_at is not None

    @property
    def protected(self) -> bool:
        return self.edited or self.checked

    @property
    def missing(self) -> bool:
        """Something was expected, and the file is silent."""
        return self.status == "not found" and bool(self.column.expectation)

    @property
    def doubtful(self) -> bool:
        return self.unsure and not self.checked

    @property
    def warnings(self) -> list[str]:
        """Why a reader should look at this cell, apart from the model's own doubt."""
        found = [STALE] if self.stale else []
        if self.departs or self.missing:
            found.append(f"Expected: {self.column.expectation}.")
        return found

    @property
    def signature(self) -> str:
        """Such as "Corrected by Ann Lee. Checked by Raj Shah on 5 Mar 2026."."""
        parts = [f"Corrected by {self.edited_by}."] if self.edited_by else []
        if self.checked_at is not None:
            day = show_date(datetime.date.fromtimestamp(self.checked_at).isoformat())
            if self.checked_by == self.edited_by:
                return f"Corrected and checked by {self.checked_by} on {day}."
            parts.append(f"Checked by {self.checked_by} on {day}.")
        return " ".join(parts)

    @property
    def reply(self) -> Reply | None:
        """What the model said.

        It is decoded on demand. Thousands of replies kept as objects would stall the window
        whenever Python collects garbage.
        """
        return _decoded(self.reply_json) if self.reply_json else None

    @property
    def sources(self) -> list[Source]:
        """A correction keeps only those that support it."""
        if not (reply := self.reply):
            return []
        if not self.edited or self._agrees_with(reply):
            return reply.sources
        return [source for source in reply.sources if self._stands_in(source.text)]

    @property
    def unsupported(self) -> list[str]:
        reply = self.reply
        return [text for text in reply.unsupported if text in self.answer] if reply else []

    def place_of(self, source: Source) -> str:
        """Without the file's name, where the row itself gives it."""
        return ", ".join(page_and_section(source)) if self.document else describe_place(source)

    def _agrees_with(self, reply: Reply) -> bool:
        if self.value is None:
            return self.answer == reply.text.strip()
        return (self.value, self.unit) == (reply.value, unit_of(reply.unit, self.column))

    def _stands_in(self, passage: str) -> bool:
        """No passage states a yes or a choice in so many words, so none is kept for another."""
        if self.status != "answered" or self.column.type in ("yes/no", "choice"):
            return False
        if self.column.type in ("date", "number"):
            stated = claims(self.answer)
            return bool(stated) and all(map(DocumentFacts([passage]).holds, stated))
        return holds_words(passage, self.answer)


def row_of(cell: sqlite3.Row, column: Column, *, file_has_changed: bool = False) -> Row:
    reply = _decoded(cell["reply_json"]) if cell["reply_json"] else None
    edited, alone = cell["edit"] is not None, cell["document"] is not None
    said = _Said("not read" if cell["failure"] else "waiting", note=cell["failure"])
    if reply:
        said = _judge(reply, column, alone=alone, checked=cell["checked"] is not None)
    if edited:
        note = _coverage_note(reply, alone=alone) if reply else said.note
        status: Status = "answered" if cell["edit"].strip() else "not found"
        said = _Said(status, cell["edit"], note, cell["edit_value"], cell["edit_unit"])
    unit = None if said.value is None else unit_of(said.unit, column)
    return Row(
        cell["id"],
        cell["question"],
        cell["document"],
        said.status,
        said.answer,
        said.note,
        edited,
        cell["reply_json"],
        cell["answered"],
        cell["attachment"],
        column,
        cell["place"],
        said.value,
        unit,
        _shown(said, unit, column),
        column.departs(said.value, unit),
        said.unsure,
        bool(reply or edited) and (file_has_changed or bool(cell["stale"])),
        cell["edited_by"],
        cell["checked_by"],
        cell["checked"],
        cell["comment"],
    )


def unit_of(written: str | None, column: Column) -> str | None:
    return usual_unit(written) or column.unit


@functools.lru_cache(maxsize=1)
def _decoded(reply_json: str) -> CellReply:
    return decode(reply_json, CellReply)


@dataclass(frozen=True)
class _Said:
    status: Status
    answer: str = ""
    note: str | None = None
    value: Scalar | None = None
    unit: str | None = None
    unsure: bool = False


def _judge(reply: CellReply, column: Column, *, alone: bool, checked: bool) -> _Said:
    """Prose counts only with a passage behind it, as it may be a refusal in other words.

    A typed value is plainly an answer, so one with no passage is kept and marked as unsure.
    """
    notes = [_coverage_note(reply, alone=alone)]
    if (remarks := reply.remarks) is None:
        remarks = [notice for notice in reply.notices if notice.startswith(_FORMER_REMARKS)]
    if not _anything_read(reply.coverage):
        why = notes[0] or " ".join(remarks)
        return _Said("not read", note=why or "No document could be read.")
    lacks_source = not reply.sources and reply.status == "answered"
    if reply.unsure and not checked:
        notes.append(UNSURE)
    if lacks_source:
        notes.append(_NO_SOURCE)
    notes += remarks
    if reply.finish == "length":
        notes.append("The answer reached its length limit.")
    said = _Said("not found", reply.text.strip(), " ".join(filter(None, notes)) or None)
    said = replace(said, unsure=reply.unsure or lacks_source or bool(reply.unsupported))
    if (reply.value is not None) if column.type else reply.sources:
        return replace(said, status="answered", value=reply.value, unit=reply.unit)
    return said


def _coverage_note(reply: Reply, *, alone: bool) -> str | None:
    """That a long file was searched is said once for the review, and not in every cell."""
    notes = " ".join(d.note for d in reply.coverage.documents if alone and d.note)
    return notes.removeprefix(SEARCHED).strip() or None


def _anything_read(coverage: Coverage) -> bool:
    return any(document.read != "none" for document in coverage.documents)


def _shown(said: _Said, unit: str | None, column: Column) -> str:
    if said.status != "answered":
        return "" if said.status == "waiting" else said.status.capitalize()
    text = said.answer if said.value is None else show_value(said.value, unit, column.type)
    return " ".join(text.split())
