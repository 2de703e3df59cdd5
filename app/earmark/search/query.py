"""What to search for, given a question and the turns before it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from earmark.search.words import UNSPACED, keywords, stem, stems

_MOST_TERMS = 64
_EARLIER_WEIGHT = 0.45
_LEANS_ON_EARLIER = re.compile(
    r"^\W*(?:and|but|so|also|then|(?:what|how) about)\b"
    r"|\b(?:it|its|he|him|his|she|her|they|them|their|same|else|former|latter)\b"
    r"|\b(?:that|this|those|these|there|then|one)\W*$|\b(?:is|was|does|did|of) (?:that|those)\b"
    r"|[它他她那其呢]|それ|その|彼|では",
    re.IGNORECASE,
)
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
    wants_all: bool = False
    """The question is about many things at once, so the few best matches will not do."""
    wants_overview: bool = False

    @property
    def in_english_letters(self) -> bool:
        """MiniLM learned English. Its vectors for other scripts would only add noise."""
        letters = [character for character in self.text if character.isalpha()]
        return 2 * sum(letter.isascii() for letter in letters) > len(letters)


def understand(
    question: str, earlier: Sequence[tuple[str, str]] = (), names: Iterable[str] = ()
) -> Query:
    """`earlier` holds the questions and replies before this one. `names` are the documents'."""
    own = keywords(question)
    if _WANTS_OVERVIEW.search(question):
        # "Summarise the lease" has no subject to look up, but "summarise the repairs" has.
        general = _NO_SUBJECT | stems(" ".join(names))
        subject = [word for word in own if stem(word) not in general and not word.isdigit()]
        if not subject or (len(question) <= 15 and re.search(f"[{UNSPACED}]", question)):
            return Query(question, {}, wants_overview=True)
    if len(own) > _MOST_TERMS:  # a pasted text, with the question at one end or the other
        own = own[: _MOST_TERMS // 2] + own[-_MOST_TERMS // 2 :]
    terms, text = dict.fromkeys(own, 1.0), question
    weight, follows = _EARLIER_WEIGHT, _follows_on(question)
    for asked, replied in reversed(earlier[-3:]):
        if not follows:
            break
        for words, share in ((asked, weight), (replied, weight / 2)):
            for term in keywords(words)[: _MOST_TERMS // 4]:
                terms.setdefault(term, share)
        text = f"{text} {asked}"
        weight, follows = weight * 0.8, _follows_on(asked)
    return Query(text, terms, bool(_WANTS_ALL.search(question)))


def _follows_on(question: str) -> bool:
    count = len(keywords(question))
    if not count:  # "Why?" goes on from the last turn, but "Summarise this" does not
        return bool(re.match(r"\W*(?:why|when|where|who|how|which|what)\b", question, re.I))
    return count == 1 or (count <= 8 and bool(_LEANS_ON_EARLIER.search(question)))
