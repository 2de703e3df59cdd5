"""Sets of documents. A chat or a review points to one.

A set has attachments, each a file's name and place with the text that was read from it. Sets that
have the same text share one copy. A set also holds the blocks of the saved cache that were made
from its text, so that deleting the text can delete them.

A matter has a set too. The sets of its chats and reviews hold copies of its attachments.
"""

import functools
import hashlib
import json
import os
import secrets
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from earmark.answer.request import DocumentRef, unique_name
from earmark.documents.document import READER_VERSION, Document, Failure, Page
from earmark.errors import EarmarkError
from earmark.storage.database import Database
from earmark.storage.decoding import decode

CONTENT = "document, failure, locked, size, modified_ns, reader_tried"
"""The columns of an attachment that say what was read from its file."""


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """What is known of a stored text without loading it."""

    characters: int = 0
    pages: int = 0
    """0 where the format has none."""
    ocr_pages: int = 0
    unread: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    reader_version: int = 1


@dataclass(frozen=True)
class Attachment(Receipt):
    """A document of a set, without its text. One that could not be read has a `failure`."""

    id: int
    name: str
    path: Path
    failure: str | None = None
    locked: bool = False
    document: int | None = None
    digest: str = ""
    content_hash: str = ""
    """Stands for the stored text, in any database."""
    stamp: tuple[int, int] | None = None
    reader_tried: int = READER_VERSION
    """The newest reader that has been given the file, whether or not its text was kept."""
    origin: int | None = None
    """The attachment of a matter that this one is a copy of."""
    trouble: str | None = None
    """Why a matter could not read the file again, and kept this text."""


@dataclass(frozen=True)
class _Names:
    """The names in a set, apart from one attachment's own. A large set is not loaded for them."""

    db: sqlite3.Connection
    document_set: str
    apart_from: int = 0

    def __contains__(self, name: object) -> bool:
        query = "SELECT 1 FROM attachments WHERE document_set = ? AND name = ? AND id != ?"
        return bool(self.db.execute(query, (self.document_set, name, self.apart_from)).fetchone())


