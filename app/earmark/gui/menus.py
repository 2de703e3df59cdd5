"""The menus and their shortcuts."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu, QWidget

from earmark.gui.chat.chat_actions import ChatActions
from earmark.gui.chat.chat_page import ChatPage
from earmark.gui.chat.turn import TurnView
from earmark.gui.state.conversation import Conversation
from earmark.gui.widgets.dialogs import Question

_Key = QKeySequence.StandardKey
_EDITING = (
    ("&Undo", "undo", _Key.Undo),
    ("&Redo", "redo", _Key.Redo),
    ("Cu&t", "cut", _Key.Cut),
    ("&Copy", "copy", _Key.Copy),
    ("&Paste", "paste", _Key.Paste),
    ("Select &all", "selectAll", _Key.SelectAll),
)


@dataclass(frozen=True)
class WindowActions:
    """What the menus ask of the window as a whole."""

    new_chat: Callable[[], object]
    new_temporary_chat: Callable[[], object]
    show_chat: Callable[[], object]
    open_settings: Callable[[], object]
    search: Callable[[], object]
    toggle_sidebar: Callable[[], object]


class Menus:
    def __init__(
        self,
        window: QMainWindow,
        actions: WindowActions,
        conversation: Conversation,
        page: ChatPage,
        chat_actions: ChatActions,
        chat_list: QWidget,
    ) -> None:
        self._window, self._show_chat, bar = window, actions.show_chat, window.menuBar()
        self._conversation, self._page = conversation, page

        self.file = file = bar.addMenu("&File")
        add_action(file, "&New chat", actions.new_chat, _Key.New)
        add_action(file, "New &temporary chat", actions.new_temporary_chat, "Ctrl+Shift+N")
        add_action(
            file, "Add &documents…", self._in_chat(page.file_actions.choose_files), _Key.Open
        )
        add_action(
            file, "Add a &folder…", self._in_chat(page.file_actions.choose_folder), "Ctrl+Shift+O"
        )
        add_action(file, "&Compare two versions…", self._in_chat(page.job_actions.compare_files))
        file.addSeparator()
        settings = add_action(file, "&Settings…", actions.open_settings, "Ctrl+,")
        settings.setMenuRole(QAction.MenuRole.PreferencesRole)
        add_action(file, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)

        edit = bar.addMenu("&Edit")
        for text, method, keys in _EDITING:
            add_action(edit, text, _on_focused(method), keys)
        edit.addSeparator()
        add_action(edit, "&Search chats", actions.search, _Key.Find)

        chat = bar.addMenu("&Chat")
        self._stop = add_action(chat, "&Stop", conversation.stop, "Esc")
        self._of_last_turn = [
            add_action(chat, text, self._on_last_turn(act), keys)
            for text, act, keys in (
                ("Re&wind the last turn", lambda view: page.rewind(view.turn), "Ctrl+Shift+R"),
                ("&Edit the last question", TurnView.begin_edit, "Ctrl+E"),
                ("Re&generate the last reply", TurnView.regenerate, "Ctrl+R"),
                ("&Copy the last reply", TurnView.copy_reply, "Ctrl+Shift+C"),
            )
        ]
        chat.addSeparator()
        self.of_chat = QMenu(window)
        add_action(self.of_chat, "&Rename…", chat_actions.rename, "F2")
        add_action(self.of_chat, "E&xport…", chat_actions.export, "Ctrl+Shift+E")
        self._move = add_action(self.of_chat, "&Move to a matter…", chat_actions.move)
        add_action(self.of_chat, "&Delete", chat_actions.delete)
        chat.addActions(self.of_chat.actions())
        undelete = add_action(chat, "&Undo delete", chat_actions.undo_delete)
        chat.aboutToShow.connect(lambda: undelete.setEnabled(chat_actions.can_undo))
        delete = QAction("Delete", chat_list)
        delete.setShortcuts([QKeySequence(_Key.Delete), QKeySequence("Ctrl+Backspace")])
        delete.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        delete.triggered.connect(lambda: chat_actions.delete())
        chat_list.addAction(delete)

        self._view = bar.addMenu("&View")
        add_action(self._view, "Show or hide the &chats", actions.toggle_sidebar, "Ctrl+B")
        add_action(self._view, "&Question", actions.show_chat, "Ctrl+L")
        self._documents = add_action(
            self._view, "&Documents", self._in_chat(page.pane.show_list), "Ctrl+D"
        )
        help_menu = bar.addMenu("&Help")
        add_action(help_menu, "Try the &sample contract", self._in_chat(page.open_sample))
        about = add_action(help_menu, "&About Earmark", self._about)
        about.setMenuRole(QAction.MenuRole.AboutRole)
        conversation.changed.connect(self._enable)

    def add_view(self, title: str, show: Callable[[], object], keys: str) -> None:
        add_action(self._view, title, show, keys)

    def add_menu(self, menu: QMenu) -> None:
        self._window.menuBar().insertMenu(self._view.menuAction(), menu)

    def _enable(self) -> None:
        conversation = self._conversation
        self._stop.setEnabled(conversation.live is not None)
        self._documents.setEnabled(bool(conversation.attachments))
        for action in self._of_last_turn:
            action.setEnabled(bool(conversation.turns) and not conversation.live)
        for action in self.of_chat.actions():
            action.setEnabled(conversation.chat is not None)
        if (chat := conversation.chat) and (chat.matter or conversation.temporary):
            self._move.setEnabled(False)

    def _in_chat(self, act: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:
            self._show_chat()
            act()

        return run

    def _on_last_turn(self, act: Callable[[TurnView], object]) -> Callable[[], None]:
        return self._in_chat(lambda: act(self._page.transcript.last_view()))

    def _about(self) -> None:
        text = (
            "Chat about documents with a model that runs on this computer. "
            "Earmark goes online only to download a model that you ask for."
        )
        Question(self._window, f"Earmark {metadata.version('earmark')}", text).open()


def add_action(
    menu: QMenu, text: str, act: Callable[[], object], keys: str | QKeySequence.StandardKey = ""
) -> QAction:
    action = menu.addAction(text)
    action.setShortcut(QKeySequence(keys))
    action.triggered.connect(lambda: act())
    return action


def _on_focused(method: str) -> Callable[[], None]:
    def run() -> None:
        widget = QApplication.focusWidget()
        while widget and not hasattr(widget, method):
            widget = widget.parentWidget()
        if act := getattr(widget, method, None):
            act()

    return run
