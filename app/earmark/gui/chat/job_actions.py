"""What follows a job's reply or takes its place: the comparison's dialog, and exporting a list."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, QTimer
from PySide6.QtWidgets import QFileDialog, QWidget

from earmark.documents.named import read_named
from earmark.export.items import export_items
from earmark.gui.compare.comparison_dialog import ComparisonDialog, Versions
from earmark.gui.state.conversation import Conversation
from earmark.gui.state.tasks import Task
from earmark.gui.state.workspace import Workspace
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.dialogs import file_dialog, save_dialog
from earmark.storage.document_sets import Attachment
from earmark.storage.tree import Turn
from earmark.versions.changes import Change

_FORMATS = {"Excel (*.xlsx)": "xlsx", "Word (*.docx)": "docx", "CSV (*.csv)": "csv"}


class JobActions(QObject):
    """`ask_plainly` sends a question that starts no job, and says whether it was taken."""

    def __init__(
        self,
        page: QWidget,
        workspace: Workspace,
        conversation: Conversation,
        banners: Banners,
        ask_plainly: Callable[[str], bool],
    ) -> None:
        super().__init__(page)
        self._page, self._tasks, self._conversation = page, workspace.tasks, conversation
        self._banners, self._ask_plainly = banners, ask_plainly

    def compare_last_two(self) -> None:
        self._compare([each for each in self._conversation.attachments if not each.failure][-2:])

    def show_side_by_side(self, turn: Turn) -> None:
        covered = turn.reply.coverage.documents if turn.reply else []
        names = {document.name for document in covered if document.read != "none"}
        self._compare([each for each in self._conversation.attachments if each.name in names])

    def compare_files(self) -> None:
        """Asks for two files, which need be in no chat."""

        def choose(which: str, then: Callable[[Path], object]) -> None:
            title = f"Choose the {which} version"
            dialog = file_dialog(self._page, title, QFileDialog.FileMode.ExistingFile)
            dialog.fileSelected.connect(
                lambda name: QTimer.singleShot(0, self, lambda: then(Path(name)))
            )
            dialog.open()

        def show(old: Path, new: Path) -> None:
            self._open(lambda task: read_named([old, new], report=task.report).versions(old, new))

        choose("old", lambda old: choose("new", lambda new: show(old, new)))

    def export_list(self, turn: Turn) -> None:
        reply, inputs = turn.reply, [each.path for each in self._conversation.attachments]

        def export(out: Path) -> None:
            assert reply
            self._tasks.start(
                lambda _: export_items(reply, turn.question, out, inputs),
                lambda _: self._banners.say("exported", f"Exported as {out.name}"),
            )

        save_dialog(self._page, "Export this list", _FORMATS, "List", export)

    def _compare(self, versions: Sequence[Attachment]) -> None:
        if len(versions) != 2:
            self._banners.say("compare", "Both versions must be among this chat's documents.")
            return
        load = self._conversation.store_of(self._conversation.id).document_sets.document
        self._open(lambda _: (load(versions[0]), load(versions[1])))

    def _open(self, load: Callable[[Task], Versions]) -> None:
        ComparisonDialog(self._page, self._tasks, load, self._explain).open()

    def _explain(self, change: Change) -> bool:
        sides = (("Before", change.old), ("After", change.new))
        quoted = (
            f"{when}: “{' '.join(side.text.split())}”" if side else f"{when}: it is not there."
            for when, side in sides
        )
        return self._ask_plainly("\n\n".join(["What does this change mean in practice?", *quoted]))
