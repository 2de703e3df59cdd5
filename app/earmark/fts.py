"""Removes deleted words from one of SQLite's full-text (FTS5) indexes."""

import sqlite3
from collections.abc import Iterable

_LONGEST_STRUCTURE_BYTES = 256
_STRUCTURE_ROW = 10


def purge(db: sqlite3.Connection, table: str, rebuild: Iterable[str]) -> None:
    """`rebuild` are the statements that empty the index and fill it again. Use a transaction.

    A deleted row stays in the index until its segments are merged, which `optimize` does. In some
    releases of SQLite, 3.40 among them, each merge also adds empty levels to the index, and at
    2,000 levels SQLite calls it corrupt. Rebuilding resets them but reads all the text again, so it
    is done only once the record that lists the levels has grown long.
    """
    db.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
    query = f"SELECT length(block) FROM {table}_data WHERE id = {_STRUCTURE_ROW}"
    if db.execute(query).fetchone()[0] > _LONGEST_STRUCTURE_BYTES:
        for statement in rebuild:
            db.execute(statement)
