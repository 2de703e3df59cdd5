"""Compares a statement with its own passage: the one whose words it shares most."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from earmark.citations.claims import DocumentFacts, claims
from earmark.citations.dates import Date
from earmark.citations.figures import Figure
from earmark.citations.support import Support, said_in
from earmark.search.passages import Passage
from earmark.search.words import fold, stem, stems

_WORDS_BEFORE, _WORDS_AFTER = 12, 6
_OWN_SHARE, _NEARLY_AS_GOOD = 0.5, 0.8
NEGATIONS = frozenset(
    """not no never neither nor none nothing nicht nie niemals kein keine keinen keiner keinem
    keines pas jamais aucun aucune""".split()  # noqa: SIM905
)
_NUMBER_SIGN = re.compile(r"\b(?:no|nr)\.\s*$", re.IGNORECASE)
_SAME_WORDING, _FEWEST_WORDS, _NEAR = 0.8, 3, 3
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+")
_NEGATES_NOTHING = re.compile(r"\bno\.(?=\s*\d)|\b(?:or|than) not\b|\bnot (?=limited to|only)")
_YES_OR_NO = re.compile(r"^\W*(?:yes|no)\s*[,.:;–—-]", re.IGNORECASE)


def is_misplaced(claim: Figure | Date, text: str, span: tuple[int, int], support: Support) -> bool:
    """Whether the sentence that best fits the words around a figure has other figures instead.

    `span` is the statement of `text` in which the figure stands.
    """
    before, rest = _unspent(text[span[0] : claim.start]), text[claim.end : span[1]]
    if _NUMBER_SIGN.search(before):  # "Amendment No. 2" is a name, and says nothing of its sentence
        return False
    after = [] if _has_figure(rest) and said_in(before) else rest.split()[:_WORDS_AFTER]
    around = said_in(" ".join([*before.split()[-_WORDS_BEFORE:], *after]))
    around = {w for w in (around if around else support.asked) if not w[0].isdigit()}
    best_with = best_without = 0.0
    for candidate in support.candidates:
        words, passage = candidate.words, candidate.passage
        if DocumentFacts([passage.text]).holds(claim):
            nearby = stems(f"{candidate.heading} {_unspent(candidate.before)} {passage.document}")
            best_with = max(best_with, support.share(words | nearby, around))
        elif (share := support.share(words, around)) > best_without and _has_figure(passage.text):
            best_without = share
    return best_without >= _OWN_SHARE and best_with < _NEARLY_AS_GOOD * best_without


def is_replaced(claim: Figure | Date, text: str, span: tuple[int, int], support: Support) -> bool:
    """Whether the statement repeats a sentence, with this figure where that has another."""
    statement = text[span[0] : span[1]]
    said = [token for token in _tokens(statement) if token not in NEGATIONS]
    own = set(_tokens(text[claim.start : claim.end]))
    verdicts = []
    for passage, source, matcher in _repeated(statement, said, support):
        swaps = (
            (said[a:b], " ".join(source[c:d]))
            for change, a, b, c, d in matcher.get_opcodes()
            if change == "replace"
        )
        # A reply may name the clause that it draws on, whose own text does not.
        is_its_number = any((passage.section or "").startswith(number) for number in own)
        agrees = is_its_number or not any(
            own & {*ours} and _has_figure(theirs) and not DocumentFacts([theirs]).holds(claim)
            for ours, theirs in swaps
        )
        verdicts.append((sum(block.size for block in matcher.get_matching_blocks()), agrees))
    return bool(verdicts) and not max(verdicts)[1]


def is_reversed(statement: str, support: Support) -> bool:
    """Whether it repeats a sentence of the document with a negation dropped or added."""
    said = _tokens(_YES_OR_NO.sub("", statement))
    plain = [token for token in said if token not in NEGATIONS]
    verdicts = []
    for passage, _, matcher in _repeated(statement, plain, support):
        blocks = matcher.get_matching_blocks()
        ours = _negations(said, [a + n for a, _, size in blocks for n in range(size)])
        theirs = _negations(
            _tokens(passage.text), [b + n for _, b, size in blocks for n in range(size)]
        )
        agrees = sum(theirs) <= len(ours) and sum(ours) <= len(theirs)
        verdicts.append((sum(block.size for block in blocks), agrees))
    return bool(verdicts) and not max(verdicts)[1]


def _negations(tokens: list[str], repeated: list[int]) -> list[bool]:
    """For each negation, whether it stands just before a word that both texts have.

    `repeated` are the places of those words among the tokens that are not negations.
    """
    others = [place for place, token in enumerate(tokens) if token not in NEGATIONS]
    shared = {others[place] for place in repeated}
    return [
        not shared.isdisjoint(range(place + 1, place + _NEAR))
        for place, token in enumerate(tokens)
        if token in NEGATIONS
    ]


def _repeated(
    statement: str, said: list[str], support: Support
) -> Iterator[tuple[Passage, list[str], SequenceMatcher[str]]]:
    """The sentences whose wording it follows, with their tokens. Negations are left out of both."""
    words = {word for word in said_in(statement) if not word[0].isdigit()}
    if len(words) < 2 or len(said) < _FEWEST_WORDS:
        return
    for candidate in support.candidates:
        if len(words & candidate.words) >= _SAME_WORDING * len(words):
            source = [token for token in _tokens(candidate.passage.text) if token not in NEGATIONS]
            matcher = SequenceMatcher(None, said, source, autojunk=False)
            matched = sum(block.size for block in matcher.get_matching_blocks())
            if matched >= _SAME_WORDING * len(said):
                yield candidate.passage, source, matcher


def _unspent(text: str) -> str:
    """The words after the last figure. Earlier ones say what that figure is, not the next."""
    return text[max((claim.end for claim in claims(text)), default=0) :]


def _has_figure(text: str) -> bool:
    return any(isinstance(claim, Figure | Date) for claim in claims(text))


def _tokens(text: str) -> list[str]:
    spelled = re.sub(r"n['’]t\b|(?<=\bcan)not\b", " not", fold(text))
    words = _WORD.findall(_NEGATES_NOTHING.sub(" ", spelled))
    return [word if word in NEGATIONS else stem(word) for word in words]
