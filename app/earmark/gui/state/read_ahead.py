"""Keeps the model reading ahead in the open chat, and knows how far it has got."""

from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from earmark.answer.events import ContextUse
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.state.conversation import Conversation
from earmark.gui.state.waiting import index_ahead
from earmark.gui.state.workspace import Workspace
from earmark.progress import Notice, Progress

_PAUSE_MS = 250  # so that stepping through chats or branches does not start a read at each


class ReadAhead(QObject):
    changed = Signal()
    noticed = Signal(str)

    def __init__(self, workspace: Workspace, conversation: Conversation) -> None:
        super().__init__(workspace)
        self._workspace, self._conversation = workspace, conversation
        self.model: str | None = workspace.model_name()
        self.device: str | None = None
        """Where the model runs, once it has loaded."""
        self.context_use: ContextUse | None = None
        self.progress: Progress | None = None
        self.error = ""
        self.read = 0.0
        """The share of the documents that the model has read."""
        self._round = 0
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._timer.timeout.connect(self._start)
        conversation.opened.connect(self._forget)
        conversation.changed.connect(self.look_again)
        conversation.grew.connect(self._follow_reply)
        workspace.worker.drained.connect(self.look_again)
        workspace.settings_changed.connect(self._check_model)
        workspace.models_changed.connect(self._check_model)

    def look_again(self) -> None:
        if self._workspace.worker.busy and self.progress:
            self.progress = None
            self.changed.emit()
        self._timer.start()

    def close(self) -> None:
        self._timer.timeout.disconnect(self._start)

    def _check_model(self) -> None:
        if (model := self._workspace.model_name()) != self.model:
            self.model, self.device = model, None
            self._forget()
        self.look_again()

    def _forget(self) -> None:
        self._workspace.worker.stop_reading_ahead()
        self._round += 1
        self.context_use, self.progress, self.read, self.error = None, None, 0.0, ""
        self.changed.emit()

    def _start(self) -> None:
        worker, chat = self._workspace.worker, self._conversation.id
        if worker.busy or not (self.model or self._conversation.attachments):
            return
        self._round += 1
        end, hear = partial(self._end, self._round), partial(self._hear, self._round)
        if chat and not self.model:
            worker.when_idle(partial(index_ahead, chat), end, end, hear)
        else:
            worker.read_ahead(chat, end, hear, end)

    def _hear(self, round_: int, event: object) -> None:
        if isinstance(event, Notice):
            self.noticed.emit(event.text)
        elif round_ != self._round:
            return
        elif isinstance(event, ContextUse):
            if not self.context_use or self.context_use.documents != event.documents:
                self.read = 0.0
            self.context_use, self.device, self.progress, self.error = event, event.device, None, ""
        elif isinstance(event, Progress):
            self.progress = event
            self._advance(event)
        self.changed.emit()

    def _end(self, round_: int, error: EarmarkError | Cancelled | None) -> None:
        if round_ == self._round:
            self.progress = None
            if isinstance(error, EarmarkError):
                self.error, self.device, self.context_use = str(error), None, None
            elif not error:
                self.read = 1.0
            self.changed.emit()

    def _follow_reply(self) -> None:
        """A question that is sent in the middle of the reading carries it on."""
        live = self._conversation.live
        if live and not live.grounding and live.reads_whole and self.read < 1:
            if live.progress:
                self._advance(live.progress)
            elif live.text or live.thinking:
                self.read = 1.0
            self.changed.emit()

    def _advance(self, progress: Progress) -> None:
        context_use = self.context_use
        if (
            context_use
            and context_use.documents
            and progress.unit == "tokens"
            and progress.total is not None
        ):
            reached = context_use.documents + context_use.history - (progress.total - progress.done)
            self.read = max(self.read, min(1.0, reached / context_use.documents))
