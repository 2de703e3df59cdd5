"""Reads stored documents again once a better reader has come."""

from collections.abc import Callable, Generator, Sequence

from earmark.documents.batch import has_changed, read_paths
from earmark.documents.document import READER_VERSION, Document
from earmark.progress import Notice, Progress
from earmark.storage.document_sets import Attachment, DocumentSets

_FILES_A_STEP = 8
"""Each step starts a reader's process, and progress is reported between steps."""


def up_to_date(
    sets: DocumentSets, attachments: Sequence[Attachment], tick: Callable[[], None]
) -> Generator[Progress | Notice, None, tuple[Attachment, ...]]:
    """Gives the attachments as they are afterwards. `tick` may raise to stop, and no work is lost.

    The old text stays if the file has gone or changed, or if less of it can be read now, as when it
    needs a password that was given only once. Earlier turns are left as they are.
    """
    due = [attachment for attachment in attachments if _is_due(attachment)]
    for first in range(0, len(due), _FILES_A_STEP):
        some = due[first : first + _FILES_A_STEP]
        yield Progress("Reading the files again, with a newer reader", first, len(due), "files")
        batch = read_paths([attachment.path for attachment in some], report=lambda _: tick())
        read = {document.path: document for document in batch.documents}
        for attachment in some:
            if notice := _update(sets, attachment, read.get(attachment.path)):
                yield Notice(notice)
    if due:
        sets.drop_unused_texts()
    updated = {attachment.id: sets.attachment(attachment.id) for attachment in due}
    return tuple(filter(None, (updated.get(each.id, each) for each in attachments)))


def _is_due(attachment: Attachment) -> bool:
    return (
        attachment.reader_tried < READER_VERSION
        and not attachment.failure
        and attachment.path.is_file()
        and not has_changed(attachment.path, attachment.digest, attachment.stamp)
    )


def _update(sets: DocumentSets, old: Attachment, new: Document | None) -> str | None:
    """Gives what the user should be told, if anything."""
    if not new or new.digest != old.digest or _lost_parts(old, new):
        sets.note_reader_tried(old)
        return (
            f"A newer reader could not read all of {old.name} again, so its earlier text is kept."
        )
    differs = sets.document(old).text != new.text
    sets.replace(old.id, new)
    return (
        f"{old.name} was read again by a newer reader, and its text differs." if differs else None
    )


def _lost_parts(old: Attachment, new: Document) -> bool:
    """A newer reader may name unread parts that the old one missed, which loses no text."""
    return bool(set(new.unread) - set(old.unread)) and len(new.text) < old.characters
