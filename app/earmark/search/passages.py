"""The parts of a document that are quoted to the model and cited, with their pages and sections."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from earmark.documents.document import Document, Page
from earmark.documents.document import Passage as Paragraph

_SHORTEST, _LONGEST = 25, 420
_END = re.compile(r"(?:[.!?][\"'”’)\]]*(?:\[[^\]\n]{1,20}\])*\s+|[。！？][」』”）]*\s*)(?![a-z])")
_ABBREVIATION = re.compile(
    r"(?:\b[A-Za-z]|\b(?i:mrs?|ms|dr|prof|st|mt|nos?|art|sec|fig|vol|pp|ca|vs|inc|ltd|co|corp|jr|sr"
    r"|gen|col|lt|rev|approx|al|jan|feb|aug|sept?|oct|nov|dec))\.\s+$"
)
_PAUSES = [
    re.compile(pause, re.S)
    for pause in (r".*[;；]\s*", r".*(?<!\d,)\n", r".*(?:,\s(?!\s*\d{4}\b)|[，、])", r".*\s")
]
"""Best first. The comma of "May 3, 2021" is no pause, or neither part would hold the date."""


@dataclass(frozen=True)
class Passage:
    """Text that stands on one page: `page.text[start : start + len(text)]`."""

    document: str
    page: int | None
    section: str | None
    start: int
    text: str


def passages_between(name: str, document: Document, start: int, end: int) -> Iterator[Passage]:
    """`document.text[start:end]`, as one passage for each page that it stands on."""
    for page, first, last in _on_pages(document, start, end):
        if words := page.text[first:last].strip():
            first = page.text.index(words[0], first)
            section = next((p.section for p in _paragraphs(page, first, last)), None)
            yield Passage(name, page.number, section, first, words)


def sentences_between(name: str, document: Document, start: int, end: int) -> Iterator[Passage]:
    """`document.text[start:end]`, as one passage for each sentence or row."""
    for page, first, last in _on_pages(document, start, end):
        for part in _paragraphs(page, first, last):
            for a, b in sentences(page.text, max(first, part.start), min(last, part.end)):
                yield Passage(name, page.number, part.section, a, page.text[a:b])


def span_of(passage: Passage, document: Document) -> tuple[int, int]:
    """Where a passage stands in `document.text`."""
    pages = zip(document.pages, document.page_starts, strict=True)
    start = passage.start + next(offset for page, offset in pages if page.number == passage.page)
    return start, start + len(passage.text)


def _on_pages(document: Document, start: int, end: int) -> Iterator[tuple[Page, int, int]]:
    for page, offset in zip(document.pages, document.page_starts, strict=True):
        first, last = max(0, start - offset), min(len(page.text), end - offset)
        if first < last:
            yield page, first, last


def _paragraphs(page: Page, first: int, last: int) -> Iterator[Paragraph]:
    parts = page.passages or (Paragraph(0, len(page.text)),)
    for index in range(bisect_right(parts, first, key=lambda part: part.end), len(parts)):
        if parts[index].start >= last:
            break
        yield parts[index]


def sentences(
    text: str, start: int, end: int, shortest: int = _SHORTEST
) -> Iterator[tuple[int, int]]:
    """Spans without outer space. A short sentence joins the next; a long one is cut at a pause."""
    while start < end:
        stop = _sentence_end(text, start, end, shortest)
        if words := text[start:stop].strip():
            first = text.index(words[0], start)
            yield first, first + len(words)
        start = stop


def _sentence_end(text: str, start: int, end: int, shortest: int) -> int:
    latest = min(end, start + _LONGEST)
    for found in _END.finditer(text, start, latest):
        # An ideograph says about as much as three letters, and takes three bytes.
        long_enough = len(text[start : found.end()].encode()) >= shortest
        near = max(start, found.start() - 8)
        if long_enough and not _ABBREVIATION.search(text, near, found.end()):
            return found.end()
    if latest == end:
        return end
    pauses = (pause.match(text, start + _LONGEST // 3, latest - _SHORTEST) for pause in _PAUSES)
    return next((pause.end() for pause in pauses if pause), latest - _SHORTEST)
