"""Reviews: a list of questions, asked of some documents together or of each on its own.

Each cell is a request with one question and no history, so no answer colours the next. The cells of
one file are asked one after another, so the model reads it once. Each answer is stored as it comes.
"""

import contextlib
import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field

from earmark.answer import prompt
from earmark.answer.pipeline import Pipeline, never
from earmark.answer.reply import Reply
from earmark.documents.document import Batch, Document, Failure
from earmark.engine.messages import Stop
from earmark.errors import EarmarkError
from earmark.progress import Notice, Progress
from earmark.review.asking import ask
from earmark.review.cells import (
    UNPROTECTED,
    WAITING,
    Cells,
    decode_columns,
    encode_columns,
    log,
    missing,
)
from earmark.review.columns import Column, Question, columns_of
from earmark.review.rows import Row
from earmark.settings import Settings
from earmark.storage.attach import attach, detach
from earmark.storage.document_sets import Attachment
from earmark.storage.erase import sweep
from earmark.storage.store import Store

_IN_MATTER = "(SELECT matter FROM document_sets s WHERE s.id = document_set) IS ?"
_FROM_THE_WHOLE_TEXT = (
    "json_valid(reply_json)"
    " AND json_extract(reply_json, '$.coverage.documents[0].read') IN ('whole', 'partly')"
)
_CARRIED_OVER = (
    "reply_json, answered, edit, edit_value, edit_unit, edited_by, checked, checked_by, comment,"
    " stale"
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
    """`run`, `add_files` and whatever removes or deletes belong on the pipeline's thread.

    The rest is safe on any.
    """

    def __init__(self, store: Store, pipeline: Pipeline) -> None:
        self._store, self._pipeline = store, pipeline
        self._database, self._sets = store.database, store.document_sets
        self.cells = Cells(store)

    def create(
        self,
        questions: Iterable[Question],
        batch: Batch,
        *,
        each: bool = False,
        recipe: str = "",
        terms: str = "",
        title: str = "",
        matter: str | None = None,
        files: Sequence[int] = (),
    ) -> str:
        """With a `recipe` from `recipe_of`, `find` can tell that the same job is wanted again.

        With `terms` from `terms_of`, `carry_over` can find answers that need not be asked again.
        A review in a `matter` starts with those of its attachments whose ids are `files`.
        """
        if not (columns := columns_of(questions)):
            raise EarmarkError("A review needs at least one question.")
        review = secrets.token_hex(6)
        with self._database.writing() as db:
            document_set, now = self._sets.create(matter), time.time()
            self._sets.copy(document_set, files)
            attach(self._store, document_set, batch)
            if not (attachments := self._sets.attachments(document_set)):
                raise EarmarkError("A review needs at least one document.")
            title = " ".join(title.split()) or usual_title(attachments)
            db.execute(
                "INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (review, title, encode_columns(columns), each, recipe, now, document_set, terms),
            )
            self._fill(db, review)
        return review

    def find(self, recipe: str, matter: str | None = None) -> str | None:
        with self._database.reading() as db:
            query = (
                f"SELECT id FROM reviews WHERE recipe = ? AND {_IN_MATTER} ORDER BY created DESC"
            )
            row = db.execute(query, (recipe, matter)).fetchone()
        return row[0] if row else None

    def carry_over(self, review: str) -> int:
        """Fill waiting cells from the newest other reviews with the same terms, and count them.

        A cell is the same if its question, its type, and its files' names and text are. What people
        did to it comes along, so nothing is taken from a review of another matter.
        """
        with self._database.writing() as db:
            waiting, count = self._cells_by_job(db, review, WAITING), 0
            query = "SELECT id FROM reviews WHERE terms = ? AND terms != '' AND id != ?"
            terms = self.cells.stored(review)["terms"]
            matter = self._sets.matter_of(self._set_of(review))
            for (other,) in db.execute(
                f"{query} AND {_IN_MATTER} ORDER BY created DESC", (terms, review, matter)
            ).fetchall():
                for job, old in self._cells_by_job(db, other, f"NOT ({WAITING})").items():
                    if new := waiting.pop(job, None):
                        count += 1
                        db.execute(
                            f"UPDATE cells SET ({_CARRIED_OVER}) ="
                            f" (SELECT {_CARRIED_OVER} FROM cells WHERE id = ?) WHERE id = ?",
                            (old, new),
                        )
                        db.execute(
                            "INSERT INTO cell_history (cell, at, who, action, text) SELECT ?, at,"
                            " who, action, text FROM cell_history WHERE cell = ? ORDER BY id",
                            (new, old),
                        )
        return count

    def at_once(self) -> contextlib.AbstractContextManager[object]:
        """Around `create` and `carry_over`, so that no kill leaves the one without the other."""
        return self._database.writing()

    def summaries(self) -> list[Review]:
        """Newest first."""
        return self._reviews("")

    def review(self, review: str) -> Review:
        if found := self._reviews("WHERE r.id = ?", review):
            return found[0]
        raise missing(review)

    def rows(self, review: str) -> list[Row]:
        """File by file, and for each in the order of the questions."""
        return self.cells.rows(review)

    def attachments(self, review: str) -> tuple[Attachment, ...]:
        return self._sets.attachments(self._set_of(review))

    def run(
        self, review: str, *, settings: Settings | None = None, stop: Stop = never
    ) -> Generator[Progress | Row | Notice, None, None]:
        """Ask what has not been asked, yielding each row as it is done. Call it again to go on.

        Cells may be added, corrected or deleted meanwhile, so each is chosen when its turn comes.
        """
        document_set, told, spent = self._set_of(review), set[str](), self._pace(review)
        files: dict[int | None, int] = {}
        while not stop() and (due := self._next(review)):
            row, whole = due
            summary, began, reply = self.review(review), time.perf_counter(), None
            done, total = summary.done, summary.total
            left = sum(spent) / len(spent) * (total - done) if spent else None
            label = f"{row.document}: {row.column.heading}" if row.document else row.column.heading
            yield Progress(label, done, total, "steps", left)
            # Counted once a file, or its last columns would give up the text that is in the cache.
            if row.attachment not in files:
                files = {row.attachment: self._sharing_a_reading(review, row)}
            asking = ask(
                self._store,
                self._pipeline,
                document_set,
                row,
                settings or self._pipeline.host.settings,
                stop,
                columns=files[row.attachment],
                whole=whole,
            )
            with contextlib.closing(asking) as events:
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
            spent.append(max(0, time.perf_counter() - began - reply.seconds.load))
            self._keep(row, reply)
            yield from self.cells.some([row.id])

    def edit(self, row: int, answer: str | None) -> Row:
        """Put the user's words in a cell. No words mean "not found"; None undoes the edit."""
        return (
            self.cells.undo_correction(row) if answer is None else self.cells.correct(row, answer)
        )

    def rename(self, review: str, title: str) -> None:
        if not title.strip():
            raise EarmarkError("A review's title cannot be empty.")
        with self._database.writing() as db:
            self.cells.stored(review)
            db.execute(
                "UPDATE reviews SET title = ? WHERE id = ?", (" ".join(title.split()), review)
            )

    def add_columns(self, review: str, questions: Iterable[Question]) -> list[Column]:
        """Gives those that were added. A question that the review already asks is not."""
        with self._changing(review) as db:
            columns = self.cells.columns(review)
            asked = {column.asks for column in columns}
            added = list({c.asks: c for c in columns_of(questions) if c.asks not in asked}.values())
            self._set_columns(db, review, [*columns, *added])
        return added

    def change_column(self, review: str, place: int, column: Column) -> None:
        """A new name, unit or expectation keeps the answers. A new question or type does not."""
        with self._changing(review) as db:
            columns = self.cells.columns(review)
            if columns[place].asks != column.asks:
                cells = "FROM cells WHERE review = ? AND place = ?"
                query = f"SELECT 1 {cells} AND NOT ({UNPROTECTED} AND comment = '')"
                if db.execute(query, (review, place)).fetchone():
                    raise EarmarkError(
                        "This column has cells that were checked, corrected or given a note, so "
                        "its question and type cannot change. Add a new column instead."
                    )
                db.execute(f"DELETE {cells}", (review, place))
            columns[place] = column
            self._set_columns(db, review, columns)

    def remove_column(self, review: str, column: Column, place: int) -> None:
        """It is given with its place, which another removal may have moved since it was chosen."""
        with self._changing(review) as db:
            columns = self.cells.columns(review)
            if columns[place : place + 1] != [column]:
                raise EarmarkError("The columns have changed meanwhile. Choose it again.")
            if len(columns) == 1:
                raise EarmarkError("A review needs at least one question.")
            del columns[place]
            db.execute("DELETE FROM cells WHERE review = ? AND place = ?", (review, place))
            query = "UPDATE cells SET place = place - 1 WHERE review = ? AND place > ?"
            db.execute(query, (review, place))
            self._set_columns(db, review, columns)
            self._store.note_unswept()
        sweep(self._store, self._pipeline)

    def add_files(self, review: str, batch: Batch) -> None:
        """A file that the review has is read again. If its text has changed, its cells wait again.

        Its checked and corrected cells stay as they are, and are marked as stale.
        """
        with self._changing(review) as db:
            known = {a.path: a for a in self.attachments(review) if not a.failure}
            changed = {d.path for d in batch.documents if not self._has_text(known.get(d.path), d)}
            attach(self._store, self._set_of(review), batch)
            for attachment in self.attachments(review):
                if attachment.path in changed:
                    self._outdate(db, review, attachment)
        sweep(self._store, self._pipeline)

    def remove_file(self, review: str, attachment: Attachment) -> None:
        with self._changing(review) as db:
            if len(self.attachments(review)) == 1:
                raise EarmarkError("A review needs at least one document.")
            db.execute("DELETE FROM cells WHERE attachment = ?", (attachment.id,))
            if not attachment.failure:
                self._outdate(db, review, attachment)
            detach(self._store, self._set_of(review), attachment.name)
        sweep(self._store, self._pipeline)

    def delete(self, review: str) -> None:
        """For good, with the text and blocks that no chat or other review uses."""
        document_set = self._set_of(review)
        with self._database.writing() as db:
            db.execute("DELETE FROM reviews WHERE id = ?", (review,))
            self._sets.erase_if_unused(document_set)
            self._store.note_unswept(review)
        sweep(self._store, self._pipeline)

    @contextlib.contextmanager
    def _changing(self, review: str) -> Generator[sqlite3.Connection, None, None]:
        """Around a change of files or columns, after which it is no longer the job it began as."""
        with self._database.writing() as db:
            was_usual = self.cells.stored(review)["title"] == usual_title(self.attachments(review))
            yield db
            self._fill(db, review)
            db.execute("UPDATE reviews SET recipe = '' WHERE id = ?", (review,))
            if was_usual:
                self.rename(review, usual_title(self.attachments(review)))

    def _fill(self, db: sqlite3.Connection, review: str) -> None:
        """Give the review a cell for each of its files and columns. Those that it has stay."""
        each = self.cells.stored(review)["each_file"]
        wanted = _cells(self.cells.columns(review), self.attachments(review), each)
        query = "SELECT id, attachment, place, failure FROM cells WHERE review = ?"
        for cell, attachment, place, failure in db.execute(query, (review,)).fetchall():
            if (now := wanted.pop((attachment, place), None)) is None:
                db.execute("DELETE FROM cells WHERE id = ?", (cell,))  # its file can now be read
            elif now[1] != failure:
                db.execute("UPDATE cells SET failure = ? WHERE id = ?", (now[1], cell))
        db.executemany(
            "INSERT INTO cells (review, attachment, place, question, failure)"
            " VALUES (?, ?, ?, ?, ?)",
            ((review, *where, *what) for where, what in wanted.items()),
        )

    def _set_columns(self, db: sqlite3.Connection, review: str, columns: list[Column]) -> None:
        query = "UPDATE reviews SET columns_json = ? WHERE id = ?"
        db.execute(query, (encode_columns(columns), review))

    def _has_text(self, attachment: Attachment | None, document: Document) -> bool:
        """A file that was only saved again has other bytes, but the same text on each page."""
        if attachment is None:
            return False
        if attachment.digest == document.digest:
            return True
        stored = self._sets.document(attachment)
        return [page.text for page in stored.pages] == [page.text for page in document.pages]

    def _outdate(self, db: sqlite3.Connection, review: str, attachment: Attachment) -> None:
        """The cells that draw on a file wait again. Those that are protected become stale."""
        alone = attachment.id if self.cells.stored(review)["each_file"] else None
        db.execute(
            f"UPDATE cells SET stale = NOT ({UNPROTECTED}),"
            f" reply_json = CASE WHEN {UNPROTECTED} THEN NULL ELSE reply_json END"
            " WHERE review = ? AND attachment IS ? AND coalesce(reply_json, edit) IS NOT NULL",
            (review, alone),
        )

    def _next(self, review: str) -> tuple[Row, bool] | None:
        """The next cell to ask, and whether it is wanted from the whole file."""
        with self._database.reading() as db:
            cell = db.execute(
                f"SELECT id, read_whole FROM cells WHERE review = ? AND {WAITING}"
                " ORDER BY attachment, place LIMIT 1",
                (review,),
            ).fetchone()
            return (self.cells.row(cell[0]), bool(cell[1])) if cell else None

    def _pace(self, review: str) -> list[float]:
        """The seconds that its latest answers took, so that a run knows its time left at once."""
        with self._database.reading() as db:
            latest = db.execute(
                "SELECT id FROM cells WHERE review = ? AND reply_json IS NOT NULL"
                " ORDER BY answered DESC LIMIT 50",
                (review,),
            ).fetchall()
        replies = (row.reply for row in self.cells.some(cell for (cell,) in latest))
        return [reply.seconds.total for reply in replies if reply]

    def _sharing_a_reading(self, review: str, row: Row) -> int:
        """The file's cells that wait, and those that were answered from its whole text.

        The latter count so that a run that was cut off goes on as it began, from the saved cache.
        """
        with self._database.reading() as db:
            query = (
                "SELECT count(*) FROM cells WHERE review = ? AND attachment IS ?"
                f" AND ({WAITING} OR {_FROM_THE_WHOLE_TEXT})"
            )
            return int(db.execute(query, (review, row.attachment)).fetchone()[0])

    def _keep(self, row: Row, reply: Reply) -> None:
        """If a person has answered meanwhile, the model's answer goes only into the history."""
        with self._database.writing() as db:
            db.execute(
                "UPDATE cells SET reply_json = ?, answered = ?, read_whole = 0"
                f" WHERE id = ? AND {UNPROTECTED}",
                (json.dumps(reply.to_json()), time.time(), row.id),
            )
            log(db, [row.id], reply.model, "answered", reply.text.strip())

    def _cells_by_job(
        self, db: sqlite3.Connection, review: str, condition: str
    ) -> dict[object, int]:
        """The cells that can be asked, by their question and the files that it is asked of."""
        texts: dict[int | None, object]
        texts = {a.id: ((a.name, a.content_hash),) for a in self.attachments(review)}
        texts[None] = frozenset(texts.values())
        asks = [column.asks for column in self.cells.columns(review)]
        cells = db.execute(
            "SELECT id, attachment, place FROM cells"
            f" WHERE review = ? AND failure IS NULL AND {condition}",
            (review,),
        )
        return {(texts[attachment], asks[place]): cell for cell, attachment, place in cells}

    def _set_of(self, review: str) -> str:
        return str(self.cells.stored(review)["document_set"])

    def _reviews(self, condition: str, *arguments: str) -> list[Review]:
        count = "SELECT count(*) FROM cells WHERE review = r.id"
        with self._database.reading() as db:
            rows = db.execute(
                f"SELECT id, title, each_file, created, columns_json, ({count}),"
                f" ({count} AND {WAITING}) FROM reviews r {condition} ORDER BY created DESC",
                arguments,
            ).fetchall()
        return [
            Review(
                *(key, title, bool(each), created, total - waiting, total),
                [column.question for column in decode_columns(columns)],
            )
            for key, title, each, created, columns, total, waiting in rows
        ]


def usual_title(files: Sequence[Attachment | Document | Failure]) -> str:
    """The title of a review that nobody has named."""
    return files[0].name + (f" and {len(files) - 1:,} more" if files[1:] else "")


def recipe_of(
    questions: Sequence[Question], batch: Batch | Sequence[Attachment], each: bool, *terms: object
) -> str:
    """Stands for a whole job. `terms` are whatever else shapes its answers, such as the model.

    A better reader or another prompt makes it a new job, so that an upgrade brings new answers.
    """
    asked = [c.question if c == Column(c.question) else c.to_json() for c in columns_of(questions)]
    read: Sequence[Document | Attachment]
    if isinstance(batch, Batch):
        read, failures = batch.documents, [(f.name, f.reason) for f in batch.failures]
    else:
        read = [attachment for attachment in batch if not attachment.failure]
        failures = [(a.name, a.failure) for a in batch if a.failure]
    files = [(d.name, d.digest, d.unread, d.reader_version) for d in read]
    return _hashed([asked, files, failures, each, prompt.VERSION, terms])


def terms_of(*terms: object) -> str:
    """Stands for whatever shapes an answer, apart from its question and its files."""
    return _hashed([prompt.VERSION, terms])


def _hashed(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _cells(
    columns: Sequence[Column], attachments: Sequence[Attachment], each: bool
) -> dict[tuple[int | None, int | None], tuple[str, str | None]]:
    """Each cell's question and why it cannot be asked, by its file, if it has one, and column."""
    questions = list(enumerate(column.question for column in columns))
    if each:
        return {(a.id, n): (question, a.failure) for a in attachments for n, question in questions}
    failure = None if any(not a.failure for a in attachments) else "No document could be read."
    return {
        **{(None, n): (question, failure) for n, question in questions},
        **{(a.id, None): ("", a.failure) for a in attachments if a.failure},
    }
