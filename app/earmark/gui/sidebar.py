"""The chats by date, with search, and the way to the other pages."""

import datetime
from functools import partial

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QFont, QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QListWidget, QListWidgetItem

from earmark.gui.state.conversation import Conversation
from earmark.gui.state.workspace import Workspace
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import button, column, glyph, label, plain_tip, row
from earmark.storage.tree import Summary

_ROWS_AT_ONCE = 150
_CHAT = Qt.ItemDataRole.UserRole


class Sidebar(QFrame):
    chosen = Signal(str)
    new_chat_wanted = Signal()
    temporary_chat_wanted = Signal()
    menu_wanted = Signal(QPoint)

    def __init__(self, workspace: Workspace, conversation: Conversation) -> None:
        super().__init__()
        self._workspace, self._conversation = workspace, conversation
        self._limit, self._request = _ROWS_AT_ONCE, 0
        self._rows: list[tuple[str, str, str]] = []
        self.setObjectName("sidebar")
        self.setFixedWidth(248)

        self.search = QLineEdit(placeholderText="Search chats", clearButtonEnabled=True)
        self.search.setAccessibleName("Search chats")
        self.list = QListWidget()
        self.list.setAccessibleName("Chats")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self._nothing = label("", "small", wrap=True)
        self._nothing.setContentsMargins(8, 8, 8, 0)
        self.banners, self.pages = Banners(), column(gap=2)
        name = row(glyph("earmark", size=22), label("Earmark", "heading"), margins=(4, 2, 0, 6))
        new = button("New chat", self.new_chat_wanted.emit, "primary", "plus")
        temporary = button(
            "", self.temporary_chat_wanted.emit, "", "temporary", "New temporary chat"
        )
        starts = row(new, temporary, gap=6, grow=0)
        parts = (name, starts, self.search, self._nothing, self.list, self.banners, self.pages)
        self.setLayout(column(*parts, margins=(12, 14, 12, 10), grow=4))

        self._soon = QTimer(self, singleShot=True, interval=60)
        self._soon.timeout.connect(self._query)
        self.search.textChanged.connect(self.refresh)
        self.list.itemSelectionChanged.connect(self._choose)
        self.list.itemClicked.connect(self._choose)
        self.list.customContextMenuRequested.connect(self._offer_menu)
        self.list.verticalScrollBar().valueChanged.connect(self._scrolled)
        conversation.list_changed.connect(self.refresh)
        conversation.opened.connect(self._select)
        self._query()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Down or Enter leads from the search to its first result."""
        leads_on = event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if leads_on and self.search.hasFocus() and self._rows:
            self.list.setCurrentRow(1)  # below its heading
            self.list.setFocus()
        else:
            super().keyPressEvent(event)

    def refresh(self) -> None:
        self._soon.start()

    def stop_refreshing(self) -> None:
        self._soon.stop()

    def _query(self) -> None:
        store, search, limit = self._workspace.task_store, self.search.text(), self._limit
        self._request += 1
        temporary = self._conversation.temporary_chats
        self._workspace.tasks.start(
            lambda _: (temporary(search), store.summaries(search, limit=limit)),
            partial(self._fill, self._request),
        )

    def _fill(self, request: int, found: tuple[list[Summary], list[Summary]]) -> None:
        if request != self._request:
            return
        temporary, stored = found
        today = datetime.date.today()
        rows = [(c.id, c.title, "Temporary, not saved") for c in temporary]
        rows += [
            (c.id, c.title, period(datetime.date.fromtimestamp(c.updated), today)) for c in stored
        ]
        searching = bool(self.search.text().strip())
        self._nothing.setText("No chat holds those words." if searching else "No chats yet.")
        self._nothing.setVisible(not rows)
        if rows != self._rows:
            self._rows, place = rows, self.list.verticalScrollBar().value()
            self.list.blockSignals(True)
            self.list.clear()
            for number, (chat, title, when) in enumerate(rows):
                if not number or when != rows[number - 1][2]:
                    self._add_heading(when)
                item = QListWidgetItem(title, self.list)
                item.setData(_CHAT, chat)
                item.setToolTip(plain_tip(title))
            self.list.blockSignals(False)
            self._select()
            self.list.verticalScrollBar().setValue(place)

    def _add_heading(self, text: str) -> None:
        heading, font = QListWidgetItem(text, self.list), QFont(self.font())
        font.setPointSizeF(max(7, font.pointSizeF() * 0.88))
        font.setWeight(QFont.Weight.DemiBold)
        heading.setFont(font)
        heading.setFlags(Qt.ItemFlag.NoItemFlags)

    def _select(self) -> None:
        chat, rows = self._conversation.id, range(self.list.count())
        place = next((n for n in rows if chat and self.list.item(n).data(_CHAT) == chat), -1)
        self.list.blockSignals(True)
        self.list.setCurrentRow(place)
        self.list.blockSignals(False)

    def _choose(self) -> None:
        for item in self.list.selectedItems():
            self.chosen.emit(item.data(_CHAT))

    def _offer_menu(self, point: QPoint) -> None:
        if (item := self.list.itemAt(point)) and item.data(_CHAT):
            self.chosen.emit(item.data(_CHAT))
            self.menu_wanted.emit(self.list.viewport().mapToGlobal(point))

    def _scrolled(self, value: int) -> None:
        at_end = value and value == self.list.verticalScrollBar().maximum()
        if at_end and len(self._rows) >= self._limit:
            self._limit += _ROWS_AT_ONCE
            self._query()


def period(day: datetime.date, today: datetime.date) -> str:
    age = (today - day).days
    recent = ((0, "Today"), (1, "Yesterday"), (7, "Previous 7 days"), (30, "Previous 30 days"))
    return next((name for days, name in recent if age <= days), f"{day:%B %Y}")
