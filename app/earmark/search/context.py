"""What is needed to understand a clause: its lead-in, its definitions and what it refers to."""

import re
from collections.abc import Iterator
from functools import cached_property

from earmark.documents.document import Document
from earmark.documents.structure.page_tables import with_tables
from earmark.search.passages import sentences
from earmark.search.references import Span, place_of, references

_LONGEST_LEAD_IN = 300
_LONGEST_DEFINITION = 420
_DEFINITION = re.compile(
    r"[\"“„«] ?(?P<term>[A-ZÄÖÜÉ][^\"“”„«»\n]{1,50}?) ?[\"”“»][,:]?\s+"
    r"(?:(?:shall|will)\s+mean|means?|refers\s+to|bedeutet|bezeichnet|désigne|signifie)\b"
)


class Context:
    """Each method takes and gives places in `text`."""

    def __init__(self, document: Document) -> None:
        self.document, self.text = document, document.text

    def lead_ins(self, start: int) -> Iterator[Span]:
        """The headings of a row's table, or the words that an item of a list completes."""
        if headings := self._table_headings.get(start):
            yield headings
            return
        path = self.document.outline.path_to(start)
        if len(path) > 1 and path[-1].kind == "item":
            parent = path[-2]
            parts = list(sentences(self.text, parent.start, parent.lead_end))
            short = [a for a, _ in parts if parent.lead_end - a <= _LONGEST_LEAD_IN]
            if parts:
                yield min(short, default=parts[-1][0]), parts[-1][1]

    def definitions(self, words: str) -> Iterator[Span]:
        """Of the defined terms in `words`. The rarest come first, as they say the most."""
        used = [t for t in self._definitions if re.search(rf"\b{re.escape(t)}s?\b", words)]
        return (self._definitions[term] for term in sorted(used, key=self.text.count))

    def referred_to(self, words: str) -> Iterator[Span]:
        named = (each for each in references(words) if each.label and each.kind != "page")
        return filter(None, (place_of(reference, self.document) for reference in named))

    @cached_property
    def _definitions(self) -> dict[str, Span]:
        found: dict[str, Span] = {}
        for each in _DEFINITION.finditer(self.text):
            latest = min(len(self.text), each.start() + _LONGEST_DEFINITION)
            line_end = self.text.find("\n\n", each.end(), latest)
            span = next(sentences(self.text, each.start(), latest if line_end < 0 else line_end))
            found.setdefault(each["term"], span)
        return found

    @cached_property
    def _table_headings(self) -> dict[int, Span]:
        """For the start of each row of a PDF or a scan. Other formats repeat them in each row.

        The tables are found in the text again, because a document of version 1 has no cells.
        """
        found: dict[int, Span] = {}
        if "\t" not in self.text:
            return found
        headings: Span | None = None
        pages = with_tables(self.document.pages)
        for page, offset in zip(pages, self.document.page_starts, strict=True):
            for table in page.tables if page.number and page.passages else ():
                if table.header_passage is not None:
                    part = page.passages[table.header_passage]
                    headings = offset + part.start, offset + part.end
                for index, row in zip(table.passages, table.rows, strict=True):
                    if headings and row.count("\t") + 1 == len(table.header):
                        found[offset + page.passages[index].start] = headings
        return found
