"""Gives a row of a PDF's or a scan's table its headings, which may stand pages before it.

Other formats write the headings into each row. A page's text is kept as it stands, with tabs.
"""

from collections.abc import Callable, Sequence
from itertools import takewhile

from earmark.documents.document import Document
from earmark.documents.structure.tables import are_headings
from earmark.search.pieces import Piece, numbered_passages
from earmark.search.searcher import Hit

_ROWS_LOOKED_AT = 10
_MOST_FURNITURE = 2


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
    """Rows are known by their numbers among the document's passages."""
    found: dict[int, Piece] = {}
    headings: Piece | None = None
    for page, passages in numbered_passages(document):
        rows = [page.text[part.start : part.end].split("\t") for part in passages.values()]
        for index, (number, part) in enumerate(passages.items()):
            row = rows[index]
            if len(row) == 1:
                if not _is_furniture(rows, index):
                    headings = None
            elif _heads_a_table(rows, index):
                headings = Piece(number, page.number, part.section, part.start, "\t".join(row))
            elif headings and len(row) == headings.text.count("\t") + 1:
                found[number] = headings
    return found


def _is_furniture(rows: Sequence[Sequence[str]], index: int) -> bool:
    """A paragraph or two between a table and the page's edge may be a header or a footer."""
    edges = rows[: index + 1], rows[index:]
    return any(len(edge) <= _MOST_FURNITURE and max(map(len, edge)) == 1 for edge in edges)


def _heads_a_table(rows: Sequence[Sequence[str]], index: int) -> bool:
    """Headings are text above figures, with at most one row of wider headings above them."""
    width = len(rows[index])
    above = list(takewhile(lambda row: len(row) > 1, reversed(rows[max(0, index - 2) : index])))
    if len(above) > 1 or (above and len(above[0]) >= width):
        return False
    below = takewhile(lambda row: len(row) == width, rows[index + 1 : index + _ROWS_LOOKED_AT])
    return are_headings(rows[index], list(below), likely=False)
