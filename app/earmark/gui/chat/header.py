"""The top of a chat: its title, the model, and the device that the model really runs on."""

import contextlib
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QMenu

from earmark.errors import EarmarkError
from earmark.gui.state.conversation import Conversation
from earmark.gui.state.read_ahead import ReadAhead
from earmark.gui.state.workspace import Workspace, model_title
from earmark.gui.widgets.controls import Elided, button, label, row, set_tip, without_mnemonics
from earmark.matters.matters import Matters


class Header(QFrame):
    models_wanted = Signal()
    sidebar_wanted = Signal()
    matter_wanted = Signal(str)

    def __init__(
        self, workspace: Workspace, conversation: Conversation, read_ahead: ReadAhead
    ) -> None:
        super().__init__()
        self._workspace, self._conversation, self._read_ahead = workspace, conversation, read_ahead
        self._title = Elided("", "strong")
        sidebar = button("", self.sidebar_wanted.emit, "flat", "sidebar", "Show or hide the chats")
        self.model = button("Model", None, "flat", "model")
        self._models = QMenu(self)
        self._models.aboutToShow.connect(self._list_models)
        self.model.setMenu(self._models)
        self.more = button("", None, "flat", "more", "More for this chat")
        self._serving = label("", "badge")
        self._matter = button("Its matter", self._open_matter, "flat", "folder")
        self._matter.hide()
        parts = (sidebar, self._matter, self._title, self._serving, self.model, self.more)
        self.setLayout(row(*parts, gap=6, margins=(12, 9, 12, 9), grow=2))
        conversation.changed.connect(self._show_matter)
        conversation.changed.connect(self._show_state)
        read_ahead.changed.connect(self._show_state)
        workspace.serving.changed.connect(self._show_serving)
        self._show_serving()

    def _show_matter(self) -> None:
        name, chat = "", self._conversation.chat
        if chat and chat.matter:
            with contextlib.suppress(EarmarkError):  # it is being deleted, and the chat with it
                name = Matters(self._workspace.store).matter(chat.matter).name
        shortened = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, 180)
        self._matter.setText(" " + without_mnemonics(shortened))
        self._matter.setVisible(bool(name))
        set_tip(self._matter, f"This chat is in the matter {name}. Click to open it.")

    def _open_matter(self) -> None:
        if (chat := self._conversation.chat) and chat.matter:
            self.matter_wanted.emit(chat.matter)

    def _show_serving(self) -> None:
        serving = self._workspace.serving
        self._serving.setVisible(serving.url is not None)
        self._serving.setText("Answering another program" if serving.answering else "Serving")
        set_tip(self._serving, f"Other programs can use this model at {serving.url}.")

    def _show_state(self) -> None:
        chat, model, device = (
            self._conversation.chat,
            self._read_ahead.model,
            self._read_ahead.device,
        )
        self._title.setText(chat.title if chat else "New chat")
        unknown = "working" if self._conversation.live else "not loaded"
        where = device.upper() if device else unknown
        text = f"{model_title(model)} · {where}" if model else "No model yet"
        self.model.setText(" " + without_mnemonics(text))
        set_tip(self.model, f"{text}. Click to change the model.")

    def _list_models(self) -> None:
        self._models.clear()
        for model in self._workspace.library.installed():
            action = self._models.addAction(without_mnemonics(model_title(model.name)))
            action.setCheckable(True)
            action.setChecked(model.name == self._read_ahead.model)
            action.triggered.connect(partial(self._choose, model.name))
        self._models.addSeparator()
        self._models.addAction("Add or remove models…").triggered.connect(self.models_wanted)

    def _choose(self, name: str, _checked: bool = False) -> None:
        with self._workspace.tasks.reporting():
            self._workspace.change_settings(model=name)
