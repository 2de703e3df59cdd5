"""Scores clauses by their words, and joins several rankings into one.

FTS5 supplies the postings, but not the scores. Its own BM25 counts every document in the index,
so one chat's results would depend on the files of another.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from earmark.search.index import DOCUMENT_SHIFT

_IN_NAME = 0.6
"""The share for which a term counts where it is in the name of the clause's file."""
_CANDIDATES = 200
_SATURATION, _LENGTH_WEIGHT, _USUAL_TERMS = 1.2, 0.75, 90
_FIRST_RANK = 20


def rarity(holders: int, clauses: int) -> float:
    return math.log(1 + (max(0, clauses - holders) + 0.5) / (holders + 0.5))


def likeliest(
    weights: Mapping[str, float],
    postings: Mapping[str, Sequence[int]],
    named: Mapping[str, set[int]],
) -> list[int]:
    """The clauses worth a score. `named` has the documents with each term in their name."""
    held: dict[int, float] = defaultdict(float)
    for term, weight in weights.items():
        for clause in postings[term]:
            held[clause] += weight
    for term, documents in named.items():
        for clause in held if documents else ():
            held[clause] += _IN_NAME * weights[term] * (clause >> DOCUMENT_SHIFT in documents)
    return heapq.nlargest(_CANDIDATES, held, key=held.__getitem__)


def bm25(weights: Mapping[str, float], terms: Sequence[str], in_name: Iterable[str]) -> float:
    counts = Counter(terms)
    damping = _SATURATION * (1 + _LENGTH_WEIGHT * (len(terms) / _USUAL_TERMS - 1))
    own = (w * counts[t] * (_SATURATION + 1) / (counts[t] + damping) for t, w in weights.items())
    return sum(own) + _IN_NAME * sum(weights[term] for term in in_name)


def fuse(*rankings: Mapping[int, float]) -> dict[int, float]:
    """Reciprocal rank fusion, which needs no common scale. The best come first."""
    fused: dict[int, float] = defaultdict(float)
    for scores in rankings:
        ranks: dict[float, int] = {}  # equal scores share a rank
        for rank, clause in enumerate(best_first(scores), _FIRST_RANK):
            fused[clause] += 1 / ranks.setdefault(scores[clause], rank)
    return {clause: fused[clause] for clause in best_first(fused)}


def best_first(scores: Mapping[int, float]) -> list[int]:
    return sorted(scores, key=lambda clause: (-scores[clause], clause))
