"""Cuts documents into the parts that a job goes through, and keeps count of those it has read."""

import time
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from earmark.answer.jobs.work import Work
from earmark.answer.reply import DocumentCoverage, Read, Source, page_and_section
from earmark.answer.request import DocumentRef
from earmark.answer.retrieve import as_sources
from earmark.documents.document import Document
from earmark.errors import EarmarkError
from earmark.progress import Progress
from earmark.search import clauses
from earmark.search.passages import passages_between
from earmark.search.references import Span, files_named, place_of, references
from earmark.tables.records import as_list

# For a text of up to so many characters, the size of a part. A short text has small parts, so that
# its summary still has several points. The steps are few, as notes serve only parts of one size.
_SIZES = ((6_000, 500), (24_000, 1_400), (float("inf"), 2_800))


@dataclass(frozen=True)
class Part:
    """Whole clauses that follow each other: `document.text[start:end]`."""

    clauses: tuple[Span, ...]

    @property
    def start(self) -> int:
        return self.clauses[0][0]

    @property
    def end(self) -> int:
        return self.clauses[-1][1]


@dataclass(frozen=True)
class Share:
    """The parts of one document that a job is to read. `only` names them, if they are not all."""

    reference: DocumentRef
    parts: Sequence[Part]
    only: str | None = None

    @property
    def characters(self) -> int:
        return sum(part.end - part.start for part in self.parts)


def shares_of(work: Work, words: str, *, without_rows_beyond: int | None = None) -> list[Share]:
    """All the documents, or the files, clauses and pages that `words` name.

    Tables with more rows than `without_rows_beyond` are left out.
    """
    readable, shares = work.request.readable, []
    files = files_named(words, (document.name for document in readable))
    named = {words[each.start : each.end]: each for each in references(words) if each.label}
    unfound = dict(named)
    for reference in readable:
        work.tick()
        document, spans = reference.load(), dict[str, Span]()
        for label, each in named.items():
            if (not files or reference.name in files) and (place := place_of(each, document)):
                spans[label] = place
                unfound.pop(label, None)
        if (files and reference.name not in files) or (named and not spans):
            why = "It was not read, as the request names something else."
            work.coverage[reference.name] = DocumentCoverage(reference.name, "none", why, 0, 0)
            continue
        skipped = _row_starts(document, without_rows_beyond) if without_rows_beyond else ()
        pieces = list(_pieces(document, sorted(spans.values()), skipped))
        length = sum(end - start for start, end in pieces)
        size = next(size for longest, size in _SIZES if length <= longest)
        size = min(size, work.prompter.context)  # as characters, it takes a third of the tokens
        shares.append(
            Share(reference, list(_parts(document, pieces, size)), " and ".join(spans) or None)
        )
    if unfound:
        raise EarmarkError(f"No “{next(iter(unfound))}” was found in the documents' outlines.")
    return shares


def _pieces(document: Document, wanted: Sequence[Span], skipped: Collection[int]) -> Iterator[Span]:
    for clause in clauses.cut(document):
        for start, end in wanted or [(clause.start, clause.end)]:
            if start < clause.end and clause.start < end and clause.start not in skipped:
                yield max(start, clause.start), min(end, clause.end)
                break


def _parts(document: Document, pieces: Sequence[Span], size: int) -> Iterator[Part]:
    """Where a part ends depends on the text there, so an edit leaves later parts as they were."""
    text, held = document.text, list[Span]()
    chapters = {node.start for node in document.outline.children}
    for start, end in pieces:
        if held:
            length = held[-1][1] - held[0][0]
            suits = start in chapters or zlib.crc32(text[start:end].encode()[-40:]) % 3 == 0
            is_apart = start - held[-1][1] > size
            if is_apart or length >= 1.3 * size or (suits and length >= 0.7 * size):
                yield Part(tuple(held))
                held = []
        held.append((start, end))
    if held:
        yield Part(tuple(held))


def _row_starts(document: Document, beyond: int) -> set[int]:
    long = [t for t in document.tables if len(t.rows) > beyond and as_list(t)]
    rows = {row for table in long for row in table.passages}
    rows |= {table.passages[0] - 1 for table in long if table.header}
    starts = (
        offset + start
        for page, offset in zip(document.pages, document.page_starts, strict=True)
        for start in [passage.start for passage in page.passages] or [0]
    )
    return {start for number, start in enumerate(starts) if number in rows}


def sources_at(name: str, document: Document, span: Span) -> list[Source]:
    return as_sources(passages_between(name, document, *span))


class Tally:
    """Keeps the coverage true at every moment, and estimates the time left."""

    def __init__(self, work: Work, shares: Sequence[Share], label: str) -> None:
        self._work, self._label = work, label
        self._total, self._done = sum(share.characters for share in shares), 0
        self._timed_characters, self._timed_seconds = 0, 0.0
        self._last = time.monotonic(), work.computed
        self._shares = shares
        for share in shares:
            name, count = share.reference.name, len(share.parts)
            work.coverage[name] = DocumentCoverage(name, "none", None, count, 0)

    def begin(self) -> Progress:
        for share in self._shares:
            name, why = share.reference.name, "The job was stopped before it."
            self._work.coverage[name] = replace(self._work.coverage[name], note=why)
        return self._progress()

    def passed(self, part: Part) -> Progress:
        """A part whose note was stored takes no time, and so says nothing of the pace."""
        (began, computed), size = self._last, part.end - part.start
        self._last = time.monotonic(), self._work.computed
        self._done += size
        if self._work.computed > computed:
            self._timed_characters += size
            self._timed_seconds += self._last[0] - began
        return self._progress()

    def reported(self, share: Share, document: Document, count: int) -> None:
        """The reply now has what was found in the share's first `count` parts."""
        name = share.reference.name
        notes = [f"Only {share.only} was read, as you asked."] if share.only else []
        if count < len(share.parts):
            first = sources_at(name, document, share.parts[count].clauses[0])[0]
            words = " ".join(first.text.split()[:6])
            place = ", ".join([*page_and_section(first), f"“{words}…”"])
            notes.append(f"The job was stopped. Not read: from {place} to the end.")
        if share.reference.unread:
            notes.append(share.reference.unread_note)
        read: Read = "partly" if notes else "whole"
        note = " ".join(notes) or None
        self._work.coverage[name] = DocumentCoverage(name, read, note, len(share.parts), count)

    def _progress(self) -> Progress:
        pace = self._timed_seconds / self._timed_characters if self._timed_characters else 0
        left = pace * (self._total - self._done) or None
        return Progress(self._label, self._done, self._total, "steps", left)
