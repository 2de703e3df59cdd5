"""Picks the passages that support a reply: those that hold its words, and fit its question."""

import re
from collections.abc import Mapping, Sequence

from earmark.search.passages import sentences
from earmark.search.searcher import Hit
from earmark.search.words import stem, stems

_MOST = 20
_LEAST_GAIN = 0.2
_QUESTION_WEIGHT, _QUOTED_BONUS = 0.8, 0.1
_DECLINES = re.compile(
    r"(?:\b(?:documents?|texts?|passages?|files?|context|information|excerpts?|i)\b[^.]{0,60}?"
    r"(?:\bnot|n['’]t|\bunable to|\bcannot)(?: \w+){0,2}? (?:mention|specify|say|state|provide"
    r"|contain|include|hold|give|find|answer|know|see|determine|have (?:\w+ ){0,2}(?:information|"
    r"access))\b"
    r"|\b(?:not|n['’]t)(?: \w+ly)? (?:mentioned|specified|stated|found|given)\b"
    r"|\bnot (?:provided|available|included) in\b|\bno (?:\w+ )?(?:mention|information|answer)\b"
    r"|没有提|未提及|未找到|没有找到|記載されていません|記載がありません|見つかりません)",
    re.IGNORECASE,
)
_FILLER = stems("yes no not sure certainly correct true false right following however")


def statements(reply: str) -> list[str]:
    """The reply's sentences and lines, but for those that only say that it found nothing."""
    parts = (line[a:b] for line in reply.splitlines() for a, b in sentences(line, 0, len(line)))
    return [part for part in parts if not _DECLINES.search(part)]


def supporting(
    reply: str,
    question: str,
    candidates: Sequence[Hit],
    quoted: Sequence[Hit],
    rarity: Mapping[str, float],
) -> list[Hit]:
    """Best first. `quoted` stood beside the question, best first; `rarity` weighs each term."""
    weights = {stem(term): weight for term, weight in rarity.items()}
    asked = stems(question)
    hits = {hit.place: hit for hit in (*quoted, *candidates)}
    pool = [
        (hit, stems(f"{hit.passage.section or ''} {hit.passage.text}")) for hit in hits.values()
    ]

    def share(held: set[str], words: set[str]) -> float:
        total = sum(weights.get(word, 1) for word in words)
        return sum(weights.get(word, 1) for word in words & held) / total if total else 0

    fit = [
        _QUESTION_WEIGHT * share(held, asked) + _QUOTED_BONUS * (hit in quoted)
        for hit, held in pool
    ]
    chosen: dict[int, None] = {}
    said = [stems(statement) - _FILLER for statement in statements(reply)]
    for words in filter(None, said):
        # Words that the reply only repeats from the question do not show where its answer is.
        news, covered, cited = words - asked or words, set[str](), list[int]()
        while pool:
            gains = [share(held - covered, news) for _, held in pool]
            best = max(range(len(pool)), key=lambda i: gains[i] + fit[i] if gains[i] else 0)
            hit, held = pool[best]
            # In a list of figures each is a small share, and still deserves its source.
            figure = any(word[0].isdigit() for word in news & held - covered)
            if not gains[best] or (cited and not figure and gains[best] < _LEAST_GAIN):
                break
            cited.append(best)
            covered |= held | stems(hit.document)
        if cited and _is_enough(
            share(covered, words), share(covered, news), share(pool[cited[0]][1], asked)
        ):
            chosen |= dict.fromkeys(cited)
    if said and not any(said):  # a bare yes or no cites the best passage that the model saw
        return list(quoted[:1])
    return [pool[place][0] for place in chosen][:_MOST]


def _is_enough(of_statement: float, of_answer: float, of_question: float) -> bool:
    """Whether the cited passages hold enough of the words of a statement to support it.

    Each argument is the share of some words that they hold. The answer's words are those of the
    statement that are not in the question.
    """
    padded = of_answer >= 0.25 and of_question >= 0.25  # a true answer, with invention around it
    reworded = of_answer >= 0.75 and of_question > 0  # the question, in words of its own
    return of_statement >= 0.5 or padded or reworded
