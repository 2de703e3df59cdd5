"""The line above the composer that says what is being read, and how long that will take."""

from dataclasses import replace

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QFrame

from earmark.gui.state.conversation import Conversation
from earmark.gui.state.read_ahead import ReadAhead
from earmark.gui.widgets.controls import Elided, Meter, button, column, describe_progress, row

LONG_READ_SECONDS = 8
_UNANNOUNCED_MS = 300  # the short read after each reply would only make the line flicker


class Activity(QFrame):
    passages_wanted = Signal()

    def __init__(self, conversation: Conversation, read_ahead: ReadAhead) -> None:
        super().__init__()
        self._conversation, self._read_ahead = conversation, read_ahead
        self._words, self._meter = Elided("", "small"), Meter("Progress")
        self._cancel = button(
            "Cancel", lambda: conversation.importer.cancel(conversation.id), "link"
        )
        tip = "Search the documents for this question, without waiting until they are read whole."
        self._now = button("Answer now from passages", self.passages_wanted.emit, "link", tip=tip)
        self._words.setMinimumHeight(self._now.sizeHint().height())
        line = row(self._words, self._now, self._cancel, grow=0)
        self.setLayout(column(line, self._meter, gap=2, margins=(6, 0, 6, 2)))
        self.hide()
        self._reveal = QTimer(self, singleShot=True, interval=_UNANNOUNCED_MS)
        self._reveal.timeout.connect(self.show)
        for signal in (conversation.grew, conversation.changed, conversation.importer.moved):
            signal.connect(self._show_progress)
        read_ahead.changed.connect(self._show_progress)

    def _show_progress(self) -> None:
        live, read_ahead = self._conversation.live, self._read_ahead
        files = self._conversation.importer.progress(self._conversation.id)
        progress = files or (live and live.progress) or read_ahead.progress
        if not progress:
            self._reveal.stop()
            self.hide()
            return
        first_read = progress.unit == "tokens" and read_ahead.read < 1
        first_read &= bool(self._conversation.attachments) and not (live and live.grounding)
        if progress.unit == "tokens":
            what = "the documents" if first_read else "the chat"
            progress = replace(progress, label=f"The model is reading {what}")
        if first_read:  # a reading that was cut short counts from its start, as on the chips
            progress = replace(progress, done=round(read_ahead.read * 10_000), total=10_000)
        self._words.setText(describe_progress(progress))
        self._meter.show_progress(progress)
        self._cancel.setVisible(files is not None)
        self._now.setVisible(first_read and (progress.seconds_left or 0) >= LONG_READ_SECONDS)
        if self.isHidden() and not self._reveal.isActive():
            self._reveal.start()
