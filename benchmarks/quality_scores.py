"""The measures, and their 95% intervals."""

import math
import random
import re
import statistics
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_Z = 1.96
_RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    count: int


def normalized(text: str) -> list[str]:
    """SQuAD's own: lower case, with no punctuation or articles."""
    bare = "".join(character for character in text.lower() if character not in string.punctuation)
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()


def contains(text: str, answers: Sequence[str]) -> bool:
    """As whole words, so that "4" is not found in "24", but "Ward" is in "Ward's"."""

    def spaced(words: str) -> str:
        parted = re.sub(r"\W", " ", re.sub(r"(?<=\d)[,.](?=\d)", "", words))
        return f" {' '.join(normalized(parted))} "

    return any(spaced(answer) in spaced(text) for answer in answers)


def token_f1(text: str, answers: Sequence[str]) -> float:
    def against(answer: str) -> float:
        said, gold = Counter(normalized(text)), Counter(normalized(answer))
        return 2 * (said & gold).total() / (said.total() + gold.total() or 1)

    return max(map(against, answers))


def share(outcomes: Sequence[bool]) -> Estimate | None:
    """With Wilson's interval."""
    if not (count := len(outcomes)):
        return None
    value, spread = sum(outcomes) / count, _Z**2 / count
    middle = (value + spread / 2) / (1 + spread)
    half = math.sqrt(spread * value * (1 - value) + spread**2 / 4) / (1 + spread)
    return Estimate(value, max(0, middle - half), min(1, middle + half), count)


def mean(values: Sequence[float]) -> Estimate | None:
    """With a seeded bootstrap interval."""
    if not values:
        return None
    chance = random.Random(0)
    means = sorted(
        statistics.fmean(chance.choices(values, k=len(values))) for _ in range(_RESAMPLES)
    )
    tail = _RESAMPLES // 40
    return Estimate(statistics.fmean(values), means[tail], means[-tail - 1], len(values))
