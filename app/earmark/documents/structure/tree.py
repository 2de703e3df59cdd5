"""Nests a document's headings and clauses, and records the tree as marks on its pages.

The candidates are taken in order, against a stack of the nodes that are still open. A number
either follows one of them, as (c) follows (b), or starts a series under the innermost.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earmark.documents.document import Document, Mark, Node, Page
from earmark.documents.structure.candidates import Candidate, Evidence, find_candidates
from earmark.documents.structure.markers import DECIMAL, ROMAN_CAPITALS, SCHEDULE, Count, Marker

CONTAINERS = ("message", "attachment", "sheet", "slide")
"""The kinds that hold a text of their own. A reader gives the depth of one among the others."""

_RANKS = {SCHEDULE: 0, "part": 1, "chapter": 2, "article": 3}
_MOST_SKIPPED = 3
_DEEPEST = 16
_CAPTION = re.compile(r"(?:Table|TABLE|Tabelle|Tableau|Tabla) [\dIVX]+\b.{0,200}")


@dataclass(frozen=True)
class _Open:
    """A node that has started and not yet ended."""

    mark: Mark
    candidate: Candidate
    count: Count | None = None

    @property
    def level(self) -> int | None:
        """The level of a heading that the file marks."""
        own = self.candidate.mark
        return own.depth if own and own.kind == "heading" else None

    @property
    def series(self) -> str | None:
        return self.count.series if self.count else None

    def holds(self, inner: Count | None) -> bool:
        return self.count is not None and not self.is_in_clause and self.count.holds(inner)

    @property
    def is_in_clause(self) -> bool:
        """Whether it is an item of a clause, whose 1 and 2 have nothing to do with 1.3 or 2.1."""
        return self.mark.kind == "item" and not (self.mark.number or "").startswith("(")


def with_outline(pages: Sequence[Page]) -> tuple[Page, ...]:
    """Replaces the marks that a reader set with those of the whole tree."""
    marks: defaultdict[int, list[Mark]] = defaultdict(list)
    for index, mark in _nest(find_candidates(pages), pages):
        marks[index].append(mark)
    marked = [_with_captions(replace(p, marks=tuple(marks[i]))) for i, p in enumerate(pages)]
    return tuple(_with_long_clauses(marked))


def _nest(candidates: Sequence[Candidate], pages: Sequence[Page]) -> Iterator[tuple[int, Mark]]:
    stack: list[_Open] = []
    following: list[Candidate | None] = [None]
    for candidate in reversed(candidates):
        following.append(candidate if candidate.marker else following[-1])
    following.pop()
    for candidate in candidates:
        found = _place(candidate, stack, following.pop())
        if found is None:
            continue
        depth, count = min(found[0], _DEEPEST), found[1]
        if depth < len(stack) - 1 and (end := _end_of_list(stack, candidate, pages)):
            yield end
        del stack[depth:]
        mark = _mark(candidate, count, stack)
        yield candidate.page, mark
        if mark.kind != "end":
            stack.append(_Open(mark, candidate, count))
    if end := _end_of_list(stack, None, pages):
        yield end


def _place(
    candidate: Candidate, stack: Sequence[_Open], following: Candidate | None
) -> tuple[int, Count | None] | None:
    """The depth of a candidate and the way that it counts, or None if it starts no node."""
    own, marker = candidate.mark, candidate.marker
    containers = sum(node.mark.kind in CONTAINERS for node in stack)
    if own and own.kind in CONTAINERS:
        return min(own.depth, containers), None
    if own and own.kind == "end":
        return containers, None
    if own and own.kind == "heading":
        return _heading_depth(own.depth, stack, containers), marker.counts[0] if marker else None
    if containers and stack[containers - 1].mark.kind == "sheet":
        return None
    if marker is None:
        is_title = bool(stack) and stack[-1].mark.title == candidate.title
        return None if is_title else _place_guessed_heading(stack, following)
    if own is None and _is_running_head(marker, stack[containers:]):
        return None
    if marker.series == SCHEDULE:
        return _place_schedule(candidate, marker, stack, containers)
    if (depth := _under_its_clause(marker.number, stack)) is not None:
        return depth, Count(f"part of {depth}", (1,))
    floor = max([containers, *(i + 1 for i, n in enumerate(stack) if _holds_numbers(n))])
    continued = _continue_series(candidate, marker, stack, floor, following)
    return continued or _start_series(candidate, marker, stack, floor)


def _is_running_head(marker: Marker, stack: Sequence[_Open]) -> bool:
    """Whether it only names an open node again, as "Schedule 2" does at the top of each page."""
    if marker.label is None and "." not in marker.number:
        return False
    schedules = [depth for depth, node in enumerate(stack) if node.series == SCHEDULE]
    inner = stack[schedules[-1] :] if schedules else stack
    return any((n.mark.label, n.mark.number) == (marker.label, marker.number) for n in inner)


def _holds_numbers(node: _Open) -> bool:
    """Whether the numbers under a node are its own, and never follow one that is outside it."""
    return node.series == SCHEDULE or (node.level is not None and node.count is None)


def _heading_depth(level: int, stack: Sequence[_Open], containers: int) -> int:
    higher = (i + 1 for i, n in enumerate(stack) if n.level is not None and n.level < level)
    return max([containers, *higher])


def _place_guessed_heading(
    stack: Sequence[_Open], following: Candidate | None
) -> tuple[int, None] | None:
    """A line in capitals is a heading only where it breaks into no run of numbers."""
    depth = len(stack)
    while depth and stack[depth - 1].mark.kind not in (*CONTAINERS, "schedule"):
        if stack[depth - 1].level is not None:
            break
        depth -= 1
    numbered = [node for node in stack[depth:] if node.count]
    if any(node.mark.kind == "clause" and node.mark.title for node in numbered):
        return None
    goes_on = following and following.marker and not following.marker.counts[0].is_first
    return None if numbered and goes_on else (depth, None)


def _place_schedule(
    candidate: Candidate, marker: Marker, stack: Sequence[_Open], containers: int
) -> tuple[int, Count] | None:
    # Within a paragraph, a schedule is mostly only referred to.
    if candidate.evidence == Evidence.INLINE and not (candidate.title or "").isupper():
        return None
    titles = (i + 1 for i, node in enumerate(stack) if node.level == 0)
    return max([containers, *titles]), marker.counts[0]


def _under_its_clause(number: str, stack: Sequence[_Open]) -> int | None:
    """The depth of a number that is written in full, such as 12.3(b), if 12.3 is open."""
    parent = number.rpartition("(")[0].lower()
    for depth in reversed(range(len(stack))):
        own, mark = stack[depth].candidate.mark, stack[depth].mark
        if parent and parent in ((mark.number or "").lower(), ((own and own.number) or "").lower()):
            return depth + 1
    return None


def _continue_series(
    candidate: Candidate,
    marker: Marker,
    stack: Sequence[_Open],
    floor: int,
    following: Candidate | None,
) -> tuple[int, Count] | None:
    """Finds the open node that a number follows: the nearest in count, then the most alike."""
    counts = marker.counts
    after = following.marker.counts[0] if following and following.marker else None
    if counts[1:] and counts[0].is_first and after == replace(counts[0], value=(2,)):
        return None  # an (i) that comes before (ii) is roman, even after (h)
    most = 0 if candidate.evidence == Evidence.INLINE else _MOST_SKIPPED
    options = []
    for depth in range(floor, len(stack)):
        node = stack[depth]
        for count in counts:
            if node.is_in_clause and count.value[1:]:
                continue
            skipped = count.gap_after(node.count) if node.count else None
            slack = most + (count.series == DECIMAL and len(count.value) > 1)
            if skipped is None or skipped > slack or (skipped and counts[0].is_first):
                continue
            options.append((skipped, _unlikeness(node.candidate, candidate), -depth, count))
    if not options:
        return None
    _, _, negated, count = min(options, key=lambda option: option[:3])
    depth = -negated
    if count.series == DECIMAL:
        depth = _decimal_depth(count, stack, depth)
    return depth, count


def _unlikeness(one: Candidate, other: Candidate) -> int:
    assert one.marker and other.marker
    return (
        (one.evidence != other.evidence)
        + (bool(one.title) != bool(other.title))
        + ((one.title or "").isupper() != (other.title or "").isupper())
        + (one.indent != other.indent)
        + 2 * (one.marker.label != other.marker.label)
    )


def _decimal_depth(count: Count, stack: Sequence[_Open], depth: int) -> int:
    """From the node that a decimal follows, climbs to the one whose number starts its own."""
    while not stack[depth].holds(count):
        if not depth or not stack[depth - 1].holds(stack[depth].count):
            return depth
        if stack[depth - 1].series != DECIMAL and len(count.value) == 1:
            return depth
        depth -= 1
    return depth + 1


def _start_series(
    candidate: Candidate, marker: Marker, stack: Sequence[_Open], floor: int
) -> tuple[int, Count] | None:
    """Places a number that follows no open node."""
    count = marker.counts[0]
    if not count.is_first and marker.counts[1:] and len(marker.number) == 1:
        count = marker.counts[1]  # (v) on its own is more likely a letter
    is_inline = candidate.evidence == Evidence.INLINE
    for depth in reversed(range(max(0, floor - 1), len(stack))):
        if stack[depth].holds(count):
            parts = [n.count for n in stack[depth + 1 :] if n.count and n.series == DECIMAL]
            if candidate.mark is None and parts and parts[0].value > count.value:
                return None  # a reference back, such as to a figure 1.2 in section 1.6
            if not is_inline or (count.value[-1] <= 1 and not parts):
                return depth + 1, count
    if not _may_start(candidate, marker, count, stack):
        return None
    # Headings that the file marks are ended only by another heading, or by the next number.
    floor = max([floor, *(i + 1 for i, node in enumerate(stack) if node.level is not None)])
    inner = range(floor, len(stack))
    if count.series in _RANKS:
        lower = (i for i in inner if _RANKS.get(stack[i].series or "", 9) >= _RANKS[count.series])
        return next(lower, len(stack)), count
    same = [i for i in inner if stack[i].series == count.series]
    starts_list = marker.label is None and count.value == (1,)
    if same and (marker.is_item or starts_list):
        lists = [i for i in same if stack[i].mark.kind == "item"]
        may_nest = count.is_first and len(lists) < 2
        if may_nest and _is_sublist(candidate, marker, stack[same[-1]], stack[-1]):
            return len(stack), count
        return (lists[-1] if lists else same[0]), count
    if marker.is_item:
        return len(stack), count
    # A clause stands under an article or a titled part, and not under the parties or recitals.
    holders = (i + 1 for i in inner if _holds_clauses(stack[i], candidate, starts_list))
    return max([floor, *holders]), count


def _holds_clauses(node: _Open, clause: Candidate, starts_list: bool) -> bool:
    if node.series in _RANKS or (node.series == ROMAN_CAPITALS and node.mark.title):
        return True
    if node.count is None:
        return starts_list and not clause.title
    is_part = node.series == "A." and bool(node.mark.title)
    return starts_list and (node.mark.kind != "item" or node.is_in_clause or is_part)


def _may_start(candidate: Candidate, marker: Marker, count: Count, stack: Sequence[_Open]) -> bool:
    if candidate.evidence == Evidence.DECLARED:
        return True
    is_open = any(node.series == count.series for node in stack)
    if candidate.evidence == Evidence.INLINE:
        if not count.is_first or candidate.is_alone or (marker.label and not candidate.title):
            return False
        # A first number in running text must not start the clauses all over again.
        return not is_open or candidate.before == ":" or marker.is_item
    if count.is_first:
        return True
    opens = not candidate.text[:1].islower()
    if marker.is_item:
        return opens and (count.series[0] == "(" or count.value[0] <= _MOST_SKIPPED + 1)
    return bool(candidate.title) or (opens and (len(count.value) > 1 or not is_open))


def _is_sublist(candidate: Candidate, marker: Marker, same: _Open, innermost: _Open) -> bool:
    """Whether a series that starts again is a list within the open one, or comes after it."""
    other = same.candidate
    if candidate.before == ":" or candidate.indent > other.indent:
        return True
    if marker.is_item or same.mark.kind == "item":
        return False
    is_named = bool(other.marker and other.marker.label) or "." in (same.mark.number or "")
    return is_named or same is not innermost or bool(other.title and not candidate.title)


def _mark(candidate: Candidate, count: Count | None, stack: Sequence[_Open]) -> Mark:
    own, marker, depth = candidate.mark, candidate.marker, len(stack)
    if marker is None or count is None:
        mark = own or Mark("heading")
        return replace(mark, depth=depth, title=candidate.title, start=candidate.start)
    number, parent = marker.number, stack[-1] if stack else None
    cited = parent.mark.number if parent and parent.mark.kind in ("clause", "item") else None
    is_whole = marker.label is None and len(count.value) == 1 and "(" not in number
    is_listed = is_whole and parent is not None and parent.series not in _RANKS and bool(cited)
    is_heading = own is not None and own.kind == "heading"
    mark = Mark("clause", depth, number, candidate.title, marker.label or None, candidate.start)
    if count.series == SCHEDULE:
        return replace(mark, kind="schedule")
    if "(" in number:
        if cited and marker.label == "":
            number = cited + number[number.rindex("(") :]
        return replace(mark, kind="item", number=number)
    if cited and (marker.is_item or is_listed):
        return replace(mark, kind="item", number=f"{cited}({number})")
    if marker.is_item and not (is_heading or (count.series == ROMAN_CAPITALS and mark.title)):
        return replace(mark, kind="item", number=f"({number})")
    return mark


def _end_of_list(
    stack: Sequence[_Open], following: Candidate | None, pages: Sequence[Page]
) -> tuple[int, Mark] | None:
    """A paragraph after the last item of a list belongs to the clause, and not to that item."""
    if not stack or stack[-1].mark.kind != "item" or stack[-1].mark.title:
        return None
    last = stack[-1].candidate
    text = pages[last.page].text
    end = following.start if following and following.page == last.page else len(text)
    # Plain text is wrapped within its paragraphs, which are parted by blank lines.
    gap = "\n\n" if "\n\n" in text[last.start : end].rstrip() else "\n"
    at = text.find(gap, last.start, end)
    if at < 0 or text[at - 1] not in ".;," or not text[at:end].strip():
        return None
    start = at + len(gap)
    return last.page, Mark("end", len(stack) - 1, start=start)


def _with_captions(page: Page) -> Page:
    """Takes a line such as "Table 2: Fees" that stands right above a table as its caption."""
    tables = []
    for table in page.tables:
        first = table.passages[0] if table.header_passage is None else table.header_passage
        above = page.passages[first - 1]
        named = _CAPTION.fullmatch(page.text, above.start, above.end) if first else None
        tables.append(replace(table, caption=table.caption or named[0]) if named else table)
    return replace(page, tables=tuple(tables))


def _with_long_clauses(pages: Sequence[Page]) -> Iterator[Page]:
    """Gives a PDF clause its number from its third page on, where a later clause shows its end.

    `Sections` trusts a number for two pages only, as it cannot see whether the clause goes on.
    """
    document = Document("", Path(), "", tuple(pages))
    for page, offset in zip(pages, document.page_starts, strict=True):
        if page.number is None:
            yield page
            continue
        passages = (
            replace(passage, section=_long_clause(document.outline, offset + passage.start, page))
            if passage.section is None and passage.boxes
            else passage
            for passage in page.passages
        )
        yield replace(page, passages=tuple(passages))


def _long_clause(root: Node, offset: int, page: Page) -> str | None:
    path = root.path_to(offset)
    clause = next((node for node in reversed(path) if node.kind == "clause"), None)
    if clause is None or (clause.page or 0) + 2 > (page.number or 0):
        return None
    # The last clause of all also holds whatever comes after it, such as the signatures.
    top = next(node for node in path if node.kind == "clause")
    siblings = [root, *path][path.index(top)].children
    is_last = siblings[-1] is top and clause.end == top.end
    if is_last or (clause.title is None and "." not in (clause.number or "")):
        return None  # a plain number without a title is an item of a list
    number = clause.number
    if path[-1].kind == "item" and path[-1].start == offset:
        # Where lists start again and again, as in a textbook, an item's letter names no place.
        items = [node.number for _, node in clause.walk()]
        number = path[-1].number if len(set(items)) == len(items) else number
    return f"{clause.label or ''} {number}".strip()
