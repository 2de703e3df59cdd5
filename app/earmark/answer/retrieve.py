"""The retrieve stage: finds the passages that bear on the question."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from earmark.answer.prompt import Plan
from earmark.answer.reply import DocumentCoverage, Source
from earmark.answer.request import DocumentRef, Request
from earmark.citations import lookup
from earmark.library import search_models
from earmark.progress import Notice, Progress
from earmark.search.encoders import Tick
from earmark.search.finder import Finder
from earmark.search.passages import Passage
from earmark.search.searcher import Entry, Searcher, Steps

NOTHING_GIVEN = "No passage of it was given to the model for this question."
_OPENING_GIVEN = "Only its opening was given to the model, as there was nothing to search for."


@dataclass(frozen=True)
class Retrieved:
    """The passages that were found, best first. The prompt may have room for only the first few."""

    passages: list[Source] = field(default_factory=list)
    searched: bool = False
    openings: bool = False
    relevance: float | None = None

    def coverage(self, plan: Plan, quoted: Iterable[Source]) -> list[DocumentCoverage]:
        """The plan's coverage, which also says if a searched document gave little or nothing."""
        if not self.searched:
            return list(plan.coverage)
        given = {passage.document for passage in quoted}

        def noted(document: DocumentCoverage) -> DocumentCoverage:
            if document.read != "passages" or (document.name in given and not self.openings):
                return document
            outcome = _OPENING_GIVEN if document.name in given else NOTHING_GIVEN
            return replace(document, note=f"{document.note} {outcome}")

        return list(map(noted, plan.coverage))

    def notices(self, quoted: Sequence[Source]) -> list[Notice]:
        if len(quoted) < len(self.passages) and not self.openings:
            share = f"{len(quoted)} of the {len(self.passages)}"
            return [Notice(f"There was room for {share} passages that were found.", "lack of room")]
        return []


class Retriever:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._has_warned = False

    def retrieve(self, request: Request, searched: set[str], tick: Tick) -> Steps[Retrieved]:
        """The documents that are not `searched` stand whole in the prompt."""
        if not request.searches or request.question_index is None:
            return Retrieved()
        turns = [
            (asked.text, replied.text)
            for asked, replied in pairwise(request.messages[: request.question_index])
            if (asked.role, replied.role) == ("user", "assistant") and asked.text
        ]
        yield from self._warn_of_missing_models()
        in_words = not request.answer_type or request.answer_type.kind in ("text", "choice")
        finder = Finder(self._searcher, entries_of(request.documents), tick, wants_words=in_words)
        found = yield from finder.find(request.question, turns[-1] if turns else None, searched)
        return Retrieved(as_sources(found.passages), True, found.openings, found.relevance)

    def search(
        self, documents: Sequence[DocumentRef], question: str
    ) -> Iterator[Progress | Notice | Source]:
        """The passages that a first question would get if every document were searched."""
        yield from self._warn_of_missing_models()
        finder = Finder(self._searcher, entries_of(documents), lambda: None)
        found = yield from finder.find(question, None, {document.name for document in documents})
        yield from as_sources(found.passages)

    def index(self, request: Request, tick: Tick) -> Steps[None]:
        yield from self._warn_of_missing_models()
        yield from self._searcher.prepare(entries_of(request.documents), tick)
        yield from lookup.prepare(self._searcher.index, entries_of(request.documents), tick)

    def _warn_of_missing_models(self) -> Steps[None]:
        models = self._searcher.models
        if (missing := search_models.missing(models)) and not self._has_warned:
            self._has_warned = True
            gain = "check answers" if missing == [search_models.SPAN_FINDER] else "find more"
            yield Notice(
                f"Search is {search_models.describe(models)}. The search models would {gain}: "
                f"add them on the Models page, or with `earmark models add {search_models.NAME}`."
            )


def entries_of(documents: Iterable[DocumentRef]) -> list[Entry]:
    readable = (document for document in documents if not document.failure)
    return [Entry(d.content_hash, d.name, d.load, d.characters, d.exists) for d in readable]


def as_sources(passages: Iterable[Passage]) -> list[Source]:
    return [Source(p.document, p.page, p.section, p.text, p.start) for p in passages]
