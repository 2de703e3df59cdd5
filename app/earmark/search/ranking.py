"""Scores passages: BM25 of the sentence, of what stands around it, and closeness of meaning.

FTS5 supplies the postings, but not the scores. Its own BM25 counts every document in the index,
so one chat's results would depend on the files of another.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from earmark.search.index import DOCUMENT_SHIFT, PARAGRAPH_SHIFT

# A sentence seldom names its subject again, so a term counts for a share where it stands nearby.
_BEFORE, _AFTER, _IN_PARAGRAPH, _IN_DOCUMENT = 0.5, 0.35, 0.35, 0.15
_IN_NAME = 0.6
_CANDIDATES = 400
_USUAL_BYTES, _LENGTH_WEIGHT = 150, 0.05
_MEANING_WEIGHT = 1.0


def rarity(holders: int, passages: int) -> float:
    return math.log(1 + (max(0, passages - holders) + 0.5) / (holders + 0.5))


def by_words(
    weights: Mapping[str, float],
    postings: Mapping[str, Sequence[int]],
    named: Mapping[str, set[int]],
    also: Sequence[int] = (),
) -> dict[int, float]:
    """The share of the query's weight that the likeliest passages, and those in `also`, match.

    `named` has, for each term, the documents with it in their name.
    """
    direct: dict[int, float] = defaultdict(float)
    for term, weight in weights.items():
        for passage in postings[term]:
            direct[passage] += weight
    for term, documents in named.items():
        if documents:
            for passage in direct:
                direct[passage] += (
                    _IN_NAME * weights[term] * (passage >> DOCUMENT_SHIFT in documents)
                )
    best = heapq.nlargest(_CANDIDATES, direct, key=direct.__getitem__)
    scores = dict.fromkeys([*best, *also], 0.0)
    total = sum(weight for term, weight in weights.items() if postings[term] or named[term])
    for term, weight in weights.items():
        passages = set(postings[term])
        paragraphs = {passage >> PARAGRAPH_SHIFT for passage in passages}
        documents = {passage >> DOCUMENT_SHIFT for passage in passages}
        for passage in scores:
            if passage in passages:
                share = 1.0
            elif passage >> DOCUMENT_SHIFT in named[term]:
                share = _IN_NAME
            elif passage - 1 in passages:
                share = _BEFORE
            elif passage + 1 in passages:
                share = _AFTER
            elif passage >> PARAGRAPH_SHIFT in paragraphs:
                share = _IN_PARAGRAPH
            elif passage >> DOCUMENT_SHIFT in documents:
                share = _IN_DOCUMENT
            else:
                continue
            scores[passage] += share * weight / total
    return scores


def fuse(words: float, text: str, cosine: float) -> float:
    length = len(text.encode()) / _USUAL_BYTES
    return words / (1 + _LENGTH_WEIGHT * (length - 1)) + _MEANING_WEIGHT * cosine
