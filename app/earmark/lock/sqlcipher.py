"""Connections to a database that may be encrypted, and copies of one in the other form.

Without a key it is the standard library's SQLite, so Earmark runs where SQLCipher is missing. The
two modules have the same interface, but neither's errors are the other's.
"""

import contextlib
import importlib
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from earmark.errors import EarmarkError
from earmark.lock.key import Key

_PLAIN_HEADER = b"SQLite format 3\0"
_STEPS_A_TICK = 2000
_WAIT_SECONDS = 0.5


def module_for(key: Key | None) -> Any:
    """`sqlite3` or `sqlcipher3`, for their errors and their `Row`."""
    if not key:
        return sqlite3
    try:
        return importlib.import_module("sqlcipher3")
    except ImportError as error:
        raise EarmarkError(
            f"The lock needs SQLCipher, which cannot be loaded on this computer ({error}). "
            "`pip install sqlcipher3` adds it."
        ) from error


def connect(path: Path | str, key: Key | None, wait_seconds: float) -> sqlite3.Connection:
    """For any thread, with no transaction begun for the caller."""
    return _connect(module_for(key), path, key, wait_seconds)


def connect_frozen(path: Path, key: Key | None) -> sqlite3.Connection:
    """For a file that nobody can write to. It needs no other file beside it, and reads no log."""
    return _connect(module_for(key), f"{path.absolute().as_uri()}?immutable=1", key, 0, uri=True)


def is_plain(path: Path) -> bool:
    """Not for a file that is open: closing it here would drop SQLite's locks on it."""
    with path.open("rb") as file:
        return _PLAIN_HEADER.startswith(file.read(len(_PLAIN_HEADER)))


def copy(source: Path, target: Path, key: Key, *, encrypt: bool, tick: Callable[[], None]) -> None:
    """Fill the empty file `target` with the other form of `source`, and read it back.

    Raises SQLCipher's errors, and whatever `tick` does.
    """
    module, stopped = module_for(key), list[BaseException]()

    def goes_wrong() -> bool:
        try:
            tick()
        except BaseException as error:  # SQLite would swallow it
            stopped.append(error)
        return bool(stopped)

    before, after = (None, key) if encrypt else (key, None)
    with contextlib.closing(_connect(module, source, before, _WAIT_SECONDS)) as db:
        # This fails while any other program has the file open, whose later writes would be lost.
        db.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()
        db.executescript("BEGIN EXCLUSIVE; COMMIT")
        db.execute("PRAGMA temp_store = MEMORY")
        contents, logs_ahead = _contents(db), _pragma(db, "journal_mode") == "wal"
        db.execute("ATTACH ? AS copy KEY ?", (str(target), after.for_databases if after else ""))
        db.execute("PRAGMA copy.journal_mode = OFF").fetchall()
        db.execute("PRAGMA copy.synchronous = OFF")
        db.set_progress_handler(goes_wrong, _STEPS_A_TICK)
        try:
            db.execute("SELECT sqlcipher_export('copy')").fetchall()
        finally:
            if stopped:
                raise stopped[0]
        db.execute(f"PRAGMA copy.user_version = {_pragma(db, 'user_version')}")
    with contextlib.closing(_connect(module, target, after, _WAIT_SECONDS)) as db:
        if _contents(db) != contents:
            raise module.DatabaseError("its copy does not hold the same")
        if logs_ahead:
            db.execute("PRAGMA journal_mode = WAL").fetchall()


def _connect(
    module: Any, path: Path | str, key: Key | None, wait: float, *, uri: bool = False
) -> sqlite3.Connection:
    db: sqlite3.Connection = module.connect(
        str(path), timeout=wait, isolation_level=None, check_same_thread=False, uri=uri
    )
    if key:
        db.execute("PRAGMA cipher_log_level = NONE").fetchall()  # its failures are worded by us
        db.execute(f'PRAGMA key = "{key.for_databases}"').fetchall()
    return db


def _pragma(db: sqlite3.Connection, name: str) -> Any:
    return db.execute(f"PRAGMA main.{name}").fetchall()[0][0]


def _contents(db: sqlite3.Connection) -> tuple[int, dict[str, int | None]]:
    """The format, and everything in the schema, with the number of rows in each table."""
    query = "SELECT name, type = 'table' AND rootpage FROM sqlite_schema WHERE sql IS NOT NULL"
    rows = {
        name: db.execute(f'SELECT count(*) FROM "{name}"').fetchall()[0][0] if stored else None
        for name, stored in db.execute(query).fetchall()
        if not name.startswith("sqlite_")
    }
    return _pragma(db, "user_version"), rows
