"""Shows the changes between two versions side by side, and steps through them."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import QDialog, QTextBrowser, QTextEdit, QWidget

from earmark.documents.document import Document
from earmark.errors import Cancelled, EarmarkError
from earmark.export import side_by_side
from earmark.export.comparison import export_comparison
from earmark.gui.state.tasks import Task, Tasks, while_alive
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import Elided, button, column, label, row
from earmark.gui.widgets.dialogs import save_dialog
from earmark.gui.widgets.markdown_view import SealedDocument
from earmark.gui.widgets.theme import colours
from earmark.versions.changes import Change, Comparison, compare

Versions = tuple[Document, Document]

_FORMATS = {"Word, with tracked changes (*.docx)": "docx", "Web page (*.html)": "html"}
_ROWS_AT_ONCE = 50
"""Qt lays a table out in one go, so a long comparison is shown a stretch at a time."""


class ComparisonDialog(QDialog):
    """`load` runs off the UI thread. `explain` has the model say what a change means."""

    def __init__(
        self,
        parent: QWidget,
        tasks: Tasks,
        load: Callable[[Task], Versions],
        explain: Callable[[Change], bool] | None,
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Compare two versions")
        self.resize(parent.window().size() * 0.92)
        self._tasks, self._explain = tasks, explain
        self._versions: Versions | None = None
        self.comparison: Comparison | None = None
        self._changes: list[Change] = []
        self.current, self._shown = 0, range(0)

        self._title, self.summary = Elided("Comparing…", "heading"), label("", "quiet")
        self.place, self.banners = label("", "quiet"), Banners()
        self.view = QTextBrowser(openLinks=False)
        self.view.setTabChangesFocus(True)
        self.view.setObjectName("prose")
        self.view.setAccessibleName("Changes")
        self.view.setDocument(SealedDocument(self.view))
        self._previous = button("Previous", lambda: self.step(-1), "", "left", "Alt+Up")
        self._next = button("Next", lambda: self.step(1), "", "right", "Alt+Down")
        tip = "Ask the model, in the chat, what this change means."
        self._explaining = button("Explain", self._ask, tip=tip)
        self._swap = button("Swap old and new", self.swap, "link")
        self._export = button("Export…", self._choose_file, "primary")
        QShortcut(QKeySequence("Alt+Up"), self, lambda: self.step(-1))
        QShortcut(QKeySequence("Alt+Down"), self, lambda: self.step(1))
        head = column(self._title, row(self.summary, self._swap, None), gap=2)
        steps = (self._previous, self._next, self.place, None, self._explaining, self._export)
        foot = row(*steps, button("Close", self.reject))
        self.setLayout(
            column(head, self.banners, self.view, foot, gap=12, margins=(24, 20, 24, 18), grow=2)
        )
        self._explaining.setVisible(explain is not None)
        self._start(load)

    def step(self, by: int) -> None:
        if 0 <= self.current + by < len(self._changes):
            self.current += by
            self._show_current()

    def swap(self) -> None:
        if versions := self._versions:
            self._start(lambda _: (versions[1], versions[0]))

    def export(self, out: Path) -> None:
        if (comparison := self.comparison) and self._versions:
            inputs = [document.path for document in self._versions]
            self._tasks.start(
                lambda _: export_comparison(comparison, out, inputs),
                while_alive(self, lambda _: self.banners.say("export", f"Exported as {out.name}")),
                failed=while_alive(self, self._failed),
            )

    def _start(self, load: Callable[[Task], Versions]) -> None:
        def work(task: Task) -> tuple[Versions, Comparison]:
            versions = load(task)
            return versions, compare(*versions)

        self.comparison, self._changes = None, []
        self._enable()
        done, failed = while_alive(self, self._compared), while_alive(self, self._failed)
        self.finished.connect(self._tasks.start(work, done, failed=failed).stop)

    def _compared(self, outcome: tuple[Versions, Comparison]) -> None:
        self._versions, comparison = outcome
        self.comparison, self._changes = comparison, comparison.changes
        self.current, self._shown = 0, range(0)
        self._title.setText(f"From {comparison.old} to {comparison.new}")
        self.summary.setText(comparison.summary.capitalize())
        self.banners.say("doubts", " ".join(comparison.notices), "warning")
        self._show_current()

    def _failed(self, error: EarmarkError | Cancelled) -> None:
        if not self.comparison:
            self._title.setText("The two could not be compared")
        self.banners.say("export", str(error), "error")

    def _show_current(self) -> None:
        if self.comparison and self.current not in self._shown:
            first = self.current - self.current % _ROWS_AT_ONCE
            self._shown, theme = range(first, first + _ROWS_AT_ONCE), colours()
            palette = side_by_side.Palette(
                theme.quiet, theme.line, theme.error, theme.error_tint, theme.accent_hover,
                theme.tint, theme.marker,
            )  # fmt: skip
            self.view.document().setDefaultStyleSheet(side_by_side.style_sheet(palette))
            self.view.setHtml(side_by_side.to_table(self.comparison, self._shown))
        self._mark(f"change-{self.current}")
        self._enable()

    def _mark(self, anchor: str) -> None:
        block, marks = self.view.document().begin(), list[QTextEdit.ExtraSelection]()
        while block.isValid() and not marks:
            if any(
                anchor in each.format.toCharFormat().anchorNames() for each in block.textFormats()
            ):
                mark = QTextEdit.ExtraSelection()
                mark.cursor = QTextCursor(block)
                mark.cursor.movePosition(
                    QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor
                )
                mark.format.setBackground(QColor(colours().accent))
                mark.format.setForeground(QColor(colours().on_accent))
                marks.append(mark)
            block = block.next()
        self.view.setExtraSelections(marks)
        if self.current:
            self.view.scrollToAnchor(anchor)
        else:
            self.view.verticalScrollBar().setValue(0)

    def _enable(self) -> None:
        count = len(self._changes)
        self.place.setText(f"Change {self.current + 1:,} of {count:,}" if count else "")
        self._previous.setEnabled(0 < self.current < count)
        self._next.setEnabled(self.current + 1 < count)
        self._explaining.setEnabled(count > 0)
        self._export.setEnabled(self.comparison is not None)
        self._swap.setVisible(self.comparison is not None)

    def _ask(self) -> None:
        if self._explain and self._explain(self._changes[self.current]):
            self.accept()
        else:
            self.banners.say("busy", "The chat needs a model, and its last reply must have ended.")

    def _choose_file(self) -> None:
        save_dialog(self, "Export the comparison", _FORMATS, "Changes", self.export)
