"""The search index: each document's clauses, their terms and vectors, and its figures and dates.

It is derived data, so a file that is damaged or of another format is thrown away. A clause's id
holds its document and its place in that document, so ranking needs no joins.
"""

import contextlib
import itertools
import json
import secrets
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from earmark import fts
from earmark.documents.document import Document
from earmark.errors import EarmarkError
from earmark.lock import sqlcipher
from earmark.lock.access import Access
from earmark.lock.key import Key
from earmark.paths import keep_private, make_private
from earmark.search.clauses import Clause, cut
from earmark.search.words import indexed

T = TypeVar("T")

DOCUMENT_SHIFT = 36
_FORMAT = 4
"""Raise it whenever clauses, terms, vectors or facts would come out differently."""
_WAIT_SECONDS = 20
_COMMIT_SECONDS = 0.2
_ROWS_A_STEP = 200
_TABLES = (
    "TABLE documents (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, clauses INTEGER)",
    "TABLE clauses (id INTEGER PRIMARY KEY, start INTEGER, end INTEGER, heading TEXT, text TEXT)",
    "TABLE vectors (id INTEGER PRIMARY KEY, vector BLOB)",
    "TABLE embedder (fingerprint TEXT)",
    "VIRTUAL TABLE words USING fts5"
    " (terms, detail = none, columnsize = 0, tokenize = \"ascii tokenchars '.'\")",
)
_NEW_TABLES = (
    "TABLE facts (key TEXT UNIQUE, codes BLOB)",
    "TABLE unswept (id INTEGER PRIMARY KEY)",
)
_LACKS_ONLY_NEW_TABLES = 2
"""This format is brought up to date in place, since its vectors may have taken hours."""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_AMONG = "IN (SELECT value FROM json_each(?))"


class Unusable(EarmarkError):
    """The index cannot be read or written where it is."""


class Damaged(Unusable):
    """The index has been deleted for being damaged, and can be built again."""


class _Outdated(sqlite3.DatabaseError):
    pass


@dataclass(frozen=True)
class Entry:
    """A document to search. `key` stands for its content; `load` is called if it is new."""

    key: str
    name: str
    load: Callable[[], Document] = field(compare=False)
    characters: int = 0
    exists: Callable[[], bool] = field(default=lambda: True, compare=False)
    """It is asked while the index is locked for writing, and `keep_only` takes the same lock. So a
    document that another process deletes is either never written, or is there to be dropped."""


