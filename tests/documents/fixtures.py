"""Builders of the files that the tests read. Each writes `path` and returns it."""

from reportlab.lib.utils import simpleSplit
from reportlab.pdfgen.canvas import Canvas

WIDTH, HEIGHT = 612, 792


def write_pdf(path, pages, password=None):
    """A text PDF. A line of `pages` is a paragraph, and a page grows to hold all of its text."""
    canvas = Canvas(str(path), invariant=True, encrypt=password)
    for page in pages:
        paragraphs = [simpleSplit(line, "Helvetica", 11, WIDTH - 144) for line in page.split("\n")]
        height = max(HEIGHT, 144 + sum(14 * len(lines) + 8 for lines in paragraphs))
        canvas.setPageSize((WIDTH, height))
        canvas.setFont("Helvetica", 11)
        y = height - 72
        for lines in paragraphs:
            for line in lines:
                canvas.drawString(72, y, line)
                y -= 14
            y -= 8
        canvas.showPage()
    canvas.save()
    return path
