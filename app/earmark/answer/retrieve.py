"""Finds the passages that stand beside a question, and says what each document contributed."""

import functools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from earmark.answer.prompt import Layout, Prompt, Prompter
from earmark.answer.reply import DocumentCoverage, Source
from earmark.host.model import ModelHost
from earmark.library import embedder
from earmark.search import selection
from earmark.search.embedder import Tick
from earmark.search.headings import with_headings
from earmark.search.query import Query, understand
from earmark.search.searcher import Entry, Hit, Searcher, Steps
from earmark.storage.store import Store
from earmark.storage.tree import Attachment, Turn

NOTHING_GIVEN = "No passage of it was given to the model for this question."
_OPENING_GIVEN = "Only its opening was given to the model, as there was nothing to search for."
_MOST_LISTED = 200
_SHORT_CHARACTERS = 600


def open_searcher(store: Store, host: ModelHost) -> Searcher:
    path = None if store.temporary else host.paths.cache / "search.sqlite"
    return Searcher(path, host.paths.models, host.settings.threads)


class Finder:
    def __init__(self, store: Store, searcher: Searcher) -> None:
        self._store, self.searcher = store, searcher
        self._notices: list[str] = []
        self._told = False

    def entries(self, attachments: Iterable[Attachment]) -> list[Entry]:
        load = self._store.attachments.document
        return [
            Entry(a.content_hash, a.name, functools.partial(load, a))
            for a in attachments
            if not a.failure
        ]

    def prompt(
        self,
        prompter: Prompter,
        layout: Layout,
        attachments: Sequence[Attachment],
        history: Sequence[Turn],
        question: str,
        tick: Tick,
    ) -> Steps[tuple[Prompt, list[Hit]]]:
        """The prompt, and the passages of `attachments` that stand beside its question."""
        if not attachments:
            return prompter.ask(layout, history, question), []
        earlier = [(turn.question, turn.text) for turn in history if not turn.withdrawn]
        query = understand(question, earlier, (attachment.name for attachment in attachments))
        self._note_if_by_words()
        found = yield from self._find(attachments, layout.names("passages"), query, tick)
        named = {attachment.name: attachment for attachment in attachments}
        found = with_headings(found, lambda name: self._store.attachments.document(named[name]))
        hits = found[: prompter.fitting(layout, question, as_sources(found))]
        if len(hits) < len(found) and not query.wants_overview:
            self._notices.append(
                f"There was room for {len(hits)} of the {len(found)} passages that were found."
            )
        prompt = prompter.ask(layout, history, question, as_sources(hits))
        documents = _after_search(prompt.coverage.documents, hits, query)
        return replace(prompt, coverage=replace(prompt.coverage, documents=documents)), hits

    def prepare(self, attachments: Sequence[Attachment], tick: Tick) -> Steps[None]:
        if entries := self.entries(attachments):
            self._note_if_by_words()
            yield from self.searcher.prepare(entries, tick)

    def take_notices(self) -> list[str]:
        notices, self._notices = self._notices, []
        return notices + self.searcher.take_notices()

    def _find(
        self,
        attachments: Sequence[Attachment],
        searched: Collection[str],
        query: Query,
        tick: Tick,
    ) -> Steps[list[Hit]]:
        """Best first. The documents that are not `searched` are in the prompt already."""
        entries = self.entries(attachments)
        hits: list[Hit] = []
        if query.terms and query.wants_all:
            hits = (yield from self.searcher.search(entries, query, tick, most=_MOST_LISTED)).hits
        elif query.terms:
            hits = (yield from self.searcher.search(entries, query, tick)).hits
        if searched and query.wants_overview:
            count = max(1, _MOST_LISTED // len(searched))
            return (yield from self.searcher.openings(entries, searched, count, tick))
        if searched and query.wants_all:
            short = {a.name for a in attachments if a.characters <= _SHORT_CHARACTERS}
            openings = yield from self.searcher.openings(entries, short & {*searched}, 8, tick)
            return selection.one_from_each(hits, openings)
        few = selection.best_few(hits, searched)
        # Three rows of a list that the model holds whole would pass for all of it.
        return [] if query.wants_all and selection.leaves_some_out(hits, few) else few

    def _note_if_by_words(self) -> None:
        if not self.searcher.has_embedder and not self._told:
            self._told = True
            self._notices.append(
                "Search is by words alone, as the search model is not installed. "
                f"Add it on the Models page, or with `earmark models add {embedder.NAME}`."
            )


def as_sources(hits: Iterable[Hit]) -> list[Source]:
    pieces = ((hit.document, hit.piece) for hit in hits)
    return [Source(name, p.page, p.section, p.text, p.start) for name, p in pieces]


def _after_search(
    documents: Iterable[DocumentCoverage], hits: Iterable[Hit], query: Query
) -> list[DocumentCoverage]:
    """Adds to the note of each searched document what the search gave, where that is little."""
    given = {hit.document for hit in hits}

    def told(document: DocumentCoverage) -> DocumentCoverage:
        if document.read != "passages" or (document.name in given and not query.wants_overview):
            return document
        outcome = _OPENING_GIVEN if document.name in given else NOTHING_GIVEN
        return DocumentCoverage(document.name, "passages", f"{document.note} {outcome}")

    return list(map(told, documents))
