"""Ranks the clauses of a set of documents: by words, by meaning, and then with a reranker."""

import functools
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from earmark.library import search_models
from earmark.library.search_models import ENGLISH, RERANKER, SPAN_FINDER
from earmark.progress import Notice, Progress
from earmark.search import ranking
from earmark.search.clauses import Clause
from earmark.search.encoders import Encoders, EncodersFailed, Tick
from earmark.search.index import DOCUMENT_SHIFT, Damaged, Index, Unusable
from earmark.search.index import Entry as Entry
from earmark.search.query import Query
from earmark.search.words import stems

T = TypeVar("T")
Steps = Generator[Progress | Notice, None, T]

MODEST_CLAUSES = 300
"""So many clauses, about 40 pages, are embedded before a question. More are left for idle time."""
_EMBEDDED_ON_DEMAND = 8
_BATCH = 8
_SHORTLIST = 40
_RERANKED, _MOST_OPENINGS = 12, 3
_FEWEST_FOREIGN_TERMS = 3
"""A word or two that no clause holds is as likely to be a greeting, which is not worth the wait."""
_FUSED_WEIGHT = 30
"""What the rank by words and meaning still counts for beside the reranker's log-odds."""
_NAMED_ODDS = 1.0
"""For the one file with a word of the question in its name. The reranker barely reads names."""
_CLOSE_ENOUGH = 0.25
"""The least cosine at which a clause that shares no word with the question is a match."""
_OPENING = "Opening of the document: its title, its date and its parties."


@dataclass(frozen=True)
class Hit:
    """`score` ranks it, `words` is its BM25 alone, and `odds` are the reranker's log-odds."""

    document: str
    clause: Clause
    score: float
    words: float
    by_meaning: bool = False
    odds: float | None = None

    @property
    def place(self) -> tuple[str, int]:
        """The same for one clause of one document, whatever its score."""
        return self.document, self.clause.start


@dataclass(frozen=True)
class Found:
    """The best clauses first, and how rare each term of the query is."""

    hits: list[Hit]
    rarity: dict[str, float]


@dataclass(frozen=True)
class _Scope:
    """The documents being searched, by their ids in the index. Identical files share an id."""

    keys: dict[int, str] = field(default_factory=dict)
    names: dict[int, list[str]] = field(default_factory=dict)
    clauses: dict[int, int] = field(default_factory=dict)

    @functools.cached_property
    def by_name(self) -> dict[str, set[int]]:
        documents = defaultdict(set)
        for document, names in self.names.items():
            for word in stems(" ".join(name.rpartition(".")[0] or name for name in names)):
                documents[word].add(document)
        return dict(documents)

    def singled_out_by(self, query: Query) -> dict[str, float]:
        """The files that alone have a term in their name, each with the weight of that term."""
        weights: dict[str, float] = defaultdict(float)
        for term, weight in query.terms.items():
            if len(files := self.by_name.get(term, ())) == 1 < len(self.names):
                for name in (name for file in files for name in self.names[file]):
                    weights[name] = max(weights[name], weight)
        return weights


