"""Reviews: a list of questions, asked of some documents together or of each on its own.

A review's documents live in chats that the chat list does not show: one, or one for each file.
Every question is the first turn of a new branch there. So the documents are read once, no answer
colours the next, and each answer is stored as it is made.
"""

import contextlib
import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from earmark.answer.reply import Coverage, Reply, Source
from earmark.chat.controller import Controller, Notice, never
from earmark.citations.support import statements
from earmark.documents.document import Batch
from earmark.engine.messages import Stop
from earmark.errors import EarmarkError
from earmark.progress import Progress
from earmark.settings import Settings
from earmark.storage.tree import Attachment, stored_json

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
    """What the model said. Its `chat` holds the documents that its sources point into."""
    answered_at: float | None = None

    @property
    def sources(self) -> list[Source]:
        return self.reply.sources if self.reply else []

    @property
    def unsupported(self) -> list[str]:
        return (
            [text for text in self.reply.unsupported if text in self.answer] if self.reply else []
        )


@dataclass(frozen=True)
class Review:
    """`done` of its `total` rows need no more work. `created` is a Unix time."""

    id: str
    title: str
    each: bool
    created: float
    done: int
    total: int
    questions: list[str] = field(default_factory=list)


class Reviews:
    """`run` and `delete` belong on the controller's thread. The rest is safe on any."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._store = controller, controller.store
        self._database = controller.store.database

    def create(
        self, questions: Iterable[str], batch: Batch, *, each: bool = False, recipe: str = ""
    ) -> str:
        """With a `recipe` from `recipe_of`, `find` can tell that the same job is wanted again."""
        asked = [question.strip() for question in questions if question.strip()]
        if not asked:
            raise EarmarkError("A review needs at least one question.")
        if not batch.documents and not batch.failures:
            raise EarmarkError("A review needs at least one document.")
        groups = [batch]
        if each:
            groups = [Batch((document,)) for document in batch.documents]
            groups += [Batch((), (failure,)) for failure in batch.failures]
        names = [*(d.name for d in batch.documents), *(f.name for f in batch.failures)]
        title = names[0] + (f" and {len(names) - 1:,} more" if names[1:] else "")
        review = secrets.token_hex(6)
        with self._database.writing() as db:
            db.execute(
                "INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?)",
                (review, title, json.dumps(asked), each, recipe, time.time()),
            )
            for group in groups:
                chat = self._store.create(review=review)
                self._controller.papers.attach(chat, group)
                attachments = self._store.attachments.of(chat)
                if each:
                    cells = [(q, a.name, a.failure) for a in attachments for q in asked]
                    _add_cells(db, chat, cells)
                else:
                    failure = None if group.documents else "No document could be read."
                    _add_cells(db, chat, ((question, None, failure) for question in asked))
                    _add_cells(
                        db, chat, (("", a.name, a.failure) for a in attachments if a.failure)
                    )
        return review

    def find(self, recipe: str) -> str | None:
        with self._database.reading() as db:
            query = "SELECT id FROM reviews WHERE recipe = ? ORDER BY created DESC"
            row = db.execute(query, (recipe,)).fetchone()
        return row[0] if row else None

    def summaries(self) -> list[Review]:
        """Newest first."""
        return self._reviews("")

    def review(self, review: str) -> Review:
        if found := self._reviews("WHERE r.id = ?", review):
            return found[0]
        raise EarmarkError(
            f"There is no review {review}. `earmark reviews list` shows the stored ones."
        )

    def rows(self, review: str) -> list[Row]:
        """File by file, and for each in the order of the questions."""
        self.review(review)
        return self._rows("chat IN (SELECT id FROM chats WHERE review = ?)", review)

    def attachments(self, review: str) -> list[Attachment]:
        return [a for chat in self._chats(review) for a in self._store.attachments.of(chat)]

    def run(
        self, review: str, *, settings: Settings | None = None, stop: Stop = never
    ) -> Generator[Progress | Row | Notice, None, None]:
        """Ask what has not been asked, yielding each row as it is done. Call it again to go on."""
        total = self.review(review).total
        with self._database.reading() as db:
            waiting = db.execute(
                "SELECT cells.id, chat, question, document FROM cells JOIN chats c ON c.id = chat"
                f" WHERE review = ? AND {_WAITING} ORDER BY cells.id",
                (review,),
            ).fetchall()
        began, told = time.monotonic(), set[str]()
        for count, (cell, chat, question, document) in enumerate(waiting):
            if stop():
                return
            label = f"{document}: {question}" if document else question
            left = (time.monotonic() - began) / count * (len(waiting) - count) if count else None
            done, reply = total - len(waiting) + count, None
            yield Progress(label, done, total, "steps", left)
            self._store.rewind(chat, 0)
            events = self._controller.ask(chat, question, settings=settings, stop=stop)
            with contextlib.closing(events):
                for event in events:
                    if isinstance(event, Reply):
                        reply = event
                    elif isinstance(event, Progress):
                        step = f"{event.label} {document}" if document else event.label
                        yield Progress(step, done, total, "steps", left or event.seconds_left)
            if not reply or reply.finish == "cancelled" or stop():
                return  # a reply that was stopped late is whole, but has not been checked
            with self._database.writing() as db:
                db.execute(
                    "UPDATE cells SET reply_json = ?, answered = ? WHERE id = ?",
                    (json.dumps(reply.to_json()), time.time(), cell),
                )
            yield from (Notice(text) for text in reply.notices if text not in told)
            told.update(reply.notices)
            yield from self._rows("id = ?", cell)

    def edit(self, row: int, answer: str | None) -> Row:
        """Put the user's words in a cell. No words mean "not found"; None undoes the edit."""
        with self._database.writing() as db:
            if not db.execute("UPDATE cells SET edit = ? WHERE id = ?", (answer, row)).rowcount:
                raise EarmarkError("That row's review has been deleted.")
        return self._rows("id = ?", row)[0]

    def delete(self, review: str) -> None:
        """For good, with the text and blocks that no chat or other review uses."""
        self.review(review)
        with self._database.writing() as db:
            for chat in self._chats(review):
                self._store.erase(chat)
            db.execute("DELETE FROM reviews WHERE id = ?", (review,))
        self._controller.papers.sweep()

    def _chats(self, review: str) -> list[str]:
        with self._database.reading() as db:
            query = "SELECT id FROM chats WHERE review = ? ORDER BY number"
            return [row[0] for row in db.execute(query, (review,))]

    def _reviews(self, condition: str, *arguments: str) -> list[Review]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT r.id, r.title, each_file, r.created, questions_json, count(cells.id),"
                f" count(cells.id) FILTER (WHERE {_WAITING}) FROM reviews r"
                " LEFT JOIN chats c ON c.review = r.id LEFT JOIN cells ON cells.chat = c.id"
                f" {condition} GROUP BY r.id ORDER BY r.created DESC",
                arguments,
            )
            return [
                Review(key, title, bool(each), created, total - waiting, total, json.loads(asked))
                for key, title, each, created, asked, total, waiting in rows
            ]

    def _rows(self, condition: str, argument: str | int) -> list[Row]:
        with self._database.reading() as db:
            cells = db.execute(f"SELECT * FROM cells WHERE {condition} ORDER BY id", (argument,))
            return [_row(cell) for cell in cells]