class DocumentSets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, matter: str | None = None) -> str:
        document_set = secrets.token_hex(6)
        with self._database.writing() as db:
            if matter:
                self._require(matter)
            query = "INSERT INTO document_sets (id, matter) VALUES (?, ?)"
            db.execute(query, (document_set, matter))
        return document_set

    def matter_of(self, document_set: str) -> str | None:
        with self._database.reading() as db:
            query = "SELECT matter FROM document_sets WHERE id = ?"
            row = db.execute(query, (document_set,)).fetchone()
            return row[0] if row else None

    def instructed(self, document_set: str, system: str) -> str:
        """A system prompt, followed by the instructions of the set's matter."""
        with self._database.reading() as db:
            query = "SELECT instructions FROM matters WHERE id = ?"
            row = db.execute(query, (self.matter_of(document_set),)).fetchone()
        return f"{system}\n\n{row[0]}".lstrip() if row and row[0] else system

    def unavailable(self, matter: str | None) -> dict[Path, str]:
        """The folders and files of a matter that its last sync could not look at, with why."""
        with self._database.reading() as db:
            rows = db.execute("SELECT path, reason FROM unavailable WHERE matter = ?", (matter,))
            return {Path(os.fsdecode(path)): reason for path, reason in rows}

    def exists(self, document_set: str) -> bool:
        with self._database.reading() as db:
            query = "SELECT 1 FROM document_sets WHERE id = ?"
            return db.execute(query, (document_set,)).fetchone() is not None

    def erase_if_unused(self, document_set: str) -> None:
        with self._database.writing() as db:
            db.execute(
                "DELETE FROM document_sets WHERE id = ?1"
                " AND NOT EXISTS (SELECT 1 FROM chats WHERE document_set = ?1)"
                " AND NOT EXISTS (SELECT 1 FROM reviews WHERE document_set = ?1)",
                (document_set,),
            )

    def attachments(self, document_set: str) -> tuple[Attachment, ...]:
        return self._attachments("document_set = ?", document_set)

    def attachment(self, attachment: int) -> Attachment | None:
        return next(iter(self._attachments("a.id = ?", attachment)), None)

    def at(self, document_set: str, path: Path) -> Attachment | None:
        found = self._attachments("document_set = ? AND path = ?", document_set, os.fsencode(path))
        return next(iter(found), None)

    def removed(self, attachments: Sequence[Attachment]) -> list[Attachment]:
        """Those that are no longer stored."""
        query = "SELECT key FROM json_each(?) WHERE value NOT IN (SELECT id FROM attachments)"
        with self._database.reading() as db:
            rows = db.execute(query, (json.dumps([each.id for each in attachments]),))
            return [attachments[place] for (place,) in rows]

    def references(self, attachments: Iterable[Attachment]) -> tuple[DocumentRef, ...]:
        """The attachments as the pipeline takes them."""
        return tuple(
            DocumentRef(
                a.id,
                a.name,
                functools.partial(self.document, a),
                a.content_hash,
                a.characters,
                a.pages,
                a.unread,
                a.failure,
                functools.partial(self._has_text, a),
            )
            for a in attachments
        )

    def add(self, document_set: str, outcomes: Iterable[Document | Failure]) -> list[int]:
        """Each file gets a name that no other in the set has. Gives their ids."""
        with self._database.writing() as db:
            self._require(document_set)
            ids = []
            for outcome in outcomes:
                name = unique_name(outcome.name, _Names(db, document_set))
                added = db.execute(
                    "INSERT INTO attachments (document_set, name, path) VALUES (?, ?, ?)",
                    (document_set, name, os.fsencode(outcome.path)),
                )
                assert added.lastrowid
                self.replace(added.lastrowid, outcome)
                ids.append(added.lastrowid)
        return ids

    def copy(self, document_set: str, originals: Iterable[int]) -> list[int]:
        """Give a set these attachments of its matter. The text is shared, and is not loaded.

        Where the set has the file already, that attachment becomes the copy. Gives those originals.
        """
        adopted = []
        with self._database.writing() as db:
            rows = db.execute(
                "SELECT a.id, name, a.path FROM json_each(?)"
                " CROSS JOIN attachments a ON a.id = value WHERE document_set = ? ORDER BY a.id",
                (json.dumps([*set(originals)]), self.matter_of(document_set)),
            )
            for original, name, path in rows.fetchall():
                query = "UPDATE attachments SET origin = ? WHERE document_set = ? AND path = ?"
                if db.execute(query, (original, document_set, path)).rowcount:
                    adopted.append(original)
                    continue
                db.execute(
                    f"INSERT INTO attachments (document_set, name, origin, path, {CONTENT})"
                    f" SELECT ?, ?, id, path, {CONTENT} FROM attachments WHERE id = ?",
                    (document_set, unique_name(name, _Names(db, document_set)), original),
                )
        return adopted

    def move(self, document_set: str, attachment: int, name: str, path: Path) -> str:
        """For a file that has been renamed. Gives the name that it has in the set from now on."""
        with self._database.writing() as db:
            name = unique_name(name, _Names(db, document_set, attachment))
            query = "UPDATE attachments SET name = ?, path = ? WHERE id = ?"
            db.execute(query, (name, os.fsencode(path), attachment))
        return name

    def replace(self, attachment: int, outcome: Document | Failure) -> None:
        """Give an attachment what has now been read from its file. Its name and place stay."""
        with self._database.writing() as db:
            content: tuple[object, ...]
            if isinstance(outcome, Failure):
                content = (None, outcome.reason, outcome.locked, None, None, READER_VERSION)
            else:
                stamp = outcome.stamp or (None, None)
                content = (keep_text(db, outcome), None, False, *stamp, outcome.reader_version)
            db.execute(
                f"UPDATE attachments SET ({CONTENT}) = (?, ?, ?, ?, ?, ?) WHERE id = ?",
                (*content, attachment),
            )

    def note_reader_tried(self, attachment: Attachment) -> None:
        with self._database.writing() as db:
            query = "UPDATE attachments SET reader_tried = ? WHERE id = ?"
            db.execute(query, (READER_VERSION, attachment.id))

    def remove(self, attachment: Attachment) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM attachments WHERE id = ?", (attachment.id,))

    def document(self, attachment: Attachment, only: slice = slice(None)) -> Document:
        """The text as it was read, wherever the file has gone since. `only` chooses pages."""
        with self._database.reading() as db:
            query = "SELECT pages_json FROM documents WHERE id = ?"
            row = db.execute(query, (attachment.document,)).fetchone()
        if row is None:
            raise EarmarkError(f"There is no text for {attachment.name}.")
        # One page a line: decoding a long document in one call would hold the GIL throughout.
        pages = tuple(decode(line, Page) for line in row[0].split("\n")[only])
        a = attachment
        return Document(
            a.name, a.path, a.digest, pages, a.warnings, a.unread, a.reader_version, a.stamp
        )

    def drop_unused_texts(self) -> None:
        with self._database.writing() as db:
            used = "SELECT coalesce(document, 0) FROM attachments"
            db.execute(f"DELETE FROM documents WHERE id NOT IN ({used})")

    def content_hashes(self) -> set[str]:
        with self._database.reading() as db:
            return {row[0] for row in db.execute("SELECT content_hash FROM documents")}

    def hold_blocks(self, document_set: str, blocks: Iterable[tuple[str, int]]) -> None:
        """Note each block's name, and the id of the last attachment that it may depend on."""
        with self._database.writing() as db:
            self._require(document_set)
            db.executemany(
                "INSERT OR IGNORE INTO held_blocks VALUES (?, ?, ?)",
                ((document_set, name, reach) for name, reach in blocks),
            )

    def release_blocks(self, document_set: str, attachment: Attachment) -> None:
        """Let go of the set's blocks that may depend on this attachment."""
        with self._database.writing() as db:
            query = "DELETE FROM held_blocks WHERE document_set = ? AND reach >= ?"
            db.execute(query, (document_set, attachment.id))

    def holds_block(self, name: str) -> bool:
        with self._database.reading() as db:
            query = "SELECT 1 FROM held_blocks WHERE block = ?"
            return db.execute(query, (name,)).fetchone() is not None

    def _has_text(self, attachment: Attachment) -> bool:
        with self._database.reading() as db:
            query = "SELECT 1 FROM documents WHERE content_hash = ?"
            return db.execute(query, (attachment.content_hash,)).fetchone() is not None

    def _require(self, document_set: str) -> None:
        if not self.exists(document_set):
            raise EarmarkError("This chat, review or matter was deleted while it was in use.")

    def _attachments(self, condition: str, *arguments: object) -> tuple[Attachment, ...]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT a.*, digest, content_hash, receipt_json FROM attachments a"
                f" LEFT JOIN documents d ON d.id = a.document WHERE {condition} ORDER BY a.id",
                arguments,
            )
            return tuple(_attachment(row) for row in rows)


