"""Adds documents to chats, and takes documents and chats away with all that was made from them."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from earmark.answer.retrieve import open_searcher
from earmark.documents.batch import has_changed, read_paths
from earmark.documents.document import Batch, Document, Failure
from earmark.errors import EarmarkError
from earmark.host.model import ModelHost
from earmark.progress import Report, ignore
from earmark.search.searcher import Searcher
from earmark.storage.store import Store
from earmark.storage.tree import Attachment, Chat
from earmark.storage.withdraw import drew_on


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
                with self._retiring(self._store.chat(chat), old):
                    self._store.attachments.add(chat, outcome, replacing=old.id)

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
        with self._retiring(snapshot, attachment):
            self._store.attachments.remove(attachment)

    def erase(self, *chats: str) -> None:
        """Delete chats for good, with the text and blocks that no other chat uses."""
        with self._store.database.writing():
            for chat in chats:
                self._store.erase(chat)
        self.sweep()

    def finish_deletions(self, before: float) -> None:
        """Erase the chats that were hidden `before` this time, and end a sweep that was cut off."""
        if chats := self._store.deleted(before=before):
            self.erase(*chats)
        else:
            self.sweep()

    def sweep(self) -> None:
        """Remove every copy of deleted text. Until that has worked once, each call tries again."""
        store = self._store
        if (last := store.last_unswept()) is None:
            return
        try:
            if not store.temporary:
                with contextlib.suppress(EarmarkError):  # an engine that has died writes no more
                    self._host.flush()
                # Not just the blocks that were let go: a kill can leave one that is on no record.
                self._host.blocks.keep_only(store.attachments.holds_block)
            store.attachments.drop_unused()
            self._searcher.keep_only(store.attachments.content_hashes())
            store.database.scrub()
            store.note_swept(last)
        except EarmarkError as error:
            raise EarmarkError(
                f"What was deleted is gone from Earmark, but copies may still be on disk. {error} "
                "They are removed at the next deletion, or when the window next opens."
            ) from error

    @contextlib.contextmanager
    def _retiring(self, chat: Chat, attachment: Attachment) -> Iterator[None]:
        """The transaction in which a chat gives up an attachment's text."""
        store = self._store
        turns = [] if attachment.failure else drew_on(chat, attachment, store.attachments.document)
        with store.database.writing():
            if not attachment.failure:
                store.attachments.release_blocks(chat.id, attachment)
            for turn in turns:
                store.withdraw(turn, attachment.name)
            store.note_unswept()
            yield
        self.sweep()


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
