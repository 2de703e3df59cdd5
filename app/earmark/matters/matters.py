"""The stored matters. A matter's own set of documents has the matter's id."""

import os
import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earmark.documents.document import Failure
from earmark.documents.folders import EMPTY, absolute, list_files, printable
from earmark.errors import EarmarkError
from earmark.matters import copies
from earmark.paths import path_from
from earmark.progress import Report, ignore
from earmark.storage.document_sets import Attachment
from earmark.storage.store import NotStored, Store

NOWHERE = Path(os.devnull)
"""The documents of an imported matter have paths under this one, where no file can be."""
_LONGEST_NAME = 200
_ITS_SETS = "document_set IN (SELECT id FROM document_sets WHERE matter = ?)"


@dataclass(frozen=True)
class Matter:
    id: str
    name: str
    instructions: str


@dataclass(frozen=True)
class File:
    """A document as a matter lists it.

    Its `state` is read, read in part, not read, locked, outdated, unavailable or imported.
    """

    attachment: Attachment
    state: str
    warnings: tuple[str, ...]


class Matters:
    """Safe on any thread. After `remove` and `delete`, the caller runs `erase.sweep`."""

    def __init__(self, store: Store) -> None:
        self.store, self._database, self._sets = store, store.database, store.document_sets

    def create(self, name: str, instructions: str = "") -> Matter:
        with self._database.writing(durable=True) as db:
            matter = Matter(secrets.token_hex(6), self._free(name), instructions.strip())
            values = (matter.id, matter.name, matter.instructions, time.time())
            db.execute("INSERT INTO matters VALUES (?, ?, ?, ?)", values)
            db.execute("INSERT INTO document_sets (id, matter) VALUES (?1, ?1)", (matter.id,))
        return matter

    def all(self) -> list[Matter]:
        """In the order of their names."""
        with self._database.reading() as db:
            rows = db.execute("SELECT id, name, instructions FROM matters")
            return sorted((Matter(*row) for row in rows), key=lambda each: each.name.casefold())

    def latest(self, count: int) -> list[str]:
        """The ids of those that were last made or asked in, the latest first."""
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT m.id FROM matters m JOIN document_sets s ON matter = m.id"
                " LEFT JOIN chats ON document_set = s.id"
                " GROUP BY m.id ORDER BY max(coalesce(updated, m.created)) DESC LIMIT ?",
                (count,),
            )
            return [row[0] for row in rows]

    def matter(self, matter: str) -> Matter:
        if found := next((each for each in self.all() if each.id == matter), None):
            return found
        raise EarmarkError("That matter has been deleted.")

    def named(self, name: str) -> Matter:
        """Letter case and spacing do not count."""
        if found := self._called(name):
            return found
        raise NotStored(f"There is no matter “{name}”. `earmark matters list` shows them.")

    def rename(self, matter: str, name: str) -> None:
        with self._database.writing() as db:
            name = self._free(name, self.matter(matter))
            db.execute("UPDATE matters SET name = ? WHERE id = ?", (name, matter))

    def instruct(self, matter: str, instructions: str) -> None:
        with self._database.writing(durable=True) as db:
            query = "UPDATE matters SET instructions = ? WHERE id = ?"
            db.execute(query, (instructions.strip(), self.matter(matter).id))

    def watched(self, matter: str) -> list[Path]:
        with self._database.reading() as db:
            rows = db.execute("SELECT path FROM watched WHERE matter = ? ORDER BY rowid", (matter,))
            return [Path(os.fsdecode(row[0])) for row in rows]

    def add(self, matter: str, paths: Iterable[Path], report: Report = ignore) -> list[str]:
        """Watch these folders and files, which the next sync reads. Gives what the user is told."""
        return self.watch(matter, usable(paths, report))

    def watch(self, matter: str, paths: Sequence[Path]) -> list[str]:
        """As `add`, for paths from `usable`. It looks at no folder, so it suits a transaction."""
        with self._database.writing(durable=True) as db:
            own = self.matter(matter)
            others = [other for other in self.all() if other != own]
            rows = ((matter, os.fsencode(path)) for path in paths)
            db.executemany("INSERT OR IGNORE INTO watched VALUES (?, ?)", rows)
        return [
            f"{printable(path.name)} shares files with the matter “{other.name}”."
            for other in others
            for path in paths
            if any(_overlap(path, theirs) for theirs in self.watched(other.id))
        ]

    def remove(self, matter: str, name: str) -> None:
        """Take out a folder or a file that was added, or an imported document.

        Its chats lose the text and the passages that they quoted, as when a chat removes a file.
        """
        with self._database.writing() as db:
            watched, attachments = self.watched(matter), self._sets.attachments(matter)
            named = next((a.path for a in attachments if a.name == name), None)
            by_name = [path for path in watched if path.name == name]
            path = named or (by_name[0] if len(by_name) == 1 else absolute(path_from(name)))
            others = {each for each in watched if each != path}
            if path not in watched and NOWHERE not in path.parents:
                if others.intersection(path.parents):
                    raise EarmarkError(
                        f"{name} is in a watched folder, and would come back. Move it out of there."
                    )
                raise NotStored(f"{name} is no folder or document of this matter.")
            for table in ("watched", "unavailable"):
                query = f"DELETE FROM {table} WHERE matter = ? AND path = ?"
                db.execute(query, (matter, os.fsencode(path)))
            leaving = (a for a in attachments if a.path.is_relative_to(path))
            ids = [a.id for a in leaving if others.isdisjoint((a.path, *a.path.parents))]
            copies.take_out(self.store, matter, ids, keep_quotations=False)
            self.store.note_unswept(name)

    def files(self, matter: str) -> list[File]:
        away = self._sets.unavailable(matter)
        return [_file(attachment, away) for attachment in self._sets.attachments(matter)]

    def locked(self, matter: str, under: Iterable[Path]) -> list[Path]:
        """The files at or under these paths that a password might open."""
        tops = set(map(absolute, under))
        closed = (a.path for a in self._sets.attachments(matter) if a.locked or a.trouble)
        return [path for path in closed if not tops.isdisjoint((path, *path.parents))]

    def chosen(self, matter: str, names: Sequence[str] = ()) -> list[Attachment]:
        """The documents with these names, or in subfolders of these names. With none, all."""
        attachments = self._sets.attachments(matter)
        if not names:
            return list(attachments)
        chosen = set[int]()
        for name in names:
            part = f"/{name.strip('/')}/"
            found = [a.id for a in attachments if a.name == name]
            if not (found := found or [a.id for a in attachments if part in f"/{a.name}/"]):
                raise EarmarkError(f"This matter has no document or folder named {name}.")
            chosen.update(found)
        return [attachment for attachment in attachments if attachment.id in chosen]

    def new_chat(self, matter: str, only: Iterable[int] | None = None) -> str:
        """With `only` these attachments, the chat gets none of the files that come later."""
        with self._database.writing():
            chat = self.store.create(matter=self.matter(matter).id)
            self._join(chat, matter, only)
        return chat

    def move(self, chat: str, matter: str) -> None:
        """The chat keeps its own documents and turns, and gains those of the matter."""
        with self._database.writing():
            now, wanted = self.store.chat(chat).matter, self.matter(matter)
            if now is None:
                self._join(chat, matter, None)
            elif now != matter:
                raise EarmarkError(
                    f"This chat is in the matter “{self.matter(now).name}”, and would carry what "
                    f"it knows into “{wanted.name}”. Start a new chat there."
                )

    def reviews(self, matter: str) -> dict[str, str]:
        """Their titles by their ids, newest first."""
        with self._database.reading() as db:
            query = f"SELECT id, title FROM reviews WHERE {_ITS_SETS} ORDER BY created DESC"
            return {row[0]: row[1] for row in db.execute(query, (matter,))}

    def delete(self, matter: str) -> None:
        """For good, with its chats and reviews. The files themselves are not touched."""
        with self._database.writing(durable=True) as db:
            for table in ("reviews", "chats"):
                db.execute(f"DELETE FROM {table} WHERE {_ITS_SETS}", (matter,))
            db.execute("DELETE FROM document_sets WHERE matter = ?", (matter,))
            gone = db.execute("DELETE FROM matters WHERE id = ? RETURNING name", (matter,))
            for (name,) in gone.fetchall():
                self.store.note_unswept(name)

    def to_json(self, matter: str) -> dict[str, Any]:
        with self._database.reading():
            found, files = self.matter(matter), self.files(matter)
            away = self._sets.unavailable(matter)
            return {
                "name": found.name,
                "documents": [f.attachment.name for f in files if not f.attachment.failure],
                "chats": [chat.id for chat in self.store.summaries(matter=matter)],
                "reviews": list(self.reviews(matter)),
                "instructions": found.instructions,
                "watched": [printable(str(path)) for path in self.watched(matter)],
                "unavailable": [
                    {"path": printable(str(path)), "reason": why} for path, why in away.items()
                ],
                "files": [
                    {
                        "name": file.attachment.name,
                        "pages": file.attachment.pages or None,
                        "state": file.state,
                        "warnings": list(file.warnings),
                    }
                    for file in files
                ],
            }

    def _join(self, chat: str, matter: str, only: Iterable[int] | None) -> None:
        with self._database.writing() as db:
            query = "SELECT document_set FROM chats WHERE id = ?"
            document_set = db.execute(query, (chat,)).fetchone()[0]
            query = "UPDATE document_sets SET matter = ?, takes_new = ? WHERE id = ?"
            db.execute(query, (matter, only is None, document_set))
            if only is None:
                query = "SELECT id FROM attachments WHERE document_set = ?"
                only = [row[0] for row in db.execute(query, (matter,))]
            copies.give(self.store, document_set, only)

    def _called(self, name: str) -> Matter | None:
        wanted = " ".join(name.split()).casefold()
        return next((each for each in self.all() if each.name.casefold() == wanted), None)

    def _free(self, name: str, own: Matter | None = None) -> str:
        name = " ".join(name.split())
        if not 0 < len(name) <= _LONGEST_NAME:
            raise EarmarkError(f"A matter's name must have 1 to {_LONGEST_NAME} characters.")
        if (other := self._called(name)) and other != own:
            raise EarmarkError(f"There is already a matter “{other.name}”. Choose another name.")
        return name


