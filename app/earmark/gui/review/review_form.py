"""What a new review asks, and of which files."""

from collections.abc import Iterable
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QFileDialog, QFrame, QLineEdit

from earmark.gui.review.naming import named
from earmark.gui.review.question_list import QuestionList
from earmark.gui.widgets.controls import Scroller, button, column, counted, label, readable, row
from earmark.gui.widgets.dialogs import file_dialog
from earmark.gui.widgets.wording import first_few
from earmark.matters.matters import Matter
from earmark.review.question_sets import QuestionSets


class ReviewForm(QFrame):
    start_wanted = Signal()

    def __init__(self, sets: QuestionSets) -> None:
        super().__init__()
        self.paths: list[Path] = []
        self.matter: Matter | None = None
        self.files: list[int] = []
        """The matter's attachments that the review starts with."""
        self.questions = QuestionList(sets)
        self.questions.changed.connect(self._show_state)
        self.editor = self.questions.editor
        self.title = named(QLineEdit(placeholderText="A title, if you like"), "Title")
        self.each = QCheckBox("Ask of each file on its own")
        self.each.setChecked(True)
        self._chosen = label("", "quiet", wrap=True)
        self._clear = button("Clear", self.forget_files, "link")
        self.start = button("Start the review", self.start_wanted.emit, "primary")
        modes = QFileDialog.FileMode
        files = button("Add files", lambda: self._choose(modes.ExistingFiles), "", "attach")
        folder = button("Add a folder", lambda: self._choose(modes.Directory), "", "folder")
        about = (
            "Ask the same questions of many files, and get a grid with a source for each answer."
        )
        documents = row(files, folder, self._chosen, self._clear, grow=2)
        parts = column(
            label("New review", "title"),
            label(about, "quiet", wrap=True),
            column(label("Documents", "heading"), documents, margins=(0, 10, 0, 0)),
            column(label("Questions", "heading"), self.questions, margins=(0, 10, 0, 6)),
            None,
        )
        # The button stays in view, however many questions there are.
        foot = readable(row(self.title, self.each, self.start, gap=14, grow=0), (16, 0, 27, 0))
        self.setLayout(column(Scroller(readable(parts, (16, 8, 16, 8)), "New review"), foot))
        self._show_state()

    def add_files(self, paths: Iterable[str | Path]) -> None:
        self.paths = list(dict.fromkeys([*self.paths, *map(Path, paths)]))
        self._show_state()

    def begin_in(self, matter: Matter, files: list[int]) -> None:
        self.paths, self.matter, self.files = [], matter, files
        self._show_state()

    def forget_files(self) -> None:
        self.paths, self.matter, self.files = [], None, []
        self.title.clear()
        self._show_state()

    def _choose(self, mode: QFileDialog.FileMode) -> None:
        dialog = file_dialog(self, "Documents to review", mode)
        dialog.filesSelected.connect(self.add_files)
        dialog.open()

    def _show_state(self) -> None:
        names = [path.name for path in self.paths]
        if self.matter:
            names.insert(0, f"{counted(len(self.files), 'file')} of the matter {self.matter.name}")
        self._chosen.setText(first_few(names) or "Or drop them here.")
        self._clear.setVisible(bool(names))
        self.start.setEnabled(bool(names and self.questions.columns))
