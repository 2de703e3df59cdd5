"""Picks the passages that support a claim: those that hold its words, and fit its question."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from earmark.citations.claims import LIST_NUMBER
from earmark.search.passages import Passage, sentences
from earmark.search.references import references
from earmark.search.words import stems

_LEAST_GAIN, _LEAST_UNQUOTED = 0.2, 0.5
_SHORTEST_STATEMENT, _LONGEST_LEAD_IN = 15, 4
_QUESTION_WEIGHT, _QUOTED_BONUS = 0.8, 0.1
_FILLER = stems("yes no not sure certainly correct true false right following however")


@dataclass(frozen=True)
class Candidate:
    """A sentence that might be cited. `before` is the sentence before it."""

    passage: Passage
    heading: str = ""
    before: str = ""
    quoted: bool = False
    """It stood beside the question."""

    @cached_property
    def words(self) -> set[str]:
        return stems(f"{self.passage.section or ''} {self.passage.text}")


def statements(reply: str) -> Iterator[tuple[int, int]]:
    """Where each of the reply's sentences and lines stands."""
    start = 0
    for line in reply.splitlines(keepends=True):
        yield from sentences(reply, start, start + len(line), _SHORTEST_STATEMENT)
        start += len(line)


def said_in(statement: str) -> set[str]:
    """The words for which a statement needs a source. A bare yes or no has none."""
    return stems(LIST_NUMBER.sub("", statement)) - _FILLER


def needs_a_source(statement: str) -> bool:
    """A short lead-in, such as "The agreement states that:", claims nothing yet."""
    words = said_in(statement)
    leads_in = statement.rstrip("* ").endswith(":") and len(words) <= _LONGEST_LEAD_IN
    return _has_a_figure(words) or (bool(words) and not leads_in)


def _has_a_figure(words: Iterable[str]) -> bool:
    return any(word[0].isdigit() for word in words)


class Support:
    """For one reply. `rarity` weighs each stem."""

    def __init__(
        self, question: str, candidates: Iterable[Candidate], rarity: Mapping[str, float]
    ) -> None:
        self.asked, self.candidates = stems(question), list(candidates)
        self._weights = rarity

    def share(self, held: set[str], words: set[str]) -> float:
        """How much of `words`, by rarity, is among those that are `held`."""
        total = sum(self._weights.get(word, 1) for word in words)
        return sum(self._weights.get(word, 1) for word in words & held) / total if total else 0

    def sources_of(self, statement: str) -> list[Passage]:
        """Best first. Where the statement names clauses that bear it out, they alone are cited."""
        if not needs_a_source(statement):
            return []
        words = said_in(statement)
        named = {r.number: statement[r.start : r.end] for r in references(statement) if r.label}
        within = [each for each in self.candidates if (each.passage.section or "").lower() in named]
        claimed = words - stems(" ".join(named.values()))
        return self._among(within, claimed) or self._among(self._likely_for(words), words)

    def _news_in(self, words: set[str]) -> set[str]:
        """Words that the reply only repeats from the question do not show where its answer is."""
        return words - self.asked or words

    def _likely_for(self, words: set[str]) -> list[Candidate]:
        """A long document has any few words somewhere. Outside the passages, that is not enough."""
        if not any(each.quoted for each in self.candidates):
            return self.candidates
        news = self._news_in(words)

        def stands_out(held: set[str]) -> bool:
            return _has_a_figure(held & news) or self.share(held, news) >= _LEAST_UNQUOTED

        return [each for each in self.candidates if each.quoted or stands_out(each.words)]

    def _among(self, candidates: list[Candidate], words: set[str]) -> list[Passage]:
        news, covered, cited = self._news_in(words), set[str](), list[Candidate]()

        def gain(candidate: Candidate) -> float:
            return self.share(candidate.words - covered, news)

        while useful := list(filter(gain, candidates)):
            best = max(useful, key=lambda candidate: gain(candidate) + self._fit(candidate))
            if cited and not self._adds(best.words - covered, news):
                break
            cited.append(best)
            covered |= best.words | stems(best.passage.document)
        if not cited or not self._is_enough(words, covered, cited[0]):
            return []
        for candidate in list(cited):  # a later one may hold all that it was chosen for
            others = [each.words for each in cited if each is not candidate]
            if others and not self._adds(candidate.words.difference(*others), news):
                cited.remove(candidate)
        return [candidate.passage for candidate in cited]

    def _adds(self, held: set[str], news: set[str]) -> bool:
        """In a list of figures each is a small share, and still deserves its source."""
        return _has_a_figure(held & news) or self.share(held, news) >= _LEAST_GAIN

    def _fit(self, candidate: Candidate) -> float:
        asked = self.share(candidate.words, self.asked)
        return _QUESTION_WEIGHT * asked + _QUOTED_BONUS * candidate.quoted

    def _is_enough(self, words: set[str], covered: set[str], first: Candidate) -> bool:
        of_statement, of_question = self.share(covered, words), self.share(first.words, self.asked)
        if words <= self.asked:  # it only affirms or denies the question
            return of_statement >= 0.75
        of_answer = self.share(covered, words - self.asked)
        padded = of_answer >= 0.25 and of_question >= 0.25  # a true answer with invention around it
        reworded = of_answer >= 0.75 and of_question > 0  # the question, in words of its own
        return of_statement >= 0.5 or padded or reworded
