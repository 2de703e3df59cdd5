"""Searches a set of documents by words and, where the embedder is installed, by meaning."""

import functools
import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from earmark.documents.document import Document
from earmark.library import embedder as embedder_files
from earmark.progress import Notice, Progress
from earmark.search import ranking
from earmark.search.embedder import Embedder, EmbedderFailed, Tick
from earmark.search.index import DOCUMENT_SHIFT, Damaged, Index, Unusable
from earmark.search.passages import Passage
from earmark.search.query import Query
from earmark.search.words import stem, stems

T = TypeVar("T")
Steps = Generator[Progress | Notice, None, T]

MODEST_PASSAGES = 400
"""So many passages, about 20 pages, are embedded before a question. More are left for idle time."""
_EMBEDDED_ON_DEMAND = 8
_BATCH = 16
_SHORTLIST = 40
_CLOSE_ENOUGH = 0.3
"""The least cosine at which a passage that shares no word with the question is a match."""


@dataclass(frozen=True)
class Entry:
    """A document to search. `key` stands for its content; `load` is called if it is new."""

    key: str
    name: str
    load: Callable[[], Document]


@dataclass(frozen=True)
class Hit:
    document: str
    passage: Passage
    score: float

    @property
    def place(self) -> tuple[str, int | None, int]:
        """The same for one passage of one document, whatever its score."""
        return self.document, self.passage.page, self.passage.start


@dataclass(frozen=True)
class Found:
    """The best passages first, and how rare each term of the query is."""

    hits: list[Hit]
    rarity: dict[str, float]


@dataclass(frozen=True)
class _Scope:
    """The documents being searched, by their ids in the index. Identical files share an id."""

    keys: dict[int, str] = field(default_factory=dict)
    names: dict[int, list[str]] = field(default_factory=dict)
    passages: dict[int, int] = field(default_factory=dict)

    @functools.cached_property
    def by_name(self) -> dict[str, set[int]]:
        documents = defaultdict(set)
        for document, names in self.names.items():
            for word in stems(" ".join(name.rpartition(".")[0] or name for name in names)):
                documents[word].add(document)
        return dict(documents)


