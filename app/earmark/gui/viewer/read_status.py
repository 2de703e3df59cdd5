"""Describes how much of each document has been read from its file, and then by the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from earmark.answer.events import ContextUse
from earmark.answer.reply import DocumentCoverage, Reply
from earmark.gui.widgets.controls import counted
from earmark.gui.widgets.wording import summarise_coverage
from earmark.storage.document_sets import Attachment

_CHARACTERS_PER_PAGE = 2800
_LIMITS = {"partly": "read in part", "passages": "searched", "none": "too long"}


@dataclass(frozen=True)
class ReadStatus:
    summary: str
    notes: tuple[str, ...] = ()
    icon: str = "document"
    ink: str = "accent"
    share: float | None = None
    """How far the model has got, while it is reading this one."""


def read_statuses(
    attachments: Sequence[Attachment], context_use: ContextUse | None, read: float | None = None
) -> Iterator[ReadStatus]:
    """`read` is the share of all the documents that the model has read, where that is known."""
    coverage = {each.name: each for each in context_use.coverage.documents} if context_use else {}
    given = {name for name, each in coverage.items() if each.read in ("whole", "partly")}
    ahead = (read or 0) * sum(each.characters for each in attachments if each.name in given)
    for attachment in attachments:
        share = None
        if attachment.name in given and read is not None:
            share = 1.0 if read >= 1 else min(1.0, max(0.0, ahead / max(1, attachment.characters)))
            ahead -= attachment.characters
        yield _status(attachment, coverage.get(attachment.name), share)


def describe_shortfall(
    context_use: ContextUse | None, attachments: Sequence[Attachment], last: Reply | None
) -> str:
    """What to know before asking, unless the `last` reply already says it.

    Files that could not be read at all have their own report.
    """
    if last and last.job:  # it has its own coverage, which a plain answer's would contradict
        return ""
    told = {(each.name, each.read) for each in last.coverage.documents} if last else set()
    read = {attachment.name for attachment in attachments if not attachment.failure}
    documents = context_use.coverage.documents if context_use else []
    short = [each for each in documents if each.read != "whole" and each.name in read]
    if all((each.name, each.read) in told for each in short):
        return ""
    if len(short) == 1:
        return f"{short[0].name}: {short[0].note}" if short[0].note else summarise_coverage(short)
    return f"Not everything is read whole: {summarise_coverage(short)}."


def _status(a: Attachment, coverage: DocumentCoverage | None, share: float | None) -> ReadStatus:
    if a.locked:
        return ReadStatus("Needs its password", (a.failure or "",), "lock", "warning")
    if a.failure:
        return ReadStatus("Not read", (a.failure,), "warning", "error")
    notes = [f"Not read: {part}" for part in a.unread] + list(a.warnings)
    if a.ocr_pages:
        notes.insert(0, f"{counted(a.ocr_pages, 'page')} read by OCR, which can misread.")
    if coverage and coverage.note and coverage.read != "partly":
        notes.insert(0, coverage.note)
    limit = _LIMITS.get(coverage.read if coverage else "partly" if a.unread else "whole")
    reading = share if share is not None and share < 1 else None
    if reading is not None:
        state = f"reading {reading:.0%}" if reading else "waiting"
    else:
        state = limit or (counted(len(notes), "note") if notes else "ready" if share else "")
    summary = " · ".join(filter(None, (_length(a), state)))
    if a.unread or (coverage and coverage.read == "none"):
        return ReadStatus(summary, tuple(notes), "warning", "warning", reading)
    return ReadStatus(summary, tuple(notes), "search" if limit else "document", "accent", reading)


def _length(attachment: Attachment) -> str:
    if attachment.pages:
        return counted(attachment.pages, "page")
    pages = round(attachment.characters / _CHARACTERS_PER_PAGE)
    return f"About {counted(pages, 'page')}" if pages else "Under a page"
