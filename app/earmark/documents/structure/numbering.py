"""Spells the numbers that word processors give to clauses and list items."""

from dataclasses import dataclass, replace

from earmark.documents.document import Mark
from earmark.documents.structure.pages import Block, one_line
from earmark.documents.structure.sections import Sections

_ROMAN = tuple(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


@dataclass(frozen=True)
class Label:
    """What stands before a list item. `number` is how it is cited, and a bullet has none."""

    shown: str
    number: str | None = None


BULLET = "•"


def spell(count: int, style: str) -> str:
    """`style` is the first of the series: "1", "01", "a", "A", "i" or "I". "" shows nothing."""
    if style in ("a", "A") and 0 < count < 1000:
        rounds, letter = divmod(count - 1, 26)
        return chr(ord(style) + letter) * (rounds + 1)
    if style in ("i", "I") and 0 < count < 4000:
        roman = ""
        for value, digits in _ROMAN:
            times, count = divmod(count, value)
            roman += digits * times
        return roman.upper() if style == "I" else roman
    return str(count).zfill(len(style)) if style else ""


class Nesting:
    """Remembers the items above, as a sub-list is often a list of its own in the file."""

    def __init__(self) -> None:
        self._open: dict[int, Label] = {}

    def label(self, shown: str, depth: int) -> Label:
        """Under 12.3, "(b)" becomes 12.3(b), so that the clause can be found and cited alone."""
        self._open = {level: label for level, label in self._open.items() if level < depth}
        self._open[depth] = _label(shown, self._open[max(self._open)] if self._open else None)
        return self._open[depth]


def _label(shown: str, parent: Label | None) -> Label:
    shown = shown.strip()
    if not any(character.isalnum() for character in shown):
        return Label("-") if shown else Label("")
    if parent and parent.number and (mark := shown.strip("().")).isalnum():
        return Label(f"{parent.number}({mark})", f"{parent.number}({mark})")
    return Label(shown, shown.rstrip(".:") if "(" in shown else shown.rstrip(".:)"))


def place(
    sections: Sections, text: str, label: Label | None, *, heading: int | None = None
) -> Block:
    """The block of a paragraph, with its automatic number written out.

    `heading` is the level of a heading: 1 for the highest, and 0 for the document's title.
    """
    text = text.strip()
    if label and (text or label.number):
        text = f"{label.shown} {text}".strip()
    number = label.number if label else None
    if heading is not None:
        mark = Mark("heading", heading, number, one_line(text))
        return replace(sections.heading(text), marks=(mark,))
    if number is None:
        return sections.paragraph(text)
    block = sections.paragraph(text) if number.startswith("(") else sections.clause(text, number)
    return replace(block, marks=(Mark("clause", number=number),))
