"""Questions that are typed but not sent. The one of a chat not yet begun goes by None."""

from PySide6.QtCore import QObject, QTimer

from earmark.chat.tree import Chat
from earmark.gui.intake import Intake
from earmark.gui.workspace import Workspace

_PAUSE_MS = 700


class Drafts(QObject):
    def __init__(self, workspace: Workspace, intake: Intake) -> None:
        super().__init__(workspace)
        self._workspace, self._intake = workspace, intake
        self._unsaved: dict[str | None, str] = {}
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._timer.timeout.connect(self._save_unless_locked)

    def of(self, chat: Chat | None) -> str:
        if chat:
            return self._unsaved.get(chat.id, chat.draft)
        return self._unsaved.get(None, str(self._workspace.remembered.value("draft", "")))

    def keep(self, chat: str | None, text: str) -> None:
        self._unsaved[chat] = text
        self._timer.start()

    def save(self) -> None:
        self._timer.stop()
        unsaved, self._unsaved = self._unsaved, {}
        for chat, text in unsaved.items():
            with self._workspace.tasks.reporting():
                if chat:
                    self._workspace.store.set_draft(chat, text)
                else:
                    self._workspace.remembered.setValue("draft", text)

    def _save_unless_locked(self) -> None:
        # Attaching a folder holds the database for a while, and typing must not wait for it.
        if self._intake.busy:
            self._timer.start()
        else:
            self.save()
