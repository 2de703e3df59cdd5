"""What a first start shows: one model for this computer, and one button that fetches it."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDragMoveEvent, QDropEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QLabel

from earmark.engine.spec import in_pages, tokens_that_fit
from earmark.gui.models.install_status import describe_install, explain
from earmark.gui.state.installs import Installs
from earmark.gui.state.workspace import Workspace, model_title
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import (
    Meter,
    Scroller,
    button,
    column,
    counted,
    frame,
    glyph,
    label,
    rename,
    row,
)
from earmark.gui.widgets.dropping import take_files
from earmark.library import catalog
from earmark.library.bundle import USUAL_MEGABITS, Bundle
from earmark.library.recommend import context_here, fits, recommended
from earmark.progress import format_bytes

_WIDTH = 600
_SLOW_MEGABITS = 20
_ABOUT = (
    "Ask about your documents, and see the passage behind each answer.\n"
    "The AI model runs on this computer, so nothing you add or ask leaves it."
)


class StartPage(Scroller):
    """`install` is given the source of a model."""

    models_wanted = Signal()
    sample_wanted = Signal()
    files_wanted = Signal()
    dropped = Signal(object)

    def __init__(
        self,
        workspace: Workspace,
        installs: Installs,
        free_bytes: int,
        install: Callable[[str], object],
    ) -> None:
        content = frame()
        super().__init__(content, "Welcome")
        self._workspace, self._installs, self._free_bytes = workspace, installs, free_bytes
        self._install, self._name = install, ""
        self._title, self._badge = label("", "heading"), label("Recommended", "badge")
        self._summary, self._memory = label(wrap=True), label("", "small", wrap=True)
        self._size, self._time, self._disk = (label(wrap=True) for _ in range(3))
        self._facts = frame(
            column(
                _fact("download", self._size),
                _fact("clock", self._time),
                _fact("disk", self._disk),
                margins=(0, 4, 0, 4),
            )
        )
        self._meter, self._status = Meter("Download"), label("", "quiet", wrap=True)
        self._problems, self._cause = Banners(), label("", "small", wrap=True)
        self._act = button("Download", self._press, "primary")
        self._pause = button("Pause", lambda: installs.pause(self._name))
        card = column(
            row(self._title, self._badge, None),
            self._summary,
            self._memory,
            self._facts,
            self._meter,
            row(self._status, self._pause, grow=0),
            self._problems,
            self._cause,
            self._act,
            margins=(22, 18, 22, 20),
        )
        sample = button("Try the sample contract", self.sample_wanted.emit, "primary")
        files = button("Add your own documents", self.files_wanted.emit, "", "document")
        words = "There is no need to wait. You can add documents and search them now."
        self._meanwhile = frame(column(_centred(words, "quiet"), row(None, sample, files, None)))
        self._sample = sample
        others = button("Other models", self.models_wanted.emit, "link")
        stack = column(
            row(None, glyph("earmark", size=44), None),
            _centred("Welcome to Earmark", "title"),
            _centred(_ABOUT, "quiet"),
            frame(card, "card"),
            self._meanwhile,
            row(None, others, None),
            gap=12,
        )
        inner = frame(stack)
        inner.setMaximumWidth(_WIDTH)
        middle = row(None, inner, None, gap=0)
        middle.setStretch(1, 1000)
        content.setLayout(column(None, middle, None, margins=(24, 12, 13, 12)))
        self.setAcceptDrops(True)
        installs.changed.connect(self._fill)
        installs.moved.connect(self._show_progress)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._fill()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        take_files(event)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        take_files(event)  # a scroll area would refuse it

    def dropEvent(self, event: QDropEvent) -> None:
        self.dropped.emit(take_files(event))

    def _fill(self) -> None:
        installs = self._installs
        best = recommended(self._free_bytes, tokens_that_fit, installs.refused)
        begun = installs.foremost or ""
        install = installs.by_name.get(begun)
        refusal = install.error if install and begun in installs.refused else None
        self._name = best.name if best and (refusal or not install) else begun
        install, entry = installs.by_name.get(self._name), catalog.find(self._name)
        bundle = Bundle(self._workspace.library, entry) if entry else None
        is_running = bool(install and install.task)

        self._title.setText(model_title(self._name))
        self._badge.setVisible(bool(best and best.name == self._name))
        _say(self._summary, entry.summary if entry else "")
        _say(self._memory, self._describe_memory(entry) if entry and not install else "")
        self._facts.setVisible(bool(bundle and not install))
        if bundle:
            self._describe(bundle)
        error = refusal or (install.error if install else bundle and bundle.shortage())
        advice, cause = explain(error) if error else ("", "")
        if refusal and self._name != begun:
            advice = f"{model_title(begun)} could not be downloaded, so here is the next best."
            cause = str(refusal)
        self._problems.say("error", advice, "warning" if refusal else "error", closable=False)
        _say(self._cause, cause)
        if install:
            rename(self._act, "Try again" if install.error else "Resume")
        elif bundle:
            rename(self._act, f"Download {format_bytes(bundle.bytes_to_fetch)}")
        had_focus = self.hasFocus() or self._act.hasFocus() or self._pause.hasFocus()
        self._act.setVisible(not is_running)
        self._pause.setVisible(is_running)
        self._meanwhile.setVisible(is_running)
        self.setFocusProxy(self._sample if is_running else self._act)
        if had_focus:
            self.setFocus()
        self._show_progress()

    def _describe(self, bundle: Bundle) -> None:
        fast, slow = (_minutes(bundle.seconds_at(m)) for m in (USUAL_MEGABITS, _SLOW_MEGABITS))
        size = format_bytes(bundle.bytes_to_fetch)
        self._size.setText(f"One download of {size}, from Hugging Face. You can pause it.")
        self._time.setText(
            f"About {fast} at {USUAL_MEGABITS} Mbit/s, or {slow} at {_SLOW_MEGABITS} Mbit/s."
        )
        self._disk.setText(
            f"It needs {format_bytes(bundle.disk_bytes)} of free disk space at first, "
            f"and {format_bytes(bundle.installed_bytes)} afterwards."
        )

    def _describe_memory(self, entry: catalog.Entry) -> str:
        free, usual = self._free_bytes, catalog.entries()[0]
        if not fits(entry, free, tokens_that_fit):
            return (
                f"Only {format_bytes(free)} of memory is free, which is too little even for this "
                "one. Close other programs, and start Earmark again."
            )
        if not fits(usual, free, tokens_that_fit):
            return (
                f"It suits the {format_bytes(free)} of memory that is free. For a better model, "
                "close other programs and start Earmark again."
            )
        pages = in_pages(context_here(entry, free, tokens_that_fit))
        return f"On this computer it reads {pages} at once, and searches anything longer."

    def _show_progress(self) -> None:
        install = self._installs.by_name.get(self._name)
        _say(self._status, describe_install(install) if install else "")
        self._meter.setVisible(bool(install and install.progress))
        if install and install.progress:
            self._meter.show_progress(install.progress)

    def _press(self) -> None:
        install = self._installs.by_name.get(self._name)
        self._install(install.source if install else self._name)


def _fact(icon: str, words: QLabel) -> QFrame:
    return frame(row(glyph(icon, "accent"), words, gap=10, grow=1))


def _centred(text: str, role: str) -> QLabel:
    made = label(text, role, wrap=True)
    made.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return made


def _say(words: QLabel, text: str) -> None:
    words.setText(text)
    words.setVisible(bool(text))


def _minutes(seconds: float) -> str:
    return counted(max(1, round(seconds / 60)), "minute")
