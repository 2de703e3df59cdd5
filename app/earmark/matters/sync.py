"""Brings a matter in line with its folders. Only files whose size or times have changed are opened.

The folders are compared with what is stored, so it makes no difference whether Earmark was running
when a file changed. Files are stored a few at a time, and a sync that is cut off goes on later.
"""

import contextlib
import os
import stat
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from earmark.documents.batch import digest_of, read_each, throttled
from earmark.documents.document import READER_VERSION, Document, Failure
from earmark.documents.folders import EMPTY, Entry, explain, list_files
from earmark.matters import copies
from earmark.matters.matters import NOWHERE, Matters
from earmark.progress import Progress, Report, ignore
from earmark.storage.attach import stored_scans
from earmark.storage.store import Store

SETTLE_SECONDS = 1.0
"""A file that was written to more recently may still be growing."""
_COMMIT_SECONDS = 0.5
_UNFINISHED = (
    *(".part", ".partial", ".filepart", ".crdownload", ".download", ".opdownload", ".tmp", ".temp"),
    *(".lock", ".lck", ".laccdb", ".ldb", ".swp", "~"),
)
_GONE = "Connect its drive, or remove it from the matter."
_HOLLOW = (
    "It is empty, as the folder of a drive is while that is not connected. "
    "If you emptied it, remove it from the matter."
)


@dataclass
class Synced:
    """The names of the documents that a sync dealt with. Those `being_written` were passed over."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    renamed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    being_written: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        """Such as "2 added, 1 changed". It is empty if nothing happened."""
        counts = {what.replace("_", " "): len(names) for what, names in vars(self).items()}
        return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


class _Signature(NamedTuple):
    """The time of the last change of status shows an edit that kept the file's size and time."""

    size: int
    modified_ns: int
    changed_ns: int

    def __str__(self) -> str:
        return f"{self.size} {self.modified_ns} {self.changed_ns}"


class _Known(NamedTuple):
    id: int
    name: str
    signature: str | None
    size: int | None
    reader_tried: int


def sync(
    store: Store, matter: str, report: Report = ignore, again: Mapping[Path, str | None] = {}
) -> Synced:
    """`again` are files to read even if they are unchanged, each with its password or None.

    Text that leaves is noted as deleted, for `erase.sweep`.
    """
    return _Sync(store, matter, throttled(report), again).run()


