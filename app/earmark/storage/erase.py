"""Deletes chats for good, and then every copy of the text that was deleted."""

import contextlib
from collections.abc import Iterator, Sequence

from earmark.answer.pipeline import Pipeline
from earmark.errors import EarmarkError
from earmark.storage.document_sets import Attachment
from earmark.storage.store import NotStored, Store


def erase_chats(store: Store, pipeline: Pipeline, *chats: str) -> None:
    """The text and the saved blocks that another chat or a review uses are kept."""
    if chats:
        with store.database.writing():
            for chat in chats:
                store.erase(chat)
    sweep(store, pipeline)


def sweep(store: Store, pipeline: Pipeline) -> None:
    """Remove every copy of deleted text. Until that has worked once, each call tries again."""
    if (last := store.last_unswept()) is None:
        return
    sets = store.document_sets
    try:
        sets.drop_unused_texts()
        # Every block that no set holds goes, as a kill can leave one that was never recorded.
        pipeline.keep_only(sets.content_hashes(), None if store.temporary else sets.holds_block)
        store.database.scrub()
        store.note_swept(last)
    except EarmarkError as error:
        raise EarmarkError(
            f"What was deleted is gone from Earmark, but copies may still be on disk. {error} "
            "They are removed at the next deletion, or when the window next opens."
        ) from error


@contextlib.contextmanager
def deleting(store: Store, pipeline: Pipeline, name: str) -> Iterator[None]:
    """Around the deletion of what has this id or name, which is followed by a sweep.

    A deletion that was cut off has already taken its subject out of the lists. If it is run again,
    it is finished, and the lack of its subject is no error.
    """
    try:
        yield
    except NotStored:
        if not store.is_unswept(name):
            raise
    sweep(store, pipeline)


@contextlib.contextmanager
def sweeping_if_deleted(
    store: Store, pipeline: Pipeline, document_set: str, attachments: Sequence[Attachment]
) -> Iterator[None]:
    """Around work on a set that another process may delete, or take attachments from, meanwhile.

    That process may have swept before this one had finished writing blocks.
    """
    sets = store.document_sets
    try:
        yield
    finally:
        with contextlib.suppress(EarmarkError):  # the next sweep tries again
            gone = sets.removed(attachments)
            if gone or not sets.exists(document_set):
                with store.database.writing():
                    for attachment in gone:
                        sets.release_blocks(document_set, attachment)
                    store.note_unswept()
                sweep(store, pipeline)
