"""Finds the places where a heading or a clause may start. `tree` decides which of them do."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from earmark.documents.document import Mark, Page
from earmark.documents.structure.markers import (
    DECIMAL,
    MARKER,
    SCHEDULE,
    Count,
    Marker,
    automatic_marker,
    read_marker,
    title_of,
)

_LOOK = 200  # characters before and after a number
_FULL_LINE = 55
_LONGEST_TITLE = 80
_SENTENCE_END = re.compile(r"(?:[.:;!?][\"'”’)\]]*|[;,] (?:and|or)|\d)$")
_REFERENCE = re.compile(
    r"(?i)(?:\b(?:(?:sub-?)?(?:section|clause|paragraph)s?|articles?|nos?\.|pp?\.|in|of|to|see"
    r"|under|with|this|through|figure|fig\.|abb\.|table)|§)$"
)
_PAGE_REFERENCE = re.compile(r"[^.]{1,99}(?<=[^\W\d])\s+\d{1,3}")
_LEAST_CONTENTS = 3
_LONGEST_ENTRY = 150
_LOOK_AHEAD = 12  # numbers of the same kind


class Evidence(IntEnum):
    FAINT = 0
    """Nothing sets the number apart from the words before it, as in "Purpose 3. The parties"."""
    INLINE = 1
    """The number stands within a paragraph, so it counts only if it is the next in its series."""
    PARAGRAPH = 2
    DECLARED = 3
    """The file itself marks the heading, or gave the number."""


class Candidate(NamedTuple):
    """A tuple, as a long contract has tens of thousands and each is copied as it is judged."""

    page: int
    """An index into the pages."""
    start: int
    evidence: Evidence
    marker: Marker | None = None
    title: str | None = None
    mark: Mark | None = None
    """The reader's own mark, for a heading, a sheet or the like."""
    text: str = ""
    """The first of what follows the number, up to the next candidate."""
    before: str = ""
    """The last character of the text before it."""
    indent: int = 0
    is_alone: bool = False
    """True for a number within a paragraph that the next of its series does not follow."""


def find_candidates(pages: Sequence[Page]) -> list[Candidate]:
    found = [c for index, page in enumerate(pages) for c in _titled(page, _on_page(index, page))]
    return _without_furniture(list(_confirmed(_without_contents(found))))


def _on_page(index: int, page: Page) -> Iterator[tuple[Candidate, int]]:
    """Each candidate, with the place where its number ends."""
    text, rows = page.text, _data_rows(page)
    marks = {start: list(group) for start, group in groupby(page.marks, lambda mark: mark.start)}
    is_row = is_aside = False
    reached = 0
    for number, passage in enumerate(page.passages):
        start, own = passage.start, marks.get(passage.start, ())
        if not start or "\n" in text[reached:start]:  # not the rest of a long paragraph
            is_row, is_aside = number in rows, any(mark.kind == "aside" for mark in own)
        reached = passage.end
        for mark in own:
            if mark.kind not in ("aside", "title"):
                yield _declared(index, text, mark, passage.end)
        kinds = {mark.kind for mark in own}
        if is_row or is_aside or "heading" in kinds:
            continue
        numbered = "clause" in kinds
        for match in MARKER.finditer(text, start, passage.end):
            at_start = match.start() < start + _LOOK and not text[start : match.start()].strip()
            if not (at_start and "clause" in kinds) and (typed := _typed(index, text, match)):
                numbered = numbered or at_start
                yield typed, match.end()
        if not numbered and _looks_like_heading(text, start, passage.end, "title" in kinds):
            title = " ".join(text[start : passage.end].split()).strip("*_: ")
            yield Candidate(index, start, Evidence.PARAGRAPH, title=title), passage.end


def _data_rows(page: Page) -> set[int]:
    """The passages that are rows of tables, except where a table sets clauses beside numbers."""
    rows: set[int] = set()
    for table in page.tables:
        is_prose = not table.header and all(row.count("\t") < 2 for row in table.rows)
        if not is_prose or sum(map(len, table.rows)) < _FULL_LINE * len(table.rows):
            rows.update(table.passages)
        if table.header_passage is not None:
            rows.add(table.header_passage)
    return rows


def _declared(index: int, text: str, mark: Mark, end: int) -> tuple[Candidate, int]:
    before = text[max(0, mark.start - 9) : mark.start].rstrip()[-1:]
    found = Candidate(index, mark.start, Evidence.DECLARED, None, mark.title, mark, before=before)
    if mark.kind not in ("heading", "clause"):
        return found, end
    marker, skipped = None, 0
    line = mark.title or text[mark.start : min(end, mark.start + _LOOK)]
    if mark.number:
        marker = automatic_marker(mark.number)
        skipped = len(mark.number) + len(line[len(mark.number) :].partition(" ")[0])
    elif match := MARKER.match(line):
        marker, skipped = read_marker(match), match.end()
    if mark.kind == "clause":
        return found._replace(marker=marker), mark.start + skipped
    title = line[skipped if marker else 0 :].strip(" -–—:*_") or None
    if title and len(title) > 2 * _LONGEST_TITLE:  # a whole clause in the style of a heading
        title = title_of(title) or (None if marker else title[: _LONGEST_TITLE - 1] + "…")
    return found._replace(marker=marker, title=title), end