class Searcher:
    """For one thread at a time. With no `path`, nothing touches the disk."""

    def __init__(self, path: Path | None, models: Path, threads: int | None = None) -> None:
        self.index = Index(path)
        self._path, self.models, self._threads = path, models, threads
        self._scope = _Scope()
        self._entered: tuple[_Scope, tuple[int, ...], Sequence[Entry]] | None = None
        """A scope, with the state of the index and the entries that it was made from."""
        self._encoders: Encoders | None = None
        self._encoders_failed = False
        self._held: set[int] | None = None
        """The clauses in scope whose vectors the embedder holds, once it has been given any."""

    def warm_up(self) -> Encoders | None:
        """Let the search models load while something else is done."""
        embedder = search_models.embedder_in(self.models)
        reranker = RERANKER if RERANKER.is_installed(self.models) else None
        running = self._encoders
        if running and (running.embedder, running.reranker) != (embedder, reranker):
            self._end_encoders()
        if not self._encoders and not self._encoders_failed and (embedder or reranker):
            self._encoders = Encoders(self.models, embedder, reranker, self._threads)
        return self._encoders

    def search(
        self, entries: Sequence[Entry], query: Query, tick: Tick, *, most: int = _SHORTLIST
    ) -> Steps[Found]:
        """By words and meaning, or by words alone if the query has no text."""
        return self._within(entries, tick, lambda: self._search(query, most, tick))

    def ranked(self, entries: Sequence[Entry], query: Query, tick: Tick) -> Steps[list[Hit]]:
        """As `search`, with the best few put in order by the reranker."""

        def work() -> Steps[list[Hit]]:
            hits = (yield from self._search(query, _SHORTLIST, tick)).hits
            return self._rerank(query, hits, tick)

        return self._within(entries, tick, work)

    def containing(
        self,
        entries: Sequence[Entry],
        terms: Sequence[str],
        suits: Callable[[Clause], bool],
        most: int,
        tick: Tick,
    ) -> Steps[list[Hit]]:
        """The first clauses that hold every term and that suit, unranked. It starts no model.

        It stops at `most`, so its time follows the results and not the number of documents.
        """

        def work() -> Steps[list[Hit]]:
            yield from ()
            hits, ids = list[Hit](), [0]
            while terms and len(hits) < most and (ids := self.index.holding_all(terms, ids[-1])):
                tick()
                ours = (clause for clause in ids if clause >> DOCUMENT_SHIFT in self._scope.clauses)
                hits += (h for h in self._hits(dict.fromkeys(ours, 0.0), {}, ()) if suits(h.clause))
            return hits[:most]

        return self._within(entries, tick, work)

    def states(self, question: str, texts: Sequence[str], tick: Tick) -> Steps[float | None]:
        """How surely one of the texts states the answer, if the span finder can tell."""
        if not SPAN_FINDER.is_installed(self.models):
            return None
        return (yield from self._ask(lambda encoders: encoders.states(question, texts, tick)))

    def odds(self, text: str, others: Sequence[str], tick: Tick) -> Steps[list[float] | None]:
        """The reranker's log-odds that each of the others bears on the text, if there is one."""
        if not RERANKER.is_installed(self.models):
            return None
        return (yield from self._ask(lambda encoders: encoders.score(text, others, tick)))

    def likeness(self, text: str, others: Sequence[str], tick: Tick) -> Steps[float | None]:
        """The cosine of the text and the nearest of the others, if there is an embedder."""
        if not search_models.embedder_in(self.models):
            return None
        return (yield from self._ask(lambda encoders: encoders.likeness(text, others, tick)))

    def _ask(self, call: Callable[[Encoders], T]) -> Steps[T | None]:
        if not (encoders := self.warm_up()):
            return None
        try:
            return call(encoders)
        except EncodersFailed as error:
            yield self._give_up_encoders(error)
            return None

    def prepare(self, entries: Sequence[Entry], tick: Tick) -> Steps[None]:
        """Index the words, then fill in every missing vector. What is done is kept."""
        return self._within(entries, tick, lambda: self._fill(tick))

    def keep_only(self, keys: set[str]) -> None:
        """Scrub every other document from the index and from the embedder."""
        self._scope, self._held, self._entered = _Scope(), None, None
        if self._encoders:
            self._encoders.forget()
        self.index.keep_only(keys)
        if self._path and not self.index.path:  # the file may have become usable again
            Index(self._path).keep_only(keys)

    def reset_models(self) -> None:
        """After a failure: the search models start again when they are next needed."""
        self._end_encoders()
        self._encoders_failed = False

    def close(self) -> None:
        self._end_encoders()
        self.index.close()

    def _within(
        self, entries: Sequence[Entry], tick: Tick, work: Callable[[], Steps[T]]
    ) -> Steps[T]:
        """Do `work` with the entries indexed. A bad index is rebuilt, on disk or else in memory."""
        rebuilt = False
        while True:
            try:
                yield from self._enter(entries, tick)
                return (yield from work())
            except Unusable as error:
                self._scope, self._held = _Scope(), None
                if isinstance(error, Damaged) and not rebuilt:
                    rebuilt = True
                    yield Notice(str(error))
                else:
                    self.index = Index(None)
                    yield Notice(f"{error} It is kept in memory for now.")
            except EncodersFailed as error:
                yield self._give_up_encoders(error)

    def _give_up_encoders(self, error: EncodersFailed) -> Notice:
        self._end_encoders()
        self._encoders_failed = True
        return Notice(
            f"A search model stopped ({error}), so search is by words alone. "
            f"`earmark models add {search_models.NAME}` installs them again."
        )

    def _enter(self, entries: Sequence[Entry], tick: Tick) -> Steps[None]:
        state = self.index.state()
        if self._entered == (self._scope, state, entries):
            return
        known = self.index.documents()
        while missing := {e.key: e for e in entries if e.key not in known}:
            waiting, done = iter(missing.values()), 0
            while (done := done + self.index.add(waiting, tick)) < len(missing):
                yield Progress("Indexing", done, len(missing), "files")
            state, known, self._held = self.index.state(), self.index.documents(), None
        names = defaultdict(list)
        for entry in entries:
            names[known[entry.key][0]].append(entry.name)
        keys = {known[entry.key][0]: entry.key for entry in entries}
        if keys != self._scope.keys:
            self._held = None
        if (keys, names) != (self._scope.keys, self._scope.names):
            self._scope = _Scope(keys, dict(names), dict(known[key] for key in keys.values()))
        self._entered = self._scope, state, entries

    def _search(self, query: Query, most: int, tick: Tick) -> Steps[Found]:
        words, rarity = self._by_words(query)
        cosines: dict[int, float] = {}
        encoders = self.warm_up() if query.text else None
        embedder = encoders and encoders.embedder
        # For other scripts, the vectors of a model that learned English would only add noise.
        if encoders and embedder and (embedder != ENGLISH or query.in_english_letters):
            shortlist = ranking.best_first(words)[:_SHORTLIST]
            compared = yield from self._compare(encoders, query.text, shortlist, tick)
            cosines = {c: v for c, v in compared.items() if c in words or v >= _CLOSE_ENOUGH}
        fused = ranking.fuse(words, cosines)
        scores = {clause: fused[clause] for clause in list(fused)[:most]}
        return Found(self._hits(scores, words, cosines), rarity)

    def _by_words(self, query: Query) -> tuple[dict[int, float], dict[str, float]]:
        """The BM25 of the likeliest clauses, and the rarity of each term."""
        scope, total = self._scope, sum(self._scope.clauses.values())
        postings = {
            term: [clause for clause in clauses if clause >> DOCUMENT_SHIFT in scope.clauses]
            for term, clauses in self.index.holding(query.terms).items()
        }
        named = {term: scope.by_name.get(term, set()) for term in query.terms}
        rarity = {
            t: ranking.rarity(max(len(postings[t]), len(named[t]), 1), total) for t in postings
        }
        weights = {term: weight * rarity[term] for term, weight in query.terms.items()}
        # A word that is in the name of every file says nothing about any clause.
        named = {t: files for t, files in named.items() if len(files) < len(scope.clauses)}
        # A file that is asked for by a word of its name need not hold any word of the question.
        called = {d << DOCUMENT_SHIFT for files in named.values() if len(files) <= 3 for d in files}
        scores = {}
        candidates = [*ranking.likeliest(weights, postings, named), *called]
        for clause, terms in self.index.terms(candidates).items():
            in_name = (term for term, files in named.items() if clause >> DOCUMENT_SHIFT in files)
            scores[clause] = ranking.bm25(weights, terms, in_name)
        return scores, rarity

    def _rerank(self, query: Query, hits: list[Hit], tick: Tick) -> list[Hit]:
        encoders = self.warm_up()
        if not hits or not encoders or not encoders.reranker:
            return hits
        # A question about a document's date or parties seldom shares a word with its opening.
        likeliest = list(dict.fromkeys(hit.document for hit in hits))[:_MOST_OPENINGS]
        firsts = (d for d, names in self._scope.names.items() if {*names} & {*likeliest})
        openings = self._hits({d << DOCUMENT_SHIFT: 0.0 for d in firsts}, {}, ())
        matched = {hit.place: hit for hit in hits}
        places = {hit.place for hit in openings}
        # Meaning alone ranks too roughly for the right clause to be among the first few.
        words = " ".join(hit.clause.with_heading for hit in hits)
        is_foreign = len(query.terms) >= _FEWEST_FOREIGN_TERMS and query.is_foreign_to(words)
        best = hits[: _SHORTLIST if is_foreign else _RERANKED]
        few = {h.place: matched.get(h.place, h) for h in (*best, *openings)}

        def shown(hit: Hit) -> str:
            name = hit.document if len(self._scope.names) > 1 else ""
            return f"{name} {_OPENING * (hit.place in places)} {hit.clause.with_heading}".strip()

        def standing(hit: Hit) -> float:
            return _FUSED_WEIGHT * hit.score + _NAMED_ODDS * singled_out.get(hit.document, 0)

        singled_out = self._scope.singled_out_by(query)
        odds = encoders.score(query.text, list(map(shown, few.values())), tick)
        reranked = [
            replace(hit, score=each + standing(hit), by_meaning=True, odds=each)
            for hit, each in zip(few.values(), odds, strict=True)
        ]
        rest = [hit for hit in hits if hit.place not in few]
        return sorted(reranked, key=lambda hit: -hit.score) + rest

    def _compare(
        self, encoders: Encoders, text: str, shortlist: list[int], tick: Tick
    ) -> Steps[dict[int, float]]:
        held = self._vectors_held(encoders, tick)
        if sum(self._scope.clauses.values()) - len(held) <= MODEST_CLAUSES:
            yield from self._fill(tick)
        else:
            missing = [clause for clause in shortlist[:_EMBEDDED_ON_DEMAND] if clause not in held]
            self._embed(encoders, missing, tick)
        return encoders.compare(text, shortlist, _SHORTLIST, tick)

    def _fill(self, tick: Tick) -> Steps[None]:
        encoders = self.warm_up()
        if not encoders or not encoders.embedder or not self._scope.clauses:
            return
        held, total = self._vectors_held(encoders, tick), sum(self._scope.clauses.values())
        began, before = time.monotonic(), len(held)
        for document in self._scope.clauses:
            if len(held) == total:
                break
            tick()
            missing = [clause for clause in self.index.ids(document) if clause not in held]
            for start in range(0, len(missing), _BATCH):
                self._embed(encoders, missing[start : start + _BATCH], tick)
                pace = (time.monotonic() - began) / max(1, len(held) - before)
                left = pace * (total - len(held))
                yield Progress("Preparing search by meaning", len(held), total, "steps", left)

    def _embed(self, encoders: Encoders, ids: list[int], tick: Tick) -> None:
        tick()
        if ids:
            held, clauses = self._vectors_held(encoders, tick), self.index.clauses(ids)
            vectors = encoders.embed([clause.with_heading for clause in clauses.values()], tick)
            rows = list(zip(clauses, vectors, strict=True))
            self.index.add_vectors(rows)
            encoders.hold(rows)
            held.update(clauses)

    def _vectors_held(self, encoders: Encoders, tick: Tick) -> set[int]:
        if self._held is None:
            self.index.use_embedder(encoders.fingerprint(tick))
            encoders.forget()
            held: set[int] = set()
            for rows in self.index.vectors(self._scope.clauses):
                tick()
                encoders.hold(rows)
                held.update(number for number, _ in rows)
            self._held = held
        return self._held

    def _end_encoders(self) -> None:
        encoders, self._encoders, self._held = self._encoders, None, None
        if encoders:
            encoders.close()

    def _hits(
        self, scores: dict[int, float], words: dict[int, float], compared: Iterable[int]
    ) -> list[Hit]:
        clauses, by_meaning = self.index.clauses(scores), set(compared)
        return [
            Hit(name, clauses[number], score, words.get(number, 0), number in by_meaning)
            for number, score in scores.items()
            if number in clauses  # another process may just have dropped its document
            for name in self._scope.names[number >> DOCUMENT_SHIFT]
        ]
