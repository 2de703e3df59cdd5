"""What to search for, given a question. The patterns here weigh and widen, and never discard."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from earmark.search.words import UNSPACED, identifiers, keywords, stem, stems, terms

_MOST_TERMS = 64
_COMMON_WEIGHT = 0.1
"""Of a word that is usually grammar. It may be the subject all the same, as "will" is."""
_EARLIER_WEIGHT = 0.45
_FOREIGN_SHARE = 0.6
_WANTS_ALL = re.compile(
    r"\b(?:every|each|list|all (?:the|of|\d+|\w+s))\b|所有|每[一个個份张]|全部|すべて|全て|各",
    re.IGNORECASE,
)
_WANTS_OVERVIEW = re.compile(
    r"\b(?:summar\w+|overview|outline|gist|tl;?dr|(?:main|key) (?:point|idea|topic|theme)s?)\b"
    r"|\b(?:is|are|['’]s) (?:it|this|they|these|the)(?: \w+)? about\b"
    r"|总结|總結|概括|摘要|要約|まとめ",
    re.IGNORECASE,
)
_NO_SUBJECT = stems(
    """article book bullet contract few idea key line main make one outline paper paragraph point
    report sentence short theme three topic two whole word write"""
)


@dataclass(frozen=True)
class Query:
    """`text` is compared by meaning, and `terms` are looked up, each with its weight."""

    text: str
    terms: dict[str, float]

    @property
    def in_english_letters(self) -> bool:
        letters = [character for character in self.text if character.isalpha()]
        return 2 * sum(letter.isascii() for letter in letters) > len(letters)

    def is_foreign_to(self, text: str) -> bool:
        """Whether the text lacks most of its words, as one in another language does."""
        absent = self.terms.keys() - map(stem, terms(text))
        return len(absent) > _FOREIGN_SHARE * len(self.terms)


def query_for(question: str) -> Query:
    weights = dict.fromkeys(map(stem, _both_ends(terms(question))), _COMMON_WEIGHT)
    strong = [*map(stem, keywords(question)), *identifiers(question)]
    return Query(question, weights | dict.fromkeys(_both_ends(strong), 1.0))


def following_on(question: str, asked: str, replied: str) -> Query:
    """The question as it would be meant if it took its subject from the turn before."""
    weights = query_for(question).terms
    for words, weight in ((asked, _EARLIER_WEIGHT), (replied, _EARLIER_WEIGHT / 2)):
        for term in keywords(words)[: _MOST_TERMS // 4]:
            weights.setdefault(stem(term), weight)
    return Query(f"{asked} {question}", weights)


def may_want_all(question: str) -> bool:
    """Whether it may be about many things at once, so that more than the best few are given."""
    return bool(_WANTS_ALL.search(question))


def wants_overview(question: str, names: Iterable[str]) -> bool:
    """True of "Summarise the lease", which has no subject to look up. `names` are the files'."""
    if not _WANTS_OVERVIEW.search(question):
        return False
    subject = stems(question) - _NO_SUBJECT - stems(" ".join(names))
    short_and_unspaced = len(question) <= 15 and re.search(f"[{UNSPACED}]", question)
    return all(map(str.isdigit, subject)) or bool(short_and_unspaced)


def _both_ends(words: list[str]) -> list[str]:
    """A long text has been pasted, and has its question at one end or the other."""
    unique, half = list(dict.fromkeys(words)), _MOST_TERMS // 2
    return unique[:half] + unique[half:][-half:]
