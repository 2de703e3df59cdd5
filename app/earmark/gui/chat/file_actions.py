"""The questions and reports around a chat's files: adding, unlocking, reading again, removing."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFileDialog, QWidget

from earmark.documents.document import Batch
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.state.conversation import Conversation
from earmark.gui.state.workspace import Workspace
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.dialogs import ask_text, confirm, file_dialog
from earmark.gui.widgets.wording import first_few
from earmark.storage.attach import changed_originals
from earmark.storage.document_sets import Attachment


class FileActions(QObject):
    def __init__(
        self,
        page: QWidget,
        workspace: Workspace,
        conversation: Conversation,
        banners: Banners,
        show_list: Callable[[], object],
    ) -> None:
        super().__init__(page)
        self._page, self._tasks, self._conversation = page, workspace.tasks, conversation
        self._banners, self._show_list = banners, show_list
        self._unreported: dict[str, Batch | EarmarkError | Cancelled] = {}
        conversation.importer.ended.connect(self._ended)
        conversation.opened.connect(self._opened)

    def choose_files(self) -> None:
        self._choose("Add documents", QFileDialog.FileMode.ExistingFiles)

    def choose_folder(self) -> None:
        self._choose("Add a folder", QFileDialog.FileMode.Directory)

    def read_again(self, attachment: Attachment) -> None:
        if attachment.locked:
            self._unlock(attachment, attachment.failure or "")
        elif chat := self._conversation.id:
            self._conversation.importer.read_again(chat, attachment)

    def remove(self, attachment: Attachment) -> None:
        text = (
            f"The model will no longer see {attachment.name}, nor the replies that drew on it. "
            "The file itself is not touched."
        )
        remove = partial(self._conversation.remove_document, attachment)
        confirm(self._page, "Remove this document from the chat?", text, "Remove", remove)

    def check_originals(self) -> None:
        if attachments := self._conversation.attachments:
            own = (each for each in attachments if not each.origin)  # a matter watches the others
            self._tasks.start(lambda _: changed_originals(own), partial(self._checked, attachments))

    def _choose(self, title: str, mode: QFileDialog.FileMode) -> None:
        dialog = file_dialog(self._page, title, mode)
        dialog.filesSelected.connect(
            lambda names: self._conversation.add_files([Path(name) for name in names])
        )
        dialog.open()

    def _opened(self) -> None:
        if (chat := self._conversation.id) in self._unreported and chat:
            self._ended(chat, self._unreported.pop(chat))
        self.check_originals()

    def _ended(self, chat: str, outcome: Batch | EarmarkError | Cancelled) -> None:
        say = partial(self._banners.say, "files")
        if chat != self._conversation.id:
            self._unreported[chat] = outcome
        elif isinstance(outcome, Cancelled):
            say("Reading was cancelled, and nothing was added.")
        elif isinstance(outcome, EarmarkError):
            say(str(outcome), "error")
        elif outcome.failures:
            reasons = first_few((f"{f.name}: {f.reason}" for f in outcome.failures), "\n")
            say(f"{outcome.summary}.\n{reasons}", "warning", {"Show all": self._show_list})
            self._offer_unlock(outcome)
        else:
            count = len(outcome.documents)  # the model has yet to read them, so they are not "read"
            say(f"All {count:,} files were added." if count > 2 else "")
        self.check_originals()

    def _offer_unlock(self, batch: Batch) -> None:
        """Several locked files would mean a run of dialogs: each one's receipt asks instead."""
        locked = [failure for failure in batch.failures if failure.locked]
        for attachment in self._conversation.attachments:
            if len(locked) == 1 and attachment.path == locked[0].path:
                self._unlock(attachment, locked[0].reason)

    def _unlock(self, attachment: Attachment, reason: str) -> None:
        if chat := self._conversation.id:
            text = f"{attachment.name}: {reason}\nThe password is used once, and is not kept."
            read = partial(self._conversation.importer.read_again, chat, attachment)
            ask_text(self._page, "Password", text, "Unlock", read, secret=True)

    def _checked(self, checked: tuple[Attachment, ...], changed: list[Attachment]) -> None:
        def read_all() -> None:
            self._banners.drop("changed")
            for attachment in changed:
                self.read_again(attachment)

        if checked == self._conversation.attachments:
            names = first_few(attachment.name for attachment in changed)
            text = names and f"The original has changed: {names}. Replies use the earlier text."
            step = "Read it again" if len(changed) == 1 else "Read them again"
            self._banners.say("changed", text, "warning", {step: read_all}, closable=False)
