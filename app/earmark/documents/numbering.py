"""Spells the numbers that word processors give to clauses and list items."""

from dataclasses import dataclass

from earmark.documents.outline import Outline
from earmark.documents.pages import Block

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


BULLET = Label("-")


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


def label(shown: str, parent: Label | None = None) -> Label:
    """ "(b)" under 12.3 becomes 12.3(b), so that the clause can be found and cited alone."""
    shown = shown.strip()
    if not any(character.isalnum() for character in shown):
        return BULLET if shown else Label("")
    if parent and parent.number and (mark := shown.strip("().")).isalnum():
        return Label(f"{parent.number}({mark})", f"{parent.number}({mark})")
    return Label(shown, shown.rstrip(".:") if "(" in shown else shown.rstrip(".:)"))


def place(outline: Outline, text: str, label: Label | None, *, heading: bool = False) -> Block:
    """The block of a paragraph, with its automatic number written out."""
    text = text.strip()
    if label and (text or label.number):
        text = f"{label.shown} {text}".strip()
    if heading:
        return outline.heading(text)
    if label and label.number:
        return outline.clause(text, label.number)
    return outline.paragraph(text)
