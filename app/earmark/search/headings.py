"""Gives a row of a PDF's or a scan's table its headings, which may stand pages before it.

Other formats write the headings into each row. A page's text is kept as it stands, with tabs.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from earmark.documents.document import Document
from earmark.documents.structure.page_tables import with_tables
from earmark.search.passages import Passage, numbered_paragraphs
from earmark.search.searcher import Hit


def with_headings(hits: Sequence[Hit], load: Callable[[str], Document]) -> list[Hit]:
    """Each table's headings follow the first of its rows. `load` takes a document's name."""
    with_rows = {hit.document for hit in hits if hit.passage.page and "\t" in hit.passage.text}
    headings = {name: _headings_by_row(load(name)) for name in with_rows}
    given: dict[tuple[str, int | None, int], Hit] = {}
    for hit in hits:
        above = headings.get(hit.document, {}).get(hit.passage.paragraph)
        for passage in filter(None, (hit.passage, above)):
            quoted = Hit(hit.document, passage, hit.score)
            given.setdefault(quoted.place, quoted)
    return list(given.values())


def _headings_by_row(document: Document) -> dict[int, Passage]:
    """Rows are known by their numbers among the document's paragraphs.

    The tables are found in the text again, because a document of version 1 has no cells.
    """
    found: dict[int, Passage] = {}
    headings: Passage | None = None
    for page, paragraphs in numbered_paragraphs(
        replace(document, pages=with_tables(document.pages))
    ):
        numbers = list(paragraphs)
        for table in page.tables:
            if table.header_passage is not None:
                number, text = numbers[table.header_passage], "\t".join(table.header)
                part = paragraphs[number]
                headings = Passage(number, page.number, part.section, part.start, text)
            for index, row in zip(table.passages, table.rows, strict=True):
                if headings and row.count("\t") + 1 == len(table.header):
                    found[numbers[index]] = headings
    return found
