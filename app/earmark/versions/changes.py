"""What changed between two versions, in the order of the new one."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from earmark.documents.document import Document
from earmark.errors import EarmarkError
from earmark.search.passages import Passage, passages_between
from earmark.versions.alignment import align, gaps
from earmark.versions.edits import Edit, Flag, edits_between
from earmark.versions.paragraphs import Paragraph, joined_key, paragraphs_of, squashed

KINDS = ("changed", "added", "removed", "moved", "renumbered")
Kind = Literal["changed", "added", "removed", "moved", "renumbered", "same", "left"]
"""The last two are no changes. "left" stands at the place from which a paragraph has moved."""
MOST_PARAGRAPHS = 30_000
_LONGEST_HEADING = 80


@dataclass(frozen=True)
class Wording:
    """A clause or paragraph of one version. `passage` is its start, word for word."""

    text: str
    page: int | None
    section: str | None
    number: str
    passage: Passage


@dataclass(frozen=True)
class Change:
    """`edits` are places in the two texts. A paragraph that `has_moved` may have edits too."""

    kind: Kind
    old: Wording | None
    new: Wording | None
    edits: tuple[Edit, ...] = ()
    has_moved: bool = False

    @property
    def flags(self) -> list[Flag]:
        return sorted({edit.flag for edit in self.edits if edit.flag})

    @property
    def wording(self) -> Wording:
        """The new one, or the old if there is no new."""
        wording = self.new or self.old
        assert wording
        return wording


@dataclass(frozen=True)
class Comparison:
    """`rows` hold all the text of both versions. `notices` say what could not be compared."""

    old: str
    new: str
    rows: tuple[Change, ...]
    notices: tuple[str, ...] = ()

    @property
    def changes(self) -> list[Change]:
        return [row for row in self.rows if row.kind in KINDS]

    @property
    def summary(self) -> str:
        """Such as "3 changed, 1 added, 12 renumbered"."""
        counts = Counter[str](row.kind for row in self.rows)
        listed = ", ".join(f"{counts[kind]:,} {kind}" for kind in KINDS if counts[kind])
        return listed or "no change in the wording"

    def to_json(self) -> dict[str, Any]:
        return {"changes": list(map(_to_json, self.changes)), "notices": list(self.notices)}


def compare(old: Document, new: Document) -> Comparison:
    olds, news = paragraphs_of(old, new)
    for document, paragraphs in ((old, olds), (new, news)):
        if len(paragraphs) > MOST_PARAGRAPHS:
            raise EarmarkError(
                f"{document.name} has {len(paragraphs):,} paragraphs or rows, and at most "
                f"{MOST_PARAGRAPHS:,} can be compared. Compare it in parts."
            )
    rows = _Rows(old, new, olds, news)
    return Comparison(old.name, new.name, tuple(rows.merged()), (*_doubts(old), *_doubts(new)))


Places = tuple[Kind, int | None, int | None]


@dataclass(frozen=True)
class _Rows:
    old: Document
    new: Document
    olds: Sequence[Paragraph]
    news: Sequence[Paragraph]

    def merged(self) -> Iterator[Change]:
        """A clause that was added, removed or moved is one change, with all its paragraphs."""
        held: Change | None = None
        last: Places = ("same", None, None)
        for places in self._places():
            row = self._row(*places)
            if held and _follows(places, last) and _is_part_of(row, held):
                held = replace(held, old=_joined(held.old, row.old), new=_joined(held.new, row.new))
            else:
                yield from [held] if held else []
                held = row
            last = places
        yield from [held] if held else []

    def _places(self) -> Iterator[Places]:
        alignment = align(self.olds, self.news)
        went, came = dict(alignment.moved), {new: old for old, new in alignment.moved}
        recut_olds = {old for one, _ in alignment.recut for old in one}
        recut_news = {new for _, other in alignment.recut for new in other}
        between = gaps(alignment.in_order, len(self.olds), len(self.news))
        before = {other.stop: (one, other) for one, other in between}
        for old, new in [*alignment.in_order, (len(self.olds), len(self.news))]:
            one, other = before.get(new, (range(0), range(0)))
            for each in (each for each in one if each not in recut_olds):
                yield "left" if each in went else "removed", each, went.get(each)
            for each in other:
                kind: Kind = "same" if each in recut_news else "moved" if each in came else "added"
                yield kind, came.get(each), each
            if new < len(self.news):
                yield "same", old, new

    def _row(self, kind: Kind, old: int | None, new: int | None) -> Change:
        before = None if old is None else _wording(self.old, self.olds[old])
        after = None if new is None else _wording(self.new, self.news[new])
        if old is None or new is None:
            return Change(kind, before, after)
        one, other = self.olds[old], self.news[new]
        has_moved, edits = kind != "same", []
        if joined_key([one]) != joined_key([other]):
            edits = [] if one.key == other.key else edits_between(one, other)
            if edits and kind != "left":
                kind = "changed"
            if _bare(one.number) != _bare(other.number):
                edits.insert(0, Edit((0, len(one.number)), (0, len(other.number))))
                kind = "renumbered" if kind == "same" else kind
        if kind in ("moved", "left") and one.key == other.key:
            edits = []
        return Change(kind, before, after, tuple(edits), has_moved)


def _wording(document: Document, paragraph: Paragraph) -> Wording:
    first = next(passages_between(document.name, document, *paragraph.spans[0]))
    return Wording(paragraph.text, first.page, first.section, paragraph.number, first)


def _bare(number: str) -> str:
    """So that "4." is "4", and "a)" is "(a)"."""
    return squashed(number).strip(".:()").casefold()


def _follows(places: Places, last: Places) -> bool:
    steps = (
        a is None or b is None or a == b + 1 for a, b in zip(places[1:], last[1:], strict=True)
    )
    return places[0] == last[0] != "same" and all(steps)


def _is_part_of(row: Change, clause: Change) -> bool:
    if row.edits or clause.edits:
        return False
    number, above = _bare(row.wording.number), _bare(clause.wording.number)
    if not above:
        return len(clause.wording.text) <= _LONGEST_HEADING and not clause.wording.text.endswith(
            "."
        )
    if row.wording.number.startswith("(") or number.isalpha():
        return not (clause.wording.number.startswith("(") or (above.isalpha() and len(above) < 5))
    return not number or number.startswith(re.sub(r"^\D+", "", above) + ".")


def _joined(first: Wording | None, second: Wording | None) -> Wording | None:
    return first and second and replace(first, text=f"{first.text}\n\n{second.text}")


def _doubts(document: Document) -> Iterator[str]:
    if document.unread:
        yield f"{document.name}: not read, and so not compared: {'; '.join(document.unread)}."
    if any(page.ocr for page in document.pages):
        yield f"{document.name} was read by OCR, so a misread word shows as a change."


def _to_json(change: Change) -> dict[str, Any]:
    def side(wording: Wording | None) -> dict[str, Any] | None:
        if wording is None:
            return None
        return {"text": wording.text, "page": wording.page, "section": wording.section}

    old, new = change.old, change.new
    edits = [
        {"old": old.text[slice(*e.old)], "new": new.text[slice(*e.new)], "flag": e.flag}
        for e in change.edits
        if old and new
    ]
    return {
        "kind": change.kind,
        "old": side(old),
        "new": side(new),
        "edits": edits,
        "moved": change.has_moved,
    }
