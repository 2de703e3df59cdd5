"""Files that are dragged onto a page."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QDropEvent


def take_files(event: QDropEvent) -> list[Path]:
    """Accept a drag or a drop if it has files of this computer, and give those."""
    files = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
    if files:
        # Any other action would tell the file manager that it may delete the original.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
    return files
