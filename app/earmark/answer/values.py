"""For each type of answer: how the model is asked, what it may write, and what that is worth."""

import calendar
import datetime
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from earmark.answer.answer_type import AnswerType
from earmark.answer.reply import Calculation
from earmark.search.words import stems

MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
)
DAY = "([1-9]|[12][0-9]|3[01])"
_MONTH, _YEAR = f"({'|'.join(MONTHS)})", "[12][0-9]{3}"
# A model that must begin with the year invents one, so it may write a date as texts do.
DATE = (
    f"({_MONTH} {DAY}, {_YEAR}|{DAY} {_MONTH} {_YEAR}"
    f"|{_YEAR}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01]))"
)
PERIOD = "[1-9][0-9]{0,2} (day|week|month|year)s?"
_NUMBER = r"[$£€]?-?(0|[1-9][0-9]{0,14}|[1-9][0-9]{0,2}(,[0-9]{3}){1,4})(\.[0-9]{1,6})?"
_MOST_LABEL_WORDS = 3
_SCALES = {"thousand": 3, "million": 6, "billion": 9}
_CURRENCIES = {"$": "USD", "£": "GBP", "€": "EUR"}
_INSTRUCTIONS = {
    "yes/no": "Answer Yes or No.",
    "text": "Give only the answer, in a few words from the text.",
    "date": "Give only the date. If the text has a start and a length instead, give the start "
    "date + the length.",
    "number": "Give the number in digits, with its currency or unit.",
    "choice": "Answer with one of these: {}.",
}
_PATTERNS = {
    "text": r"[^\s][^\n]{0,300}",
    "number": rf"{_NUMBER}(%|( [\p{{L}}$£€%][\p{{L}}\/]{{0,19}}){{1,3}})?",
}


@dataclass(frozen=True)
class Value:
    """`text` is how it is shown."""

    text: str
    value: str | int | float
    unit: str | None = None
    calculation: Calculation | None = None


def instruction_for(wanted: AnswerType) -> str:
    return _INSTRUCTIONS[wanted.kind].format("; ".join(wanted.choices))


def forms_of(choices: Sequence[str]) -> list[str]:
    """Models begin an answer with a capital, and would otherwise pick by case and not by sense."""
    return list(dict.fromkeys(form for c in choices for form in (c, c[:1].upper() + c[1:])))


def grammar_for(wanted: AnswerType) -> str:
    if wanted.kind == "date":
        return grammar_of(rf"{DATE}( \+ {PERIOD})?")
    forms = (json.dumps(form, ensure_ascii=False) for form in forms_of(wanted.choices))
    return _after_a_colon(" | ".join(forms) or f"/{_PATTERNS[wanted.kind]}/")


def grammar_of(pattern: str) -> str:
    return _after_a_colon(f"/{pattern}/")


def copied_from(text: str) -> str:
    """The part of a grammar that matches any run of the text's words."""
    return f"%regex {json.dumps({'substring_words': text}, ensure_ascii=False)}"


def _after_a_colon(value: str) -> str:
    """With most tokenizers, the space after "Answer:" is part of the value's first token."""
    return f'start: VALUE\nVALUE: " "? ({value})'


def value_of(written: str, wanted: AnswerType) -> Value | None:
    """None if what was written within the grammar is no value, such as the 31st of June."""
    written = written.strip()
    if wanted.kind == "date":
        return _date(written)
    if wanted.kind == "number":
        return _number(written)
    if wanted.choices:
        alike = [c for c in wanted.choices if written in forms_of([c])]
        choice = written if written in alike else next(iter(alike), None)
        return Value(choice, choice) if choice else None
    return Value(written, written) if written else None


def without_label(written: str, question: str) -> str:
    """A model copies a form's label with its field, as in "Invoice no.: 17"."""
    label, _, field = written.strip().partition(": ")
    is_label = len(label.split()) <= _MOST_LABEL_WORDS and stems(label) & stems(question)
    return field if field and is_label else written


def _date(written: str) -> Value | None:
    first, _, period = written.partition(" + ")
    try:
        day = _day(first)
        if not period:
            return Value(day.isoformat(), day.isoformat())
        count, unit = period.split()
        result = later(day, int(count), unit.removesuffix("s")).isoformat()
    except ValueError:
        return None
    return Value(f"{result} ({written})", result, calculation=Calculation(written, result))


def _day(written: str) -> datetime.date:
    if "-" in written:
        return datetime.date.fromisoformat(written)
    day, year = map(int, re.findall(r"\d+", written))
    month = next(n for n, name in enumerate(MONTHS, 1) if name in written)
    return datetime.date(year, month, day)


def later(day: datetime.date, count: int, unit: str) -> datetime.date:
    """A month after 31 January is the last day of February."""
    if unit in ("day", "week"):
        return day + datetime.timedelta(days=count * (7 if unit == "week" else 1))
    year, month = divmod(12 * day.year + day.month - 1 + count * (12 if unit == "year" else 1), 12)
    return datetime.date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _number(written: str) -> Value | None:
    if not (found := re.fullmatch(r"([$£€]?)(-?[\d,]+(?:\.\d+)?) ?(.*)", written)):
        return None
    currency, digits, unit = found.groups()
    number = Decimal(digits.replace(",", ""))
    scale, _, rest = unit.partition(" ")
    if scale.lower() in _SCALES:
        number, unit = number.scaleb(_SCALES[scale.lower()]), rest
    value = int(number) if number == number.to_integral_value() else float(number)
    return Value(written, value, _CURRENCIES.get(currency or unit, unit) or None)