class _Sync:
    def __init__(
        self, store: Store, matter: str, report: Report, again: Mapping[Path, str | None]
    ) -> None:
        self._store, self._sets, self._matter = store, store.document_sets, matter
        self._report, self._again, self._done = report, again, Synced()
        self._began = time.time()
        Matters(store).matter(matter)
        with store.database.reading() as db:
            query = f"SELECT path, {', '.join(_Known._fields)} FROM attachments"
            rows = db.execute(f"{query} WHERE document_set = ?", (matter,))
            self._missing = {os.fsdecode(path): _Known(*rest) for path, *rest in rows}
        """By path. At first it has every document, and those whose file is found leave it."""
        self._unavailable: dict[Path, str] = {}
        self._signatures: dict[Path, _Signature] = {}
        """Of the files that are due."""
        self._refused = set[Path]()
        """Files that did not open. They stay due, as nothing shows when a program lets one go."""

    def run(self) -> Synced:
        due = self._settled(list(self._look()))
        self._note_unavailable()
        self._read(self._not_recognised(due))
        self._take_out_missing()
        return self._done

    def _look(self) -> Iterator[tuple[Entry, _Known | None]]:
        """The files that are new or may have changed."""
        seen = set[str]()
        watched = Matters(self._store).watched(self._matter)
        for top in watched:
            for entry in list_files([top], self._report):
                if isinstance(entry, Failure):
                    if entry.reason != EMPTY:
                        self._unavailable[entry.path] = entry.reason
                    elif self._had_files_under(top):
                        self._unavailable[top] = _HOLLOW
                    continue
                path = str(entry.path)
                if path in seen or (_is_unfinished(entry.name) and entry.path != top):
                    continue
                if (signature := _signature(entry.path)) is None:
                    # A link to a drive that is not connected is listed, but leads nowhere.
                    if entry.path == top or self._had_files_under(entry.path):
                        self._unavailable[entry.path] = _GONE
                    continue
                seen.add(path)
                known = self._missing.pop(path, None)
                if not known or known.signature != str(signature) or self._is_wanted(entry, known):
                    self._signatures[entry.path] = signature
                    yield entry, known

    def _had_files_under(self, path: Path) -> bool:
        return any(_inside(each).startswith(_inside(path)) for each in self._missing)

    def _is_wanted(self, entry: Entry, known: _Known) -> bool:
        return known.reader_tried < READER_VERSION or bool(
            self._again and entry.path in self._again
        )

    def _settled(self, due: list[tuple[Entry, _Known | None]]) -> list[tuple[Entry, _Known | None]]:
        """Waits a moment if a file has only just been written, and leaves out those that grow."""
        times = (signature.modified_ns / 1e9 for signature in self._signatures.values())
        now = time.time()
        # A server's clock may be ahead, so a time just in the future counts as recent too.
        if any(abs(now - modified) < SETTLE_SECONDS for modified in times):
            while time.time() - now < SETTLE_SECONDS:
                self._report(Progress("Waiting for files that have just been written"))
                time.sleep(SETTLE_SECONDS / 20)
        return [(entry, known) for entry, known in due if self._is_still(entry)]

    def _is_still(self, file: Entry | Document | Failure) -> bool:
        if not (is_still := _signature(file.path) == self._signatures[file.path]):
            self._done.being_written.append(file.name)
        return is_still

    def _note_unavailable(self) -> None:
        if self._unavailable != self._sets.unavailable(self._matter):
            with self._store.database.writing() as db:
                Matters(self._store).matter(self._matter)
                db.execute("DELETE FROM unavailable WHERE matter = ?", (self._matter,))
                rows = ((self._matter, os.fsencode(p), why) for p, why in self._unavailable.items())
                db.executemany("INSERT INTO unavailable VALUES (?, ?, ?)", rows)

    def _not_recognised(self, due: list[tuple[Entry, _Known | None]]) -> list[Entry | Failure]:
        """Deals with the files whose bytes the matter already has, and gives the others."""
        by_size: dict[int | None, list[str]] = {}
        for path, missing in self._missing.items():
            by_size.setdefault(missing.size, []).append(path)
        imported = {k.name: p for p, k in self._missing.items() if Path(p).parent == NOWHERE}
        unread: list[Entry | Failure] = []
        recognised: list[tuple[Entry, int]] = []
        for done, (entry, known) in enumerate(due):
            self._report(Progress("Looking at what has changed", done, len(due), "files"))
            try:
                if stat.S_ISREG((status := entry.path.stat()).st_mode):
                    entry.path.open("rb").close()
            except OSError as error:
                self._refused.add(entry.path)
                unread.append(Failure(entry.name, entry.path, explain(error)))
                continue
            if known and not self._is_wanted(entry, known) and self._has_bytes(entry, known):
                recognised.append((entry, known.id))
                continue
            # Among identical files, one that has kept its name is the likeliest to be the same.
            paths = [] if known else by_size.get(status.st_size, [])
            paths = sorted(paths, key=lambda path: not path.endswith(entry.path.name))
            same = (
                p for p in paths if p in self._missing and self._has_bytes(entry, self._missing[p])
            )
            if was := next(same, None):
                recognised.append((entry, self._missing.pop(was).id))
                continue
            if not known and imported.get(entry.name) in self._missing:  # a newer version of it
                self._relink([(entry, self._missing.pop(imported[entry.name]).id)], is_same=False)
            unread.append(entry)
        self._relink(recognised, is_same=True)
        return unread

    def _has_bytes(self, entry: Entry, known: _Known) -> bool:
        stored = self._sets.attachment(known.id)
        if not stored or stored.failure or known.size != self._signatures[entry.path].size:
            return False
        return digest_of(entry.path) == stored.digest

    def _relink(self, files: list[tuple[Entry, int]], *, is_same: bool) -> None:
        """Tie stored documents to their files as these are now, without reading them."""
        if not files:
            return
        with self._store.database.writing() as db:
            moved = []
            for entry, attachment in files:
                stored = self._sets.attachment(attachment)
                there = self._sets.at(self._matter, entry.path)
                if not stored or (there and there.id != stored.id):
                    continue  # another process was quicker
                if not there:
                    name = self._sets.move(self._matter, attachment, entry.name, entry.path)
                    self._done.renamed.append(name)
                if is_same:
                    signature = self._signatures[entry.path]
                    db.execute(
                        "UPDATE attachments SET signature = ?, modified_ns = ?, trouble = NULL"
                        " WHERE id = ?",
                        (str(signature), signature.modified_ns, attachment),
                    )
                moved.append(attachment)
            copies.update(self._store, moved)

    def _read(self, entries: list[Entry | Failure]) -> None:
        waiting: list[Document | Failure] = []
        due = time.monotonic() + _COMMIT_SECONDS
        recall = None if self._again else stored_scans(self._store)
        try:
            reading = read_each(entries, self._again, self._report, recall)
            with contextlib.closing(reading) as outcomes:
                for outcome in filter(self._is_still, outcomes):
                    waiting.append(outcome)
                    if time.monotonic() > due:
                        some, waiting = waiting, []
                        self._keep(some)
                        due = time.monotonic() + _COMMIT_SECONDS
        finally:
            self._keep(waiting)

    def _keep(self, outcomes: list[Document | Failure]) -> None:
        if not outcomes:
            return
        sets, added, changed = self._sets, [], []
        with self._store.database.writing() as db:
            for outcome in outcomes:
                old, trouble = sets.at(self._matter, outcome.path), None
                is_refused = outcome.path in self._refused
                reason = outcome.reason if isinstance(outcome, Failure) else None
                if is_refused and old and reason in (old.failure, old.trouble):
                    continue
                if not old:
                    (attachment,) = sets.add(self._matter, [outcome])
                    added.append(attachment)
                    self._done.added.append(outcome.name)
                else:
                    changed.append(attachment := old.id)
                    self._done.changed.append(old.name)
                    if reason and not old.failure:
                        trouble = reason  # it may be half written, so its text is kept
                        sets.note_reader_tried(old)
                    else:
                        sets.replace(old.id, outcome)
                        sets.release_blocks(self._matter, old)
                        self._store.note_unswept()
                query = "UPDATE attachments SET signature = ?, trouble = ? WHERE id = ?"
                signature = None if is_refused else str(self._signatures[outcome.path])
                db.execute(query, (signature, trouble, attachment))
            copies.update(self._store, changed)
            copies.hand_out(self._store, self._matter, added)

    def _take_out_missing(self) -> None:
        # A drive may also have been pulled out while its files were being read.
        watched = Matters(self._store).watched(self._matter)
        away = [NOWHERE, *self._unavailable, *(p for p in watched if not os.path.lexists(p))]
        kept = tuple(map(_inside, away))
        paths = [path for path in self._missing if not _inside(path).startswith(kept)]
        if paths:
            # Many programs save a file by deleting it and then renaming a new one.
            time.sleep(SETTLE_SECONDS / 4)
            gone = [self._missing[path] for path in paths if not self._is_back(Path(path))]
            ids = [known.id for known in gone]
            copies.take_out(self._store, self._matter, ids, keep_quotations=True)
            self._done.removed += (known.name for known in gone)

    def _is_back(self, path: Path) -> bool:
        now = _signature(path)
        return bool(
            now and max(now.modified_ns, now.changed_ns) / 1e9 > self._began - SETTLE_SECONDS
        )


def _inside(path: str | Path) -> str:
    """A path is another one, or is under it, if this text of it starts with that of the other."""
    return str(path).rstrip(os.sep) + os.sep


def _signature(path: Path) -> _Signature | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return _Signature(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _is_unfinished(name: str) -> bool:
    """Whether it is what a download, a copy or an open document leaves beside the real file."""
    return name.lower().endswith(_UNFINISHED)
