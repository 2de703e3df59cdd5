"""A reply's Markdown as the HTML that Qt lays out."""

import functools
import re
from concurrent.futures import Future, ThreadPoolExecutor

from markdown_it import MarkdownIt
from PySide6.QtGui import QFontDatabase

from earmark.export.markup import markdown_parser
from earmark.gui.widgets.theme import DARK, Colours

_STYLE = """
p, li {{ line-height: 128%; }}
p, ul, ol, table {{ margin-top: 4px; margin-bottom: 8px; }}
h1, h2 {{ font-size: large; }}
h3, h4, h5, h6 {{ font-size: medium; }}
h1, h2, h3, h4, h5, h6 {{ margin-top: 12px; margin-bottom: 4px; font-weight: 600; }}
a {{ color: {c.accent}; }}
blockquote {{ color: {c.quiet}; margin-left: 18px; }}
code, pre {{ font-family: "{fixed}"; }}
pre {{ white-space: pre-wrap; margin: 0; }}
table {{ border-collapse: collapse; }}
th, td {{ border: 1px solid {c.edge}; padding: 6px 10px; }}
th {{ background-color: {c.bubble}; text-align: left; }}
td.code {{ background-color: {c.bubble}; border: none; padding: 10px 12px; }}
"""


def style_sheet(colours: Colours) -> str:
    fixed = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
    return _STYLE.format(c=colours, fixed=fixed)


def to_html(markdown: str, colours: Colours) -> tuple[str, bool]:
    """The page, and whether it is final. It is not while some code still waits for its colours."""
    parser, final = _parser(colours is DARK), True
    tokens = parser.parse(markdown)
    for token in tokens:
        if token.type == "fence" and (words := token.info.split()):
            known = _look_up(words[0])
            if not (done := known.done()) or not known.result():
                token.info, final = "", final and done
    page: str = parser.renderer.render(tokens, parser.options, {}).rstrip()
    # Qt pads table cells and nothing else, so code is put in one.
    page = page.replace("<pre>", '<table width="100%"><tr><td class="code"><pre>')
    return re.sub(r"\n?</code></pre>", "</code></pre></td></tr></table>", page), final


def closed_length(markdown: str) -> int:
    """Where the last block begins. An unfinished line may yet join the block before it."""
    lines = markdown.split("\n")[:-1]
    tokens = _parser(False).parse("\n".join(lines).replace("\r", " "))
    last = max((token.map[0] for token in tokens if token.level == 0 and token.map), default=0)
    return sum(len(line) + 1 for line in lines[:last])


@functools.cache
def _parser(dark: bool) -> MarkdownIt:
    return markdown_parser(dark=dark)


@functools.cache
def _look_up(language: str) -> Future[bool]:
    """Finding a lexer and compiling its patterns takes longer than the UI thread can spare."""
    colour = _parser(False).options["highlight"]
    thread = ThreadPoolExecutor(1)
    known = thread.submit(lambda: bool(colour("x", language, "")))
    thread.shutdown(wait=False)
    return known