def _typed(index: int, text: str, match: re.Match[str]) -> Candidate | None:
    start = match.start()
    lead = text[max(0, start - _LOOK) : start]
    before = lead.rstrip()
    space = lead[len(before) :]
    after = text[match.end() : match.end() + _LOOK].lstrip(" \t|")
    marker = read_marker(match)
    if marker is None or (_REFERENCE.search(before[-16:]) and "\n\n" not in space):
        return None
    evidence = _evidence(marker, before, space, after)
    if evidence is None or (match["bare"] and not (evidence and title_of(after))):
        return None
    if match["bare"]:  # a number without a full stop may as well be a page's or a street's
        if evidence == Evidence.INLINE and len(space) < 3:
            return None
        evidence = Evidence.INLINE
    indent = len(space.rpartition("\n")[2]) if "\n" in space else 0
    return Candidate(index, start, evidence, marker, before=before[-1:], indent=indent)


def _evidence(marker: Marker, before: str, space: str, after: str) -> Evidence | None:
    """Judges a typed number by the text before it, the space between them, and what follows."""
    first = after.lstrip()[:1]
    opens = first in '"“(*[' or (first.isalpha() and not first.islower())
    opens = opens or bool(marker.label and after.startswith("\n") and not first.islower())
    paused = bool(_SENTENCE_END.search(before[-9:]))
    # A line that was merely wrapped is full, and stops in the middle of a sentence.
    line_ended = paused or len(before.rpartition("\n")[2]) < _FULL_LINE
    starts_paragraph = not before or "\n\n" in space or ("\n" in space and line_ended)
    is_wide = len(space) > 2 or "\n" in space
    if not (opens or marker.is_item or (marker.label and first in "-–—")):
        # "2.5 million" and "Section 4 applies" are no clauses, but "; 2.5 to pay rent" may be.
        is_listed = not marker.label and first.isalpha() and is_wide and paused
        is_listed = is_listed and before[-1] not in ".!?"
        is_entry = starts_paragraph and marker.number.isdigit() and not marker.label
        return Evidence.INLINE if is_listed or is_entry else None
    if space == "\t" and not marker.is_item:
        return None  # a later cell of a row, such as the section in a page's header
    if starts_paragraph or (len(space) > 2 and opens and paused):
        return Evidence.PARAGRAPH
    if is_wide:
        return Evidence.INLINE
    if not opens or (marker.is_item and marker.series[-1] == "." and before[-1] not in ".:"):
        return None  # a list within a sentence, or someone's initial
    if paused or (marker.series == SCHEDULE and (title_of(after) or "").isupper()):
        return Evidence.INLINE
    follows_title = not before.split()[-1][0].islower()
    return Evidence.FAINT if follows_title and not marker.label else None


def _looks_like_heading(text: str, start: int, end: int, is_large: bool) -> bool:
    """A short line of its own, in capitals, in bold or in larger type."""
    if end - start > 2 * _LONGEST_TITLE:
        return False
    line = text[start:end].strip()
    is_bold = line.startswith("**") and line.endswith("**") and line.count("**") == 2
    letters = sum(map(str.isalpha, line))
    return (
        (is_large or is_bold or (line.isupper() and letters > 3))
        and len(line) / 2 < letters <= len(line) <= _LONGEST_TITLE
        and not (line[0].islower() or line[0] in "[(")
        and line[-1] not in ".,;"
        and not re.search(r"[\n\t|=]|: ", line)
    )


def _titled(page: Page, found: Iterator[tuple[Candidate, int]]) -> Iterator[Candidate]:
    ordered = sorted(found, key=lambda pair: pair[0].start)
    ends = [candidate.start for candidate, _ in ordered if candidate.marker or candidate.mark]
    position = 0
    for candidate, start in ordered:
        while position < len(ends) and ends[position] <= candidate.start:
            position += 1
        end = ends[position] if position < len(ends) else len(page.text)
        text = page.text[start : min(end, start + _LOOK)].strip()
        title = candidate.title or (title_of(text) if candidate.marker else None)
        yield candidate._replace(text=text, title=title)


