"""Makes, fills, renames, exports, imports and deletes matters, asking first where it must."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from earmark.chat.controller import Controller
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.matters.documents import Documents
from earmark.gui.state.matter_watch import MatterWatch, with_matters
from earmark.gui.state.tasks import Task
from earmark.gui.state.workspace import Workspace
from earmark.gui.widgets.dialogs import Question, ask_text, confirm, file_dialog, save_dialog
from earmark.matters import transfer
from earmark.matters.matters import NOWHERE, Matter, Matters
from earmark.storage.document_sets import Attachment


class MatterActions(QObject):
    made = Signal(str)
    changed = Signal(str)
    deleting = Signal(str)
    """Whatever works on this matter should let go of it."""
    told = Signal(str, str)
    """A message for the user, and its tone."""
    moved = Signal(object)
    """The `Progress` of an export or an import, or None at its end."""

    def __init__(
        self, page: QWidget, workspace: Workspace, watch: MatterWatch, documents: Documents
    ) -> None:
        super().__init__(page)
        self._page, self._workspace, self._watch = page, workspace, watch
        self._documents, self._matters = documents, Matters(workspace.store)
        self.transfer: Task | None = None

    def create(self) -> None:
        def create(name: str) -> None:
            with self._workspace.tasks.reporting():
                self.made.emit(self._matters.create(name).id)

        text = "A matter keeps one client's documents, chats and reviews apart. What is its name?"
        ask_text(self._page.window(), "New matter", text, "Create", create)

    def rename(self, matter: Matter) -> None:
        def rename(name: str) -> None:
            with self._workspace.tasks.reporting():
                self._matters.rename(matter.id, name)
                self.changed.emit(matter.id)

        text = "The name shows in the sidebar, and is what --matter takes."
        ask_text(self._page, "Rename this matter", text, "Rename", rename, value=matter.name)

    def choose(self, matter: Matter, mode: QFileDialog.FileMode) -> None:
        dialog = file_dialog(self._page, f"Add to {matter.name}", mode)
        dialog.filesSelected.connect(partial(self.add, matter))
        dialog.open()

    def add(self, matter: Matter, names: Iterable[str]) -> None:
        def added(notices: list[str]) -> None:
            self.told.emit("\n".join(notices), "warning")
            self._watch.look_at(matter.id)

        paths = [Path(name) for name in names]
        work = with_matters(self._workspace, lambda m, task: m.add(matter.id, paths, task.report))
        self._workspace.tasks.start(work, added, failed=self._complain)

    def read_again(self, matter: Matter, file: Attachment) -> None:
        def read(password: str | None = None) -> None:
            self._watch.look_at(matter.id, {file.path: password})

        if file.path.parent == NOWHERE:
            self.told.emit("This document was imported. Add the folder that has its file.", "info")
        elif file.locked or "password" in (file.trouble or ""):
            text = f"{file.name}: {file.failure or file.trouble}\nIt is used once, and is not kept."
            ask_text(self._page, "Password", text, "Unlock", read, secret=True)
        else:
            read()

    def remove(self, matter: Matter, name: str) -> None:
        text = (
            f"The matter and its chats lose the text of {name}, and the model no longer sees the "
            "replies that drew on it. No file is touched."
        )
        remove = partial(self._erase, matter, lambda matters: matters.remove(matter.id, name))
        confirm(self._page, "Remove this from the matter?", text, "Remove", remove)

    def delete(self, matter: Matter) -> None:
        def delete() -> None:
            self._watch.pause(matter.id)
            self.deleting.emit(matter.id)
            self._erase(matter, lambda matters: matters.delete(matter.id))

        text = (
            f"“{matter.name}” is erased with its chats, its reviews and all that was read from its "
            "files. That cannot be undone. The files themselves are not touched."
        )
        confirm(self._page, "Delete this matter?", text, "Delete", delete)

    def export(self, matter: Matter) -> None:
        def write(passphrase: str | None, out: Path) -> None:
            done = f"Exported as {out.name}, {'' if passphrase else 'not '}encrypted."
            self._transfer(
                lambda m, task: transfer.export_matter(
                    m.store, matter.id, out, passphrase, task.report
                ),
                lambda _: self.told.emit(done, "info"),
            )

        def choose_file() -> None:
            name = " ".join(re.findall(r"[\w'-]+", matter.name))[:60] or "Matter"
            formats = {f"Earmark matter (*{transfer.SUFFIX})": transfer.SUFFIX[1:]}
            then = partial(write, first.text() or None)
            save_dialog(self._page, "Export this matter", formats, name, then)

        first, second = _field("Passphrase", secret=True), _field("The same again", secret=True)
        text = (
            "One file holds the documents' text, the chats and the reviews, but not the original "
            "files. Without a passphrase, anyone who has it can read it."
        )
        question = Question(self._page, "Export this matter", text, "Export…", first, second)
        for each in (first, second):
            each.textChanged.connect(lambda: question.yes.setEnabled(first.text() == second.text()))
        _ask(question, first, choose_file)

    def choose_import(self) -> None:
        dialog = file_dialog(
            self._page.window(), "Import a matter", QFileDialog.FileMode.ExistingFile
        )
        dialog.setNameFilters([f"Earmark matter (*{transfer.SUFFIX})", "Any file (*)"])
        dialog.fileSelected.connect(lambda name: self._offer_import(Path(name)))
        dialog.open()

    def _offer_import(self, path: Path, trouble: str = "") -> None:
        def bring() -> None:
            called, key = name.text().strip() or None, passphrase.text()
            self._transfer(
                lambda m, task: transfer.import_matter(m.store, path, called, key, task.report),
                self.made.emit,
                partial(self._offer_import, path),
            )

        name, passphrase = _field("Another name, if you like"), _field("Passphrase", secret=True)
        with self._workspace.tasks.reporting():
            fields = [passphrase, name] if transfer.needs_passphrase(path) else [name]
            text = trouble or f"{path.name} becomes a new matter on this computer."
            title = "That did not work" if trouble else "Import a matter"
            _ask(Question(self._page.window(), title, text, "Import", *fields), fields[0], bring)

    def _transfer(
        self,
        work: Callable[[Matters, Task], str | None],
        done: Callable[[str], object],
        refused: Callable[[str], object] | None = None,
    ) -> None:
        def end(outcome: str | EarmarkError | Cancelled | None) -> None:
            self.transfer = None
            self.moved.emit(None)
            if isinstance(outcome, EarmarkError) and refused:
                refused(str(outcome))
            elif isinstance(outcome, Exception):
                self._complain(outcome)
            else:
                done(outcome or "")

        self.transfer = self._workspace.tasks.start(
            with_matters(self._workspace, work), end, heard=self.moved.emit, failed=end
        )

    def _erase(self, matter: Matter, change: Callable[[Matters], object]) -> None:
        def erase(controller: Controller, _: Task) -> None:
            with self._documents.without_searching():
                change(Matters(controller.store))
                controller.erase()

        self._documents.stop()
        self._workspace.worker.submit(erase, lambda _: self.changed.emit(matter.id))

    def _complain(self, error: EarmarkError | Cancelled) -> None:
        if isinstance(error, EarmarkError):
            self.told.emit(str(error), "error")


def _field(name: str, *, secret: bool = False) -> QLineEdit:
    field = QLineEdit(placeholderText=name)
    field.setAccessibleName(name)
    field.setEchoMode(QLineEdit.EchoMode.Password if secret else QLineEdit.EchoMode.Normal)
    return field


def _ask(question: Question, first: QLineEdit, then: Callable[[], object]) -> None:
    question.yes.setDefault(True)
    question.accepted.connect(lambda: then())
    first.setFocus()
    question.open()
