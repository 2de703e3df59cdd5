"""What an answer that is a date needs: the document's own date, and the dates that it may give."""

import itertools
from collections.abc import Iterable, Sequence

from earmark.answer.reply import Source
from earmark.answer.request import DocumentRef
from earmark.answer.retrieve import as_sources
from earmark.answer.values import DAY, MONTHS, Value
from earmark.citations.claims import DocumentFacts, claims
from earmark.citations.dates import dates
from earmark.search.clauses import cut
from earmark.search.passages import passages_between

_OPENING_CHARACTERS = 2500


def with_opening(found: Sequence[Source], documents: Sequence[DocumentRef]) -> list[Source]:
    """Terms run from a date that stands in the opening, such as a contract's "Effective Date"."""
    for reference in (d for d in documents if found and d.name == found[0].document):
        document = reference.load()
        early = itertools.takewhile(lambda each: each.start < _OPENING_CHARACTERS, cut(document))
        if dated := next((clause for clause in early if days_in([clause.text])), None):
            opening = as_sources(passages_between(reference.name, document, dated.start, dated.end))
            missing = (p for p in opening if not any(p.text in each.text for each in found))
            return [found[0], *missing, *found[1:]]
    return list(found)


def pattern_for(texts: Iterable[str]) -> str | None:
    """Matches the dates that the texts hold. Where they give only a month, any day of it will do.

    That also covers a day which could not be read, as in "the 2#th day of August 2018".
    """
    return _pattern_of(days_in(texts))


def meant_by(date: Value, texts: Iterable[str]) -> str | None:
    """Matches the dates that the model may have meant, if the grammar has bent what it wrote.

    A model that begins to copy "12/31/2012" can only go on to "12 December 2012".
    """
    year, month, day = map(int, str(date.value).split("-"))
    if date.calculation or day != month:
        return None
    held = [each for each in days_in(texts) if each[:2] == (year, month)]
    return None if (year, month, day) in held else _pattern_of(held)


def _pattern_of(days: Iterable[tuple[int, int, int]]) -> str | None:
    forms = []
    for year, month, day in days:
        name, number = MONTHS[month - 1], day or DAY
        forms += [f"{name} {number}, {year}", f"{number} {name} {year}"]
        forms += [f"{year}-{month:02}-{day:02}"] if day else []
    return f"({'|'.join(forms)})" if forms else None


def has_a_date(text: str) -> bool:
    return any(dates(text))


def gives(text: str, date: Value) -> bool:
    """Whether the text states the date or, for one that was worked out, its length of time."""
    if not date.calculation:
        return holds(text, date.text)
    _, _, length = date.calculation.query.partition(" + ")
    return holds_length([text], length)


def holds_length(texts: Iterable[str], length: str) -> bool:
    return all(map(DocumentFacts(texts).holds, claims(length)))


def holds(text: str, iso_date: str) -> bool:
    year, month, day = map(int, iso_date.split("-"))
    return (year, month, day) in days_in([text])


def days_in(texts: Iterable[str]) -> list[tuple[int, int, int]]:
    """Year, month and day, which is 0 where there is none. A missing year may be any other's."""
    days = {day for text in texts for date in dates(text) for day in date.days}
    years = {year for year, _, _ in days if year}
    return sorted({(y, month, day or 0) for year, month, day in days for y in _or(year, years)})


def _or(year: int | None, others: set[int]) -> set[int]:
    return {year} if year else others
