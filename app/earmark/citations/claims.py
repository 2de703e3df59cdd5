"""The quotations, figures and dates of a reply, and whether a document holds them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from earmark.citations.dates import Date, dates
from earmark.citations.facts import Fact, days_in, figures_in, is_among
from earmark.citations.figures import Figure, figures
from earmark.search.words import UNSPACED, fold

_INSIDE = r"(?:(?!\n\s*\n).)+?"
_QUOTED = re.compile(
    rf"“({_INSIDE})[”\"]|(?<![0-9A-Za-z])\"(?=\S)({_INSIDE})[\"”]|«({_INSIDE})»|„({_INSIDE})[“”]"
    rf"|「({_INSIDE})」|『({_INSIDE})』|(?<!\w)['‘](?=[^\W\d])([^\n]+?)(?<=\S)['’](?!\w)"
    r"|^ {0,3}>[> ]*+(?![\"“])([^\n]+)",
    re.DOTALL | re.MULTILINE,
)
_LEFT_OUT = re.compile(r"\.\s?\.\s?\.|…|\[[^\]]*\]")
_CODE = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)|`[^`\n]+`", re.DOTALL | re.MULTILINE)
LIST_NUMBER = re.compile(r"^[\s>*#|-]*\(?\d{1,3}[.)]\**(?=[ \t]+\S)|\[\d{1,2}\]", re.MULTILINE)
_TOKEN = re.compile(rf"\d+(?:[.,]\d+)*|[{UNSPACED}]|[^\W\d_{UNSPACED}]+|[%$£€]")
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_CONTRACTED = re.compile(r"(?<=n)['’](?=t\b)")
_CHUNK = 4000
_PAUSE = re.compile(r"[a-z]{5}\.\s|。|\n\n|\|\s|\n(?=[A-Z])")  # not inside a date or a figure


@dataclass(frozen=True)
class Quotation:
    """`text[start:end]`. Its `parts` stand between the places where words were left out."""

    start: int
    end: int
    parts: tuple[str, ...]


Claim = Quotation | Date | Figure


def claims(reply: str) -> list[Claim]:
    """In the order in which they stand. A quotation's figures are claims of their own too."""
    found: list[Claim] = [*_quotations(_blanked(reply, (m.span() for m in _CODE.finditer(reply))))]
    text = _blanked(reply, (m.span() for m in LIST_NUMBER.finditer(reply)))
    days = list(dates(text))
    text = _blanked(text, ((date.start, date.end) for date in days))
    found += [*days, *(figure for figure in figures(text) if figure.definite)]
    return sorted(found, key=lambda claim: (claim.start, -claim.end))


def is_in_code_block(reply: str, place: int) -> bool:
    return any(code[1] and code.start() <= place < code.end() for code in _CODE.finditer(reply))


class DocumentFacts:
    """The quotations, figures and dates in some texts. Each kind is found when first needed."""

    def __init__(self, texts: Iterable[str], tick: Callable[[], None] = lambda: None) -> None:
        self._texts, self.tick = list(texts), tick

    def holds(self, claim: Claim) -> bool:
        if isinstance(claim, Quotation):
            return self._holds_words(claim.parts)
        facts = self._figures | self._days if isinstance(claim, Date) else self._figures
        return is_among(claim, facts)

    def facts(self) -> Iterator[Fact]:
        """Every figure and date, without keeping any."""
        for text in self._chunks():
            yield from figures_in(text)
            yield from days_in(text)

    def _holds_words(self, parts: tuple[str, ...]) -> bool:
        letters, starts = self._squeezed
        position = 0
        for part in parts:
            while (position := letters.find(part, position)) >= 0:
                if starts[position] and starts[position + len(part)]:
                    break
                position += 1
            else:
                return False
            position += len(part)
        return True

    @cached_property
    def _squeezed(self) -> tuple[str, bytes]:
        """The letters and digits alone, and for each whether a word starts there."""
        letters, starts = [], []
        for text in self._chunks():
            tokens = _tokens(text)
            letters.append("".join(tokens))
            starts.append(b"".join(b"\1".ljust(len(token), b"\0") for token in tokens))
        return "".join(letters), b"".join([*starts, b"\1"])

    @cached_property
    def _figures(self) -> set[Fact]:
        return {fact for text in self._chunks() for fact in figures_in(text)}

    @cached_property
    def _days(self) -> set[Fact]:
        return {fact for text in self._chunks() for fact in days_in(text)}

    def _chunks(self) -> Iterator[str]:
        """One pass of a pattern over a whole book would hold the GIL throughout."""
        for text in self._texts:
            start = 0
            while start < len(text):
                self.tick()
                pause = _PAUSE.search(text, start + _CHUNK, start + 2 * _CHUNK)
                end = pause.end() if pause else start + 2 * _CHUNK
                yield text[start:end]
                start = end


def _quotations(text: str) -> Iterator[Quotation]:
    for found in _QUOTED.finditer(text):
        assert found.lastindex
        words = found[found.lastindex]
        start = found.start(found.lastindex) + len(words) - len(words.lstrip())
        parts = tuple(filter(None, ("".join(_tokens(part)) for part in _LEFT_OUT.split(words))))
        if parts:
            yield Quotation(start, start + len(words.strip()), parts)


def _tokens(text: str) -> list[str]:
    # Without its apostrophe "can't" is one word, and so does not hold "can".
    return _TOKEN.findall(_CONTRACTED.sub("", _THOUSANDS.sub("", fold(text))))


def _blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = "\0" * (end - start)
    return "".join(characters)
