"""Opens the chat database, brings its format up to date, and words its failures."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from earmark.chat import schema
from earmark.errors import EarmarkError
from earmark.paths import make_private

_WAIT_SECONDS = 20


class Database:
    """One connection, for any thread. With no path it lives in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._lock = threading.RLock()
        if path:
            make_private(path.parent)
        with self._explained():
            self._connection = sqlite3.connect(
                path or ":memory:",
                timeout=_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            try:
                self._set_up()
            except BaseException:
                self._connection.close()
                raise

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextlib.contextmanager
    def writing(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """Any commit outlives a crash of the app. A `durable` one outlives a power cut too."""
        with self._lock:
            if not self._connection.in_transaction:
                self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with self._transaction("BEGIN IMMEDIATE") as connection:
                yield connection

    def scrub(self) -> None:
        """Leave no copy of deleted text in the search index or the write-ahead log."""
        with self._lock, self._explained():
            self._connection.execute("INSERT INTO turn_search (turn_search) VALUES ('optimize')")
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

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
        connection.row_factory = sqlite3.Row
        version = self._version()
        for pragma in ("foreign_keys = ON", "secure_delete = ON", "temp_store = MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        if version == len(schema.MIGRATIONS):
            return
        if version and self.path:
            backup = self.path.with_name(f"{self.path.name}.format-{version}.backup")
            with contextlib.closing(sqlite3.connect(backup)) as copy:
                connection.backup(copy)
        self._use_write_ahead_log()
        with self.writing(durable=True):
            # Read again under the lock: another process may have done the work meanwhile.
            for _, script in schema.MIGRATIONS[self._version() :]:
                for statement in _statements(script):
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")

    def _use_write_ahead_log(self) -> None:
        # This one statement fails at once, not after waiting, when two first launches collide.
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL").fetchall()
                return
            except sqlite3.OperationalError as error:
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
        except sqlite3.DatabaseError as error:
            match getattr(error, "sqlite_errorcode", 0) & 0xFF:
                case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                    problem = f"cannot be written ({error}). Free some disk space and try again"
                case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                    problem = "cannot be written. Check that the file and its folder are writable"
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                    problem = (
                        "are damaged, and have been left as they are. "
                        "Put back a backup, or move the file away to start afresh"
                    )
                case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                    problem = "are locked by another program. Close it and try again"
                case _:
                    raise
            raise EarmarkError(f"The chats in {self.path} {problem}.") from error


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit first, and a migration must be all or nothing."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
