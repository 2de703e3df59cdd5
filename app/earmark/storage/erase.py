"""Deletes chats for good, and then every copy of the text that was deleted."""

import contextlib
from collections.abc import Iterator

from earmark.answer.pipeline import Pipeline
from earmark.errors import EarmarkError
from earmark.storage.store import Store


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
def sweeping_if_deleted(store: Store, pipeline: Pipeline, document_set: str) -> Iterator[None]:
    """Around work on a set that another process may delete meanwhile.

    That process may have swept before this one had finished writing blocks or index entries.
    """
    try:
        yield
    except EarmarkError:
        with contextlib.suppress(EarmarkError):
            if not store.document_sets.exists(document_set):
                store.note_unswept()
                sweep(store, pipeline)
        raise