def recipe_of(questions: Sequence[str], batch: Batch, each: bool, *terms: object) -> str:
    """Stands for a whole job. `terms` are whatever else shapes its answers, such as the model."""
    files = [(d.name, d.digest, d.unread) for d in batch.documents]
    failures = [(failure.name, failure.reason) for failure in batch.failures]
    job = json.dumps([questions, files, failures, each, terms])
    return hashlib.sha256(job.encode()).hexdigest()


_WAITING = "failure IS NULL AND reply_json IS NULL AND edit IS NULL"


def _add_cells(
    db: sqlite3.Connection, chat: str, cells: Iterable[tuple[str, str | None, str | None]]
) -> None:
    query = "INSERT INTO cells (chat, question, document, failure) VALUES (?, ?, ?, ?)"
    db.executemany(query, ((chat, *cell) for cell in cells))


def _row(cell: sqlite3.Row) -> Row:
    reply = Reply.from_json(stored_json(cell["reply_json"])) if cell["reply_json"] else None
    status: Status = "not read" if cell["failure"] else "waiting"
    answer, note = "", cell["failure"]
    if reply:
        status, answer, note = _judge(reply, alone=cell["document"] is not None)
    if edited := cell["edit"] is not None:
        answer = cell["edit"]
        status = "answered" if answer.strip() else "not found"
    place = (cell["id"], cell["question"], cell["document"])
    return Row(*place, status, answer, note, edited, reply, cell["answered"])


def _judge(reply: Reply, *, alone: bool) -> tuple[Status, str, str | None]:
    """An answer counts only with a passage behind it, since a small model seldom says no."""
    notes = [document.note for document in reply.coverage.documents if alone]
    if not _anything_read(reply.coverage):
        return "not read", "", " ".join(filter(None, notes)) or "No document could be read."
    if not reply.sources and statements(reply.text):
        notes.append("No passage supports this answer.")
    if reply.finish == "length":
        notes.append("The answer reached its length limit.")
    status: Status = "answered" if reply.sources else "not found"
    return status, reply.text.strip(), " ".join(filter(None, notes)) or None


def _anything_read(coverage: Coverage) -> bool:
    return any(document.read != "none" for document in coverage.documents)
