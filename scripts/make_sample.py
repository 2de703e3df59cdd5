"""Lays out resources/sample/contract.md as the PDF that the window offers as a sample.

The PDF is committed, so that it has the same pages everywhere. It holds no date and no font, so
running this again gives the same bytes.
"""

import re
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

FOLDER = Path(__file__).parents[1] / "resources" / "sample"
MARGIN, INDENT = 72, 30
FOOTER = "Sample contract, with invented parties"

BODY = ParagraphStyle("body", fontName="Times-Roman", fontSize=11.5, leading=15.5, spaceAfter=8)
CLAUSE = ParagraphStyle(
    "clause", BODY, leftIndent=INDENT, bulletFontName=BODY.fontName, bulletFontSize=BODY.fontSize
)
ITEM = ParagraphStyle("item", CLAUSE, leftIndent=2 * INDENT, bulletIndent=INDENT)
HEADING = ParagraphStyle(
    "heading", BODY, fontName="Helvetica-Bold", fontSize=12, spaceBefore=12, keepWithNext=True
)
TITLE = ParagraphStyle("title", HEADING, fontSize=20, leading=26, spaceAfter=14)
RULED = [
    ("FONT", (0, 0), (-1, -1), "Times-Roman", 11),
    ("FONT", (0, 0), (-1, 0), "Times-Bold", 11),
    ("ALIGN", (-1, 0), (-1, -1), "RIGHT"),
    ("GRID", (0, 0), (-1, -1), 0.5, "#888888"),
]


class Unbroken(Paragraph):  # type: ignore[misc]
    """It stays on one page, so that a source is a whole clause."""

    def split(self, width: float, height: float) -> list[Any]:
        return []


def laid_out(block: str) -> Any:
    if block.startswith("|"):
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()]
        return Table(rows, colWidths=(220, 135, 80), rowHeights=22, style=RULED)
    if heading := re.fullmatch(r"(#+) (.*)", block):
        return Paragraph(escape(heading[2]), TITLE if heading[1] == "#" else HEADING)
    if clause := re.fullmatch(r"(\d+\.\d+|\(\w\)) (.*)", block):
        style = ITEM if clause[1].strip("()").isalpha() else CLAUSE
        return Unbroken(escape(clause[2]), style, bulletText=clause[1])
    return Paragraph(escape(block), BODY)


def draw_footer(canvas: Any, document: Any) -> None:
    canvas.setFont("Helvetica", 8.5)
    canvas.setFillGray(0.4)
    canvas.drawCentredString(A4[0] / 2, MARGIN / 2, f"{FOOTER} - Page {document.page}")


def main() -> None:
    blocks = (FOLDER / "contract.md").read_text(encoding="utf-8").strip().split("\n\n")
    document = SimpleDocTemplate(
        str(FOLDER / "sample-contract.pdf"),
        pagesize=A4,
        title="Cold Storage Agreement (sample)",
        author="Earmark",
        invariant=True,
    )
    document.build(list(map(laid_out, blocks)), onFirstPage=draw_footer, onLaterPages=draw_footer)


if __name__ == "__main__":
    main()
