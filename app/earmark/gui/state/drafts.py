"""Questions that are not yet turns. The draft of a chat not yet begun goes by None."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

from earmark.errors import EarmarkError
from earmark.gui.state.importing import Importer
from earmark.gui.state.workspace import Workspace
from earmark.storage.store import Store
from earmark.storage.tree import Chat

_PAUSE_MS = 700
BETWEEN = "\n\n"


class Drafts(QObject):
    def __init__(
        self, workspace: Workspace, importer: Importer, store_of: Callable[[str], Store]
    ) -> None:
        super().__init__(workspace)
        self._workspace, self._importer, self._store_of = workspace, importer, store_of
        self._typed: dict[str | None, str] = {}
        self._unsaved: set[str | None] = set()
        self._waiting: dict[str, str] = {}
        self._queued: dict[str, list[str]] = {}
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._timer.timeout.connect(self._save_unless_locked)

    def of(self, chat: Chat | None) -> str:
        if chat:
            return self._typed.get(chat.id, chat.draft)
        return self._typed.get(None, str(self._workspace.remembered.value("draft", "")))

    def keep(self, chat: str | None, text: str) -> None:
        self._typed[chat] = text
        self._unsaved.add(chat)
        self._timer.start()

    def hold(self, chat: Chat, question: str) -> None:
        """Store a sent question with the draft while it waits, so that a crash brings it back."""
        typed = self.of(chat)
        self._waiting[chat.id] = question
        self.keep(chat.id, "" if typed.strip() == question else typed)
        self.save()

    def queue(self, chat: str, questions: list[str]) -> None:
        """Store the questions that wait for a model, before all else in the draft."""
        self._queued[chat] = questions
        self.keep(chat, self._typed.get(chat, ""))
        self.save()

    def release(self, chat: str, *, hand_back: bool = False) -> str:
        """The question has become a turn, or else returns to the draft. Gives the draft."""
        question = self._waiting.pop(chat, "")
        draft = _joined(question if hand_back else "", self._typed.get(chat, ""))
        if question:
            self.keep(chat, draft)
            self.save()
        return draft

    def save(self) -> bool:
        """Whether all is saved. What is not, as on a full disk, stays here for the next time."""
        self._timer.stop()
        # A new chat's draft is stored with the chat before it is taken from `window.ini`.
        for chat in sorted(self._unsaved, key=lambda chat: chat is None):
            with self._workspace.tasks.reporting():
                if chat:
                    self._store(chat)
                else:
                    self._remember(self._typed[None])
                self._unsaved.remove(chat)
        return not self._unsaved

    def _store(self, chat: str) -> None:
        sent = _joined(*self._queued.get(chat, ()), self._waiting.get(chat, ""))
        self._store_of(chat).set_draft(chat, _joined(sent, self._typed[chat]), durable=bool(sent))

    def _remember(self, draft: str) -> None:
        remembered = self._workspace.remembered
        if draft != remembered.value("draft", ""):
            remembered.setValue("draft", draft)
        if not remembered.sync():
            raise EarmarkError(
                f"Cannot keep your draft in {remembered.path}. "
                "Check that its folder is writable, and that the disk is not full."
            )

    def _save_unless_locked(self) -> None:
        # Attaching a folder holds the database for a while, and typing must not wait for it.
        if self._importer.busy:
            self._timer.start()
        else:
            self.save()


def _joined(*texts: str) -> str:
    return BETWEEN.join(filter(None, texts))
