"""Plain text and source code."""

from collections.abc import Iterator
from dataclasses import replace

from earmark.documents.source import Content, RawFile
from earmark.documents.structure.pages import Block, build_page
from earmark.documents.structure.sections import Sections, starts_clause
from earmark.documents.text.decoding import decode


def read(source: RawFile) -> Content:
    decoded = decode(source.data)
    return Content((build_page(None, paragraphs(decoded.text)),), decoded.warnings)


def paragraphs(text: str) -> Iterator[Block]:
    """Splits text at blank lines and at clause numbers, and keeps its indentation."""
    sections = Sections()
    lines: list[str] = []
    gap = "\n"
    for line in [*map(str.rstrip, text.split("\n")), ""]:
        if lines and (not line or starts_clause(line)):
            yield replace(sections.paragraph("\n".join(lines)), gap=gap)
            lines, gap = [], "\n" if line else "\n\n"
        if line:
            lines.append(line)
