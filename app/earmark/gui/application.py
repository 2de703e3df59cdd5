"""The life of the windowed process, from the Qt application to its exit status."""

import gc
import signal
import sys
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

from earmark.errors import EarmarkError
from earmark.gui.instance import Instance
from earmark.gui.state.tasks import describe_bug
from earmark.gui.widgets.dialogs import Question
from earmark.gui.widgets.theme import apply_theme
from earmark.gui.window import Window
from earmark.paths import Paths
from earmark.settings import load_settings

_FILES_MS = 200


def run(files: list[Path]) -> int:
    app = QApplication.instance() or QApplication(["earmark"])
    QApplication.setApplicationName("Earmark")
    QApplication.setDesktopFileName("earmark")
    paths, instance, window = Paths.locate(), None, None
    try:
        instance = Instance(paths)
        if not instance.claim(files):
            return 0
        apply_theme(load_settings(paths.settings).theme)
        window = Window(paths)
        window.show_now()
        from earmark.gui.state.workspace import Workspace

        window.furnish(Workspace(paths))
        _attend(window, instance)
        window.show()
        window.open_documents(files)
        favour_the_ui_thread()
        status = app.exec()
        window.close()
        return status
    except EarmarkError as error:
        if window:
            window.hide()
        apply_theme("system")  # whoever started it from an icon has no terminal to read
        Question(None, "Earmark cannot start", str(error)).exec()
        raise
    finally:
        if instance:
            instance.release()


class OpenWith(QObject):
    """macOS hands files over in events, one for each, and not as arguments."""

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window, self._files = window, list[Path]()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent) and event.file():
            self._files.append(Path(event.file()))
            QTimer.singleShot(_FILES_MS, self, self._open)
        return False

    def _open(self) -> None:
        files, self._files = self._files, []
        self._window.open_documents(files)


def favour_the_ui_thread() -> None:
    # One repaint takes the GIL many times, and would wait 5 ms for it each time behind a task.
    sys.setswitchinterval(0.0005)
    # A full collection would otherwise walk all that the imports made, with the GIL held.
    gc.freeze()


def _attend(window: Window, instance: Instance) -> None:
    """Connect the window to what reaches the process from outside it."""

    def on_bug(kind: type[BaseException], bug: BaseException, trace: TracebackType | None) -> None:
        sys.__excepthook__(kind, bug, trace)
        window.workspace.tasks.post(window.show_trouble, describe_bug(bug))

    sys.excepthook = on_bug
    window.closed.connect(QApplication.quit)
    instance.launched_again.connect(window.open_documents)
    instance.launched_again.connect(window.come_forward)
    instance.attend()
    if sys.platform == "darwin" and (app := QApplication.instance()):
        app.installEventFilter(OpenWith(window))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close))
    # Python handles a signal only while it runs, and an idle window runs none.
    pulse = QTimer(window, interval=500)
    pulse.timeout.connect(lambda: None)
    pulse.start()
