"""Cuts a document into the clauses that are searched and given to the model.

A numbered clause stays whole if it is short enough. A long one is cut where its paragraphs, items
or sentences end. Text with no numbers is cut into paragraphs, and a table into rows.
"""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from earmark.documents.document import Document
from earmark.documents.structure.page_tables import with_tables
from earmark.search.passages import sentences

SHORTEST, LONGEST = 250, 900
_LONGEST_HEADING = 120
_SENTENCE_ENDS = tuple(".!?。！？\"”’')")


@dataclass(frozen=True)
class Clause:
    """`document.text[start:end]`. It may go on from one page to the next.

    `heading` has the titles that stand above it, which its own text may not repeat.
    """

    start: int
    end: int
    heading: str
    text: str

    @property
    def with_heading(self) -> str:
        return f"{self.heading}\n{self.text}".lstrip()


class _Seam(IntEnum):
    """How well a place suits the start of a clause."""

    INSIDE_A_SENTENCE = 0
    SENTENCE = 1
    ITEM = 2
    PARAGRAPH = 3
    ALWAYS = 4


def cut(document: Document) -> Iterator[Clause]:
    if document.reader_version == 1:  # it has no cells, so its tables are found in its text
        document = replace(document, pages=with_tables(document.pages))
    text = document.text
    seams = _seams(document, text)
    places = sorted(seams)
    fixed = [0, *(place for place in places if seams[place] == _Seam.ALWAYS), len(text)]
    for start, last in itertools.pairwise(fixed):
        while start < last:
            end = _end(start, last, places, seams)
            if words := text[start:end].strip():
                first = text.index(words[0], start)
                yield Clause(first, first + len(words), _heading(document, first), words)
            start = end


def _end(start: int, last: int, places: list[int], seams: dict[int, _Seam]) -> int:
    """Where the clause that begins at `start` ends, which is at `last` or before it."""
    latest = min(start + LONGEST, last - SHORTEST // 2)
    within = places[bisect_left(places, start + SHORTEST) : bisect_right(places, latest)]
    if paragraph := next((place for place in within if seams[place] == _Seam.PARAGRAPH), None):
        return paragraph
    if last - start <= LONGEST or not within:
        return last
    return max(within, key=lambda place: (seams[place], place))


def _seams(document: Document, text: str) -> dict[int, _Seam]:
    seams: dict[int, _Seam] = {}
    for page, offset in zip(document.pages, document.page_starts, strict=True):
        rows = {row for table in page.tables for row in table.passages}
        spans = [(part.start, part.end) for part in page.passages] or [(0, len(page.text))]
        for number, (start, end) in enumerate(spans):
            for place, _ in sentences(text, offset + start, offset + end):
                before = text[max(0, place - 40) : place].rstrip()
                seams[place] = _Seam(int(before.endswith(_SENTENCE_ENDS)))
                if not text[offset + start : place].strip():
                    seams[place] = _Seam.PARAGRAPH if seams[place] else _Seam.SENTENCE
            if number in rows or number - 1 in rows:
                seams[offset + start] = _Seam.ALWAYS
    under_a_bare_heading = set[int]()
    for _, node in document.outline.walk():
        if node.children and node.lead_end - node.start <= _LONGEST_HEADING:
            under_a_bare_heading.add(node.lead_end)
        if node.start in under_a_bare_heading:
            seams[node.start] = _Seam.INSIDE_A_SENTENCE
        else:
            seams[node.start] = _Seam.ITEM if node.kind == "item" else _Seam.ALWAYS
    return seams


def _heading(document: Document, place: int) -> str:
    above = (node for node in document.outline.path_to(place) if node.start < place)
    return ". ".join(node.title[:_LONGEST_HEADING] for node in above if node.title)
