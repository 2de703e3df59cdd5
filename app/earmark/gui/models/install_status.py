"""How far an install is, in words, and the strip that shows it under every page."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from earmark.errors import EarmarkError
from earmark.gui.state.installs import Install, Installs
from earmark.gui.state.workspace import Workspace, model_title
from earmark.gui.widgets.controls import (
    Elided,
    Meter,
    button,
    describe_progress,
    glyph,
    rename,
    row,
    set_tip,
)
from earmark.gui.widgets.theme import restyle, set_icon
from earmark.library.sources import ConnectionFailed
from earmark.progress import format_seconds

_OFFLINE = (
    "The download cannot be reached. Check that this computer is online, and try again. "
    "What has arrived is kept."
)


def describe_install(install: Install) -> str:
    progress = install.progress
    if not progress:
        return "" if install.error else "Paused. What has been downloaded is kept."
    if not install.is_bundle:
        return describe_progress(progress)
    # Its bar also stands for the conversion, so a percentage would contradict the bytes.
    left = progress.seconds_left
    return progress.label + (f" · {format_seconds(left)} left" if left else "")


def explain(error: EarmarkError) -> tuple[str, str]:
    """What to do, and then any detail that is for whoever looks after the computer."""
    return (_OFFLINE, str(error)) if isinstance(error, ConnectionFailed) else (str(error), "")


class InstallStrip(QFrame):
    """It is not in the sidebar, which can be hidden. `install` is given the source of a model."""

    details_wanted = Signal()

    def __init__(
        self, workspace: Workspace, installs: Installs, install: Callable[[str], object]
    ) -> None:
        super().__init__()
        self._workspace, self._installs, self._install = workspace, installs, install
        self._is_needless = False
        self.setObjectName("strip")
        self._sign, self._title = glyph("download"), Elided("", "strong")
        self._words, self._meter = Elided("", "quiet"), Meter("Download")
        self._meter.setFixedWidth(140)
        self._act = button("Pause", self._press, "link")
        self._details = button("Details", self.details_wanted.emit, "link")
        parts = (self._sign, self._title, self._words, self._meter, self._act, self._details)
        self.setLayout(row(*parts, gap=10, margins=(16, 5, 10, 5), grow=2))
        for signal in (installs.changed, workspace.models_changed, workspace.settings_changed):
            signal.connect(self._fill)
        installs.moved.connect(self._show_progress)
        self._fill()

    def give_way(self, is_needless: bool) -> None:
        """For while a page says all the same."""
        self._is_needless = is_needless
        self._fill()

    def _fill(self) -> None:
        name = self._installs.foremost or ""
        install, has_model = self._installs.by_name.get(name), self._workspace.model_name()
        is_news = bool(install and (install.task or install.error))
        self.setVisible((is_news or not has_model) and not self._is_needless)
        error = install and install.error
        self._title.setText(model_title(name) if install else "No model yet")
        set_icon(self._sign, *(("warning", "error") if error else ("download", "accent")))
        restyle(self._words, "role", "error" if error else "quiet")
        self._act.setVisible(install is not None)
        is_running = bool(install and install.task)
        rename(self._act, "Pause" if is_running else "Try again" if error else "Resume")
        rename(self._details, "Details" if install else "Get a model")
        self._show_progress()

    def _show_progress(self) -> None:
        install = self._installs.by_name.get(self._installs.foremost or "")
        if not install:
            words = "You can add and search documents. Answers need a model."
        else:
            words = explain(install.error)[0] if install.error else describe_install(install)
        self._words.setText(words)
        set_tip(self._words, words)
        progress = install.progress if install and not install.error else None
        self._meter.setVisible(progress is not None)
        if progress:
            self._meter.show_progress(progress)

    def _press(self) -> None:
        if name := self._installs.foremost:
            install = self._installs.by_name[name]
            self._installs.pause(name) if install.task else self._install(install.source)
