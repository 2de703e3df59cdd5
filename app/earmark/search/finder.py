"""Chooses the passages for a question: what it names, then the best clauses, with their context."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from earmark.search import query as queries
from earmark.search.clauses import cut
from earmark.search.context import Context
from earmark.search.encoders import Tick
from earmark.search.passages import Passage, passages_between
from earmark.search.references import Reference, Span, files_named, place_of, references
from earmark.search.searcher import Entry, Hit, Searcher, Steps
from earmark.search.words import fold, identifiers, keywords

# Each passage costs prefill before the first word, and a small model is misled by near misses.
_MOST_CHARACTERS, _MOST_CLAUSES = 2400, 6
_CONTEXT_CHARACTERS = 450
_LEAST_SHARE_OF_WORDS = 0.5
_MOST_LISTED, _LISTED_SHARE = 200, 0.6
_SHORT_CHARACTERS = 600
_MOST_FILES_LOOKED_IN = 20
_FOLLOWING_ON = 2
_ASKED_OF_AN_OPENING = (
    "Who are the parties to this agreement?",
    "What is the date of this document?",
    "What kind of document is this?",
)
_LEAST_LIKENESS = 0.4
_OPENING_BEGINS_WITHIN = 700
"""In characters. A cover page or a legend often stands before the clause with the parties."""


@dataclass(frozen=True)
class Finding:
    """The best passages first. With `openings`, the question gave nothing to search for."""

    passages: list[Passage] = field(default_factory=list)
    openings: bool = False
    relevance: float | None = None
    """The reranker's log-odds for the best clause, if the question's own words had to find it."""


class Finder:
    """For one question. It loads each document once.

    `wants_words` is false where the answer cannot be a name or a title, such as a yes or no.
    """

    def __init__(
        self, searcher: Searcher, entries: Sequence[Entry], tick: Tick, *, wants_words: bool = True
    ) -> None:
        self._searcher, self._tick, self._wants_words = searcher, tick, wants_words
        self._entries = {entry.name: entry for entry in entries}
        self._contexts: dict[str, Context] = {}
        self._chosen: list[tuple[str, Span]] = []

    def find(
        self, question: str, earlier: tuple[str, str] | None, searched: Collection[str]
    ) -> Steps[Finding]:
        """`earlier` is the turn before. The documents that are not `searched` are in the prompt."""
        files = files_named(question, self._entries)
        entries = [self._entries[name] for name in files or self._entries]
        subject = fold(question)
        for words in files.values():
            subject = subject.replace(words, " ")
        hits = yield from self._searcher.ranked(entries, queries.query_for(question), self._tick)

        for reference in references(question):
            if self._take_named(reference, entries, hits) and reference.label:
                subject = subject.replace(fold(question[reference.start : reference.end]), " ")
        has_no_subject = not keywords(subject) and bool(files or self._chosen)
        names_a_part = any(reference.label for reference in references(subject))
        if has_no_subject or (queries.wants_overview(subject, self._entries) and not names_a_part):
            if self._chosen:
                return Finding(self._passages())
            return self._openings([e.name for e in entries if files or e.name in searched])

        few = _worth_giving(hits, question)
        odds = [] if self._chosen or earlier else [h.odds for h in few if h.odds is not None]
        needs_opening = not self._chosen and (yield from self._is_about_an_opening(question, few))
        if earlier:
            few = yield from self._with_follow_up(few, hits, entries, question, earlier)
        self._take_best(few)
        if needs_opening:
            self._take_opening(few[0].document)
        if queries.may_want_all(question):
            yield from self._take_the_rest([e for e in entries if e.name in searched], question)
        if files and not self._chosen:
            return self._openings(list(files))
        return Finding(self._passages(), relevance=max(odds, default=None))

    def _take_named(
        self, reference: Reference, entries: Sequence[Entry], hits: Sequence[Hit]
    ) -> bool:
        """Among many files, a clause's number is looked for in those that match best."""
        names = dict.fromkeys([*(hit.document for hit in hits), *(e.name for e in entries)])
        found = False
        for name in itertools.islice(names, _MOST_FILES_LOOKED_IN):
            self._tick()
            context = self._context(name)
            if place := place_of(reference, context.document):
                found = True
                for lead_in in context.lead_ins(place[0]):
                    self._take(name, lead_in)
                # A long part is taken clause by clause, so that the prompt can hold its start.
                whole = place[1] - place[0] <= _MOST_CHARACTERS
                clauses = () if whole else cut(context.document)
                edges = [c.start for c in clauses if place[0] < c.start < place[1]]
                for span in itertools.pairwise([place[0], *edges, place[1]]):
                    self._take(name, span)
        return found

    def _is_about_an_opening(self, question: str, hits: Sequence[Hit]) -> Steps[bool]:
        """Every clause speaks of "the parties" but the one that names them, so search misses it."""
        odds = [hit.odds for hit in hits if hit.odds is not None]
        if not self._wants_words or not odds or max(odds) > 0:
            return False
        likeness = yield from self._searcher.likeness(question, _ASKED_OF_AN_OPENING, self._tick)
        return (likeness or 0) >= _LEAST_LIKENESS

    def _take_opening(self, name: str) -> None:
        for clause in cut(self._context(name).document):
            if clause.start >= _OPENING_BEGINS_WITHIN:
                break
            self._take(name, (clause.start, clause.end))

    def _with_follow_up(
        self,
        few: list[Hit],
        hits: list[Hit],
        entries: Sequence[Entry],
        question: str,
        earlier: tuple[str, str],
    ) -> Steps[list[Hit]]:
        """Nothing tells whether a question leans on the last turn, so both readings get places."""
        query = queries.following_on(question, *earlier)
        leaning = yield from self._searcher.ranked(entries, query, self._tick)
        if keywords(question):
            own = {hit.place for hit in hits}
            leaning = [hit for hit in leaning if hit.place in own]
        pairs = itertools.zip_longest(few, leaning[:_FOLLOWING_ON])
        return [hit for pair in pairs for hit in pair if hit]

    def _take_best(self, hits: Sequence[Hit]) -> None:
        taken: list[Hit] = []
        for hit in hits:
            context, clause = self._context(hit.document), hit.clause
            spans = [(clause.start, clause.end), *context.lead_ins(clause.start)]
            size = sum(b - a for a, b in spans if not self._has(hit.document, (a, b)))
            if size and (not taken or self._size + size <= _MOST_CHARACTERS):
                taken.append(hit)
                for span in spans:
                    self._take(hit.document, span)
            if len(taken) == _MOST_CLAUSES:
                break
        most = max(self._size, _MOST_CHARACTERS - _CONTEXT_CHARACTERS) + _CONTEXT_CHARACTERS
        for hit in taken[:2]:
            context, words = self._context(hit.document), hit.clause.text
            for start, end in (*context.referred_to(words), *context.definitions(words)):
                if self._size + end - start <= most:
                    self._take(hit.document, (start, end))

    def _take_the_rest(self, entries: Sequence[Entry], question: str) -> Steps[None]:
        """Each file's best match, then the other matches. A very short file is taken whole."""
        if not entries:
            return
        query = queries.Query("", queries.query_for(question).terms)
        found = yield from self._searcher.search(entries, query, self._tick, most=_MOST_LISTED)
        close = [hit for hit in found.hits if hit.words >= _LISTED_SHARE * found.hits[0].words]
        if len(entries) == 1:  # only rows and other short entries make a list within one file
            close = [hit for hit in close if len(hit.clause.text) <= _SHORT_CHARACTERS // 2]
        spans = [(hit.document, (hit.clause.start, hit.clause.end)) for hit in close]
        short = (e for e in entries[:_MOST_LISTED] if e.characters <= _SHORT_CHARACTERS)
        spans += [(entry.name, (0, entry.characters)) for entry in short]
        firsts: dict[str, Span] = {}
        for name, span in spans:
            firsts.setdefault(name, span)
        for name, span in (*firsts.items(), *spans):
            self._tick()
            for each in (span, *self._context(name).lead_ins(span[0])):
                self._take(name, each)

    def _openings(self, names: Sequence[str]) -> Finding:
        """Each document's first clause, then each one's second."""
        count = max(1, _MOST_LISTED // max(1, len(names)))

        def opening(name: str) -> Iterator[tuple[str, Span]]:
            self._tick()
            clauses = itertools.islice(cut(self._context(name).document), count)
            return ((name, (clause.start, clause.end)) for clause in clauses)

        for row in itertools.zip_longest(*map(opening, names[:_MOST_LISTED])):
            self._chosen += filter(None, row)
        return Finding(self._passages(), openings=True)

    def _take(self, name: str, span: Span) -> None:
        """What has been taken of the span already is not taken again."""
        start, end = span
        for first, last in sorted(taken for other, taken in self._chosen if other == name):
            if first < end and start < last:
                if start < first:
                    self._chosen.append((name, (start, first)))
                start = last
        if start < end:
            self._chosen.append((name, (start, end)))

    def _has(self, name: str, span: Span) -> bool:
        return any(
            other == name and a <= span[0] and span[1] <= b for other, (a, b) in self._chosen
        )

    @property
    def _size(self) -> int:
        return sum(end - start for _, (start, end) in self._chosen)

    def _passages(self) -> list[Passage]:
        return [
            passage
            for name, span in self._chosen
            for passage in passages_between(name, self._context(name).document, *span)
        ]

    def _context(self, name: str) -> Context:
        if name not in self._contexts:
            self._contexts[name] = Context(self._entries[name].load())
        return self._contexts[name]


def _worth_giving(hits: Sequence[Hit], question: str) -> list[Hit]:
    """A clause with the question's identifier comes first, and its look-alikes are left out."""
    wanted = set(identifiers(question))
    if exact := [hit for hit in hits if wanted & {*identifiers(hit.clause.text)}]:
        others = (h for h in hits if not _shapes(wanted) & _shapes(identifiers(h.clause.text)))
        return [*exact, *others]
    # Where words alone have ranked them, a clause with few of the words is only a distraction.
    least = _LEAST_SHARE_OF_WORDS * max((hit.words for hit in hits), default=0)
    return [hit for hit in hits if hit.by_meaning or hit.words >= least]


def _shapes(codes: Iterable[str]) -> set[str]:
    return {re.sub(r"\d+", "9", code) for code in codes}
