"""Figures and dates as keys that can be looked up, and the keys that would bear a claim out."""

from collections.abc import Iterable, Iterator, Set
from decimal import Decimal
from fractions import Fraction

from earmark.citations.dates import Date, Day, dates
from earmark.citations.figures import ORDINAL, UNITS, Figure, Value, figures

Fact = str
"""A value with its unit, or a day. It is the same however the text spells it."""
_Way = list[set[Fact]]
"""One way to bear a claim out: a document must have a fact from each of the sets."""


def figures_in(text: str) -> Iterator[Fact]:
    for figure in figures(text):
        for value in figure.values | figure.parts:
            yield from _figure(value, [figure.unit])


def days_in(text: str) -> Iterator[Fact]:
    """Each date as it is written, and then shortened by its year or its day."""
    for year, month, day in (day for date in dates(text) for day in date.days):
        yield _day((year, month, day))
        yield _day((None, month, day), shortened=True)
        yield _day((year, month, None), shortened=True)


def bearing_on(claim: Date | Figure) -> set[Fact]:
    return {fact for way in _ways(claim) for facts in way for fact in facts}


def is_among(claim: Date | Figure, held: Set[Fact]) -> bool:
    """`held` are one document's facts, or at least those of them that bear on the claim."""
    return any(all(not facts.isdisjoint(held) for facts in way) for way in _ways(claim))


def _ways(claim: Date | Figure) -> list[_Way]:
    if isinstance(claim, Date):
        ways = [_way_to(day) for day in claim.days]
        return [[facts for way in ways for facts in way]] if claim.is_range else ways
    ways = [[_standing_for(value, claim.unit)] for value in claim.values]
    # "100 200" may be two figures, but "5 million" is not held by a 5.
    if len(claim.parts) > 1 and all(isinstance(value, Decimal) for value in claim.values):
        ways.append([_figure(part, UNITS) for part in claim.parts])
    return ways


def _way_to(day: Day) -> _Way:
    year, month, number = day
    whole = {_day(day), _day(day, shortened=True)}
    # "In 1999 … on 3 March" gives the year apart from the day.
    return [whole | {_day((None, month, number))}, whole | _figure(Decimal(year or 0), UNITS)]


def _standing_for(value: Value, unit: str | None) -> set[Fact]:
    """A bare number, as in a table, may be of any unit. But 30% is not 30 days."""
    facts = _figure(value, [unit, None] if unit else (each for each in UNITS if each != ORDINAL))
    # A spreadsheet stores 15% as 0.15.
    if unit == "percent" and isinstance(value, Decimal) and Fraction(value) % 100:
        facts |= _figure(Fraction(value) / 100, [None])
    return facts


def _figure(value: Value | Fraction, units: Iterable[str | None]) -> set[Fact]:
    exact = value if isinstance(value, str) else value.as_integer_ratio()
    return {f"{exact} {unit}" for unit in units}


def _day(day: Day, *, shortened: bool = False) -> Fact:
    return f"day {day} {shortened}"
