"""Reads a review's cells, and stores what people do to them. None of it needs the model."""

import getpass
import json
import sqlite3
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from earmark.errors import EarmarkError
from earmark.review.columns import Column, column_of
from earmark.review.rows import Row, row_of, unit_of
from earmark.review.values import read_value, show_value
from earmark.storage.attach import changed_originals
from earmark.storage.decoding import decode
from earmark.storage.store import NotStored, Store

WAITING = "cells.failure IS NULL AND reply_json IS NULL AND edit IS NULL"
"""The index `cells_waiting` has the same condition, and is used only while the two agree."""
UNPROTECTED = "edit IS NULL AND checked IS NULL"
_NO_COLUMN = Column("")
_AMONG = "cells.id IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Change:
    """An entry in a cell's history. `who` is a person or a model, and None where unrecorded."""

    at: float | None
    who: str | None
    action: str
    text: str


class Cells:
    """Safe on any thread. `by` names a person, and is by default whoever is logged in."""

    def __init__(self, store: Store) -> None:
        self._database, self._sets = store.database, store.document_sets

    def columns(self, review: str) -> list[Column]:
        return decode_columns(self.stored(review)["columns_json"])

    def stored(self, review: str) -> sqlite3.Row:
        """The review's own record."""
        with self._database.reading() as db:
            query = "SELECT * FROM reviews WHERE id = ?"
            found: sqlite3.Row | None = db.execute(query, (review,)).fetchone()
        if found is None:
            raise missing(review)
        return found

    def rows(self, review: str) -> list[Row]:
        """File by file, and for each in the order of the questions."""
        self.stored(review)
        return self._rows("review = ?", review)

    def some(self, rows: Iterable[int]) -> list[Row]:
        """Those of one review's rows that still exist."""
        return self._rows(_AMONG, json.dumps(list(rows)))

    def row(self, row: int) -> Row:
        if found := self.some([row]):
            return found[0]
        raise EarmarkError("That cell, or its review, has been deleted.")

    def history(self, row: int) -> list[Change]:
        """Oldest first."""
        with self._database.reading() as db:
            query = "SELECT at, who, action, text FROM cell_history WHERE cell = ? ORDER BY id"
            return [Change(*entry) for entry in db.execute(query, (row,))]

    def correct(self, row: int, answer: str, *, by: str | None = None) -> Row:
        """Put a person's answer in a cell, which also checks it. No words mean "not found"."""
        with self._database.writing() as db:
            old, by = self.row(row), by or logged_in()
            value = unit = None
            if (wanted := old.column.answer_type) and answer.strip():
                read = read_value(answer, wanted)
                value, answer = read.value, read.text
                if wanted.kind == "number":  # a bare number is in the unit of the one it replaces
                    unit = unit_of(read.unit or old.unit, old.column)
                    answer = show_value(value, unit, wanted.kind)
            db.execute(
                "UPDATE cells SET edit = ?1, edit_value = ?2, edit_unit = ?3, edited_by = ?4,"
                " checked_by = ?4, checked = ?5 WHERE id = ?6",
                (answer, value, unit, by, time.time(), row),
            )
            # The model's answer was to an earlier text, so it must not return if this is undone.
            query = "UPDATE cells SET reply_json = NULL, stale = 0 WHERE id = ? AND stale"
            db.execute(query, (row,))
            log(db, [row], by, "corrected", answer.strip() or "Not found")
        return self.row(row)

    def undo_correction(self, row: int, *, by: str | None = None) -> Row:
        """The model's answer returns, unchecked. The correction stays in the history."""
        with self._database.writing() as db:
            if self.row(row).edited:
                db.execute(
                    "UPDATE cells SET edit = NULL, edit_value = NULL, edit_unit = NULL,"
                    " edited_by = NULL, checked_by = NULL, checked = NULL WHERE id = ?",
                    (row,),
                )
                log(db, [row], by or logged_in(), "undid the correction")
        return self.row(row)

    def check(self, rows: Collection[int], *, by: str | None = None) -> int:
        """Sign off the cells that have an answer and are not checked yet, and count them."""
        by = by or logged_in()
        with self._database.writing() as db:
            condition = "(checked IS NULL OR stale) AND coalesce(reply_json, edit) IS NOT NULL"
            due = _having(db, rows, condition)
            db.execute(
                f"UPDATE cells SET checked_by = ?, checked = ?, stale = 0 WHERE {_AMONG}",
                (by, time.time(), json.dumps(due)),
            )
            log(db, due, by, "checked")
        return len(due)

    def uncheck(self, rows: Collection[int], *, by: str | None = None) -> None:
        with self._database.writing() as db:
            due = _having(db, rows, "checked IS NOT NULL")
            query = f"UPDATE cells SET checked_by = NULL, checked = NULL WHERE {_AMONG}"
            db.execute(query, (json.dumps(due),))
            log(db, due, by or logged_in(), "unchecked")

    def comment(self, row: int, text: str, *, by: str | None = None) -> Row:
        with self._database.writing() as db:
            if self.row(row).comment != (text := text.strip()):
                db.execute("UPDATE cells SET comment = ? WHERE id = ?", (text, row))
                log(db, [row], by or logged_in(), "noted" if text else "removed the note", text)
        return self.row(row)

    def ask_again(self, rows: Collection[int], *, whole: bool = False) -> int:
        """Make cells wait for the next run, and count them. Checked and corrected ones stay.

        With `whole`, the model reads the whole file if it fits, however long that takes.
        """
        with self._database.writing() as db:
            due = _having(db, rows, f"{UNPROTECTED} AND failure IS NULL")
            db.execute(
                "UPDATE cells SET reply_json = NULL, answered = NULL, stale = 0, read_whole = ?"
                f" WHERE {_AMONG}",
                (whole, json.dumps(due)),
            )
        return len(due)

    def _rows(self, condition: str, argument: str) -> list[Row]:
        with self._database.reading() as db:
            cells = db.execute(
                "SELECT cells.*, a.name AS document FROM cells LEFT JOIN attachments a"
                f" ON a.id = attachment WHERE {condition} ORDER BY attachment, place",
                (argument,),
            ).fetchall()
            if not cells:
                return []
            review = self.stored(cells[0]["review"])
            files = {cell["attachment"] for cell in cells}
            if None in files or len(files) > 1:
                attachments = self._sets.attachments(review["document_set"])
            else:
                attachments = tuple(filter(None, map(self._sets.attachment, files)))
        changed: set[int | None] = {attachment.id for attachment in changed_originals(attachments)}
        if changed:
            changed.add(None)  # a cell of all the files together
        columns = dict(enumerate(decode_columns(review["columns_json"])))
        return [
            row_of(
                c, columns.get(c["place"], _NO_COLUMN), file_has_changed=c["attachment"] in changed
            )
            for c in cells
        ]


def encode_columns(columns: Iterable[Column]) -> str:
    return json.dumps([column.to_json() for column in columns], ensure_ascii=False)


def decode_columns(text: str) -> list[Column]:
    """Reviews of format 3 and earlier have bare questions."""
    return [column_of(each) for each in decode(text, list[str | dict[str, object]])]


def log(db: sqlite3.Connection, rows: Iterable[int], who: str, action: str, text: str = "") -> None:
    """A cell that has been deleted meanwhile is passed over."""
    db.execute(
        "INSERT INTO cell_history (cell, at, who, action, text)"
        f" SELECT id, ?, ?, ?, ? FROM cells WHERE {_AMONG}",
        (time.time(), who, action, text, json.dumps(list(rows))),
    )


def logged_in() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # an account with no name, as in some containers
        return "an unnamed user"


def missing(review: str) -> EarmarkError:
    return NotStored(f"There is no review {review}. `earmark reviews list` shows the stored ones.")


def _having(db: sqlite3.Connection, rows: Collection[int], condition: str) -> list[int]:
    query = f"SELECT id FROM cells WHERE {_AMONG} AND {condition}"
    return [row[0] for row in db.execute(query, (json.dumps(list(rows)),))]
