"""What a new review asks, and of which files."""

from collections.abc import Iterable
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QCheckBox, QFileDialog, QFrame, QPlainTextEdit

from earmark.gui.widgets.controls import button, column, label, readable, row
from earmark.gui.widgets.dialogs import file_dialog
from earmark.gui.widgets.wording import first_few


class ReviewForm(QFrame):
    start_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.paths: list[Path] = []
        self.setAcceptDrops(True)
        self.editor = QPlainTextEdit(placeholderText="When does it end?\nWhat is the rent?")
        self.editor.setAccessibleName("Questions, one a line")
        self.editor.setTabChangesFocus(True)
        self.editor.setAcceptDrops(False)
        self.editor.setFixedHeight(150)
        self.editor.textChanged.connect(self._show_state)
        self.each = QCheckBox("Ask of each file on its own")
        self.each.setChecked(True)
        self._chosen = label("", "quiet", wrap=True)
        self._clear = button("Clear", self.forget_files, "link")
        self.start = button("Start the review", self.start_wanted.emit, "primary")
        modes = QFileDialog.FileMode
        files = button("Add files", lambda: self._choose(modes.ExistingFiles), "", "attach")
        folder = button("Add a folder", lambda: self._choose(modes.Directory), "", "folder")
        about = (
            "Ask the same questions of many files, and get a table with a source for each answer. "
            "No answer sees another."
        )
        parts = column(
            label("New review", "title"),
            label(about, "quiet", wrap=True),
            column(label("Documents", "heading"), row(files, folder, None), margins=(0, 14, 0, 0)),
            row(self._chosen, self._clear, grow=0),
            column(label("Questions, one a line", "heading"), self.editor, margins=(0, 14, 0, 0)),
            row(self.each, None, self.start),
            None,
        )
        self.setLayout(column(readable(parts, (16, 16, 16, 16))))
        self._show_state()

    @property
    def questions(self) -> list[str]:
        return [line for line in self.editor.toPlainText().splitlines() if line.strip()]

    def add_files(self, paths: Iterable[str | Path]) -> None:
        self.paths = list(dict.fromkeys([*self.paths, *map(Path, paths)]))
        self._show_state()

    def forget_files(self) -> None:
        self.paths = []
        self._show_state()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.add_files(url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile())

    def _choose(self, mode: QFileDialog.FileMode) -> None:
        dialog = file_dialog(self, "Documents to review", mode)
        dialog.filesSelected.connect(self.add_files)
        dialog.open()

    def _show_state(self) -> None:
        self._chosen.setText(first_few(path.name for path in self.paths) or "Or drop them here.")
        self._clear.setVisible(bool(self.paths))
        self.start.setEnabled(bool(self.paths and self.questions))
