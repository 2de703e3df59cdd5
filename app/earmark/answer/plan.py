"""Decides which documents stand whole at the start of the context, and which are searched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from earmark.answer.reply import DocumentCoverage, Read
from earmark.documents.document import Document
from earmark.engine.spec import in_pages
from earmark.storage.tree import Attachment

_USUAL_CHARACTERS_PER_TOKEN = 4
_MOST_CHARACTERS_PER_TOKEN = 16
_MANY_FILES = 10
_SEARCHED = "It is searched instead."


@dataclass(frozen=True)
class Packed:
    text: str
    starts: tuple[tuple[int, int], ...]
    """For each document in `text`: a position at or before its first token, and its id."""
    coverage: tuple[DocumentCoverage, ...]


def pack(
    attachments: Sequence[Attachment],
    load: Callable[[Attachment], Document],
    count: Callable[[str], int],
    room: int,
    excerpt_room: int,
    grounding: str,
) -> Packed:
    """`room` is in tokens. Once anything is searched, `excerpt_room` of it is kept for passages."""
    if grounding == "passages":
        return _all_searched(attachments, "It is searched, not read whole, as you chose.")
    packed = _fill(attachments, load, count, room, "none")
    inside = {attachment for _, attachment in packed.starts}
    left_out = [a for a in attachments if not a.failure and a.id not in inside]
    if grounding == "whole" or not left_out:
        return packed
    # Reading the first few files of a collection would take minutes, and favour them for no reason.
    crowded_out = sum(a.characters <= room * _USUAL_CHARACTERS_PER_TOKEN for a in left_out)
    if crowded_out > max(_MANY_FILES, len(inside)):
        why = f"There are too many files for the model to read whole. {_SEARCHED}"
        return _all_searched(attachments, why)
    return _fill(attachments, load, count, max(0, room - excerpt_room), "passages")


def _fill(
    attachments: Sequence[Attachment],
    load: Callable[[Attachment], Document],
    count: Callable[[str], int],
    room: int,
    otherwise: Read,
) -> Packed:
    """Each document goes in whole or not at all, in the order that they were attached."""
    texts: list[str] = []
    starts: list[tuple[int, int]] = []
    used, coverage = 0, []
    for attachment in attachments:
        text, size = None, attachment.characters // _USUAL_CHARACTERS_PER_TOKEN
        may_fit = attachment.characters <= (room - used) * _MOST_CHARACTERS_PER_TOKEN
        if may_fit and not attachment.failure:
            text = _quote(load(attachment))
            size = count(text)
        if text is None or size > room - used:
            why = (
                f"It is too long for the model: {in_pages(size)} of text, "
                f"with room for {in_pages(room - used)}."
            )
            if size <= room and used:
                why = "The documents before it leave no room for it in the model's context."
            why += f" {_SEARCHED}" if otherwise == "passages" else ""
            coverage.append(_covered(attachment, otherwise, why))
            continue
        starts.append((max(0, used - len(starts)), attachment.id))  # a join may save a token
        texts.append(text)
        used += size
        coverage.append(_covered(attachment, "partly" if attachment.unread else "whole", None))
    return Packed("".join(texts), tuple(starts), tuple(coverage))


def _all_searched(attachments: Sequence[Attachment], why: str) -> Packed:
    return Packed("", (), tuple(_covered(a, "passages", why) for a in attachments))


def _covered(attachment: Attachment, read: Read, why: str | None) -> DocumentCoverage:
    if attachment.failure:
        return DocumentCoverage(attachment.name, "none", attachment.failure)
    if attachment.unread and read != "none":
        why = f"{why or ''} Not read: {'; '.join(attachment.unread)}.".lstrip()
    return DocumentCoverage(attachment.name, read, why)


def _quote(document: Document) -> str:
    return f'\n\n<document name="{document.name}">\n{document.text}\n</document>'
