"""The check stage: finds a reply's sources, and the claims that no document supports."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from earmark.answer.reply import Source
from earmark.answer.request import DocumentRef
from earmark.answer.retrieve import as_sources, entries_of
from earmark.citations.claims import Claim, DocumentFacts, Quotation, claims
from earmark.citations.support import statements, supporting
from earmark.search.embedder import Tick
from earmark.search.query import Query
from earmark.search.searcher import Hit, Searcher, Steps
from earmark.search.words import keywords

NOT_CHECKED = "This reply was stopped before it was checked against the documents."
_MOST_SEARCHES = 24
_CANDIDATES = 20
_QUESTION_WEIGHT = 0.5
_PAGE = re.compile(r"\b(?:pages?|slides?|pp?\.) ?(\d{1,6})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Checked:
    sources: list[Source] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)


class Checker:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._facts: dict[str, DocumentFacts] = {}

    def check(
        self,
        documents: Sequence[DocumentRef],
        given: Collection[str],
        question: str,
        reply: str,
        quoted: Sequence[Hit],
        tick: Tick,
    ) -> Steps[Checked]:
        """Sources come from the documents that the model was `given`, whole or by search.

        `quoted` are the passages that stood beside the question.
        """
        seen = [document for document in documents if document.name in given]
        sources = yield from self._sources(seen, question, reply, quoted, tick)
        cited = {source.document for source in sources}
        return Checked(sources, self._unsupported(documents, reply, tick, cited))

    def keep_only(self, content_hashes: Collection[str]) -> None:
        self._facts = {key: facts for key, facts in self._facts.items() if key in content_hashes}

    def _sources(
        self,
        given: Sequence[DocumentRef],
        question: str,
        reply: str,
        quoted: Sequence[Hit],
        tick: Tick,
    ) -> Steps[list[Source]]:
        entries, said = entries_of(given), statements(reply)
        if not entries:
            return []
        asked = dict.fromkeys(keywords(question)[:32], _QUESTION_WEIGHT)
        candidates: list[Hit] = []
        rarity: dict[str, float] = {}
        size = -(-len(said) // _MOST_SEARCHES) or 1
        for first in range(0, len(said), size):
            tick()
            words = dict.fromkeys(keywords(" ".join(said[first : first + size])), 1.0)
            query = Query("", words | asked)
            found = yield from self._searcher.search(entries, query, tick, most=_CANDIDATES)
            candidates += found.hits
            rarity |= found.rarity
        return as_sources(supporting(reply, question, candidates, quoted, rarity))

    def _unsupported(
        self, documents: Sequence[DocumentRef], reply: str, tick: Tick, first: Collection[str]
    ) -> list[str]:
        """Each is a substring of `reply`. The documents named in `first` are the likeliest."""
        readable = [document for document in documents if not document.failure]
        if not readable:
            return []
        self.keep_only({document.content_hash for document in readable})
        doubted = _without_references(claims(reply), reply, documents)
        for document in sorted(readable, key=lambda document: document.name not in first):
            if not doubted:
                break
            tick()
            held = self._facts_of(document)
            held.tick = tick
            doubted = [claim for claim in doubted if not held.holds(claim)]
        return list(dict.fromkeys(reply[claim.start : claim.end] for claim in doubted))

    def _facts_of(self, document: DocumentRef) -> DocumentFacts:
        if document.content_hash not in self._facts:
            pages = document.load().pages
            self._facts[document.content_hash] = DocumentFacts(page.text for page in pages)
        return self._facts[document.content_hash]


def _without_references(
    found: list[Claim], reply: str, documents: Sequence[DocumentRef]
) -> list[Claim]:
    """A file's name, or a page that exists, is true without being in the text."""
    pages = max(document.pages for document in documents)
    spans = [page.span() for page in _PAGE.finditer(reply) if 0 < int(page[1]) <= pages]
    for document in documents:
        file = document.name.rpartition("/")[2]
        for name in {document.name, file, file.rpartition(".")[0]}:
            if name in reply and any(map(str.isalpha, name)):
                spans += (at.span() for at in re.finditer(rf"{re.escape(name)}(?!\d)", reply))

    def is_reference(claim: Claim) -> bool:
        end = claim.end
        if isinstance(claim, Quotation):
            end = claim.start + len(reply[claim.start : end].rstrip(".,"))
        return any(start <= claim.start and end <= stop for start, stop in spans)

    return [claim for claim in found if not is_reference(claim)]
