"""Finds which paragraph of one version became which of the other."""

import itertools
import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import Indel, LCSseq

from earmark.search.words import UNSPACED
from earmark.versions.paragraphs import Paragraph, joined_key

_WORD = re.compile(rf"[{UNSPACED}]|\w+")
_ALIKE, _ALIKE_IN_PLACE, _CONTAINED = 0.55, 0.4, 0.8
_FEWEST_WORDS = 4
"""A shorter paragraph, such as "By:", is too common to be followed to another place."""
_MOST_CANDIDATES = 1000

Pair = tuple[int, int]
Gap = tuple[range, range]


@dataclass(frozen=True)
class Alignment:
    """Paragraphs are given by their places. The pairs `in_order` rise in both versions.

    `recut` are the stretches whose words are the same, although their breaks are not.
    """

    in_order: list[Pair]
    moved: list[Pair]
    recut: list[Gap]


def align(olds: Sequence[Paragraph], news: Sequence[Paragraph]) -> Alignment:
    """Equal paragraphs are paired first, in order and then anywhere. Similar ones follow."""
    pairs = dict(common([each.key for each in olds], [each.key for each in news]))
    between = list(gaps(pairs.items(), len(olds), len(news)))
    recut = [
        (one, other)
        for one, other in between
        if one
        and other
        and joined_key([olds[o] for o in one]) == joined_key([news[n] for n in other])
    ]
    between = [gap for gap in between if gap not in recut]
    old_words = {o: _words(olds[o]) for one, _ in between for o in one}
    new_words = {n: _words(news[n]) for _, other in between for n in other}

    def pair(old: int, new: int) -> None:
        if old in old_words and new in new_words:
            pairs[old] = new
            del old_words[old], new_words[new]

    equal: dict[str, deque[int]] = defaultdict(deque)
    for new in new_words:
        equal[news[new].key].append(new)
    for old, words in list(old_words.items()):
        if len(words) >= _FEWEST_WORDS and equal[olds[old].key]:
            pair(old, equal[olds[old].key].popleft())
    for old, new in _most_alike(old_words, new_words, between):
        pair(old, new)
    # A short heading goes along with the text that it stands beside.
    for step in (1, -1):
        for old in list(old_words)[::-step]:
            new = pairs.get(old + step, -2) - step
            if new in new_words and olds[old].key == news[new].key:
                pair(old, new)
    for one, other in gaps(_rising(pairs), len(olds), len(news)):
        left, right = [o for o in one if o in old_words], [n for n in other if n in new_words]
        for old, new in zip(left, right, strict=False) if len(left) == len(right) else ():
            if _is_rewritten(old_words[old], new_words[new]):
                pair(old, new)
    in_order = _rising(pairs)
    return Alignment(in_order, sorted(pairs.items() - set(in_order)), recut)


def common(one: Sequence[Hashable], other: Sequence[Hashable]) -> Iterator[Pair]:
    """The places of a longest common subsequence."""
    numbers: dict[Hashable, int] = {}
    first, second = ([numbers.setdefault(x, len(numbers)) for x in each] for each in (one, other))
    for block in LCSseq.editops(first, second).as_matching_blocks():
        yield from ((block.a + step, block.b + step) for step in range(block.size))


def gaps(pairs: Iterable[Pair], olds: int, news: int) -> Iterator[Gap]:
    """What stands before, between and after rising pairs, where anything does."""
    edges = itertools.chain([(-1, -1)], pairs, [(olds, news)])
    for (old, new), (next_old, next_new) in itertools.pairwise(edges):
        if next_old - old > 1 or next_new - new > 1:
            yield range(old + 1, next_old), range(new + 1, next_new)


def _rising(pairs: dict[int, int]) -> list[Pair]:
    """The most pairs that can have kept their order. The others have moved."""
    listed = sorted(pairs.items())
    places = [new for _, new in listed]
    return [listed[place] for place, _ in common(places, sorted(places))]


def _most_alike(
    olds: dict[int, list[str]], news: dict[int, list[str]], between: Sequence[Gap]
) -> list[Pair]:
    """Best first. Less likeness will do for a paragraph that stands where the other stood."""
    places, wordings, scored = list(news), list(news.values()), []
    for one, other in between:
        for old in (old for old in one if old in olds):
            opposite = other.start + (old - one.start) * len(other) // len(one)
            first = max(0, bisect_left(places, opposite) - _MOST_CANDIDATES // 2)
            for _, score, index in process.extract(
                olds[old],
                wordings[first : first + _MOST_CANDIDATES],
                scorer=Indel.normalized_similarity,
                score_cutoff=_ALIKE_IN_PLACE,
                limit=8,
            ):
                new = places[first + index]
                if new in other or (score >= _ALIKE and len(olds[old]) >= 2 * _FEWEST_WORDS):
                    scored.append((-score - 0.1 * (new in other), abs(new - opposite), old, new))
    return [(old, new) for *_, old, new in sorted(scored)]


def _is_rewritten(old: list[str], new: list[str]) -> bool:
    """Whether one has taken the other's place: both are a few words, or one holds the other."""
    shorter, longer = sorted((len(old), len(new)))
    return longer < _FEWEST_WORDS or LCSseq.similarity(old, new) >= _CONTAINED * shorter > 0


def _words(paragraph: Paragraph) -> list[str]:
    return _WORD.findall(paragraph.body.casefold())