def content_hash(document: Document) -> str:
    return _serialised(document)[0]


def _serialised(document: Document) -> tuple[str, str, str]:
    """The content hash, the receipt and the pages."""
    pages = "\n".join(
        json.dumps(msgspec.to_builtins(page), ensure_ascii=False) for page in document.pages
    )
    receipt = Receipt(
        characters=len(document.text),
        pages=sum(page.number is not None for page in document.pages),
        ocr_pages=sum(page.ocr for page in document.pages),
        unread=document.unread,
        warnings=document.warnings,
        reader_version=document.reader_version,
    )
    facts = json.dumps(vars(receipt))
    return hashlib.sha256((document.digest + facts + pages).encode()).hexdigest(), facts, pages


def keep_text(db: sqlite3.Connection, document: Document) -> int:
    key, receipt, pages = _serialised(document)
    db.execute(
        "INSERT OR IGNORE INTO documents (content_hash, digest, receipt_json, pages_json)"
        " VALUES (?, ?, ?, ?)",
        (key, document.digest, receipt, pages),
    )
    return int(db.execute("SELECT id FROM documents WHERE content_hash = ?", (key,)).fetchone()[0])


def _attachment(row: sqlite3.Row) -> Attachment:
    return Attachment(
        id=row["id"],
        name=row["name"],
        path=Path(os.fsdecode(row["path"])),
        failure=row["failure"],
        locked=bool(row["locked"]),
        document=row["document"],
        digest=row["digest"] or "",
        content_hash=row["content_hash"] or "",
        stamp=None if row["size"] is None else (row["size"], row["modified_ns"]),
        reader_tried=row["reader_tried"],
        origin=row["origin"],
        trouble=row["trouble"],
        **vars(decode(row["receipt_json"] or "{}", Receipt)),
    )
