"""The check stage: finds a reply's sources, and the claims that they do not support."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from earmark.answer.reply import Calculation, Citation, Source
from earmark.answer.request import DocumentRef
from earmark.answer.retrieve import as_sources, entries_of
from earmark.citations.claims import Claim, DocumentFacts, Quotation, claims, is_in_code_block
from earmark.citations.comparison import is_misplaced, is_replaced, is_reversed
from earmark.citations.lookup import Lookup
from earmark.citations.support import Candidate, Support, needs_a_source, statements
from earmark.documents.document import Document
from earmark.search.encoders import Tick
from earmark.search.passages import Passage, sentences_between, span_of
from earmark.search.query import Query
from earmark.search.references import references
from earmark.search.searcher import Searcher, Steps
from earmark.search.words import keywords, stem

NOT_CHECKED = "This reply was stopped before it was checked against the documents."
_MOST_SEARCHES, _MOST_SOURCES = 24, 20
_CLAUSES_A_SEARCH = 10
_QUESTION_WEIGHT = 0.5
_MOST_BY_MEANING, _SAME_MEANING = 6, 2.0
"""How many statements the reranker reads, and its log-odds for a sentence that says the same."""
_BARE_YES_OR_NO = re.compile(r"\W*(?:yes|no)\W*", re.IGNORECASE)
_PAGE = re.compile(r"\b(?:pages?|slides?|pp?\.) ?(\d{1,6})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Checked:
    """Each of `unsupported` is a substring of the reply."""

    sources: list[Source] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)


class Sentences:
    """Cuts passages and clauses into the sentences that can be cited. It loads a document once."""

    def __init__(self, documents: Sequence[DocumentRef]) -> None:
        self._references = {document.name: document for document in documents}
        self._loaded: dict[str, Document] = {}

    def of(self, source: Source) -> list[Passage]:
        passage = Passage(source.document, source.page, source.section, source.start, source.text)
        return self.between(source.document, *span_of(passage, self._load(source.document)))

    def between(self, name: str, start: int, end: int) -> list[Passage]:
        return list(sentences_between(name, self._load(name), start, end))

    def _load(self, name: str) -> Document:
        if name not in self._loaded:
            self._loaded[name] = self._references[name].load()
        return self._loaded[name]


class Checker:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._lookup = Lookup()

    def check(
        self,
        documents: Sequence[DocumentRef],
        given: Collection[str],
        question: str,
        reply: str,
        quoted: Sequence[Source],
        tick: Tick,
    ) -> Steps[Checked]:
        """Sources come from the documents that the model was `given`, whole or by search.

        `quoted` are the passages that stood beside the question, best first.
        """
        if not any(not document.failure for document in documents):
            return Checked()
        seen = [document for document in documents if document.name in given]
        spans = list(statements(reply))
        said = [reply[start:end] for start, end in spans]
        support = yield from self._support(seen, question, said, quoted, tick)
        cited = []
        for statement in said:
            tick()
            cited.append(as_sources(support.sources_of(statement)))
        if _BARE_YES_OR_NO.fullmatch(reply):
            cited[0] = as_sources(support.sources_of(question)[:1]) or list(quoted[:1])
        unsourced = [n for n, each in enumerate(said) if not cited[n] and needs_a_source(each)]
        for number in unsourced[:_MOST_BY_MEANING]:
            cited[number] = yield from self._by_meaning(said[number], support, tick)
        sources = list(dict.fromkeys(source for each in cited for source in each))[:_MOST_SOURCES]
        numbers = ([sources.index(s) + 1 for s in each if s in sources] for each in cited)
        citations = [
            # In a table, the number must stand inside the row's last cell.
            Citation(start, start + len(reply[start:end].rstrip("| ")), each)
            for (start, end), each in zip(spans, numbers, strict=True)
            if each and not is_in_code_block(reply, end - 1)
        ]

        found = _without_references(claims(reply), reply, documents)
        cited_files = {source.document for source in sources}
        entries = sorted(entries_of(documents), key=lambda entry: entry.name not in cited_files)
        absent = yield from self._lookup.held_by_none(self._searcher.index, entries, found, tick)
        marked = [(claim.start, claim.end) for claim in absent]
        marked += _contradicted(reply, spans, [c for c in found if c not in absent], support, tick)
        unsupported = dict.fromkeys(reply[start:end] for start, end in sorted(marked))
        return Checked(sources, list(unsupported), citations)

    def keep_only(self, content_hashes: Collection[str]) -> None:
        self._lookup.keep_only(content_hashes)

    def _by_meaning(self, statement: str, support: Support, tick: Tick) -> Steps[list[Source]]:
        """For a translation or a paraphrase, which has few of its passage's words."""
        shown = [each.passage for each in support.candidates if each.quoted][:_MOST_SOURCES]
        texts = [passage.text for passage in shown]
        odds = (yield from self._searcher.odds(statement, texts, tick)) if texts else None
        if not odds or max(odds) < _SAME_MEANING:
            return []
        return as_sources([shown[odds.index(max(odds))]])

    def _support(
        self,
        given: Sequence[DocumentRef],
        question: str,
        said: Sequence[str],
        quoted: Sequence[Source],
        tick: Tick,
    ) -> Steps[Support]:
        entries, sentences = entries_of(given), Sentences(given)
        candidates: dict[Passage, Candidate] = {}

        def add(passages: list[Passage], heading: str, *, were_quoted: bool) -> None:
            earlier = ["", *(passage.text for passage in passages)]
            for passage, before in zip(passages, earlier, strict=False):
                candidate = Candidate(passage, heading, before, were_quoted)
                candidates.setdefault(passage, candidate)

        for source in quoted:
            add(sentences.of(source), "", were_quoted=True)
        asked = dict.fromkeys(map(stem, keywords(question)[:32]), _QUESTION_WEIGHT)
        rarity: dict[str, float] = {}
        size = -(-len(said) // _MOST_SEARCHES) or 1
        for first in range(0, len(said) if entries else 0, size):
            tick()
            words = dict.fromkeys(map(stem, keywords(" ".join(said[first : first + size]))), 1.0)
            query = Query("", words | asked)
            found = yield from self._searcher.search(entries, query, tick, most=_CLAUSES_A_SEARCH)
            rarity |= found.rarity
            for hit in found.hits:
                passages = sentences.between(hit.document, hit.clause.start, hit.clause.end)
                add(passages, hit.clause.heading, were_quoted=False)
        return Support(question, candidates.values(), rarity)


def against(
    evidence: Source, reply: str, seen: Sequence[Source], calculation: Calculation | None
) -> Checked:
    """For a typed answer, whose source the model chose. Its figures must be in what it has `seen`.

    What code worked out is not in that, so there the figures that it started from are checked.
    """
    stated = calculation.query if calculation else reply
    facts = DocumentFacts(passage.text for passage in seen)
    absent = [stated[c.start : c.end] for c in claims(stated) if not facts.holds(c)]
    unsupported = [reply] if absent and calculation else absent
    return Checked([evidence], unsupported, [Citation(0, len(reply), [1])])


def _contradicted(
    reply: str, spans: Sequence[tuple[int, int]], held: list[Claim], support: Support, tick: Tick
) -> list[tuple[int, int]]:
    """Where the reply departs from its own passages, although some document holds its claims."""
    marked = []
    numbers_of_parts = [range(each.start, each.end) for each in references(reply) if each.label]
    for start, end in spans:
        tick()
        if is_reversed(reply[start:end], support):
            marked.append((start, end))
        for claim in held:
            if isinstance(claim, Quotation) or not start <= claim.start < end:
                continue
            names_a_part = any(claim.start in part for part in numbers_of_parts)
            if is_replaced(claim, reply, (start, end), support) or (
                not names_a_part and is_misplaced(claim, reply, (start, end), support)
            ):
                marked.append((claim.start, claim.end))
    return marked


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
