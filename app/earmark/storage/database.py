"""Opens the chat database, brings its format up to date, and words its failures."""

import contextlib
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from earmark import fts
from earmark.errors import EarmarkError
from earmark.lock import sqlcipher
from earmark.lock.access import Access
from earmark.lock.key import Key
from earmark.paths import keep_private, make_private, rename
from earmark.storage import schema

_WAIT_SECONDS = 20
_CHECKED_BYTES = 32_000_000
"""A larger file is not read through before the first write, as that would delay a reply."""
_REFUSALS = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)
_DAMAGED = (
    "are damaged, and have been left as they are. "
    "Put back a backup, or move the file away to start afresh"
)
_KEY_IS_MISSING = "If the lock was on, they may only lack their lock.json: put it back beside them"
_NOT_ENCRYPTED = "If they are from before the lock, `earmark lock off` makes them readable"


class Database:
    """One connection, for any thread. With no path it lives in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._sound: bool | None = None
        if path:
            keep_private(make_private(path.parent))
        with contextlib.ExitStack() as opened:
            self._key = opened.enter_context(Access.to(path)).key()
            self._sqlite = sqlcipher.module_for(self._key)
            with self._explained():
                self._connection = _connect(path, self._key)
                opened.callback(self._connection.close)
                self._set_up()
            self._opened = opened.pop_all()

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextlib.contextmanager
    def writing(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """Any commit outlives a crash of the app. A `durable` one outlives a power cut too."""
        with self._lock, self._explained():
            if self._connection.in_transaction:
                yield self._connection
                return
            self._check()
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with self._transaction("BEGIN IMMEDIATE") as connection:
                self._version()  # a newer Earmark may have been here since this one started
                yield connection

    def revision(self) -> int:
        """A number that changes whenever another connection has written."""
        with self._lock, self._explained():
            return int(self._connection.execute("PRAGMA data_version").fetchone()[0])

    def scrub(self) -> None:
        """Leave no copy of deleted text in the file, its write-ahead log or a backup."""
        with self._lock, self._explained():
            with self.writing() as db:
                fts.purge(db, "search", schema.REBUILD_SEARCH)
            if not self.path:
                return
            self._connection.execute("VACUUM")  # pages that were split keep copies of their rows
            deadline = time.monotonic() + _WAIT_SECONDS
            while self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                if time.monotonic() > deadline:
                    raise self._error("are held open by another program. Close it")
                time.sleep(0.02)
            for backup in self.path.parent.glob(f"{self.path.name}.format-*"):
                try:
                    backup.unlink(missing_ok=True)
                except OSError as error:
                    raise EarmarkError(f"Cannot remove {backup}: {error.strerror}.") from error

    def close(self) -> None:
        with self._lock:
            self._opened.close()

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            if self._connection.in_transaction:
                yield self._connection
                return
            with self._connection:
                self._connection.execute(begin)
                yield self._connection

    def _set_up(self) -> None:
        connection = self._connection
        connection.row_factory = self._sqlite.Row
        with self.reading():
            version = self._version()
            tables = {row[0] for row in connection.execute("SELECT name FROM sqlite_schema")}
        if "held_blocks" not in tables if version else tables:
            raise EarmarkError(
                f"{self.path} is a database, but not one of Earmark's, and has not been changed. "
                "Move it away to start afresh."
            )
        if self.path:  # the log and its index take their rights from the file
            keep_private(self.path, *self.path.parent.glob(f"{self.path.name}[-.]*"))
        for pragma in ("secure_delete = ON", "temp_store = MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        if version < len(schema.MIGRATIONS):
            self._migrate()
        # Only now, or a migration that replaces a table would delete the rows that refer to it.
        connection.execute("PRAGMA foreign_keys = ON")

    def _migrate(self) -> None:
        connection = self._connection
        self._use_write_ahead_log()
        with self.writing(durable=True):
            version = self._version()  # another process may have done the work meanwhile
            if self.path and 0 < version < len(schema.MIGRATIONS):
                _back_up(self.path, version, self._key)
            for _, script in schema.MIGRATIONS[version:]:
                for statement in _statements(script):
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")

    def _check(self) -> None:
        """A damaged file is read for as long as it can be, but writing could spoil the rest."""
        if self._sound is None:
            with self.reading() as db:
                size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
                # Table by table, or a recent SQLite would also work out the whole index again.
                query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage"
                tables = ["sqlite_schema", *(row[0] for row in db.execute(query))]
                self._sound = db.execute(size).fetchone()[0] > _CHECKED_BYTES or all(
                    db.execute(f'PRAGMA quick_check("{table}")').fetchall()[0][0] == "ok"
                    for table in tables
                )
        if not self._sound:
            raise self._error(_DAMAGED)

    def _use_write_ahead_log(self) -> None:
        # This one statement fails at once, not after waiting, when two first launches collide.
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except self._sqlite.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _version(self) -> int:
        version: int = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(schema.MIGRATIONS):
            raise EarmarkError(
                f"The chats in {self.path} were saved by a newer Earmark. "
                "Update Earmark to open them; they have not been changed."
            )
        return version

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise EarmarkError("The text holds bytes that are not valid Unicode.") from error
        except self._sqlite.DatabaseError as error:
            # An operational error without a code is Python's own, about text that is not UTF-8.
            is_operational = isinstance(error, self._sqlite.OperationalError)
            garbled = sqlite3.SQLITE_CORRUPT if is_operational else 0
            match getattr(error, "sqlite_errorcode", garbled) & 0xFF:
                case code if code in _REFUSALS and self.path and _is_read_only(self.path.parent):
                    problem = "cannot be written, as their disk is read-only"
                case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                    problem = f"cannot be written ({error}). Free some disk space and try again"
                case code if code in _REFUSALS:
                    problem = (
                        "cannot be written. Check that the file and its folder are writable, "
                        "and that the disk is not full"
                    )
                case sqlite3.SQLITE_NOTADB:
                    self._sound = False
                    hint = _NOT_ENCRYPTED if self._key else _KEY_IS_MISSING
                    raise self._error(f"{_DAMAGED}. {hint}") from None
                case sqlite3.SQLITE_CORRUPT:
                    self._sound = False
                    raise self._error(_DAMAGED) from None  # the cause may quote the text
                case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                    problem = "are locked by another program. Close it and try again"
                case _:
                    raise
            raise self._error(problem) from error

    def _error(self, problem: str) -> EarmarkError:
        return EarmarkError(f"The chats in {self.path} {problem}.")


def _connect(path: Path | None, key: Key | None) -> sqlite3.Connection:
    """SQLite must make a log even to read, so a folder that takes no files needs another way.

    A log that is already there may hold the latest changes, and SQLite can then read it as it is.
    """
    is_closed = path and not os.access(path.parent, os.W_OK)
    if path and is_closed and os.path.lexists(path) and not os.path.lexists(f"{path}-wal"):
        return sqlcipher.connect_frozen(path, key)
    return sqlcipher.connect(path or ":memory:", key, _WAIT_SECONDS)


def _is_read_only(folder: Path) -> bool:
    """Whether its whole disk is. Windows does not tell."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            return bool(os.statvfs(folder).f_flag & os.ST_RDONLY)
    return False


def _back_up(path: Path, version: int, key: Key | None) -> None:
    """For the holder of the write lock, so that the copy is what the migration starts from."""
    backup = path.with_name(f"{path.name}.format-{version}.backup")
    partial = backup.with_suffix(".part")
    try:
        partial.unlink(missing_ok=True)
        with (
            contextlib.closing(sqlcipher.connect(path, key, _WAIT_SECONDS)) as original,
            contextlib.closing(sqlcipher.connect(partial, key, _WAIT_SECONDS)) as copy,
        ):
            keep_private(partial)
            original.backup(copy)
        rename(partial, backup)
    except (OSError, sqlcipher.module_for(key).OperationalError) as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise EarmarkError(
            f"The chats in {path} need a backup before this Earmark can use them, and it cannot "
            f"be written ({error}). Free some disk space; the chats have not been changed."
        ) from error


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit first, and a migration must be all or nothing."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
