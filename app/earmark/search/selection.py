"""Decides which of the best passages are worth their place beside a question."""

from collections.abc import Collection, Sequence

from earmark.search.searcher import Hit

# Each passage costs prefill before the first word, and a small model is misled by near misses.
_MOST_CACHED, _MOST_SEARCHED = 3, 4
_CACHED_SHARE, _SEARCHED_SHARE = 0.75, 0.7
_LISTED_SHARE = 0.6


def best_few(hits: Sequence[Hit], searched: Collection[str]) -> list[Hit]:
    """The hits that score nearly as well as the best.

    The model sees nothing else of a `searched` document, so the bar is lower for its hits.
    """
    return [
        hit
        for place, hit in enumerate(hits)
        if (
            place < _MOST_SEARCHED and hit.score >= _SEARCHED_SHARE * hits[0].score
            if hit.document in searched
            else place < _MOST_CACHED and hit.score >= _CACHED_SHARE * hits[0].score
        )
    ]


def one_from_each(hits: Sequence[Hit], openings: Sequence[Hit]) -> list[Hit]:
    """For a question about everything: each document's best passage, and then the other matches."""
    close = [hit for hit in hits if hit.score >= _LISTED_SHARE * hits[0].score]
    firsts: dict[str, Hit] = {}
    for hit in (*close, *openings):
        firsts.setdefault(hit.document, hit)
    ordered = (*firsts.values(), *close, *openings)
    return list({(hit.document, hit.passage): hit for hit in ordered}.values())


def leaves_some_out(hits: Sequence[Hit], chosen: Sequence[Hit]) -> bool:
    return len(hits) > len(chosen) and hits[len(chosen)].score >= _LISTED_SHARE * hits[0].score
