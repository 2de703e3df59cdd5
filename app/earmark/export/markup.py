"""A reply's Markdown, made safe to show or hand over: no raw HTML, and nothing that loads."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_CODE_SPAN = re.compile(r"((`+).+?\2)")
_LIVE = re.compile(r"(\\*)(<(?=[A-Za-z/!?])|(?<=!)\[)")


def markdown_parser(*, dark: bool = False) -> MarkdownIt:
    """CommonMark with tables and coloured code. Tags and images stay as the text that they are."""
    formatter = HtmlFormatter(
        nowrap=True, noclasses=True, style="github-dark" if dark else "friendly"
    )

    def colour(code: str, language: str, _attributes: str) -> str:
        try:
            return highlight(code, get_lexer_by_name(language), formatter) if language else ""
        except ClassNotFound:
            return ""

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True, "highlight": colour})
    parser.enable(["table", "strikethrough"]).disable(["image", "reference", "entity"])
    return parser


def inert_markdown(text: str) -> str:
    """The same Markdown, escaped so that another program's viewer fetches nothing either."""
    viewer = MarkdownIt("commonmark").enable("table")
    code = {
        line
        for token in markdown_parser().parse(text)
        if token.type in ("fence", "code_block") and token.map
        for line in range(*token.map)
    }
    lines = text.split("\n")
    gentle = "\n".join(
        line if number in code else _escape_outside_spans(line) for number, line in enumerate(lines)
    )
    live = {"image", "html_inline", "html_block"}
    if any(token.type in live for token in _walk(viewer.parse(gentle))):
        return _escape(text)  # backticks were arranged to look like code where they are not
    return gentle


def literal_markdown(text: str) -> str:
    """Markdown that shows as exactly this text."""
    escaped = re.sub(r"([\\`*_\[\]<>&|~$])", r"\\\1", text)
    escaped = re.sub(r"(?m)^(\s*)([#+=-])", r"\1\\\2", escaped)
    return re.sub(r"(?m)^(\s*\d+)([.)])", r"\1\\\2", escaped)


def _escape_outside_spans(line: str) -> str:
    parts = _CODE_SPAN.split(line)
    return "".join(
        _escape(text) + span for text, span in zip(parts[::3], [*parts[1::3], ""], strict=True)
    )


def _escape(text: str) -> str:
    return _LIVE.sub(lambda found: found[0] if len(found[1]) % 2 else "\\" + found[0], text)


def _walk(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from _walk(token.children or ())
