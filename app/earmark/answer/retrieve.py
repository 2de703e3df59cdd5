"""The retrieve stage: ranks the passages that bear on the question."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from earmark.answer.prompt import Plan
from earmark.answer.reply import DocumentCoverage, Source
from earmark.answer.request import DocumentRef, Request
from earmark.library import embedder
from earmark.progress import Notice
from earmark.search import selection
from earmark.search.embedder import Tick
from earmark.search.headings import with_headings
from earmark.search.query import Query, understand
from earmark.search.searcher import Entry, Hit, Searcher, Steps

NOTHING_GIVEN = "No passage of it was given to the model for this question."
_OPENING_GIVEN = "Only its opening was given to the model, as there was nothing to search for."
_MOST_LISTED = 200
_SHORT_CHARACTERS = 600


@dataclass(frozen=True)
class Retrieved:
    """The passages that were found, best first. The prompt may have room for only the first few.

    With no `query`, there was no search.
    """

    hits: list[Hit] = field(default_factory=list)
    query: Query | None = None

    def coverage(self, plan: Plan, quoted: Iterable[Hit]) -> list[DocumentCoverage]:
        """The plan's coverage, which also says if a searched document gave little or nothing."""
        if not (query := self.query):
            return list(plan.coverage)
        given = {hit.document for hit in quoted}

        def noted(document: DocumentCoverage) -> DocumentCoverage:
            if document.read != "passages" or (document.name in given and not query.wants_overview):
                return document
            outcome = _OPENING_GIVEN if document.name in given else NOTHING_GIVEN
            return replace(document, note=f"{document.note} {outcome}")

        return list(map(noted, plan.coverage))

    def notices(self, quoted: Sequence[Hit]) -> list[str]:
        if self.query and len(quoted) < len(self.hits) and not self.query.wants_overview:
            share = f"{len(quoted)} of the {len(self.hits)}"
            return [f"There was room for {share} passages that were found."]
        return []


class Retriever:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._has_warned = False

    def retrieve(self, request: Request, plan: Plan, tick: Tick) -> Steps[Retrieved]:
        if not request.searches or request.question_index is None:
            return Retrieved()
        earlier = [
            (asked.text, replied.text)
            for asked, replied in pairwise(request.messages[: request.question_index])
            if (asked.role, replied.role) == ("user", "assistant") and asked.text
        ]
        named = {document.name: document for document in request.documents}
        query = understand(request.question, earlier, named)
        yield from self._warn_if_by_words()
        hits = yield from self._find(request.documents, plan.names("passages"), query, tick)
        return Retrieved(with_headings(hits, lambda name: named[name].load()), query)

    def index(self, request: Request, tick: Tick) -> Steps[None]:
        yield from self._warn_if_by_words()
        yield from self._searcher.prepare(entries_of(request.documents), tick)

    def _find(
        self, documents: Sequence[DocumentRef], searched: Collection[str], query: Query, tick: Tick
    ) -> Steps[list[Hit]]:
        """Best first. The documents that are not `searched` are in the prompt already."""
        searcher, entries = self._searcher, entries_of(documents)
        hits: list[Hit] = []
        if query.terms and query.wants_all:
            hits = (yield from searcher.search(entries, query, tick, most=_MOST_LISTED)).hits
        elif query.terms:
            hits = (yield from searcher.search(entries, query, tick)).hits
        if searched and query.wants_overview:
            count = max(1, _MOST_LISTED // len(searched))
            return (yield from searcher.openings(entries, searched, count, tick))
        if searched and query.wants_all:
            short = {d.name for d in documents if d.characters <= _SHORT_CHARACTERS}
            openings = yield from searcher.openings(entries, short & {*searched}, 8, tick)
            return selection.one_from_each(hits, openings)
        few = selection.best_few(hits, searched)
        # Shown three rows of a list that it holds whole, the model would list only those three.
        return [] if query.wants_all and selection.leaves_some_out(hits, few) else few

    def _warn_if_by_words(self) -> Steps[None]:
        if not self._searcher.has_embedder and not self._has_warned:
            self._has_warned = True
            yield Notice(
                "Search is by words alone, as the search model is not installed. "
                f"Add it on the Models page, or with `earmark models add {embedder.NAME}`."
            )


def entries_of(documents: Iterable[DocumentRef]) -> list[Entry]:
    return [Entry(d.content_hash, d.name, d.load) for d in documents if not d.failure]


def as_sources(hits: Iterable[Hit]) -> list[Source]:
    passages = ((hit.document, hit.passage) for hit in hits)
    return [Source(name, p.page, p.section, p.text, p.start) for name, p in passages]
