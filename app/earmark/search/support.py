"""Picks the passages that support a reply: those that hold its words, and fit its question."""

import re
from collections.abc import Mapping, Sequence

from earmark.search.pieces import sentences
from earmark.search.searcher import Hit
from earmark.search.words import stem, stems

_MOST = 20
_LEAST_SHARE = 0.5
"""Of a statement's words, by weight, the passages must hold this much to be cited for it."""
_LEAST_GAIN = 0.2
_ECHO_WEIGHT = 0.35
"""A word that the reply only repeats from the question says little of where the answer is."""
_QUESTION_WEIGHT, _QUOTED_BONUS = 0.45, 0.1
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
    hits = {(hit.document, hit.piece.page, hit.piece.start): hit for hit in (*quoted, *candidates)}
    pool = [(hit, stems(f"{hit.piece.section or ''} {hit.piece.text}")) for hit in hits.values()]

    def weigh(words: set[str]) -> float:
        return sum(weights.get(w, 1) * (_ECHO_WEIGHT if w in asked else 1) for w in words)

    asked_weight = weigh(asked) or 1
    fit = [
        _QUESTION_WEIGHT * weigh(asked & words) / asked_weight + _QUOTED_BONUS * (hit in quoted)
        for hit, words in pool
    ]
    chosen: dict[int, None] = {}
    said = [stems(statement) - _FILLER for statement in statements(reply)]
    for words in filter(None, said):
        total, left, cited = weigh(words), set(words), list[int]()
        while pool and left:
            gains = [weigh(left & held) / total for _, held in pool]
            best = max(range(len(pool)), key=lambda i: gains[i] + fit[i] if gains[i] else 0)
            new = (left & pool[best][1]) - asked
            # In a list of figures each is a small share, and still deserves its source.
            figure = any(word[0].isdigit() for word in new)
            if not gains[best] or (cited and not figure and gains[best] < _LEAST_GAIN):
                break
            cited.append(best)
            left -= pool[best][1] | stems(pool[best][0].document)
        news = words - asked
        if weigh(left) <= total * (1 - _LEAST_SHARE) and (not news or news - left):
            chosen |= dict.fromkeys(cited)
    if said and not any(said):  # a bare yes or no rests on what it was shown
        return list(quoted[:1])
    return [pool[place][0] for place in chosen][:_MOST]
