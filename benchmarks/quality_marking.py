"""Tests the marking of quotations, figures and negations, on true and altered copies of a text.

The cases are cut out with patterns of their own, so that the checker is not asked only about what
it can already see.
"""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from earmark.answer.values import MONTHS

_NUMBER = re.compile(r"(?<![\w.,:/–-])\$?\d+(?:,\d{3})*(?:\.\d+)?(?![\w:/–½-]|[.,]\d)%?")
_NOT = re.compile(r"(?<=[a-z] )(?<! or )(?<! than )not(?= (?!limited|only)[a-z])")
_NEGATION = re.compile(r"not?|never|neither|nor|none|nothing|cannot", re.IGNORECASE)
_OF_A_FIGURE = re.compile("|".join([*MONTHS, "hundred|thousand|.*illion"]), re.I)
_BREAK = re.compile(r"[.;:](?:\s|$)|\n\s*\n|[\"“”]")
_WORDS_AROUND, _FEWEST_AROUND, _LEFT_OUT = 8, 6, 0.15
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    str.lower,
    lambda text: text.replace(" ", "  "),
    lambda text: text.replace("-", " ").replace("–", "-"),
    lambda text: text.replace("fi", "ﬁ").replace("fl", "ﬂ").replace("'", "’"),
)


@dataclass(frozen=True)
class Case:
    kind: str
    reply: str
    should_mark: bool


def cases(text: str, count: int, seed: int = 0) -> Iterator[Case]:
    """Up to `count` of each kind."""
    chance = random.Random(seed)
    yield from _quotations(text, count, chance)
    yield from _figures(text, count, chance)
    yield from _negations(text, count, chance)


def _quotations(text: str, count: int, chance: random.Random) -> Iterator[Case]:
    stretches = [part.split() for part in re.split(r'["“”\n\[\]…]|\.\.\.', text)]
    stretches = [words for words in stretches if len(words) >= 6]
    vocabulary = sorted({word for word in text.split() if word.isalpha()})
    for words in chance.choices(stretches, list(map(len, stretches)), k=count) if stretches else ():
        length = chance.randint(4, min(16, len(words)))
        start = chance.randint(0, len(words) - length)
        quoted = words[start : start + length]
        true = chance.choice(_SPELLINGS)(" ".join(quoted))
        yield Case("true quotation is not marked", f"It says “{true}”.", False)
        place = chance.randrange(1, length - 1)
        other = chance.choice(
            [word for word in vocabulary if word.lower() != quoted[place].lower()]
        )
        quoted[place : place + 1] = chance.choice([[other], [], ["not", quoted[place]]])
        yield Case("altered quotation is marked", f"It says “{' '.join(quoted)}”.", True)


def _figures(text: str, count: int, chance: random.Random) -> Iterator[Case]:
    """An altered figure has one digit changed, or is another figure of the document."""
    others = sorted({number[0] for number in _NUMBER.finditer(text)})
    for figure, before, after in _in_context(_NUMBER, text, count, chance):
        restyled = figure.replace(",", chance.choice([",", "", " "])).replace("%", " percent")
        true = chance.choice([figure, restyled])
        yield Case("true figure is not marked", f"{before} {true} {after}.", False)
        place = chance.choice([i for i, character in enumerate(figure) if character.isdigit()])
        digit = chance.choice([d for d in "123456789" if d != figure[place]])
        altered = figure[:place] + digit + figure[place + 1 :]
        yield Case("figure with a digit changed is marked", f"{before} {altered} {after}.", True)
        if (other := chance.choice(others)).strip("$%") != figure.strip("$%"):
            yield Case("figure from elsewhere is marked", f"{before} {other} {after}.", True)


def _negations(text: str, count: int, chance: random.Random) -> Iterator[Case]:
    for _, before, after in _in_context(_NOT, text, count, chance):
        yield Case("true negation is not marked", f"{before} not {after}.", False)
        yield Case("dropped negation is marked", f"{before} {after}.", True)


def _in_context(
    pattern: re.Pattern[str], text: str, count: int, chance: random.Random
) -> Iterator[tuple[str, str, str]]:
    """Matches with the words around them. Some are left out, since a reply seldom copies all.

    It would no longer be true without a negation or part of a figure, so those always stay.
    """

    def must_stay(word: str) -> bool:
        matters = _NEGATION.fullmatch(word) or _OF_A_FIGURE.fullmatch(word)
        return len(word) < 5 or not word.isalpha() or bool(matters)

    def thinned(words: list[str]) -> str:
        return " ".join(word for word in words if must_stay(word) or chance.random() > _LEFT_OUT)

    found = []
    for match in pattern.finditer(text):
        before = _BREAK.split(text[max(0, match.start() - 300) : match.start()])[-1].split()
        after = _BREAK.split(text[match.end() : match.end() + 300])[0].split()
        first = max(0, len(before) - _WORDS_AROUND)
        while any(map(_NEGATION.fullmatch, before[max(0, first - 2) : first])):
            first -= 1
        if before and len(before) + len(after) >= _FEWEST_AROUND:
            found.append((match[0], before[first:], after[:_WORDS_AROUND]))
    for words, before, after in chance.sample(found, min(count, len(found))):
        yield words, thinned(before), thinned(after)
