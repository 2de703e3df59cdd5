"""Adds documents to chats, and takes documents and chats away with all that was made from them."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from earmark.chat.finder import open_searcher
from earmark.chat.leaks import drew_on
from earmark.chat.model import ModelHost
from earmark.chat.store import Store
from earmark.chat.tree import Attachment, Chat
from earmark.documents.batch import has_changed, read_paths
from earmark.documents.document import Batch, Document, Failure
from earmark.errors import EarmarkError
from earmark.progress import Report, ignore
from earmark.search.searcher import Searcher

UNDO_SECONDS = 600
"""How long a deleted chat is safe from `erase_deleted` in another process."""


class Papers:
    def __init__(self, store: Store, host: ModelHost, searcher: Searcher | None = None) -> None:
        self._store, self._host = store, host
        self._searcher = searcher or open_searcher(store, host)

    def attach(self, chat: str, batch: Batch) -> None:
        """Files that failed are attached too, so that every reply can name them as unread.

        A file that the chat already has is left alone, or replaced if it has changed.
        """
        known = {a.path: a for a in self._store.chat(chat).attachments}
        outcomes: tuple[Document | Failure, ...] = (*batch.documents, *batch.failures)
        with self._store.database.writing():
            for outcome in outcomes:
                if outcome.path not in known:
                    self._store.attachments.add(chat, outcome)
        for outcome in outcomes:
            if (old := known.get(outcome.path)) and _supersedes(outcome, old):
                self._retire(self._store.chat(chat), old)
                self._store.attachments.add(chat, outcome, replacing=old.id)
                self._sweep()

    def read_again(
        self,
        chat: str,
        name: str,
        *,
        passwords: Mapping[Path, str] | None = None,
        report: Report = ignore,
    ) -> Batch:
        """If the file cannot be read now, the text that the chat has is kept."""
        path = _named(self._store.chat(chat), name).path
        batch = read_paths([path], passwords=passwords, report=report)
        self.attach(chat, batch)
        return batch

    def detach(self, chat: str, name: str) -> None:
        snapshot = self._store.chat(chat)
        attachment = _named(snapshot, name)
        self._retire(snapshot, attachment)
        self._store.attachments.remove(attachment)
        self._sweep()

    def erase(self, *chats: str) -> None:
        """Delete chats for good, with the text and blocks that no other chat uses."""
        for chat in chats:
            self._release_blocks(chat, from_attachment=0)
            self._store.erase(chat)
        self._sweep()

    def erase_deleted(self) -> None:
        """Finish deletions whose undo was never taken, as when the app was killed."""
        for chat in self._store.deleted(before=time.time() - UNDO_SECONDS):
            self.erase(chat)

    def _retire(self, chat: Chat, attachment: Attachment) -> None:
        if attachment.failure:
            return
        self._release_blocks(chat.id, from_attachment=attachment.id)
        turns = drew_on(chat, attachment, self._store.attachments.document)
        with self._store.database.writing():
            for turn in turns:
                self._store.withdraw(turn, attachment.name)

    def _release_blocks(self, chat: str, *, from_attachment: int) -> None:
        self._host.flush()
        with self._store.database.writing():  # if a file cannot be removed, it stays on record
            names = self._store.attachments.release_blocks(chat, from_attachment=from_attachment)
            self._host.blocks.remove(names)

    def _sweep(self) -> None:
        self._store.attachments.drop_unused()
        self._store.database.scrub()
        self._searcher.keep_only(self._store.attachments.content_hashes())


def read_named(
    paths: Sequence[Path],
    unlock: Callable[[Failure], str | None] = lambda _: None,
    report: Report = ignore,
) -> Batch:
    """Read the files that a script named. A mistyped name, or nothing readable, is an error.

    `unlock` is asked for the password of each locked file.
    """
    for path in paths:
        if not os.path.lexists(path):
            raise EarmarkError(f"There is no file or folder at {path}.")
    batch = read_paths(paths, report=report) if paths else Batch()
    for locked in [failure for failure in batch.failures if failure.locked]:
        if password := unlock(locked):
            again = read_paths([locked.path], passwords={locked.path: password}, report=report)
            others = (failure for failure in batch.failures if failure is not locked)
            batch = Batch(
                (*batch.documents, *(replace(d, name=locked.name) for d in again.documents)),
                (*others, *(replace(f, name=locked.name) for f in again.failures)),
            )
    if paths and not batch.documents:
        reasons = "\n".join(f"{failure.name}: {failure.reason}" for failure in batch.failures)
        raise EarmarkError(reasons or f"There are no files to read in {paths[0]}.")
    return batch


def changed_originals(attachments: Iterable[Attachment]) -> list[Attachment]:
    """Those whose file is still there but no longer holds what was read."""
    return [a for a in attachments if not a.failure and has_changed(a.path, a.digest)]


def _named(chat: Chat, name: str) -> Attachment:
    path = Path(name).absolute()
    by_name = (a for a in chat.attachments if a.name == name)
    by_path = (a for a in chat.attachments if a.path == path)
    if found := next(by_name, None) or next(by_path, None):
        return found
    names = ", ".join(attachment.name for attachment in chat.attachments) or "none"
    raise EarmarkError(f"This chat has no document named {name}. It has: {names}.")


def _supersedes(outcome: Document | Failure, old: Attachment) -> bool:
    if isinstance(outcome, Failure):
        return old.failure is not None
    return (outcome.digest, outcome.unread) != (old.digest, old.unread)
