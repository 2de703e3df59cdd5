"""Finds the numbers in a text, and the values that each may stand for however it is written."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from text_to_num import text2num

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SPELLED = {word: value for value, word in enumerate(_SMALL.split())}
_SPELLED |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
ORDINAL = "ordinal"
_IMPLIED: dict[str, tuple[int, str | None]] = {
    **{word: (value, ORDINAL) for value, word in enumerate(_ORDINALS.split(), 1)},
    "twice": (2, None),
    "dozen": (12, None),
    "half": (50, "percent"),
}
_POWERS = {
    "hundred": 2, "thousand": 3, "k": 3, "lakh": 5, "million": 6, "mn": 6, "m": 6, "mio": 6,
    "crore": 7, "billion": 9, "bn": 9, "b": 9, "trillion": 12,
    "十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8,
}  # fmt: skip
_HAN_DIGITS = "零一二三四五六七八九〇两"
_UNITS = {
    "percent": r"%|％|per ?cent\b|prozent\b|pour ?cent\b",
    "dollar": r"\$|usd\b|dollars?\b",
    "pound": r"£|gbp\b|pounds?\b",
    "euro": r"€|eur\b|euros?\b",
    ORDINAL: r"(?<=\d)(?:st|nd|rd|th)\b",
    "minute": r"minute[sn]?\b",
    "hour": r"(?:hours?|stunden?|heures?)\b",
    "day": r"(?:days?|(?:werk|arbeits|kalender)?tag(?:en?)?|jours?)\b",
    "week": r"(?:weeks?|wochen?|semaines?)\b",
    "month": r"(?:months?|monat(?:en?)?|mois)\b",
    "year": r"(?:years?|jahr(?:en?)?|ans?\b(?! \w)|ans|années?)\b",
}
UNITS = (None, *_UNITS)
_UNIT = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _UNITS.items())
# As in "thirty (30) consecutive calendar days".
_KIND_OF_TIME = r"(?:(?:calendar|business|working|consecutive|successive|full|additional)\s+){0,2}"
_UNIT_AFTER = re.compile(
    rf"(?:\s*\(\d+\)|\))?(?:\s+|-)?{_KIND_OF_TIME}(?:{_UNIT})(?!\d)", re.IGNORECASE
)
_SIGNS = {"$": "dollar", "£": "pound", "€": "euro"}
_WORD = "|".join(sorted(_SPELLED, key=len, reverse=True))
_LARGE = "hundred|thousand|lakh|million|crore|billion|trillion"
_GERMAN = (
    "ein|zwei|drei(?:ßig|ssig)?|vier|fünf|sechs?|sieb(?:en)?|acht|neun|zehn|elf|zwölf|zwanzig"
    "|hundert|tausend"
)
_FRENCH = (
    "deux|trois|quatre|cinq|sept|huit|neuf|dix|onze|douze|treize|quatorze|quinze|seize|vingts?"
    "|trente|quarante|cinquante|soixante|(?<!per )(?<!pour )cent|mille"
)
_NUMBER = re.compile(
    r"(?P<minus>(?<![^\s(:=|])[-−](?=[$£€]?\d))?(?P<sign>[$£€] ?)?(?:(?P<clock>\d{1,2}:\d\d(?!\d))"
    r"|(?P<digits>\d{1,3}(?:[ \xa0\u202f\u2009'’]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*"
    r"|(?<![\w.)])\.\d+)(?P<fraction>[¼½¾])?"
    rf"(?P<scale>\s?(?:{_LARGE}|bn|mn|mio)\b|[kmb]\b|[千万萬亿億])?)"
    rf"|\b(?P<words>(?:{_WORD}|a(?= (?:{_LARGE})))"
    rf"(?:(?<=ty)[ -](?:{_WORD})|[ -](?:{_LARGE})(?:(?: and)? (?:{_WORD}))?)*)\b"
    rf"|\b(?P<de>(?:{_GERMAN})(?:{_GERMAN}|und|zig)*+)\b"
    rf"|\b(?P<fr>(?:{_FRENCH})(?:[ -](?:et[ -])?(?:{_FRENCH}|une?|six|cents?|millions?)\b)*)\b"
    rf"|\b(?P<implied>{'|'.join(_IMPLIED)})\b"
    rf"|(?P<han>[{_HAN_DIGITS}十][{_HAN_DIGITS}十百千万萬亿億]*)",
    re.IGNORECASE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")
_GROUPED_BY_DOTS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_LONGEST = 60

Value = Decimal | str
"""A clause number or a time of day has no value but its spelling."""


@dataclass(frozen=True)
class Figure:
    """`text[start:end]`. "1.250" has two `values`; "100 200" has `parts`: it may be two cells."""

    start: int
    end: int
    values: frozenset[Value]
    unit: str | None = None
    parts: frozenset[Value] = frozenset()
    definite: bool = True
    """False for words such as "one" and "second", which are seldom meant as figures."""


def figures(text: str) -> Iterator[Figure]:
    for found in _NUMBER.finditer(text):
        after = _UNIT_AFTER.match(text, found.end())
        unit = _SIGNS[found["sign"][0]] if found["sign"] else after and after.lastgroup
        values: set[Value]
        parts: set[Value] = set()
        definite = True
        if found["digits"]:
            values, parts = _from_digits(found)
            if found["minus"]:
                values, parts = {-v if isinstance(v, Decimal) else v for v in values}, set()
        elif clock := found["clock"]:
            hours, minutes = map(int, clock.split(":"))
            values = {f"{hours % 12}:{minutes:02}"} | (set() if minutes else {Decimal(hours)})
            parts = {Decimal(hours), Decimal(minutes)}
        elif found["words"]:
            value = _from_words(re.split(r"[ -]", found["words"].casefold()))
            # "Here are three points" counts the reply's own points.
            values, definite = {Decimal(value)}, value > 10 or (value > 1 and unit is not None)
        elif language := next((name for name in ("de", "fr") if found[name]), None):
            try:
                value = text2num(found[language].lower().replace("ss", "ß"), language)
            except ValueError:
                continue
            # Several are English words too, such as "seize", "elf" and "cent".
            values = {Decimal(value)}
            definite = (value > 16 and value != 100) or (value > 1 and unit is not None)
        elif found["han"]:
            values, definite = {Decimal(_from_han(found["han"][:_LONGEST]))}, False
        else:
            value, unit = _IMPLIED.get(found["implied"].casefold(), (1, ORDINAL))
            values, definite = {Decimal(value)}, False
        with_unit = after and not found["sign"] and not after[0].startswith(")")
        end = after.end() if after and with_unit else found.end()
        yield Figure(found.start(), end, frozenset(values), unit, frozenset(parts), definite)


def _from_digits(found: re.Match[str]) -> tuple[set[Value], set[Value]]:
    written = found["digits"]
    digits = re.sub(r"[^\d.,]", "", written)
    if len(digits) > _LONGEST:
        return {digits}, set()
    readings = []
    if _GROUPED.fullmatch(digits):
        readings.append(digits.replace(",", ""))
    if _GROUPED_BY_DOTS.fullmatch(digits):
        readings.append(digits.replace(".", "").replace(",", "."))
    if digits.count(".") + digits.count(",") <= 1 and not _GROUPED.fullmatch(digits):
        readings.append(digits.replace(",", "."))
    plain = {Decimal(reading) for reading in readings}
    parts: set[Value] = set()
    if not plain or digits != written:  # a list or a row of cells, perhaps
        groups = re.split(r"[^\d.]" if plain or "," in digits else r"\D", written)
        parts = {Decimal(group) for group in groups if re.fullmatch(r"\d+(\.\d+)?", group)}
    if found["fraction"]:
        parts |= plain
        plain = {value + Decimal(unicodedata.numeric(found["fraction"])) for value in plain}
    if scale := (found["scale"] or "").strip().casefold():
        scaled = {value.scaleb(_POWERS.get(scale, 0)) for value in plain}
        parts |= plain
        plain = scaled | plain if len(scale) == 1 and not found["sign"] else scaled  # 5m: metres?
    return {*plain} or {digits}, parts


def _from_words(words: list[str]) -> int:
    total = group = 0
    for word in words[:_LONGEST]:
        if word == "hundred":
            group = max(group, 1) * 100
        elif word in _LARGE.split("|"):
            total, group = total + max(group, 1) * 10 ** _POWERS[word], 0
        else:
            group += _SPELLED.get(word, 0)
    return total + group


def _from_han(characters: str) -> int:
    total = group = digit = 0
    for character in characters:
        if character in _HAN_DIGITS:
            digit = digit * 10 + {"〇": 0, "两": 2}.get(character, _HAN_DIGITS.index(character))
        elif (power := _POWERS[character]) < 4:
            group, digit = group + max(digit, 1) * 10**power, 0
        else:
            total, group, digit = total + (group + digit) * 10**power, 0, 0
    return total + group + digit