class Searcher:
    """For one thread at a time. With no `path`, nothing touches the disk."""

    def __init__(self, path: Path | None, models: Path, threads: int | None = None) -> None:
        self.index = Index(path)
        self._path, self._models, self._threads = path, models, threads
        self._scope = _Scope()
        self._embedder: Embedder | None = None
        self._embedder_failed = False
        self._held: set[int] | None = None
        """The passages in scope whose vectors the embedder holds, once it has been given any."""

    @property
    def has_embedder(self) -> bool:
        return embedder_files.is_installed(self._models)

    @property
    def by_meaning(self) -> bool:
        return self.has_embedder and not self._embedder_failed

    def warm_up(self) -> None:
        """Let the embedder load while something else is done."""
        if not self._embedder and self.by_meaning:
            self._embedder = Embedder(embedder_files.folder(self._models), self._threads)

    def search(
        self, entries: Sequence[Entry], query: Query, tick: Tick, *, most: int = _SHORTLIST
    ) -> Steps[Found]:
        """By words alone if the query has no text."""
        return self._within(entries, tick, lambda: self._search(query, most, tick))

    def openings(
        self, entries: Sequence[Entry], wanted: Collection[str], count: int, tick: Tick
    ) -> Steps[list[Hit]]:
        """The first passages of the `wanted` documents: every first one, then every second one."""

        def fetch() -> Steps[list[Hit]]:
            yield from ()
            chosen = (
                d for d, names in self._scope.names.items() if any(n in wanted for n in names)
            )
            rows = self.index.openings(chosen, count)
            ids = [row[place] for place in range(count) for row in rows if place < len(row)]
            hits = self._hits(self.index.passages(ids), dict.fromkeys(ids, 0.0))
            return [hit for hit in hits if hit.document in wanted]

        return self._within(entries, tick, fetch)

    def prepare(self, entries: Sequence[Entry], tick: Tick) -> Steps[None]:
        """Index the words, then fill in every missing vector. What is done is kept."""
        return self._within(entries, tick, lambda: self._fill(tick))

    def keep_only(self, keys: set[str]) -> None:
        """Scrub every other document from the index and from the embedder."""
        self._scope, self._held = _Scope(), None
        if self._embedder:
            self._embedder.forget()
        self.index.keep_only(keys)
        if self._path and not self.index.path:  # the file may have become usable again
            Index(self._path).keep_only(keys)

    def close(self) -> None:
        self._end_embedder()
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
            except EmbedderFailed as error:
                self._end_embedder()
                self._embedder_failed = True
                yield Notice(
                    f"The search model stopped ({error}), so search is by words alone. "
                    f"`earmark models add {embedder_files.NAME}` installs it again."
                )

    def _enter(self, entries: Sequence[Entry], tick: Tick) -> Steps[None]:
        known = self.index.documents()
        while missing := {e.key: e for e in entries if e.key not in known}:
            waiting, done = ((key, entry.load()) for key, entry in missing.items()), 0
            while (done := done + self.index.add(waiting, tick)) < len(missing):
                yield Progress("Indexing", done, len(missing), "files")
            known, self._held = self.index.documents(), None
        names = defaultdict(list)
        for entry in entries:
            names[known[entry.key][0]].append(entry.name)
        keys = {known[entry.key][0]: entry.key for entry in entries}
        if keys != self._scope.keys:
            self._held = None
        if (keys, names) != (self._scope.keys, self._scope.names):
            self._scope = _Scope(keys, dict(names), dict(known[key] for key in keys.values()))

    def _search(self, query: Query, most: int, tick: Tick) -> Steps[Found]:
        scope, total = self._scope, sum(self._scope.passages.values())
        postings = {
            term: [passage for passage in passages if passage >> DOCUMENT_SHIFT in scope.passages]
            for term, passages in self.index.holding(query.terms).items()
        }
        named = {term: scope.by_name.get(stem(term), set()) for term in query.terms}
        rarity = {
            t: ranking.rarity(max(len(postings[t]), len(named[t]), 1), total) for t in postings
        }
        weights = {term: weight * rarity[term] for term, weight in query.terms.items()}
        # A file that is asked for by name need not hold any word of the question.
        called = {d for documents in named.values() if len(documents) <= 3 for d in documents}
        extra = [passage for row in self.index.openings(sorted(called), 4) for passage in row]
        words = ranking.by_words(weights, postings, named, extra)
        shortlist = heapq.nlargest(most, words, key=words.__getitem__)
        cosines: dict[int, float] = {}
        if query.terms and query.in_english_letters and self.by_meaning:
            cosines = yield from self._compare(query.text, shortlist, tick)
            close = [p for p in cosines if p not in words and cosines[p] >= _CLOSE_ENOUGH]
            shortlist = [*shortlist, *(p for p in cosines if p in words), *close]
            if close:
                words = ranking.by_words(weights, postings, named, [*extra, *close])
        passages = self.index.passages(shortlist)
        unknown = min((cosines[p] for p in shortlist if p in cosines), default=0)
        scores = {
            number: ranking.fuse(words[number], passage.text, cosines.get(number, unknown))
            for number, passage in passages.items()
        }
        best = heapq.nlargest(most, scores, key=scores.__getitem__)
        return Found(list(self._hits(passages, {p: scores[p] for p in best})), rarity)

    def _compare(self, text: str, shortlist: list[int], tick: Tick) -> Steps[dict[int, float]]:
        embedder, held = self._ready(tick)
        if sum(self._scope.passages.values()) - len(held) <= MODEST_PASSAGES:
            yield from self._fill(tick)
        else:
            self._embed([p for p in shortlist[:_EMBEDDED_ON_DEMAND] if p not in held], tick)
        return embedder.compare(text, shortlist, _SHORTLIST // 2, tick)

    def _fill(self, tick: Tick) -> Steps[None]:
        if not self.by_meaning or not self._scope.passages:
            return
        held, total = self._ready(tick)[1], sum(self._scope.passages.values())
        began, before = time.monotonic(), len(held)
        for document in self._scope.passages:
            if len(held) == total:
                break
            tick()
            missing = [passage for passage in self.index.ids(document) if passage not in held]
            for start in range(0, len(missing), _BATCH):
                self._embed(missing[start : start + _BATCH], tick)
                pace = (time.monotonic() - began) / max(1, len(held) - before)
                left = pace * (total - len(held))
                yield Progress("Preparing search by meaning", len(held), total, "steps", left)

    def _embed(self, ids: list[int], tick: Tick) -> None:
        tick()
        if ids:
            (embedder, held), passages = self._ready(tick), self.index.passages(ids)
            vectors = embedder.embed([passage.text for passage in passages.values()], tick)
            rows = list(zip(passages, vectors, strict=True))
            self.index.add_vectors(rows)
            embedder.hold(rows)
            held.update(passages)

    def _ready(self, tick: Tick) -> tuple[Embedder, set[int]]:
        self.warm_up()
        if not self._embedder:
            raise EmbedderFailed("its files have gone")
        if self._held is None:
            self.index.use_embedder(self._embedder.fingerprint(tick))
            self._embedder.forget()
            held: set[int] = set()
            for rows in self.index.vectors(self._scope.passages):
                tick()
                self._embedder.hold(rows)
                held.update(number for number, _ in rows)
            self._held = held
        return self._embedder, self._held

    def _end_embedder(self) -> None:
        embedder, self._embedder, self._held = self._embedder, None, None
        if embedder:
            embedder.close()

    def _hits(self, passages: dict[int, Passage], scores: dict[int, float]) -> Iterator[Hit]:
        for number, score in scores.items():
            if number in passages:  # another process may just have dropped its document
                for name in self._scope.names[number >> DOCUMENT_SHIFT]:
                    yield Hit(name, passages[number], score)
