"""How footnotes, comments, headers and footers are written, in every format alike."""

import re
from collections.abc import Iterable
from dataclasses import replace

from earmark.documents.document import Mark
from earmark.documents.structure.pages import ASIDE, Block
from earmark.documents.structure.tables import cell_text

_PAGE_NUMBER = re.compile(r"(?i)[- –]{0,3}(?:page ?)?\d{0,3}(?: ?(?:of|/) ?\d{0,3})?[- –]{0,3}")


def note(mark: str, body: Iterable[Block]) -> Block:
    return Block(f"[{mark}] {cell_text(body)}", f"note {mark}")


def comment(author: str, body: Iterable[Block], section: str | None = None) -> Block:
    by = f" by {author.strip()}" if author.strip() else ""
    return Block(f"[Comment{by}: {cell_text(body)}]", section, marks=(ASIDE,))


def attach(paragraph: Block, asides: Iterable[Block]) -> list[Block]:
    """A paragraph, then its notes and text boxes, which take its place if they have none."""
    placed = (replace(b, section=b.section or paragraph.section, marks=(ASIDE,)) for b in asides)
    return [paragraph, *placed]


def styled(text: str, *, raised: bool = False, struck: bool = False) -> str:
    """Marks the formatting that changes meaning: 10² is not 102, and struck text does not hold."""
    if raised and text.strip().lstrip("-−").isdecimal():
        text = f"^{text}"
    return f"~~{text}~~" if struck and text.strip() else text


def margin(section: str, blocks: Iterable[Block]) -> list[Block]:
    """Each distinct line of the headers or the footers, apart from bare page numbers."""
    texts = dict.fromkeys(block.text.strip() for block in blocks)
    marks = Mark("end"), ASIDE  # a footer is no part of the last clause
    return [Block(text, section, marks=marks) for text in texts if not _PAGE_NUMBER.fullmatch(text)]
