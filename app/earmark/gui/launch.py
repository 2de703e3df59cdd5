"""The ways into Qt. Importing this does not load it, so that what is missing can be explained."""

import sys
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.gui.display import check_display, missing_libraries
from earmark.processes import Channel, Child, Disconnected


def open_window(paths: list[Path]) -> int:
    """Returns when the window closes. `paths` become the documents of a new chat."""
    check_display()
    try:
        from earmark.gui.application import run
    except ImportError as error:
        raise missing_libraries(error) from error
    return run([path.absolute() for path in paths])


def print_pdf(html: str) -> bytes:
    """Lay a page out as a PDF. It needs no display, and loads nothing that the page names.

    A child does it: Qt allows a process one application, and a long page would hold the GIL.
    """
    child = Child(_serve)
    try:
        child.send(html)
        answer: bytes | EarmarkError = child.receive()
    except Disconnected:
        raise EarmarkError(
            f"The PDF could not be made ({child.cause_of_death()}). Export as .html instead."
        ) from None
    finally:
        child.close()
    if isinstance(answer, EarmarkError):
        raise answer
    return answer


def _serve(channel: Channel) -> None:
    html = channel.receive()
    try:
        from PySide6.QtGui import QGuiApplication

        from earmark.gui.printing import lay_out_pdf
    except ImportError as error:
        channel.send(missing_libraries(error))
        return
    # Elsewhere the usual platform needs no display, and only it knows the system's fonts.
    platform = ["-platform", "offscreen"] if sys.platform == "linux" else []
    QGuiApplication(["earmark", *platform])
    channel.send(lay_out_pdf(html))