def usable(paths: Iterable[Path], report: Report = ignore) -> list[Path]:
    """The full paths. One that is mistyped, cannot be opened or has too many files is refused."""
    found = [absolute(path) for path in paths]
    for path in found:
        if not os.path.lexists(path):
            raise EarmarkError(f"There is no file or folder at {path}.")
        first = list_files([path], report)[0]
        if isinstance(first, Failure) and first.path == path and first.reason != EMPTY:
            raise EarmarkError(f"{first.name}: {first.reason}")
    return found


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _file(a: Attachment, unavailable: dict[Path, str]) -> File:
    if a.failure:
        return File(a, "locked" if a.locked else "not read", (a.failure,))
    warnings = (*(f"Not read: {part}" for part in a.unread), *a.warnings)
    if a.ocr_pages and not any("OCR" in warning for warning in a.warnings):
        warnings += ("Some pages were read by OCR, which can misread.",)
    if unavailable and not unavailable.keys().isdisjoint((a.path, *a.path.parents)):
        return File(a, "unavailable", warnings)
    if a.trouble:
        why = f"The file cannot be read now, so its earlier text is used. {a.trouble}"
        return File(a, "outdated", (why, *warnings))
    state = "imported" if a.path.parent == NOWHERE else "read"
    return File(a, "read in part" if a.unread else state, warnings)
