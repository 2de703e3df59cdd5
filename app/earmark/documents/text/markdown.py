"""Markdown, kept as it was typed apart from its tables and its blocks of HTML."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from earmark.documents.source import Content, RawFile
from earmark.documents.structure.numbering import place
from earmark.documents.structure.pages import ASIDE, Block, build_page
from earmark.documents.structure.sections import Sections
from earmark.documents.structure.tables import Cell, table_blocks
from earmark.documents.text.decoding import decode

_EMBEDDED = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")
_FRONT_MATTER = re.compile(r"---\n\w+:.*?\n---\n", re.S)
_CELL_EDGE = re.compile(r"(?<!\\)\|")


def read(source: RawFile) -> Content:
    decoded = decode(source.data)
    text = _EMBEDDED.sub("embedded", decoded.text)
    front = match[0] if (match := _FRONT_MATTER.match(text)) else ""
    blocks = [Block(front, marks=(ASIDE,)), *_blocks(text[len(front) :])]
    return Content((build_page(None, blocks),), decoded.warnings)


def _blocks(text: str) -> Iterator[Block]:
    tokens = MarkdownIt().enable("table").disable("inline").parse(text)
    starts = {
        token.map[0]: index
        for index, token in reversed(list(enumerate(tokens)))
        if token.map and (token.level == 0 or token.type == "list_item_open")
    }
    # The text is cut where each block starts, which keeps the lines that the parser gives no
    # token for, such as the definitions of links.
    lines = text.split("\n")
    sections = Sections()
    for start, end in pairwise(sorted({0, *starts, len(lines)})):
        piece = "\n".join(lines[start:end])
        token = tokens[starts[start]] if start in starts else Token("text", "", 0)
        if token.type == "heading_open":
            title = tokens[starts[start] + 1].content
            yield replace(place(sections, title, None, heading=int(token.tag[1])), text=piece)
        elif token.type == "table_open" and token.map:
            yield from _table(lines[start : token.map[1]], sections.section)
            yield Block("\n".join(lines[token.map[1] : end]), sections.section)
        elif token.type == "html_block" and token.map:
            from earmark.documents.text import html

            yield from html.Walk(sections).markup(token.content)
            yield Block("\n".join(lines[token.map[1] : end]), sections.section)
        elif token.type in ("fence", "code_block"):
            yield Block(piece, sections.section, marks=(ASIDE,))
        else:
            yield sections.paragraph(piece)


def _table(lines: Sequence[str], section: str | None) -> list[Block]:
    """Splits the lines itself, because the parser drops any cells beyond the last heading."""
    rows = (_CELL_EDGE.split(line.strip().removeprefix("|")) for line in [lines[0], *lines[2:]])
    cells = [[Cell(c.strip().replace("\\|", "|"), section=section) for c in row] for row in rows]
    return table_blocks(cells, headed=True)
