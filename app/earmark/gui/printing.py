"""Prints HTML to a PDF. Importing this does not load Qt, so that the command line can use it."""

import sys

from earmark.gui.display import missing_libraries
from earmark.processes import call_in_child

_PRINT_SECONDS = 600


def print_pdf(html: str) -> bytes:
    """Lay a page out as a PDF. It needs no display, and loads nothing that the page names.

    A child does it: Qt allows a process one application, and a long page would hold the GIL.
    """
    return call_in_child(_print, html, seconds=_PRINT_SECONDS, failure="The PDF could not be made")


def _print(html: str) -> bytes:
    try:
        from PySide6.QtGui import QGuiApplication

        from earmark.gui.widgets.pdf_layout import lay_out_pdf
    except ImportError as error:
        raise missing_libraries(error) from error
    # Elsewhere the usual platform needs no display, and only it knows the system's fonts.
    platform = ["-platform", "offscreen"] if sys.platform == "linux" else []
    QGuiApplication(["earmark", *platform])
    return lay_out_pdf(html)
