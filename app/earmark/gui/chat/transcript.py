"""The current branch. Only the turns near the end are built, until the reader scrolls back."""

from PySide6.QtCore import QPoint, QTimer
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from earmark.gui.chat.turn import TurnActions, TurnView
from earmark.gui.state.conversation import Conversation
from earmark.gui.widgets.controls import Scroller, button, column, discard, readable, row
from earmark.storage.tree import Turn

_FRAME_MS = 80  # each frame takes a core from the model for a few milliseconds
_SLACK = 8


class Transcript(Scroller):
    def __init__(self, conversation: Conversation, actions: TurnActions, below: QWidget) -> None:
        self._column = column(gap=26)
        self._earlier = button("Show earlier turns", self._show_earlier, "link")
        content = column(row(None, self._earlier, None), self._column, below, None, gap=0)
        super().__init__(readable(content, (28, 22, 17, 14)), "Transcript")
        self._conversation, self._actions, self._below = conversation, actions, below
        self.views: list[TurnView] = []
        self._turns: list[Turn] = []
        self._dropped = 0
        # The turn at the top of the view and how far into it, or None to follow the end.
        self._anchor: tuple[QWidget, int] | None = None
        self._placing = False
        self._to_end = button("Latest", self.scroll_to_end, "", "down", "Go to the end")
        self._to_end.setParent(self)
        self._to_end.hide()
        self._frame = QTimer(self, singleShot=True, interval=_FRAME_MS)
        self._frame.timeout.connect(self._show_live)
        # One turn for each pass of the event loop, so that a long chat never holds it up.
        self._filler = QTimer(self, singleShot=True, interval=5)
        self._filler.timeout.connect(self._fill)
        self.verticalScrollBar().rangeChanged.connect(self._keep_place)
        self.verticalScrollBar().valueChanged.connect(self._scrolled)
        conversation.opened.connect(self.scroll_to_end)
        conversation.changed.connect(self._show_branch)
        conversation.grew.connect(self._grew)
        self._rehearse()

    def mark_memory(self, dropped: int) -> None:
        self._dropped = dropped
        for view in self.views:
            view.mark_memory(view.number == dropped)

    def last_view(self) -> TurnView:
        while self._build_next():
            pass
        self.scroll_to_end()
        return self.views[-1]

    def scroll_to_end(self) -> None:
        self._anchor = None
        self._keep_place()

    def scroll_to(self, part: QWidget) -> None:
        """Keep the top of something in view, for as long as it is there."""
        self._anchor = part, 0
        self._keep_place()

    def focus_turn(self, number: int) -> None:
        """Stay with a turn whose version has just been switched, wherever the branch ends."""
        if not self.views or self.views[0].number > number:
            while self.views:
                discard(self.views.pop())
            self._build(number, 0)
        if view := next((view for view in self.views if view.number == number), None):
            self._anchor = view, 0
            view.reply.setFocus()
            self._keep_place()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._to_end.adjustSize()
        size = self._to_end.size()
        self._to_end.move((self.width() - size.width()) // 2, self.height() - size.height() - 10)
        self._filler.start()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._filler.start()

    def _rehearse(self) -> None:
        """Draw a turn off screen, so that the first real one does not wait for fonts and icons."""
        turn = Turn(0, None, "Q", "# A\n\n*b* **c** `d`\n\n| e |\n|---|", finish="stop")
        view = TurnView(turn, 1, self._actions)
        view.show_turn(turn, [], None)
        view.grab()
        view.deleteLater()

    def _show_branch(self) -> None:
        turns, live = self._conversation.turns, self._conversation.live
        self._turns = turns
        if live and self.views and self.views[-1].turn == live.as_uncommitted():
            self.views[-1].turn = turns[-1]  # the same question, perhaps stored by now
        while self.views and not _is_in(self.views[-1], turns):
            gone = self.views.pop()
            if self._anchor and self._anchor[0] is gone:
                self._anchor = None
            discard(gone)
        for view in self.views:
            self._update(view)
        if live:
            self._build_next()
        self._earlier.setVisible(self._unbuilt() > 0)
        self._filler.start()

    def _build_next(self) -> bool:
        number = self.views[-1].number + 1 if self.views else len(self._turns)
        if missing := 0 < number <= len(self._turns):
            self._build(number, len(self.views))
        return missing

    def _unbuilt(self) -> int:
        return self.views[0].number - 1 if self.views else 0

    def _build(self, number: int, place: int) -> None:
        view = TurnView(self._turns[number - 1], number, self._actions)
        self.views.insert(place, view)
        self._column.insertWidget(place, view)
        self._update(view)
        view.mark_memory(number == self._dropped)
        view.reply.copyAvailable.connect(self._selected)
        view.show()
        self._earlier.setVisible(self._unbuilt() > 0)

    def _update(self, view: TurnView) -> None:
        turn, chat = self._turns[view.number - 1], self._conversation.chat
        siblings = [sibling.id for sibling in chat.siblings(turn)] if chat else []
        view.show_turn(turn, siblings, self._conversation.live)

    def _fill(self) -> None:
        near_top = self.isVisible() and self.verticalScrollBar().value() < self.height()
        if self._build_next():
            self._filler.start()
        elif near_top and self._unbuilt():
            self._build(self._unbuilt(), 0)
            self._filler.start()

    def _show_earlier(self) -> None:
        self._build(self._unbuilt(), 0)
        self.focus_turn(self.views[0].number)

    def _grew(self) -> None:
        if not self._frame.isActive():
            self._frame.start()

    def _show_live(self) -> None:
        if (live := self._conversation.live) and self.views and self.views[-1].turn.id == live.turn:
            self.views[-1].show_live(live)

    def _selected(self, selected: bool) -> None:
        """Text that is being selected must not move away under the pointer."""
        if selected:
            self._drop_anchor()

    def _scrolled(self, value: int) -> None:
        if not self._placing:
            if value >= self.verticalScrollBar().maximum() - _SLACK:
                self._anchor = None
            else:
                self._drop_anchor()
            self._offer_end()
        self._filler.start()

    def _drop_anchor(self) -> None:
        top = self.verticalScrollBar().value()
        parts = (*self.views, self._below) if self._below.isVisible() else self.views
        view = next((view for view in parts if view.geometry().bottom() >= top), None)
        self._anchor = (view, top - view.y()) if view else None

    def _keep_place(self) -> None:
        bar = self.verticalScrollBar()
        place, inner = bar.maximum(), self._below.parentWidget()
        if self._anchor and (not isValid(self._anchor[0]) or self._anchor[0].isHidden()):
            self._anchor = None
        if self._anchor and inner:
            place = self._anchor[0].mapTo(inner, QPoint()).y() + self._anchor[1]
        self._placing = True
        bar.setValue(place)
        self._placing = False
        self._offer_end()

    def _offer_end(self) -> None:
        bar = self.verticalScrollBar()
        is_below_turns = self._anchor and not isinstance(self._anchor[0], TurnView)
        self._to_end.setVisible(bar.value() < bar.maximum() - _SLACK and not is_below_turns)


def _is_in(view: TurnView, turns: list[Turn]) -> bool:
    if view.number > len(turns):
        return False
    turn = turns[view.number - 1]
    return (turn.id, turn.question) == (view.turn.id, view.turn.question)
