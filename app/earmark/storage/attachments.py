"""The stored text of each chat's documents, and the saved cache blocks that depend on it."""

import dataclasses
import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from earmark.documents.document import Document, Failure, Page, Passage
from earmark.errors import EarmarkError
from earmark.storage.database import Database
from earmark.storage.tree import Attachment, stored_json


class Attachments:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, chat: str) -> tuple[Attachment, ...]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT a.*, digest, content_hash, receipt_json FROM attachments a"
                " LEFT JOIN documents d ON d.id = a.document WHERE chat = ? ORDER BY a.id",
                (chat,),
            )
            return tuple(_attachment(row) for row in rows)

    def add(self, chat: str, outcome: Document | Failure, *, replacing: int | None = None) -> None:
        """Attach a file under a name of its own, or give an attachment its new content."""
        failure = outcome if isinstance(outcome, Failure) else None
        with self._database.writing() as db:
            document = _keep(db, outcome) if isinstance(outcome, Document) else None
            content = (document, failure and failure.reason, bool(failure and failure.locked))
            if replacing is not None:
                db.execute(
                    "UPDATE attachments SET document = ?, failure = ?, locked = ? WHERE id = ?",
                    (*content, replacing),
                )
                return
            name, copy = outcome.name, 1
            taken = "SELECT 1 FROM attachments WHERE chat = ? AND name = ?"
            while db.execute(taken, (chat, name)).fetchone():
                copy += 1
                name = f"{outcome.name} ({copy})"
            db.execute(
                "INSERT INTO attachments (chat, name, path, document, failure, locked)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (chat, name, os.fsencode(outcome.path), *content),
            )

    def remove(self, attachment: Attachment) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM attachments WHERE id = ?", (attachment.id,))

    def document(self, attachment: Attachment) -> Document:
        """The text as it was read, wherever the file has gone since."""
        with self._database.reading() as db:
            query = "SELECT pages_json FROM documents WHERE id = ?"
            row = db.execute(query, (attachment.document,)).fetchone()
        if row is None:
            raise EarmarkError(f"There is no text for {attachment.name}.")
        # One page a line: decoding a long document in one call would hold the GIL throughout.
        pages = tuple(_page(stored_json(line)) for line in row[0].split("\n"))
        a = attachment
        return Document(a.name, a.path, a.digest, pages, a.warnings, a.unread)

    def drop_unused(self) -> None:
        """Delete the texts that no chat has any more."""
        with self._database.writing() as db:
            used = "SELECT coalesce(document, 0) FROM attachments"
            db.execute(f"DELETE FROM documents WHERE id NOT IN ({used})")

    def content_hashes(self) -> set[str]:
        with self._database.reading() as db:
            return {row[0] for row in db.execute("SELECT content_hash FROM documents")}

    def hold_blocks(self, chat: str, blocks: Iterable[tuple[str, int]]) -> None:
        """Note each block's name, and the id of the last attachment that it may depend on."""
        with self._database.writing() as db:
            if not db.execute("SELECT 1 FROM chats WHERE id = ?", (chat,)).fetchone():
                raise EarmarkError("This chat was deleted while it was in use.")
            db.executemany(
                "INSERT OR IGNORE INTO held_blocks VALUES (?, ?, ?)",
                ((chat, name, reach) for name, reach in blocks),
            )

    def release_blocks(self, chat: str, attachment: Attachment) -> None:
        """Let go of the chat's blocks that may depend on this attachment."""
        with self._database.writing() as db:
            query = "DELETE FROM held_blocks WHERE chat = ? AND reach >= ?"
            db.execute(query, (chat, attachment.id))

    def holds_block(self, name: str) -> bool:
        with self._database.reading() as db:
            query = "SELECT 1 FROM held_blocks WHERE block = ?"
            return db.execute(query, (name,)).fetchone() is not None


def _keep(db: sqlite3.Connection, document: Document) -> int:
    pages = "\n".join(json.dumps(dataclasses.asdict(p), ensure_ascii=False) for p in document.pages)
    receipt = json.dumps(
        {
            "characters": len(document.text),
            "pages": sum(page.number is not None for page in document.pages),
            "ocr_pages": sum(page.ocr for page in document.pages),
            "unread": document.unread,
            "warnings": document.warnings,
        }
    )
    content_hash = hashlib.sha256((document.digest + receipt + pages).encode()).hexdigest()
    db.execute(
        "INSERT OR IGNORE INTO documents (content_hash, digest, receipt_json, pages_json)"
        " VALUES (?, ?, ?, ?)",
        (content_hash, document.digest, receipt, pages),
    )
    return int(
        db.execute("SELECT id FROM documents WHERE content_hash = ?", (content_hash,)).fetchone()[0]
    )


def _attachment(row: sqlite3.Row) -> Attachment:
    receipt = stored_json(row["receipt_json"] or "{}")
    receipt |= {key: tuple(receipt.get(key, ())) for key in ("unread", "warnings")}
    return Attachment(
        id=row["id"],
        name=row["name"],
        path=Path(os.fsdecode(row["path"])),
        failure=row["failure"],
        locked=bool(row["locked"]),
        document=row["document"],
        digest=row["digest"] or "",
        content_hash=row["content_hash"] or "",
        **receipt,
    )


def _page(fields: dict[str, Any]) -> Page:
    passages = tuple(
        Passage(p["start"], p["end"], p["section"], tuple(map(tuple, p["boxes"])))
        for p in fields["passages"]
    )
    return Page(fields["number"], fields["text"], fields["ocr"], passages)
