"""Opens the window. Importing this does not load Qt, so that what is missing can be explained."""

from pathlib import Path

from earmark.gui.display import check_display, missing_libraries


def open_window(paths: list[Path]) -> int:
    """Returns when the window closes. `paths` become the documents of a new chat."""
    check_display()
    try:
        from earmark.gui.application import run
    except ImportError as error:
        raise missing_libraries(error) from error
    return run([path.absolute() for path in paths])
