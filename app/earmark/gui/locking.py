"""The lock, as it concerns an open window: the offer, locking on request, and locking when idle."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QApplication, QDialog, QWidget
from shiboken6 import isValid

from earmark.gui.frame import Frame
from earmark.gui.lock.dialogs import ask_to_turn_on
from earmark.gui.lock.idle import Idleness
from earmark.gui.lock.restart import Restart
from earmark.gui.lock.switch_page import Switch
from earmark.gui.lock.unlock_page import UnlockPage
from earmark.gui.menus import add_action
from earmark.gui.widgets.controls import button
from earmark.gui.widgets.dialogs import confirm
from earmark.gui.window import Window
from earmark.lock.key_file import read_key_file

_OFFERED = "lock_offered"
_LOOK_MS = 1000
_STILL_WORKING = "Work is still going on. Your documents leave memory when it has ended."


class Locking(QObject):
    """It only closes the window. Whoever runs that then does the `switch`, and the `restart`."""

    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self._window, self._workspace = window, window.workspace
        self.restart: Restart | None = None
        self.switch: tuple[str, Switch] | None = None
        self._covered: list[QWidget] = []
        self._workspace.switch_wanted.connect(self._switch)
        if read_key_file(self._workspace.paths):
            self._watch()
        else:
            self._offer()

    def lock(self) -> None:
        self._leave("Lock", Restart(locked=True))

    def _offer(self) -> None:
        window = self._window

        def turn_on() -> None:
            ask_to_turn_on(window, self._workspace)

        def decline() -> None:
            self._workspace.remembered.setValue(_OFFERED, "yes")
            window.banners.drop("lock")

        def offer(is_starting: bool) -> None:
            """Not on the first page, which has one thing to ask and stores nothing."""
            is_due = not is_starting and not self._workspace.remembered.value(_OFFERED)
            text = "Earmark can encrypt the chats and documents that it stores."
            steps = {"Turn on the lock…": turn_on, "Not now": decline}
            window.banners.say("lock", text * is_due, "info", steps, closable=False)

        self._add_to_menu("Turn on the &lock…", turn_on, "")
        window.start_page_toggled.connect(offer)
        offer(window.start_page.isVisibleTo(window))

    def _watch(self) -> None:
        window = self._window
        self._workspace.remembered.setValue(_OFFERED, "yes")
        self._add_to_menu("&Lock", self.lock, "Ctrl+Shift+L")
        window.sidebar.pages.addWidget(button("Lock", self.lock, "page", "lock"))
        self._idleness = Idleness(self)
        timer = QTimer(self, interval=_LOOK_MS)
        timer.timeout.connect(self._look)
        timer.start()
        window.closed.connect(timer.stop)

    def _add_to_menu(self, text: str, act: Callable[[], object], keys: str) -> None:
        menu = self._window.file_menu
        quitting = menu.actions()[-1]
        menu.insertAction(quitting, add_action(menu, text, act, keys))

    def _switch(self, title: str, switch: Switch) -> None:
        self._leave(
            "Go on", Restart(note="The lock is on. Unlock Earmark to go on."), (title, switch)
        )

    def _leave(
        self, action: str, restart: Restart, switch: tuple[str, Switch] | None = None
    ) -> None:
        def close() -> None:
            self.restart, self.switch = restart, switch
            for dialog in self._window.findChildren(QDialog):
                dialog.hide()
            self._window.close()

        if not self._window.conversation.drafts.save():
            title, text = "Lose your draft?", "It could not be saved. The disk may be full."
        elif self._has_temporary_chats():
            title, text = "End your temporary chats?", "They live only in this window's memory."
        else:
            close()
            return
        confirm(QApplication.activeModalWidget() or self._window, title, text, action, close)

    def _look(self) -> None:
        window, minutes = self._window, self._workspace.settings.lock_minutes
        idle = self._idleness.minutes()
        if not window.cover and not 0 < minutes <= idle:
            return
        if self._is_working():
            self._cover()
            return
        seen = window.cover or window
        note = "Your temporary chats have ended." if self._has_temporary_chats() else ""
        self.restart = Restart(True, note, bool(QApplication.activeWindow()), seen.isMinimized())
        for widget in QApplication.topLevelWidgets():
            if isinstance(widget, QDialog):
                widget.hide()
        window.close()

    def _cover(self) -> None:
        """A review may run all night. It goes on, but nothing of it is to be seen."""
        window = self._window
        if not window.cover:
            window.cover = cover = _Cover(window)
            cover.page.unlocked.connect(self._uncover)
            window.closed.connect(cover.hide)
            cover.show_like(bool(QApplication.activeWindow()), window.isMinimized())
        for widget in QApplication.topLevelWidgets():  # also a dialog that the work has opened
            if widget.isVisible() and widget is not window.cover:
                self._covered += [widget] if isinstance(widget, QDialog) else []
                widget.hide()

    def _uncover(self) -> None:
        window, cover = self._window, self._window.cover
        assert cover
        self._idleness.reset()
        window.cover = None
        window.come_forward()
        for dialog in filter(isValid, self._covered):
            dialog.show()
        self._covered = []
        cover.hide()
        cover.deleteLater()

    def _is_working(self) -> bool:
        window, workspace = self._window, self._workspace
        return (
            workspace.worker.busy
            or workspace.serving.answering
            or window.conversation.importer.busy
            or window.review_page.run.busy
            or window.matter_page.commands.transfer is not None
            or bool(window.models_page.installs.running)
            or not window.conversation.drafts.save()
        )

    def _has_temporary_chats(self) -> bool:
        return bool(self._window.conversation.temporary_chats(""))


class _Cover(Frame):
    """A window of its own, so that no menu or shortcut of the other can be reached."""

    def __init__(self, window: Window) -> None:
        super().__init__(window.workspace.paths)
        self._window, self.page = window, UnlockPage(window.workspace.paths, _STILL_WORKING)
        self.restoreGeometry(window.saveGeometry())
        self.setWindowIcon(window.windowIcon())
        self.setCentralWidget(self.page)

    def closeEvent(self, event: QCloseEvent) -> None:
        self._window.close()
