"""Checks a reply against the documents: what supports it, and what no document holds."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from earmark.answer.reply import Source
from earmark.answer.retrieve import Finder, as_sources
from earmark.citations.claims import Claim, DocumentFacts, Quotation, claims
from earmark.citations.support import statements, supporting
from earmark.search.embedder import Tick
from earmark.search.query import Query
from earmark.search.searcher import Hit, Steps
from earmark.search.words import keywords
from earmark.storage.store import Store
from earmark.storage.tree import Attachment

_MOST_SEARCHES = 24
_CANDIDATES = 20
_QUESTION_WEIGHT = 0.5
_PAGE = re.compile(r"\b(?:pages?|slides?|pp?\.) ?(\d{1,6})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Checked:
    sources: list[Source] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)


class Checker:
    def __init__(self, store: Store, finder: Finder) -> None:
        self._store, self._finder = store, finder
        self._holdings: dict[str, DocumentFacts] = {}

    def check(
        self,
        attachments: Sequence[Attachment],
        given: Collection[str],
        question: str,
        reply: str,
        quoted: Sequence[Hit],
        tick: Tick,
    ) -> Steps[Checked]:
        """Sources come from the documents that the model was `given`, whole or by search.

        `quoted` are the passages that stood beside the question.
        """
        seen = [attachment for attachment in attachments if attachment.name in given]
        sources = yield from self._sources(seen, question, reply, quoted, tick)
        cited = {source.document for source in sources}
        return Checked(sources, self._unsupported(attachments, reply, tick, cited))

    def _sources(
        self,
        given: Sequence[Attachment],
        question: str,
        reply: str,
        quoted: Sequence[Hit],
        tick: Tick,
    ) -> Steps[list[Source]]:
        entries, said = self._finder.entries(given), statements(reply)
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
            found = yield from self._finder.searcher.search(entries, query, tick, most=_CANDIDATES)
            candidates += found.hits
            rarity |= found.rarity
        return as_sources(supporting(reply, question, candidates, quoted, rarity))

    def _unsupported(
        self, attachments: Sequence[Attachment], reply: str, tick: Tick, first: Collection[str]
    ) -> list[str]:
        """Each is a substring of `reply`. The documents named in `first` are the likeliest."""
        readable = [attachment for attachment in attachments if not attachment.failure]
        if not readable:
            return []
        keys = {attachment.content_hash for attachment in readable}
        self._holdings = {key: held for key, held in self._holdings.items() if key in keys}
        doubted = _without_references(claims(reply), reply, attachments)
        for attachment in sorted(readable, key=lambda attachment: attachment.name not in first):
            if not doubted:
                break
            tick()
            held = self._held_by(attachment)
            held.tick = tick
            doubted = [claim for claim in doubted if not held.holds(claim)]
        return list(dict.fromkeys(reply[claim.start : claim.end] for claim in doubted))

    def _held_by(self, attachment: Attachment) -> DocumentFacts:
        if attachment.content_hash not in self._holdings:
            pages = self._store.attachments.document(attachment).pages
            self._holdings[attachment.content_hash] = DocumentFacts(page.text for page in pages)
        return self._holdings[attachment.content_hash]


def _without_references(
    found: list[Claim], reply: str, attachments: Sequence[Attachment]
) -> list[Claim]:
    """A file's name, or a page that exists, is true without being in the text."""
    pages = max(attachment.pages for attachment in attachments)
    spans = [page.span() for page in _PAGE.finditer(reply) if 0 < int(page[1]) <= pages]
    for attachment in attachments:
        file = attachment.name.rpartition("/")[2]
        for name in {attachment.name, file, file.rpartition(".")[0]}:
            if name in reply and any(map(str.isalpha, name)):
                spans += (at.span() for at in re.finditer(rf"{re.escape(name)}(?!\d)", reply))

    def is_reference(claim: Claim) -> bool:
        end = claim.end
        if isinstance(claim, Quotation):
            end = claim.start + len(reply[claim.start : end].rstrip(".,"))
        return any(start <= claim.start and end <= stop for start, stop in spans)

    return [claim for claim in found if not is_reference(claim)]