class Index:
    """With no path it lives in memory. A file is open only while it is in use."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._memory: sqlite3.Connection | None = None

    def documents(self) -> dict[str, tuple[int, int]]:
        """The id and the number of clauses of each document, by key."""
        with self._open() as db:
            rows = db.execute("SELECT key, id, clauses FROM documents")
            return {key: (number, clauses) for key, number, clauses in rows}

    def state(self) -> tuple[int, ...]:
        """It differs once a document has been added or dropped, or the file has been made again."""
        with self._open() as db:
            if not (made := db.execute("PRAGMA application_id").fetchone()[0]):
                made = 1 + secrets.randbelow(2**31 - 1)
                db.execute(f"PRAGMA application_id = {made}")
            last = "SELECT coalesce(max(id), 0) FROM documents"
            return made, *db.execute(
                f"SELECT ({last}), (SELECT count(*) FROM documents)"
            ).fetchone()

    def add(self, entries: Iterator[Entry], tick: Callable[[], None]) -> int:
        """Index documents for a fifth of a second, and return how many. `tick` may raise."""
        deadline, prepared = time.monotonic() + _COMMIT_SECONDS, []
        for entry in entries:
            prepared.append((entry, list(_ticking(_rows(entry.load()), tick))))
            if time.monotonic() > deadline:
                break
        with self._open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            for entry, rows in prepared:
                if not entry.exists():
                    raise EarmarkError(f"{entry.name} was deleted or changed while it was in use.")
                new = db.execute(
                    "INSERT OR IGNORE INTO documents VALUES (NULL, ?, ?)", (entry.key, len(rows))
                )
                if not new.rowcount or not new.lastrowid:
                    continue  # another process was quicker
                base = new.lastrowid << DOCUMENT_SHIFT
                db.executemany(
                    "INSERT INTO clauses VALUES (?, ?, ?, ?, ?)",
                    ((base + n, c.start, c.end, c.heading, c.text) for n, c, _ in rows),
                )
                db.executemany(
                    "INSERT INTO words (rowid, terms) VALUES (?, ?)",
                    _ticking(((base + n, words) for n, _, words in rows), tick),
                )
        return len(prepared)

    def holding(self, wanted: Iterable[str]) -> dict[str, list[int]]:
        """The clauses that hold each term."""
        query = "SELECT rowid FROM words WHERE words MATCH ?"
        with self._open() as db:
            return {
                term: [row[0] for row in db.execute(query, (_quoted(term),))] for term in wanted
            }

    def holding_all(self, terms: Iterable[str], after: int) -> list[int]:
        """The next few clauses, after the one with this id, that hold every term."""
        query = "SELECT rowid FROM words WHERE words MATCH ? AND rowid > ? ORDER BY rowid LIMIT ?"
        with self._open() as db:
            rows = db.execute(query, (" ".join(map(_quoted, terms)), after, _ROWS_A_STEP))
            return [row[0] for row in rows]

    def clauses(self, ids: Iterable[int]) -> dict[int, Clause]:
        with self._open() as db:
            rows = db.execute(f"SELECT * FROM clauses WHERE id {_AMONG}", (json.dumps([*ids]),))
            return {number: Clause(*fields) for number, *fields in rows}

    def terms(self, ids: Iterable[int]) -> dict[int, list[str]]:
        query = f"SELECT rowid, terms FROM words WHERE rowid {_AMONG}"
        with self._open() as db:
            return {row[0]: row[1].split() for row in db.execute(query, (json.dumps([*ids]),))}

    def vectors(self, documents: Iterable[int]) -> Iterator[list[tuple[int, bytes]]]:
        """Yields them in batches, and closes the file in between so that others can write."""
        waiting = iter(documents)
        while some := list(itertools.islice(waiting, 100)):
            query = "SELECT id, vector FROM vectors WHERE id BETWEEN ? AND ?"
            with self._open() as db:
                rows = [row for document in some for row in db.execute(query, _span(document))]
            yield rows

    def ids(self, document: int) -> list[int]:
        with self._open() as db:
            query = "SELECT id FROM clauses WHERE id BETWEEN ? AND ?"
            return [row[0] for row in db.execute(query, _span(document))]

    def use_embedder(self, fingerprint: str) -> None:
        """Drop the vectors of any other model, which cannot be compared with this one's."""
        with self._open() as db, db:
            if db.execute("SELECT fingerprint FROM embedder").fetchone() != (fingerprint,):
                db.execute("BEGIN IMMEDIATE")
                db.execute("DELETE FROM vectors")
                db.execute("DELETE FROM embedder")
                db.execute("INSERT INTO embedder VALUES (?)", (fingerprint,))

    def add_vectors(self, vectors: Iterable[tuple[int, bytes]]) -> None:
        # Through a SELECT, so that none is left behind for a document that was just dropped.
        query = "INSERT OR IGNORE INTO vectors SELECT id, ?2 FROM clauses WHERE id = ?1"
        with self._open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            db.executemany(query, vectors)

    def facts(self, keys: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """What `add_facts` was given for each. The file is closed between batches."""
        waiting, query = iter(keys), f"SELECT key, codes FROM facts WHERE key {_AMONG}"
        while some := list(itertools.islice(waiting, 100)):
            with self._open() as db:
                rows = db.execute(query, (json.dumps(some),)).fetchall()
            yield from rows

    def with_facts(self) -> set[str]:
        with self._open() as db:
            return {key for (key,) in db.execute("SELECT key FROM facts")}

    def add_facts(self, facts: Iterable[tuple[Entry, bytes]]) -> None:
        with self._open() as db, db:
            db.execute("BEGIN IMMEDIATE")
            rows = [(entry.key, codes) for entry, codes in facts if entry.exists()]
            db.executemany("INSERT OR IGNORE INTO facts VALUES (?, ?)", rows)

    def keep_only(self, keys: Collection[str]) -> None:
        """Drop every other document, and leave no byte of it in the file."""
        if not (self.path.exists() if self.path else self._memory):
            return
        try:
            self._drop_all_but(keys)
        except Unusable:  # as on a full disk
            if not self._remove():
                raise

    def close(self) -> None:
        if self._memory:
            self._memory.close()
            self._memory = None

    def _drop_all_but(self, keys: Collection[str]) -> None:
        with self._open() as db:
            with db:
                db.execute("BEGIN IMMEDIATE")
                rows = db.execute("SELECT id, key FROM documents")
                documents = [number for number, key in rows if key not in keys]
                facts = [row for row in db.execute("SELECT key FROM facts") if row[0] not in keys]
                if documents or facts:
                    db.executemany("DELETE FROM facts WHERE key = ?", facts)
                    db.execute("INSERT INTO unswept VALUES (NULL)")
                if documents:
                    db.execute(f"DELETE FROM documents WHERE id {_AMONG}", (json.dumps(documents),))
                    for table in ("clauses", "vectors", "words"):
                        query = f"DELETE FROM {table} WHERE rowid BETWEEN ? AND ?"
                        db.executemany(query, map(_span, documents))
                    fts.purge(db, "words", ["INSERT INTO words (words) VALUES ('rebuild')"])
            # Free pages may hold text that was being added when its process was killed.
            last = db.execute("SELECT max(rowid) FROM unswept").fetchone()[0]
            if last or db.execute("PRAGMA freelist_count").fetchone()[0]:
                db.execute("VACUUM")  # pages that were split keep stale copies of their rows
                db.execute("DELETE FROM unswept WHERE rowid <= ?", (last,))

    def _remove(self) -> bool:
        try:
            for suffix in ("", "-journal"):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        except OSError:
            return False
        return True

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        if self.path is None:
            self._memory = self._memory or _set_up(sqlcipher.connect(":memory:", None, 0))
            yield self._memory
            return
        try:
            make_private(self.path.parent)
        except EarmarkError as error:
            raise Unusable(str(error)) from error
        with Access.to(self.path) as access, self._open_file(self.path, access.key()) as db:
            yield db

    @contextlib.contextmanager
    def _open_file(self, path: Path, key: Key | None) -> Iterator[sqlite3.Connection]:
        errors = sqlite3.DatabaseError, sqlcipher.module_for(key).DatabaseError
        try:
            with contextlib.closing(sqlcipher.connect(path, key, _WAIT_SECONDS)) as db:
                keep_private(path.parent, path)
                yield _set_up(db)
        except errors as error:
            # An error without a code is Python's own, about text that is no longer UTF-8.
            code = getattr(error, "sqlite_errorcode", _DAMAGE[0]) & 0xFF
            if code in _DAMAGE and self._remove():
                if isinstance(error, _Outdated):
                    raise Damaged("The search index was built again for this release.") from error
                raise Damaged("The search index was damaged, so it was built again.") from error
            raise Unusable(f"The search index in {self.path} cannot be used ({error}).") from error


def _set_up(db: sqlite3.Connection) -> sqlite3.Connection:
    # The default journal is deleted at each commit. A write-ahead log would keep dropped text.
    for pragma in ("secure_delete = ON", "temp_store = MEMORY", "synchronous = NORMAL"):
        db.execute(f"PRAGMA {pragma}")
    if (found := db.execute("PRAGMA user_version").fetchone()[0]) == _FORMAT:
        return db
    if found not in (0, _LACKS_ONLY_NEW_TABLES):
        raise (_Outdated if found < _FORMAT else sqlite3.DatabaseError)(f"it is of format {found}")
    with db:
        db.execute("BEGIN IMMEDIATE")
        if db.execute("PRAGMA user_version").fetchone()[0] == found:  # another may have won
            for table in _NEW_TABLES if found else (*_TABLES, *_NEW_TABLES):
                db.execute(f"CREATE {table}")
            db.execute(f"PRAGMA user_version = {_FORMAT}")
    return db


def _rows(document: Document) -> Iterator[tuple[int, Clause, str]]:
    for number, clause in enumerate(cut(document)):
        yield number, clause, " ".join(indexed(clause.with_heading))


def _ticking(rows: Iterable[T], tick: Callable[[], None]) -> Iterator[T]:
    for count, row in enumerate(rows):
        if count % _ROWS_A_STEP == 0:
            tick()
        yield row


def _quoted(term: str) -> str:
    return '"' + term.replace('"', "") + '"'


def _span(document: int) -> tuple[int, int]:
    return document << DOCUMENT_SHIFT, ((document + 1) << DOCUMENT_SHIFT) - 1
