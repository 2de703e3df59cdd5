"""Adds files to a set of documents, replaces those that have changed, and takes them out.

Text that leaves a set is noted as deleted. The caller then runs `erase.sweep`.
"""

import contextlib
import functools
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from earmark.documents.batch import Recall, has_changed
from earmark.documents.document import READER_VERSION, Batch, Document, Failure
from earmark.documents.folders import Entry, printable
from earmark.errors import EarmarkError
from earmark.storage.document_sets import Attachment, content_hash
from earmark.storage.store import NotStored, Store
from earmark.storage.withdraw import drew_on


def attach(store: Store, document_set: str, batch: Batch) -> None:
    """Files that failed are attached too, so that every reply can name them as unread.

    A file that the set already has is left alone, or replaced if it now gives something else. If it
    cannot be read now, the text that the set has is kept.
    """
    sets = store.document_sets
    known = {attachment.path: attachment for attachment in sets.attachments(document_set)}
    outcomes: tuple[Document | Failure, ...] = (*batch.documents, *batch.failures)
    again = ((known[new.path], new) for new in batch.documents if new.path in known)
    changed = {old.path: old for old, new in again if not old.failure and old.digest != new.digest}
    with _withdrawing(store, document_set, list(changed.values())):
        sets.add(document_set, (outcome for outcome in outcomes if outcome.path not in known))
        for outcome in outcomes:
            if not (old := known.get(outcome.path)):
                continue
            if isinstance(outcome, Failure):
                if old.failure and (old.failure, old.locked) != (outcome.reason, outcome.locked):
                    sets.replace(old.id, outcome)
            elif old.path in changed:
                sets.replace(old.id, outcome)
                store.notes.drop_outdated(old.id, outcome)
            elif (old.content_hash, old.stamp) != (content_hash(outcome), outcome.stamp):
                sets.replace(old.id, outcome)  # no text leaves, so earlier turns still stand


def stored_scans(store: Store) -> Recall:
    """Spares OCR a file whose bytes were read in full before, for any chat, review or matter.

    An imported document is not trusted to have the text of the bytes that it names.
    """

    @functools.cache
    def scans() -> dict[tuple[int, str], int]:
        with store.database.reading() as db:
            rows = db.execute(
                "SELECT size, digest, a.id, path FROM attachments a"
                " JOIN documents d ON d.id = a.document"
                " WHERE json_extract(receipt_json, '$.ocr_pages') > 0"
                " AND json_extract(receipt_json, '$.unread') = '[]'"
                " AND json_extract(receipt_json, '$.reader_version') = ?",
                (READER_VERSION,),
            )
            nowhere = os.fsencode(Path(os.devnull))
            return {(r[0], r[1]): r[2] for r in rows if not r[3].startswith(nowhere)}

    sizes = functools.cache(lambda: {size for size, _ in scans()})

    def recall(entry: Entry) -> Document | None:
        sets = store.document_sets
        try:
            status = entry.path.stat()
            if status.st_size not in sizes() or not entry.path.is_file():
                return None
            data = entry.path.read_bytes()
            digest = hashlib.sha256(data).hexdigest()
            old = sets.attachment(scans().get((len(data), digest), 0))
            # A PDF that may be locked is opened again, as its password was given for one read.
            if not old or old.digest != digest or b"/Encrypt" in data:
                return None
            stamp = status.st_size, status.st_mtime_ns
            return replace(sets.document(old), name=entry.name, path=entry.path, stamp=stamp)
        except (OSError, ValueError, EarmarkError):
            return None  # the file is read in the usual way, which names any fault in it

    return recall


def detach(store: Store, document_set: str, name: str) -> None:
    attachment = named(store.document_sets.attachments(document_set), name)
    with _withdrawing(store, document_set, [attachment]):
        store.document_sets.remove(attachment)
        store.note_unswept(name)


def named(attachments: tuple[Attachment, ...], name: str) -> Attachment:
    """The attachment with this name, or else with this path."""
    path = Path(name).absolute()
    by_name = (a for a in attachments if a.name == name)
    by_path = (a for a in attachments if a.path == path)
    if found := next(by_name, None) or next(by_path, None):
        return found
    names = ", ".join(attachment.name for attachment in attachments) or "none"
    raise NotStored(f"This chat has no document named {name}. It has: {names}.")


def changed_originals(attachments: Iterable[Attachment]) -> list[Attachment]:
    """Those whose file is still there but no longer holds what was read."""
    return [a for a in attachments if not a.failure and has_changed(a.path, a.digest, a.stamp)]


def change_notices(attachments: Iterable[Attachment]) -> list[str]:
    return [
        f"{attachment.name} has changed since it was read, and this reply uses the earlier text. "
        "Add the file again to read the new one."
        for attachment in changed_originals(attachments)
    ]


def unavailable_notices(store: Store, matter: str | None) -> list[str]:
    return [
        f"{printable(str(path))} is unavailable, so its documents are as they were last read. {why}"
        for path, why in store.document_sets.unavailable(matter).items()
    ]


@contextlib.contextmanager
def _withdrawing(store: Store, document_set: str, leaving: Sequence[Attachment]) -> Iterator[None]:
    """One transaction, in which the text of these attachments leaves the set's turns and blocks."""
    sets, read = store.document_sets, [each for each in leaving if not each.failure]
    # This can take seconds, so it is done before the database is locked for writing.
    chats = store.chats_with(document_set) if read else []
    turns = [found for chat in chats for found in drew_on(chat, read, sets.document)]
    with store.database.writing():
        for attachment in read:
            sets.release_blocks(document_set, attachment)
        for turn, names in turns:
            store.withdraw(turn, *sorted(names))
        if leaving:
            store.note_unswept()
        yield
