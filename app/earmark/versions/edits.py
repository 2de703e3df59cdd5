"""Finds the words that differ between two versions of a paragraph."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from earmark.citations.comparison import NEGATIONS
from earmark.citations.dates import dates
from earmark.citations.figures import figures
from earmark.search.words import UNSPACED
from earmark.versions.alignment import common, gaps
from earmark.versions.furniture import Span
from earmark.versions.paragraphs import Paragraph, squashed

Flag = Literal["date", "figure", "negation"]

_LETTER = rf"[^\W{UNSPACED}]"
_TOKEN = re.compile(rf"{_LETTER}+(?:(?:['’]|(?<=\d)[.,](?=\d)|-\s*(?=[^\W\d])){_LETTER}+)*|\S")
_NEGATIVE = re.compile(r"cannot|without|\w+n['’]t")
_LONGEST_FIGURE = 60
_SHORTEST_KEPT = 4
"""Edits that are closer than this many characters are shown as one."""


@dataclass(frozen=True)
class Edit:
    """Places in the old text and the new. `flag` says that it touches what matters most."""

    old: Span
    new: Span
    flag: Flag | None = None


def edits_between(old: Paragraph, new: Paragraph) -> list[Edit]:
    """Of the wording alone. Empty if the two differ only in their numbers or their layout."""
    olds, news = _tokens(old.body), _tokens(new.body)
    same = common([key for key, _ in olds], [key for key, _ in news])
    found: list[tuple[Span, Span]] = []
    for one, other in gaps(same, len(olds), len(news)):
        before, after = _span(olds, one), _span(news, other)
        if squashed(old.body[slice(*before)]) == squashed(new.body[slice(*after)]):
            continue
        if found and before[0] - found[-1][0][1] < _SHORTEST_KEPT:
            earlier = found.pop()
            before, after = (earlier[0][0], before[1]), (earlier[1][0], after[1])
        found.append((before, after))
    return [Edit(*spans, _flag(spans, (old.body, new.body))) for spans in found]


def _tokens(body: str) -> list[tuple[str, Span]]:
    keyed = ((squashed(found[0]), found.span()) for found in _TOKEN.finditer(body))
    return [(key, span) for key, span in keyed if key]


def _span(tokens: list[tuple[str, Span]], places: range) -> Span:
    """Where there are no tokens, it is the empty place at which they would stand."""
    if places:
        return tokens[places[0]][1][0], tokens[places[-1]][1][1]
    if places.start < len(tokens):
        return tokens[places.start][1][0], tokens[places.start][1][0]
    return (tokens[-1][1][1],) * 2 if tokens else (0, 0)


def _flag(spans: tuple[Span, Span], texts: tuple[str, str]) -> Flag | None:
    sides = list(zip(texts, spans, strict=True))
    before, after = (_negations(text[start:end]) for text, (start, end) in sides)
    if before != after:
        return "negation"
    return min((flag for text, span in sides for flag in _touched(text, span)), default=None)


def _touched(text: str, span: Span) -> Iterator[Flag]:
    first = max(0, span[0] - _LONGEST_FIGURE)
    near, start, end = text[first : span[1] + _LONGEST_FIGURE], span[0] - first, span[1] - first
    if any(start < date.end and date.start < end for date in dates(near)):
        yield "date"
    if any(start < each.end and each.start < end and each.definite for each in figures(near)):
        yield "figure"


def _negations(text: str) -> int:
    words = _TOKEN.findall(text.casefold())
    return sum(word in NEGATIONS or bool(_NEGATIVE.fullmatch(word)) for word in words)
