"""Chooses how a figure is to be worked out: by a query over tables, or by a formula."""

from collections.abc import Sequence
from dataclasses import replace

from earmark.answer.jobs import formula, query
from earmark.answer.jobs.work import Steps, Work
from earmark.answer.reply import Source
from earmark.answer.retrieve import Retriever, as_sources
from earmark.documents.document import Document
from earmark.progress import Progress
from earmark.search.passages import passages_between
from earmark.tables.records import Records, records_of

_SHOWN_WHOLE = 3500
"""In characters. Documents that come to no more than this need no search."""
_MOSTLY_ROWS, _BEST_PASSAGES = 0.8, 3


def calculate(work: Work, retriever: Retriever) -> Steps[None]:
    """It leaves the reply unwritten where the answer turns out to need no calculation."""
    request = work.request
    yield Progress("Reading the tables")

    def loaded(name: str, document: Document) -> tuple[str, Document]:
        work.tick()
        return name, document

    lists = records_of(loaded(each.name, each.load()) for each in request.readable)
    characters = sum(document.characters for document in request.readable)
    in_rows = sum(len(row.text) for records in lists for row in records.rows)
    if lists and in_rows >= _MOSTLY_ROWS * characters:
        yield from query.answer(work, lists)
        return
    searched = {document.name for document in request.readable}
    found = yield from retriever.retrieve(
        replace(request, grounding="passages"), searched, work.tick
    )
    if _has_a_row(found.passages[:_BEST_PASSAGES], lists):
        yield from query.answer(work, lists)
    elif characters <= _SHOWN_WHOLE:
        whole = (passages_between(d.name, d.load(), 0, d.characters) for d in request.readable)
        yield from formula.answer(work, [s for each in whole for s in as_sources(each)], whole=True)
    else:
        yield from formula.answer(work, found.passages, whole=False)


def _has_a_row(passages: Sequence[Source], lists: Sequence[Records]) -> bool:
    rows = {(row.document, row.page, row.start) for records in lists for row in records.rows}
    return any((passage.document, passage.page, passage.start) in rows for passage in passages)
