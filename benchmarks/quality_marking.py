"""Tests the marking of quotations and figures, on true and altered copies of the documents' text.

The cases are cut out with patterns of their own, so that the checker is not asked only about what
it can already see.
"""

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_PER_KIND = 200
_ONES = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
)  # fmt: skip
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_NUMBER = re.compile(r"(?<![\w.,:/–-])\$?\d+(?:,\d{3})*(?:\.\d+)?(?![\w:/–½-]|[.,]\d)%?")
_AFTER = re.compile(r"(?: [A-Za-z]+){0,2}")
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


def cases(text: str, seed: int = 0) -> Iterator[Case]:
    chance = random.Random(seed)
    yield from _quotations(text, chance)
    yield from _figures(text, chance)


def _quotations(text: str, chance: random.Random) -> Iterator[Case]:
    stretches = [part.split() for part in re.split(r'["“”\n\[\]…]|\.\.\.', text)]
    stretches = [words for words in stretches if len(words) >= 6]
    vocabulary = sorted({word for word in text.split() if word.isalpha()})
    for words in (
        chance.choices(stretches, list(map(len, stretches)), k=_PER_KIND) if stretches else ()
    ):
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


def _figures(text: str, chance: random.Random) -> Iterator[Case]:
    found = list(_NUMBER.finditer(text))
    written = {number.replace(",", "") for number in re.findall(r"\d+(?:[.,]\d+)*", text)}
    for number in chance.sample(found, min(_PER_KIND, len(found))):
        figure, after = number[0], _AFTER.match(text, number.end())
        context = after[0] if after else ""
        restyled = figure.replace(",", chance.choice([",", "", " "])).replace("%", " percent")
        true = chance.choice([figure, restyled])
        yield Case("true figure is not marked", f"It is {true}{context}.", False)
        place = chance.choice([i for i, character in enumerate(figure) if character.isdigit()])
        digit = chance.choice([d for d in "123456789" if d != figure[place]])
        altered = figure[:place] + digit + figure[place + 1 :]
        reply = f"It is {altered}{context}."
        yield Case("altered figure is marked", reply, True)
        bare = altered.strip("$%").replace(",", "")
        if bare not in written and not _is_spelled_in(text, bare):
            yield Case("the same, where the new number is nowhere in the documents", reply, True)


def _is_spelled_in(text: str, digits: str) -> bool:
    if not digits.isdigit() or (number := int(digits)) >= 100:
        return False
    tens, ones = divmod(number, 10) if number >= 20 else (0, number)
    words = [_TENS[tens - 2]] * bool(tens) + [_ONES[ones]] * bool(ones or not tens)
    return bool(re.search(rf"\b{'[ -]'.join(words)}\b", text, re.IGNORECASE))
