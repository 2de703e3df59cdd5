"""The window's frame, which is on the screen before the rest of the program is imported."""

import time

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtWidgets import QApplication, QLabel, QMainWindow

from earmark.gui.state.remembered import remembered
from earmark.paths import Paths

_USUAL_SIZE = QSize(1280, 820)
_EXPOSURE_SECONDS = 0.3


class Frame(QMainWindow):
    """It opens where it was last closed."""

    def __init__(self, paths: Paths) -> None:
        super().__init__()
        self.setWindowTitle("Earmark")
        self.setMinimumSize(780, 560)
        self.setCentralWidget(QLabel("Opening Earmark…", alignment=Qt.AlignmentFlag.AlignCenter))
        self._remembered = remembered(paths)
        geometry = self._remembered.value("geometry")
        if not isinstance(geometry, QByteArray) or not self.restoreGeometry(geometry):
            self.resize(_USUAL_SIZE.boundedTo(self.screen().availableSize() * 0.92))

    def show_now(self) -> None:
        """Draw it without waiting for the event loop."""
        self.show()
        deadline = time.monotonic() + _EXPOSURE_SECONDS
        while not self.windowHandle().isExposed() and time.monotonic() < deadline:
            QApplication.processEvents()
            time.sleep(0.001)
        QApplication.processEvents()

    def come_forward(self) -> None:
        if self.isMinimized():
            self.showNormal()
        self.show()
        self.raise_()
        self.activateWindow()

    def remember_place(self) -> None:
        self._remembered.setValue("geometry", self.saveGeometry())
        self._remembered.sync()
