"""A second opinion on a typed answer, from the search models.

A small chat model answers from a clause that only looks right, and overlooks one that is worded
unlike the question. The search models make other mistakes than it does, so the sum is better.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from earmark.answer.reply import Source
from earmark.search.encoders import Tick
from earmark.search.searcher import Searcher, Steps
from earmark.search.words import stems

_EVEN_RELEVANCE, _MOST_FOR, _MOST_AGAINST = -2.3, 0.75, 3.0
"""A clause on the subject may well say no, so it counts for less than the lack of one does."""
_EVEN_SPAN, _SPAN_WEIGHT = 1.5, 0.5
_MOST_PASSAGES = 2
_LEAST_CHANCE = 1e-9


@dataclass(frozen=True)
class Opinion:
    """Its methods give log-odds to add to the model's own.

    There is no `relevance` for a question that leans on an earlier turn or names its clause.
    """

    searcher: Searcher
    question: str
    relevance: float | None
    tick: Tick

    @property
    def is_doubtful(self) -> bool:
        """Whether the reranker found no clause on the subject."""
        return self.relevance is not None and self.relevance < _EVEN_RELEVANCE

    def on_yes(self) -> float:
        if self.relevance is None:
            return 0
        return max(-_MOST_AGAINST, min(_MOST_FOR, self.relevance - _EVEN_RELEVANCE))

    def on_text(self, answer: str, passages: Sequence[Source]) -> Steps[float | None]:
        """That the passages state an answer. One in words that they lack is not judged."""
        words = stems(answer)
        holding = [passage.text for passage in passages if words <= stems(passage.text)]
        if self.relevance is None or not words or not holding:
            return None
        lead = yield from self.searcher.states(self.question, holding[:_MOST_PASSAGES], self.tick)
        return None if lead is None else _SPAN_WEIGHT * (lead - _EVEN_SPAN)


def log_odds(chance: float, against: float) -> float:
    return math.log(max(chance, _LEAST_CHANCE) / max(against, _LEAST_CHANCE))
