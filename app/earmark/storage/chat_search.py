"""Finds the chats that hold some words, in a time that follows the results and not the store.

The index names the chats that hold a rare word. A common word is looked for in the chats
themselves, newest first, which fills a page after a few of them.
"""

import contextlib
import itertools
import json
import sqlite3
from collections.abc import Sequence

LISTED = "deleted IS NULL"
_COMMON = 2000
"""From so many places in the index, reading chats is quicker than listing the places."""
_TRIGRAM = 3


def chats_holding(db: sqlite3.Connection, words: Sequence[str], limit: int | None) -> list[str]:
    """The newest chats in which each word is part of the title, a file's name or a turn."""
    rare: list[set[str]] = []
    common = []
    for word in words:
        places = _places(db, word, _COMMON if limit else -1)
        if limit and len(places) == _COMMON:
            common.append(_fold(word))
        else:
            rare.append(_owners(db, places))
    if rare:
        cursor = db.execute(
            "SELECT c.id FROM json_each(?) CROSS JOIN chats c ON c.id = value"
            f" WHERE {LISTED} ORDER BY updated DESC",
            (json.dumps([*set.intersection(*rare)]),),
        )
    else:
        cursor = db.execute(f"SELECT id FROM chats WHERE {LISTED} ORDER BY updated DESC")
    with contextlib.closing(cursor):  # left open, it would hold on to this state of the database
        found = (chat for (chat,) in cursor if not common or _holds(db, chat, common))
        return list(itertools.islice(found, limit))


def _places(db: sqlite3.Connection, word: str, most: int) -> list[int]:
    if len(word) >= _TRIGRAM:
        phrase = '"' + word.replace('"', '""') + '"'
        rows = db.execute("SELECT rowid FROM search WHERE search MATCH ? LIMIT ?", (phrase, most))
    else:
        rows = db.execute(
            "SELECT doc FROM trigrams WHERE term >= ?1 AND term <= ?1 || char(1114111) LIMIT ?2",
            (_fold(word), most),
        )
    return [row[0] for row in rows]


def _owners(db: sqlite3.Connection, places: list[int]) -> set[str]:
    rows = db.execute(
        "SELECT chat FROM json_each(?1) CROSS JOIN turns t ON t.id = value / 3 WHERE value % 3 = 0"
        " UNION ALL SELECT c.id FROM json_each(?1) CROSS JOIN attachments a ON a.id = value / 3"
        " CROSS JOIN chats c ON c.document_set = a.document_set WHERE value % 3 = 1"
        " UNION ALL SELECT c.id FROM json_each(?1) CROSS JOIN chats c ON number = value / 3"
        " WHERE value % 3 = 2",
        (json.dumps([*set(places)]),),
    )
    return {row[0] for row in rows}


def _holds(db: sqlite3.Connection, chat: str, words: list[str]) -> bool:
    rows = db.execute(
        "SELECT title FROM chats WHERE id = ?1"
        " UNION ALL SELECT name FROM chats c JOIN attachments USING (document_set) WHERE c.id = ?1"
        " UNION ALL SELECT question || ' ' || text FROM turns WHERE chat = ?1",
        (chat,),
    )
    text = _fold(" ".join(row[0] for row in rows))
    return all(word in text for word in words)


def _fold(text: str) -> str:
    """As the index does: letter by letter, where `casefold` would turn ß into ss."""
    return text.lower().replace("ς", "σ")
