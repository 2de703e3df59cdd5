"""Cuts a document into the passages that are searched, quoted to the model and cited."""

import itertools
import re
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
    re.compile(pause, re.S) for pause in (r".*[;；]\s*", r".*\n", r".*(?:,\s|[，、])", r".*\s")
]


@dataclass(frozen=True)
class Passage:
    """A sentence or a row: `page.text[start : start + len(text)]`.

    `paragraph` counts the document's paragraphs, from 0.
    """

    paragraph: int
    page: int | None
    section: str | None
    start: int
    text: str


def cut(document: Document) -> Iterator[Passage]:
    for page, paragraphs in numbered_paragraphs(document):
        for number, paragraph in paragraphs.items():
            for start, end in sentences(page.text, paragraph.start, paragraph.end):
                yield Passage(number, page.number, paragraph.section, start, page.text[start:end])


def numbered_paragraphs(document: Document) -> Iterator[tuple[Page, dict[int, Paragraph]]]:
    """Each page with its paragraphs, by the numbers that their passages have."""
    numbers = itertools.count()
    for page in document.pages:
        paragraphs = page.passages or (Paragraph(0, len(page.text)),)
        yield page, {next(numbers): paragraph for paragraph in paragraphs}


def sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Spans without outer space. A short sentence joins the next; a long one is cut at a pause."""
    while start < end:
        stop = _sentence_end(text, start, end)
        if words := text[start:stop].strip():
            first = text.index(words[0], start)
            yield first, first + len(words)
        start = stop


def _sentence_end(text: str, start: int, end: int) -> int:
    latest = min(end, start + _LONGEST)
    for found in _END.finditer(text, start, latest):
        # An ideograph says about as much as three letters, and takes three bytes.
        long_enough = len(text[start : found.end()].encode()) >= _SHORTEST
        near = max(start, found.start() - 8)
        if long_enough and not _ABBREVIATION.search(text, near, found.end()):
            return found.end()
    if latest == end:
        return end
    pauses = (pause.match(text, start + _LONGEST // 3, latest - _SHORTEST) for pause in _PAUSES)
    return next((pause.end() for pause in pauses if pause), latest - _SHORTEST)
