"""Reviews: a list of questions, asked of some documents together or of each on its own.

Each cell is a request with one question and no history, so no answer colours the next. The cells of
one file are asked one after another, so the model reads it once. Each answer is stored as it comes.
"""

import contextlib
import hashlib
import json
import secrets
import time
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field

from earmark.answer import prompt
from earmark.answer.events import SavedBlocks
from earmark.answer.pipeline import Pipeline, never
from earmark.answer.reply import Reply
from earmark.answer.request import Message, Request
from earmark.documents.document import Batch
from earmark.engine.messages import Stop
from earmark.errors import Cancelled, EarmarkError, ticker
from earmark.progress import Notice, Progress
from earmark.review.rows import Row, row_of
from earmark.settings import Settings
from earmark.storage.attach import attach, change_notices
from earmark.storage.document_sets import Attachment
from earmark.storage.erase import sweep, sweeping_if_deleted
from earmark.storage.reread import up_to_date
from earmark.storage.store import Store

_WAITING = "cells.failure IS NULL AND reply_json IS NULL AND edit IS NULL"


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
    """`run` and `delete` belong on the pipeline's thread. The rest is safe on any."""

    def __init__(self, store: Store, pipeline: Pipeline) -> None:
        self._store, self._pipeline = store, pipeline
        self._database, self._sets = store.database, store.document_sets

    def create(
        self, questions: Iterable[str], batch: Batch, *, each: bool = False, recipe: str = ""
    ) -> str:
        """With a `recipe` from `recipe_of`, `find` can tell that the same job is wanted again."""
        asked = [question.strip() for question in questions if question.strip()]
        if not asked:
            raise EarmarkError("A review needs at least one question.")
        if not batch.documents and not batch.failures:
            raise EarmarkError("A review needs at least one document.")
        names = [*(d.name for d in batch.documents), *(f.name for f in batch.failures)]
        title = names[0] + (f" and {len(names) - 1:,} more" if names[1:] else "")
        review = secrets.token_hex(6)
        with self._database.writing() as db:
            document_set = self._sets.create()
            db.execute(
                "INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?)",
                (review, title, json.dumps(asked), each, recipe, time.time(), document_set),
            )
            attach(self._store, document_set, batch)
            db.executemany(
                "INSERT INTO cells (review, question, attachment, failure) VALUES (?, ?, ?, ?)",
                ((review, *c) for c in _cells(asked, self._sets.attachments(document_set), each)),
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
        raise _missing(review)

    def rows(self, review: str) -> list[Row]:
        """File by file, and for each in the order of the questions."""
        self.review(review)
        return self._rows("review = ?", review)

    def attachments(self, review: str) -> tuple[Attachment, ...]:
        return self._sets.attachments(self._set_of(review))

    def run(
        self, review: str, *, settings: Settings | None = None, stop: Stop = never
    ) -> Generator[Progress | Row | Notice, None, None]:
        """Ask what has not been asked, yielding each row as it is done. Call it again to go on."""
        total, document_set = self.review(review).total, self._set_of(review)
        waiting = self._rows(f"review = ? AND {_WAITING}", review)
        began, told = time.monotonic(), set[str]()
        for count, row in enumerate(waiting):
            if stop():
                return
            label = f"{row.document}: {row.question}" if row.document else row.question
            left = (time.monotonic() - began) / count * (len(waiting) - count) if count else None
            done, reply = total - len(waiting) + count, None
            yield Progress(label, done, total, "steps", left)
            with contextlib.closing(self._ask(document_set, row, settings, stop)) as events:
                for event in events:
                    if isinstance(event, Reply):
                        reply = event
                    elif isinstance(event, Progress):
                        step = f"{event.label} {row.document}" if row.document else event.label
                        yield Progress(step, done, total, "steps", left or event.seconds_left)
                    elif event.text not in told and not stop():
                        told.add(event.text)
                        yield event
            if not reply or reply.finish == "cancelled" or stop():
                return  # a reply that was stopped late is whole, but has not been checked
            with self._database.writing() as db:
                db.execute(
                    "UPDATE cells SET reply_json = ?, answered = ? WHERE id = ?",
                    (json.dumps(reply.to_json()), time.time(), row.id),
                )
            yield from self._rows("cells.id = ?", row.id)

    def edit(self, row: int, answer: str | None) -> Row:
        """Put the user's words in a cell. No words mean "not found"; None undoes the edit."""
        with self._database.writing() as db:
            if not db.execute("UPDATE cells SET edit = ? WHERE id = ?", (answer, row)).rowcount:
                raise EarmarkError("That row's review has been deleted.")
        return self._rows("cells.id = ?", row)[0]

    def delete(self, review: str) -> None:
        """For good, with the text and blocks that no chat or other review uses."""
        document_set = self._set_of(review)
        with self._database.writing() as db:
            db.execute("DELETE FROM reviews WHERE id = ?", (review,))
            self._sets.erase_if_unused(document_set)
            self._store.note_unswept()
        sweep(self._store, self._pipeline)

    def _ask(
        self, document_set: str, row: Row, settings: Settings | None, stop: Stop
    ) -> Generator[Progress | Notice | Reply, None, None]:
        sets, settings = self._sets, settings or self._pipeline.host.settings
        with (
            contextlib.suppress(Cancelled),
            sweeping_if_deleted(self._store, self._pipeline, document_set),
        ):
            alone = sets.attachment(row.attachment) if row.attachment else None
            attachments = (alone,) if alone else sets.attachments(document_set)
            attachments = yield from up_to_date(sets, attachments, ticker(stop))
            request = Request(
                settings.system_prompt,
                sets.references(attachments),
                [Message("user", row.question)],
                settings,
                notices=change_notices(attachments),
            )
            with contextlib.closing(self._pipeline.answer(request, stop)) as events:
                for event in events:
                    if isinstance(event, SavedBlocks):
                        sets.hold_blocks(document_set, event.blocks)
                    elif isinstance(event, Progress | Notice | Reply):
                        yield event

    def _set_of(self, review: str) -> str:
        with self._database.reading() as db:
            row = db.execute("SELECT document_set FROM reviews WHERE id = ?", (review,)).fetchone()
        if row is None:
            raise _missing(review)
        return str(row[0])

    def _reviews(self, condition: str, *arguments: str) -> list[Review]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT r.id, r.title, each_file, r.created, questions_json, count(cells.id),"
                f" count(cells.id) FILTER (WHERE {_WAITING}) FROM reviews r"
                " LEFT JOIN cells ON cells.review = r.id"
                f" {condition} GROUP BY r.id ORDER BY r.created DESC",
                arguments,
            )
            return [
                Review(key, title, bool(each), created, total - waiting, total, json.loads(asked))
                for key, title, each, created, asked, total, waiting in rows
            ]

    def _rows(self, condition: str, argument: str | int) -> list[Row]:
        with self._database.reading() as db:
            cells = db.execute(
                "SELECT cells.*, a.name AS document FROM cells LEFT JOIN attachments a"
                f" ON a.id = attachment WHERE {condition} ORDER BY cells.id",
                (argument,),
            )
            return [row_of(cell) for cell in cells]


def recipe_of(questions: Sequence[str], batch: Batch, each: bool, *terms: object) -> str:
    """Stands for a whole job. `terms` are whatever else shapes its answers, such as the model.

    A better reader or another prompt makes it a new job, so that an upgrade brings new answers.
    """
    files = [(d.name, d.digest, d.unread, d.reader_version) for d in batch.documents]
    failures = [(failure.name, failure.reason) for failure in batch.failures]
    job = json.dumps([questions, files, failures, each, prompt.VERSION, terms])
    return hashlib.sha256(job.encode()).hexdigest()


def _cells(
    questions: Sequence[str], attachments: Sequence[Attachment], each: bool
) -> list[tuple[str, int | None, str | None]]:
    """Each cell's question, its file if it has one alone, and why it cannot be asked."""
    if each:
        return [(question, a.id, a.failure) for a in attachments for question in questions]
    failure = None if any(not a.failure for a in attachments) else "No document could be read."
    return [
        *((question, None, failure) for question in questions),
        *(("", a.id, a.failure) for a in attachments if a.failure),
    ]


def _missing(review: str) -> EarmarkError:
    return EarmarkError(
        f"There is no review {review}. `earmark reviews list` shows the stored ones."
    )
