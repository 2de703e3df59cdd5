"""Gives a row of a PDF's or a scan's table its headings, which may stand pages before it.

Other formats write the headings into each row. A page's text is kept as it stands, with tabs.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from earmark.documents.document import Document
from earmark.documents.structure.page_tables import with_tables
from earmark.search.pieces import Piece, numbered_passages
from earmark.search.searcher import Hit


def with_headings(hits: Sequence[Hit], load: Callable[[str], Document]) -> list[Hit]:
    """Each table's headings follow the first of its rows. `load` takes a document's name."""
    with_rows = {hit.document for hit in hits if hit.piece.page and "\t" in hit.piece.text}
    headings = {name: _headings_by_row(load(name)) for name in with_rows}
    given: dict[tuple[str, int | None, int], Hit] = {}
    for hit in hits:
        above = headings.get(hit.document, {}).get(hit.piece.passage)
        for piece in filter(None, (hit.piece, above)):
            quoted = Hit(hit.document, piece, hit.score)
            given.setdefault(quoted.place, quoted)
    return list(given.values())


def _headings_by_row(document: Document) -> dict[int, Piece]:
    """Rows are known by their numbers among the document's passages.

    The tables are found in the text again, because a document of version 1 has no cells.
    """
    found: dict[int, Piece] = {}
    headings: Piece | None = None
    for page, passages in numbered_passages(replace(document, pages=with_tables(document.pages))):
        numbers = list(passages)
        for table in page.tables:
            if table.header_passage is not None:
                number, text = numbers[table.header_passage], "\t".join(table.header)
                part = passages[number]
                headings = Piece(number, page.number, part.section, part.start, text)
            for index, row in zip(table.passages, table.rows, strict=True):
                if headings and row.count("\t") + 1 == len(table.header):
                    found[numbers[index]] = headings
    return found
