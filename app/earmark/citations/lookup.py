"""Finds the claims that none of many documents holds.

A document's figures and dates are found once, and kept in the search index as an array of hashes.
A quotation needs the text itself, of which only so much is kept in memory.
"""

import time
from array import array
from collections.abc import Callable, Collection, Generator, Iterator, Sequence

import xxhash

from earmark.citations.claims import Claim, DocumentFacts, Quotation
from earmark.citations.facts import Fact, bearing_on, is_among
from earmark.progress import Notice
from earmark.search.index import Entry, Index, Unusable

Tick = Callable[[], None]

_MOST_CHARACTERS_KEPT = 2_000_000
_COMMIT_SECONDS = 0.2


class Lookup:
    def __init__(self) -> None:
        self._texts: dict[str, tuple[DocumentFacts, int]] = {}
        self._characters = 0

    def held_by_none(
        self, index: Index, entries: Sequence[Entry], claims: Sequence[Claim], tick: Tick
    ) -> Generator[Notice, None, list[Claim]]:
        """The `entries` that are likeliest to hold a claim come first."""
        self.keep_only({entry.key for entry in entries})
        figures = [claim for claim in claims if not isinstance(claim, Quotation)]
        wanted = {_code(fact): fact for claim in figures for fact in bearing_on(claim)}
        notices: list[Notice] = []
        for codes in _codes_of(index, entries, tick, notices) if figures else ():
            held = {wanted[code] for code in wanted.keys() & memoryview(codes).cast("Q")}
            if held and not (figures := [c for c in figures if not is_among(c, held)]):
                break
        yield from notices
        quotations = [claim for claim in claims if isinstance(claim, Quotation)]
        for entry in entries:
            if not quotations:
                break
            text = self._text_of(entry, tick)
            quotations = [claim for claim in quotations if not text.holds(claim)]
        return [claim for claim in claims if claim in figures or claim in quotations]

    def keep_only(self, keys: Collection[str]) -> None:
        self._texts = {key: text for key, text in self._texts.items() if key in keys}
        self._characters = sum(characters for _, characters in self._texts.values())

    def _text_of(self, entry: Entry, tick: Tick) -> DocumentFacts:
        tick()
        if kept := self._texts.get(entry.key):
            kept[0].tick = tick
            return kept[0]
        text = _read(entry, tick)
        if self._characters + entry.characters <= _MOST_CHARACTERS_KEPT:
            self._texts[entry.key] = text, entry.characters
            self._characters += entry.characters
        return text


def prepare(index: Index, entries: Sequence[Entry], tick: Tick) -> Iterator[Notice]:
    """For idle time, so that no reply has to wait for it."""
    try:
        known = index.with_facts()
        for _ in _found_anew(index, [e for e in entries if e.key not in known], tick):
            pass
    except Unusable as error:
        yield Notice(str(error))


def _codes_of(
    index: Index, entries: Sequence[Entry], tick: Tick, notices: list[Notice]
) -> Iterator[bytes]:
    """Those that the index has come first. If it fails, the rest are found without it."""
    waiting = {entry.key: entry for entry in entries}
    try:
        for key, codes in index.facts(list(waiting)):
            tick()
            del waiting[key]
            yield codes
        for key, codes in _found_anew(index, list(waiting.values()), tick):
            del waiting[key]
            yield codes
    except Unusable as error:
        notices.append(Notice(str(error)))
        yield from (_codes(entry, tick) for entry in waiting.values())


def _found_anew(index: Index, entries: Sequence[Entry], tick: Tick) -> Iterator[tuple[str, bytes]]:
    """The first is stored at once, as it often settles every claim. Later ones go in batches."""
    found, due = [], 0.0
    for entry in entries:
        found.append((entry, _codes(entry, tick)))
        if time.monotonic() > due or entry is entries[-1]:
            index.add_facts(found)
            yield from ((each.key, codes) for each, codes in found)
            found, due = [], time.monotonic() + _COMMIT_SECONDS


def _read(entry: Entry, tick: Tick) -> DocumentFacts:
    return DocumentFacts((page.text for page in entry.load().pages), tick)


def _codes(entry: Entry, tick: Tick) -> bytes:
    return array("Q", map(_code, _read(entry, tick).facts())).tobytes()


def _code(fact: Fact) -> int:
    return xxhash.xxh3_64_intdigest(fact.encode())
