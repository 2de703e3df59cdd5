"""Stored chats. Rewinding, editing and switching only move a chat's head; no turn is deleted."""

import contextlib
import dataclasses
import json
import secrets
import sqlite3
import time
import zlib
from array import array
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from earmark.answer.reply import Reply, Source
from earmark.errors import EarmarkError
from earmark.storage.chat_search import LISTED, chats_holding
from earmark.storage.database import Database
from earmark.storage.document_sets import DocumentSets
from earmark.storage.notes import StoredNotes
from earmark.storage.tree import Chat, Summary, Turn

_TURN_COLUMNS = ", ".join(field.name for field in dataclasses.fields(Turn))
_TITLE_LENGTH = 60


class NotStored(EarmarkError):
    """There is no chat, review, matter or document of that id or name."""


class Store:
    """Safe to use from several threads and processes. With no path, nothing touches the disk."""

    def __init__(self, path: Path | None) -> None:
        self.database = Database(path)
        self.document_sets = DocumentSets(self.database)
        self.notes = StoredNotes(self.database)
        self._untitled = "New chat" if path else "Temporary chat"

    @property
    def temporary(self) -> bool:
        return self.database.path is None

    def close(self) -> None:
        self.database.close()

    def create(
        self, *, system: str | None = None, grounding: str | None = None, matter: str | None = None
    ) -> str:
        chat, now = secrets.token_hex(6), time.time()
        with self.database.writing() as db:
            db.execute(
                "INSERT INTO chats (id, system, grounding, created, updated, document_set)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (chat, system, grounding, now, now, self.document_sets.create(matter)),
            )
        return chat

    def holds(self, chat: str) -> bool:
        """True until the chat is erased, even while it is hidden."""
        with self.database.reading() as db:
            return db.execute("SELECT 1 FROM chats WHERE id = ?", (chat,)).fetchone() is not None

    def chat(self, chat: str) -> Chat:
        with self.database.reading() as db:
            return self._snapshot(db, _row(db, chat))

    def chats_with(self, document_set: str) -> list[Chat]:
        """The chats that point to a set, even while they are hidden."""
        with self.database.reading() as db:
            rows = db.execute("SELECT * FROM chats WHERE document_set = ?", (document_set,))
            return [self._snapshot(db, row) for row in rows.fetchall()]

    def turns_with(self, document_set: str, only: int | None = None) -> Iterator[Turn]:
        """The turns of those chats, each loaded when it is asked for."""
        with self.database.reading() as db:
            query = "SELECT t.id FROM turns t JOIN chats c ON c.id = chat WHERE document_set = ?"
            turns = db.execute(f"{query} AND t.id = coalesce(?, t.id)", (document_set, only))
            for (turn,) in turns.fetchall():
                query = f"SELECT {_TURN_COLUMNS} FROM turns WHERE id = ?"
                yield Turn(*db.execute(query, (turn,)).fetchone())

    def summaries(
        self, search: str = "", *, limit: int | None = None, matter: str | None = None
    ) -> list[Summary]:
        """Newest first. With `search`, the chats whose title, files or turns hold each word."""
        chats, found = "chats c", []
        with self.database.reading() as db:
            if words := search.replace("\0", " ").split():
                chats = "json_each(?) CROSS JOIN chats c ON c.id = value"
                found = [json.dumps(chats_holding(db, words, limit))]
            rows = db.execute(
                "SELECT c.id, coalesce(nullif(title, ''),"
                "  (SELECT name FROM attachments WHERE document_set = c.document_set"
                "   AND s.matter IS NULL ORDER BY id LIMIT 1), ?),"
                " coalesce((SELECT number FROM turns WHERE id = c.head), 0), updated,"
                " (SELECT name FROM matters WHERE id = s.matter)"
                f" FROM {chats} CROSS JOIN document_sets s ON s.id = c.document_set"
                f" WHERE {LISTED} AND (? IS NULL OR s.matter = ?) ORDER BY updated DESC LIMIT ?",
                (self._untitled, *found, matter, matter, limit or -1),
            )
            return [Summary(*row) for row in rows]

    def rename(self, chat: str, title: str) -> None:
        if not title.strip():
            raise EarmarkError("A chat's title cannot be empty.")
        self._set(chat, title=" ".join(title.split()))

    def set_draft(self, chat: str, draft: str, *, durable: bool = False) -> None:
        """A chat that has been erased meanwhile has no use for it."""
        with self.database.writing(durable=durable) as db:
            _update(db, "chats", chat, {"draft": draft})

    def set_system(self, chat: str, system: str | None) -> None:
        self._set(chat, system=system)

    def set_grounding(self, chat: str, grounding: str | None) -> None:
        self._set(chat, grounding=grounding)

    def delete(self, chat: str) -> None:
        """Hide a chat until it is brought back by `undelete`, or erased."""
        self._set(chat, deleted=time.time())

    def undelete(self, chat: str) -> None:
        with self.database.writing() as db:
            if not db.execute("UPDATE chats SET deleted = NULL WHERE id = ?", (chat,)).rowcount:
                raise EarmarkError("That chat has already been erased.")

    def deleted(self, *, before: float) -> list[str]:
        with self.database.reading() as db:
            return [
                row[0] for row in db.execute("SELECT id FROM chats WHERE deleted < ?", (before,))
            ]

    def erase(self, chat: str) -> None:
        """Take the chat's rows away. `erase.sweep` removes the copies that are left."""
        with self.database.writing() as db:
            row = db.execute("SELECT * FROM chats WHERE id = ?", (chat,)).fetchone()
            if row is None:
                return
            query = "SELECT 1 FROM attachments WHERE document_set = ? AND origin IS NULL"
            has_files = db.execute(query, (row["document_set"],)).fetchone()
            db.execute("DELETE FROM chats WHERE id = ?", (chat,))
            self.document_sets.erase_if_unused(row["document_set"])
            if row["title"] or row["draft"] or row["system"] or has_files:
                self.note_unswept(chat)

    def note_unswept(self, deleted: str | None = None) -> None:
        """For the transaction that deletes text, so that no crash lets its copies be forgotten.

        `deleted` is the id or the name by which the user asked for the deletion.
        """
        with self.database.writing() as db:
            db.execute("INSERT INTO unswept DEFAULT VALUES")
            if deleted is not None:
                db.execute("INSERT OR IGNORE INTO unswept VALUES (?)", (_mark(deleted),))

    def is_unswept(self, deleted: str) -> bool:
        with self.database.reading() as db:
            query = "SELECT 1 FROM unswept WHERE id = ?"
            return db.execute(query, (_mark(deleted),)).fetchone() is not None

    def last_unswept(self) -> int | None:
        with self.database.reading() as db:
            last: int | None = db.execute("SELECT max(id) FROM unswept").fetchone()[0]
            return last

    def note_swept(self, last: int) -> None:
        with self.database.writing() as db:
            db.execute("DELETE FROM unswept WHERE id <= ?", (last,))

    def rewind(self, chat: str, to: int) -> None:
        """Keep the first `to` turns as the current branch."""
        with self.database.writing():
            branch = self.chat(chat).branch
            if not isinstance(to, int) or not 0 <= to <= len(branch):
                raise EarmarkError(
                    f"Cannot rewind to turn {to}: choose from 0 to {len(branch)}, "
                    "the number of turns in this branch."
                )
            self._move_head(chat, branch[to - 1].id if to else None)

    def switch(self, chat: str, turn: int | None) -> None:
        """Show the branch through `turn`, to its end. Given the head, this undoes a rewind."""
        with self.database.writing():
            self._move_head(chat, self.chat(chat).latest_leaf(turn))

    def remove_turn(self, chat: str, number: int) -> None:
        """Go on in a new branch that lacks this turn, counted from 1. The old branch is kept."""
        with self.database.writing() as db:
            branch = self.chat(chat).branch
            if not isinstance(number, int) or not 1 <= number <= len(branch):
                raise EarmarkError(f"There is no turn {number}: this branch has {len(branch)}.")
            head = branch[number - 1].parent
            kept = (
                "chat, question, text, thinking, finish, error, withdrawn, tokenizer,"
                " packed_tokens, excerpts_json, reply_json, created"
            )
            for turn in branch[number:]:
                head = db.execute(
                    f"INSERT INTO turns (parent, number, dropped, {kept})"
                    f" SELECT ?, number - 1, dropped - (dropped >= ?), {kept}"
                    " FROM turns WHERE id = ?",
                    (head, number, turn.id),
                ).lastrowid
            self._move_head(chat, head)

    def add_turn(self, chat: str, parent: int | None, question: str) -> int:
        """Commit a question as the end of the current branch."""
        with self.database.writing(durable=True) as db:
            title, now = _row(db, chat)["title"] or _title(question), time.time()
            turn = db.execute(
                "INSERT INTO turns (chat, parent, number, question, created)"
                " VALUES (?, ?, coalesce((SELECT number FROM turns WHERE id = ?), 0) + 1, ?, ?)",
                (chat, parent, parent, question, now),
            ).lastrowid
            assert turn is not None
            self._set(chat, title=title, updated=now)
            self._move_head(chat, turn)
        return turn

    def begin_reply(
        self, turn: int, tokenizer: str, dropped: int, passages: Sequence[Source]
    ) -> None:
        self._set_turn(turn, tokenizer=tokenizer, dropped=dropped, excerpts_json=_json(passages))

    def grow_reply(self, turn: int, text: str, thinking: str, tokens: Sequence[int]) -> None:
        self._set_turn(
            turn, text=text, thinking=thinking, packed_tokens=array("i", tokens).tobytes()
        )

    def finish_reply(self, turn: int, reply: Reply, error: str | None = None) -> None:
        details = {k: v for k, v in reply.to_json().items() if k not in ("text", "thinking")}
        self._set_turn(turn, finish=reply.finish, error=error, reply_json=json.dumps(details))

    def withdraw(self, turn: Turn, *documents: str) -> None:
        """Mark a turn that drew on removed documents, and delete the passages that it kept."""
        with self.database.writing():
            passages = [passage for passage in turn.passages if passage.document not in documents]
            self._set_turn(turn.id, withdrawn=documents[0], excerpts_json=_json(passages))
            if reply := turn.reply:
                sources = [source for source in reply.sources if source.document not in documents]
                reply = dataclasses.replace(reply, sources=sources, passages=passages, citations=[])
                self.finish_reply(turn.id, dataclasses.replace(reply, items=[]), turn.error)

    def outdate(self, turn: Turn, document: str) -> None:
        """Mark a turn whose document has changed or gone. It still shows what it cited."""
        self._set_turn(turn.id, withdrawn=document)

    def rename_documents(self, turn: Turn, names: Mapping[str, str]) -> None:
        """So that a turn's sources still lead to their documents."""

        def renamed(fields: dict[str, Any]) -> dict[str, Any]:
            old = (key for key in ("document", "name") if fields.get(key) in names)
            return fields | {key: names[fields[key]] for key in old}

        stored = {"excerpts_json": turn.excerpts_json, "reply_json": turn.reply_json}
        with contextlib.suppress(ValueError):  # a damaged turn says so when it is shown
            values = {
                k: json.loads(text, object_hook=renamed) for k, text in stored.items() if text
            }
            self._set_turn(turn.id, **{key: json.dumps(value) for key, value in values.items()})

    def _snapshot(self, db: sqlite3.Connection, row: sqlite3.Row) -> Chat:
        rows = db.execute(f"SELECT {_TURN_COLUMNS} FROM turns WHERE chat = ?", (row["id"],))
        turns = {turn["id"]: Turn(*turn) for turn in rows}
        attachments = self.document_sets.attachments(row["document_set"])
        matter = self.document_sets.matter_of(row["document_set"])
        return Chat(
            row["id"],
            row["title"] or (attachments[0].name if attachments and not matter else self._untitled),
            row["system"],
            row["grounding"],
            row["draft"],
            row["head"],
            turns,
            row["document_set"],
            attachments,
            matter,
        )

    def _move_head(self, chat: str, turn: int | None) -> None:
        with self.database.writing() as db:
            self._set(chat, head=turn)
            db.execute(
                "UPDATE turns SET visited = (SELECT max(visited) + 1 FROM turns WHERE chat = ?)"
                " WHERE id = ?",
                (chat, turn),
            )

    def _set(self, chat: str, **columns: Any) -> None:
        with self.database.writing() as db:
            _row(db, chat)
            _update(db, "chats", chat, columns)

    def _set_turn(self, turn: int, **columns: Any) -> None:
        with self.database.writing() as db:
            _update(db, "turns", turn, columns)


def _row(db: sqlite3.Connection, chat: str) -> sqlite3.Row:
    query = "SELECT * FROM chats WHERE id = ? AND deleted IS NULL"
    row: sqlite3.Row | None = db.execute(query, (chat,)).fetchone()
    if row is None:
        raise NotStored(f"There is no chat {chat}. `earmark chats list` shows the stored ones.")
    return row


def _update(db: sqlite3.Connection, table: str, key: str | int, columns: dict[str, Any]) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    db.execute(f"UPDATE {table} SET {assignments} WHERE id = ?", (*columns.values(), key))


def _mark(deleted: str) -> int:
    """A row of `unswept` below zero. It tells a name from a mistyped one, and gives none away."""
    name = " ".join(deleted.casefold().split()).encode(errors="replace")
    return -1 - zlib.crc32(name) % 2**16


def _json(sources: Sequence[Source]) -> str:
    return json.dumps([dataclasses.asdict(source) for source in sources], ensure_ascii=False)


def _title(question: str) -> str:
    words = " ".join(question.split())
    return words if len(words) <= _TITLE_LENGTH else words[: _TITLE_LENGTH - 1].rstrip() + "…"
