"""Reads the numbers that clauses carry, such as "12.3", "(b)" or "Article IV", and their titles."""

import re
from dataclasses import dataclass
from itertools import zip_longest

from earmark.documents.structure.numbering import spell

SCHEDULE = "schedule"
"""The one series of all schedules, annexes and exhibits."""
DECIMAL = "1.1"
"""The series of numbers such as 2, 2.1 and Section 2."""
ROMAN_CAPITALS = "I."

_SERIES_OF_WORD = {
    word: series
    for series, words in {
        SCHEDULE: "schedule annex annexe annexure appendix exhibit attachment anlage anhang",
        "part": "part teil partie",
        "chapter": "chapter kapitel chapitre",
        "article": "article art. artikel artículo articolo",
        DECIMAL: "section sec. clause §",
    }.items()
    for word in words.split()
}
_WORDS = "|".join(
    re.escape(spelled) for word in _SERIES_OF_WORD for spelled in {word.title(), word.upper()}
)
MARKER = re.compile(
    r"(?<!\S)(?![a-z]++[^.)])"  # for speed: most words are turned down at once
    r"[*_]{0,2}(?:"
    rf"(?P<word>{_WORDS})(?![A-Z]) {{0,3}}[\"“]?"
    r"(?P<named>\d{1,3}[A-Za-z]?(?:\.\d{1,2}){0,4}|[IVXL]{1,7}|[A-Z](?:-?\d{1,2})?)[\"”]?[.:]?"
    r"|(?P<decimal>\d{1,3}[A-Z]?(?:\.\d{1,2}){1,5})(?P<tail>(?:\([a-z]{1,4}\))*)\.?"
    r"|(?P<open>\()?(?P<mark>\d{1,3}|[ivx]{2,6}|[IVX]{2,6}|(?P<letter>[A-Za-z])(?P=letter){0,3})"
    r"(?P<close>(?(open)\)|[.)]))"
    r"|(?P<bare>\d{1,2})(?= +[A-ZÀ-Þ])"
    r")[*_]{0,2}(?:(?!\S)|(?<=\d\.)(?=[A-Z][A-Za-z]{2}))"  # "3.RENT" has lost its space
)
_ROMAN = {spell(count, "i"): count for count in range(1, 90)}
_TITLE_END = re.compile(r"[.:](?:\s|$)|\s{3}|\n|\t|\s[-–—]+\s")
_TERM = re.compile(r"[\"“]([^\"“”\n]{1,60})[\"”]")
_CAPITALS = re.compile(r"(?:[A-Z][A-Z,;&/'’-]+ +){1,8}(?=[A-Z][a-z])")
_MOST_TITLE_WORDS = 14


@dataclass(frozen=True)
class Count:
    """A place in a series: "(b)" is `(2,)` in the series "(a)", and 12.3 is `(12, 3)`."""

    series: str
    value: tuple[int, ...]

    @property
    def is_first(self) -> bool:
        return max(self.value) <= 1

    def gap_after(self, earlier: "Count") -> int | None:
        """How many numbers are missing between the two, or None if this does not come after."""
        if earlier.series != self.series or self.value <= earlier.value:
            return None
        pairs = list(zip_longest(earlier.value, self.value, fillvalue=0))
        place = next((i for i, (old, new) in enumerate(pairs) if old != new), len(pairs) - 1)
        skipped = pairs[place][1] - pairs[place][0] - 1
        return max(0, skipped) + sum(max(0, part - 1) for part in self.value[place + 1 :])

    def holds(self, inner: "Count | None") -> bool:
        """True for 2 and 2.1, and for Article II and 2.1."""
        if inner is None or inner.series != DECIMAL:
            return False
        can_hold = self.series in (DECIMAL, "article", "chapter", ROMAN_CAPITALS)
        size = len(self.value)
        return can_hold and size < len(inner.value) and inner.value[:size] == self.value


@dataclass(frozen=True)
class Marker:
    """A number as it was written. It can count in two ways, as "(i)" may be a letter or roman."""

    number: str
    counts: tuple[Count, ...]
    label: str | None = None
    """The word before the number. It is empty for a number of no known form, such as "A.1"."""

    @property
    def series(self) -> str:
        return self.counts[0].series

    @property
    def is_item(self) -> bool:
        """Whether it is cited in brackets after the number of its clause."""
        return self.label is None and self.series != DECIMAL


def read_marker(match: re.Match[str]) -> Marker | None:
    """What a match of `MARKER` says, or None if it counts in no series."""
    if word := match["word"]:
        series, number = _SERIES_OF_WORD[word.lower()], match["named"]
        value = _digits(number) if number[0].isdigit() else (_ROMAN.get(number.lower(), 1),)
        return Marker(number, (Count(series, value),), word.title())
    if number := match["decimal"] or match["bare"]:
        return Marker(number + (match["tail"] or ""), (Count(DECIMAL, _digits(number)),))
    mark, form = match["mark"], f"{match['open'] or ''}{{}}{match['close']}"
    if mark.isdigit():
        series = DECIMAL if form == "{}." else form.format("1")
        return Marker(mark, (Count(series, (int(mark),)),)) if int(mark) else None
    letter, roman = "AI" if mark.isupper() else "ai"
    counts = []
    if len(set(mark)) == 1:  # after (z) comes (aa)
        place = 26 * (len(mark) - 1) + ord(mark[0]) - ord(letter) + 1
        counts.append(Count(form.format(letter), (place,)))
    if mark.lower() in _ROMAN and mark.lower() != "l":
        counts.insert(0, Count(form.format(roman), (_ROMAN[mark.lower()],)))
    return Marker(mark, tuple(counts)) if counts else None


def automatic_marker(number: str) -> Marker:
    """The marker of a number that a word processor gave, which may have any form."""
    match = MARKER.fullmatch(number) or MARKER.fullmatch(f"{number}.")
    if match and (marker := read_marker(match)):
        return marker
    return Marker(number, (Count(re.sub(r"\d+", "1", number), _digits(number) or (1,)),), "")


def title_of(text: str) -> str | None:
    """The title at the start of a clause's text: "Late payment. The tenant…", or a defined term."""
    text = text.lstrip(" \t\n-–—:|*_")
    if term := _TERM.match(text):
        return term[1].strip(" ,.") or None
    end = _TITLE_END.search(text)
    head = text[: end.start()] if end else text
    words = head.replace("*", "").split()
    if not words or not words[0][0].isalpha() or words[0].islower():
        return None
    if len(words) <= _MOST_TITLE_WORDS and words[-1][-1] not in ",;":
        stop = end[0].strip() if end else ""
        # A phrase in sentence case is a title if it stands alone, or is short and text follows.
        stands_alone = not stop and len(words) <= 6 and words[-1] not in ("and", "or", "the", "of")
        runs_in = stop == "." and len(words) <= 3 and bool(end and text[end.end() :].strip())
        if stands_alone or runs_in or _is_capitalised(words):
            return " ".join(words)
    capitals = _CAPITALS.match(text)
    return " ".join(capitals[0].split()) if capitals and len(capitals[0]) > 5 else None


def _is_capitalised(words: list[str]) -> bool:
    """Whether only short words, such as "of" and "under", are in small letters."""
    small = [word for word in words if word.islower()]
    are_short = all(len(word) <= 5 for word in small)
    return are_short and len(small) <= len(words) / 2 and not words[-1].islower()


def _digits(number: str) -> tuple[int, ...]:
    """5.0 counts as 5, so that 5.1 stands under it."""
    value = tuple(map(int, re.findall(r"\d{1,9}", number)))
    return value[:1] if value[1:] == (0,) else value