def _without_contents(found: list[Candidate]) -> list[Candidate]:
    """Drops a table of contents: a run of lines that end in a page number, or come again later."""
    numbered = [(index, c, _entry_key(c, c.marker)) for index, c in enumerate(found) if c.marker]
    last = {key: index for index, _, key in numbered}
    listed = [_is_entry(candidate, last[key] > index) for index, candidate, key in numbered]
    # One entry may be wrapped, or worded otherwise than its heading.
    listed = [
        is_listed or listed[max(0, at - 2) : at + 3] == [True, True, False, True, True]
        for at, is_listed in enumerate(listed)
    ]
    dropped: set[int] = set()
    for is_listed, group in groupby(zip(listed, numbered, strict=True), lambda pair: pair[0]):
        run = [index for _, (index, _, _) in group]
        if is_listed and len(run) >= _LEAST_CONTENTS:
            dropped.update(run)
    return [candidate for index, candidate in enumerate(found) if index not in dropped]


def _entry_key(candidate: Candidate, marker: Marker) -> tuple[str, ...]:
    words = re.findall(r"\w+", (candidate.title or candidate.text)[:40].lower())
    return marker.series, marker.number.lower(), *([] if marker.series == SCHEDULE else words[:1])


def _is_entry(candidate: Candidate, comes_again: bool) -> bool:
    if candidate.evidence == Evidence.DECLARED:
        return False
    line = candidate.text.partition("\n")[0]
    is_bare_title = candidate.title is not None and len(line) < len(candidate.title) + 20
    is_short = len(candidate.text) < _LONGEST_ENTRY
    has_leader = "....." in line or ". . . ." in line
    has_page = has_leader or bool(line[-1:].isdigit() and _PAGE_REFERENCE.fullmatch(line))
    return has_page or (comes_again and is_bare_title and is_short)


def _without_furniture(found: list[Candidate]) -> list[Candidate]:
    """Drops running heads, a list of schedules, and guessed headings where the file has its own."""
    has_headings = any(c.mark and c.mark.kind == "heading" and c.mark.depth for c in found)
    repeats = Counter(c.title for c in found if not c.marker and not c.mark)
    body = next((i for i, c in enumerate(found) if _is_first_clause(c)), 0)
    schedules = [c for c in found[:body] if c.marker and c.marker.series == SCHEDULE]
    listed = [candidate for candidate in schedules if len(candidate.text) < _LOOK]
    if listed[1:]:
        listed.append(schedules[-1])  # the last entry runs on into the text
    # A filing such as "Exhibit 10.1" names the whole document, and may head every page.
    filing = next((c.marker for c in schedules if c.marker and "." in c.marker.number), None)

    def is_kept(candidate: Candidate) -> bool:
        if candidate.mark:
            return True
        if candidate.marker is None:
            return not has_headings and repeats[candidate.title] < 3
        return candidate.marker != filing and not (listed[1:] and candidate in listed)

    return list(filter(is_kept, found))


def _is_first_clause(candidate: Candidate) -> bool:
    marker = candidate.marker
    if marker is None or marker.is_item or marker.series == SCHEDULE:
        return False
    return marker.counts[0].is_first and not candidate.is_alone


def _confirmed(found: Sequence[Candidate]) -> Iterator[Candidate]:
    """Weighs each number within a paragraph by whether the next numbers of its series follow."""
    series: defaultdict[str, list[Count]] = defaultdict(list)
    for candidate in found:
        for count in candidate.marker.counts if candidate.marker else ():
            series[count.series].append(count)
    seen: Counter[str] = Counter()
    for previous, candidate in zip([None, *found], found, strict=False):
        marker = candidate.marker
        seen.update(count.series for count in (marker.counts if marker else ()))
        if marker is None or candidate.evidence > Evidence.INLINE:
            yield candidate
            continue
        count, at = marker.counts[0], seen[marker.series]
        # "2. Term 2.1 It is" has a clause after a title, and "Theorem 2.1 It is" has none.
        after_word = candidate.evidence == Evidence.FAINT and candidate.before.isalpha()
        if after_word and count.value[1:] and not _is_title_of(previous, count):
            continue
        followers = _followers(count, series[marker.series][at : at + _LOOK_AHEAD])
        if followers > 1 and candidate.title and marker.series == DECIMAL:
            is_sure = candidate.evidence == Evidence.INLINE
            yield candidate._replace(evidence=Evidence.PARAGRAPH if is_sure else Evidence.INLINE)
        elif followers:
            yield candidate._replace(evidence=Evidence.INLINE)
        elif candidate.evidence == Evidence.INLINE or len(count.value) > 1:
            yield candidate._replace(evidence=Evidence.INLINE, is_alone=True)


def _is_title_of(previous: Candidate | None, count: Count) -> bool:
    if previous is None or previous.marker is None:
        return False
    return previous.marker.counts[0].holds(count) and len(previous.text) < _LONGEST_ENTRY


def _followers(count: Count, later: Sequence[Count]) -> int:
    """How many of the later numbers carry a count on, unless that count itself comes again."""
    found, latest = 0, count
    for other in later:
        if other == count and not found:
            break
        if other.gap_after(latest) == 0:
            found, latest = found + 1, other
    return found
