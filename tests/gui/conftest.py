import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication
from tests.gui.user import User
from tests.scripted import Script, install_tiny

from earmark.engine.messages import Generated, Prefill
from earmark.gui.state.workspace import Workspace
from earmark.gui.window import Window
from earmark.paths import Paths
from earmark.settings import change_settings


class PausingScript(Script):
    """Holds a job at a chosen point until `go_on` or Stop, so that no test races the model."""

    def __init__(self):
        super().__init__()
        self._where, self._released, self.paused = None, threading.Event(), False

    def pause_after(self, text):
        self._pause(lambda event, said: isinstance(event, Generated) and text in said)

    def pause_reading(self):
        self._pause(lambda event, said: isinstance(event, Prefill) and event.remaining > 500)

    def go_on(self):
        self._where = None
        self._released.set()

    def _pause(self, where):
        earlier, self._released = self._released, threading.Event()
        self._where, self.paused = where, False
        earlier.set()

    def start_engine(self, launch, stop):
        engine = super().start_engine(launch, stop)
        run = engine.run

        def pausing(job, stop):
            said = ""
            for event in run(job, stop):
                said += event.text if isinstance(event, Generated) else ""
                released = self._released
                held = self._where and self._where(event, said)
                if held and isinstance(event, Prefill):
                    event = Prefill(0, 0, event.computed, event.remaining, seconds_left=120)
                yield event
                self.paused = bool(held)
                while held and not stop() and not released.wait(0.01):
                    pass

        engine.run = pausing
        return engine


@pytest.fixture
def paths():
    return Paths.locate()


@pytest.fixture
def script():
    return PausingScript()


@pytest.fixture
def launch(qtbot, paths, script):
    """Starts the app, after closing the window that it started before."""
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    windows = []

    def start(*, real=False, size=(1280, 800), **settings):
        for earlier in windows:
            earlier.close()
        change_settings(paths.settings, threads=1, **settings)
        window = Window(paths)
        window.furnish(Workspace(paths) if real else Workspace(paths, script.start_engine))
        windows.append(window)
        qtbot.addWidget(window)
        if size:
            window.resize(*size)
        with qtbot.waitActive(window):
            window.show()
            window.activateWindow()
        return User(qtbot, window)

    return start


@pytest.fixture
def user(launch, paths):
    install_tiny(paths)
    return launch()
