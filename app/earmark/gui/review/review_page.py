"""The Reviews page: start a review, watch it fill, correct it, and export it."""

from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QFrame, QSplitter, QStackedWidget

from earmark.errors import Cancelled, EarmarkError
from earmark.export.review import export_review
from earmark.gui.review.review_form import ReviewForm
from earmark.gui.review.review_table import FILE, SOURCE, STATUS, ReviewTable, Rows
from earmark.gui.state.review_run import ReviewRun
from earmark.gui.state.workspace import Workspace
from earmark.gui.viewer.viewer import Viewer
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import (
    Elided,
    Meter,
    button,
    column,
    counted,
    describe_progress,
    frame,
    row,
)  # fmt: skip
from earmark.gui.widgets.dialogs import confirm, file_dialog
from earmark.progress import Notice, Progress
from earmark.review.reviews import Review
from earmark.review.rows import Row

_FORMATS = {
    "Excel (*.xlsx)": "xlsx",
    "Word (*.docx)": "docx",
    "CSV (*.csv)": "csv",
    "Markdown (*.md)": "md",
    "JSON (*.json)": "json",
}


class ReviewPage(QFrame):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._reviews = workspace, workspace.reviews
        self.setAccessibleName("Reviews")
        self.run, self.form, self.rows = ReviewRun(workspace), ReviewForm(), Rows()
        self.table, self.viewer, self.banners = ReviewTable(self.rows), Viewer(workspace), Banners()
        self._choice = QComboBox(minimumContentsLength=28)
        self._choice.setAccessibleName("Review")
        self._choice.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._words, self._meter = Elided("", "quiet"), Meter("Review progress")
        self._stop = button("Stop", self.run.stop, "", "stop")
        self._go_on = button("Go on", self._resume, "primary")
        self._export = button("Export", self._choose_destination)
        self._delete = button("", self._offer_deletion, "flat", "trash", "Delete this review")
        self._source_name = Elided("", "strong")
        close = button("", lambda: self._show_pane(False), "flat", "close", "Close the pane")
        head = row(self._source_name, close, grow=0)
        self._pane = frame(column(head, self.viewer, margins=(12, 8, 8, 8), grow=1), "pane")
        self._pane.setMinimumWidth(300)
        self._results, self._body = QSplitter(childrenCollapsible=False), QStackedWidget()
        for parent, parts in (
            (self._results, (self.table, self._pane)),
            (self._body, (self.form, self._results)),
        ):
            for part in parts:
                parent.addWidget(part)
        self._pane.hide()
        bar = row(
            self._choice,
            self._words,
            self._stop,
            self._go_on,
            self._export,
            self._delete,
            gap=10,
            grow=1,
        )
        self.setLayout(
            column(bar, self._meter, self.banners, self._body, margins=(16, 14, 16, 16), grow=3)
        )

        self._choice.activated.connect(self._open)
        self.form.start_wanted.connect(self._start)
        self.rows.edited.connect(self._edit)
        self.table.source_wanted.connect(self._show_source)
        self.run.created.connect(self._created)
        self.run.heard.connect(self._hear)
        self.run.ended.connect(self._ended)

    @property
    def review(self) -> str | None:
        """The one that is shown, or None for the form."""
        return self._choice.currentData() or None

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._list(self.review)  # the command line may have made one

    def export(self, out: Path) -> None:
        if review := self.review:
            self._workspace.tasks.start(
                lambda _: export_review(self._reviews, review, out),
                lambda _: self.banners.say("outcome", f"Exported to {out.name}."),
                failed=self._complain,
            )

    def _list(self, chosen: str | None) -> None:
        self._choice.clear()
        self._choice.addItem("New review", "")
        with self._workspace.tasks.reporting():
            for review in self._reviews.summaries():
                self._choice.addItem(_title(review), review.id)
        self._choice.setCurrentIndex(max(0, self._choice.findData(chosen or "")))
        self._open()

    def _open(self) -> None:
        def loaded(rows: list[Row]) -> None:
            if self.review == review:
                self.rows.show(rows)
                self._show_state()

        review = self.review
        self.rows.show([])
        self._show_pane(False)
        self._body.setCurrentWidget(self._results if review else self.form)
        self._show_state()
        if review:
            self._workspace.tasks.start(
                lambda _: self._reviews.rows(review), loaded, failed=self._complain
            )

    def _show_state(self) -> None:
        rows, busy = self.rows.rows, self.run.busy
        waiting = sum(each.status == "waiting" for each in rows)
        self._stop.setVisible(busy)
        self._meter.setVisible(busy)
        self._go_on.setVisible(waiting > 0 and not busy)
        self._export.setVisible(self.review is not None)
        self._delete.setVisible(self.review not in (None, self.run.review))
        self.form.setEnabled(not busy)
        if not busy:
            state = f"{len(rows) - waiting:,} of {counted(len(rows), 'row')} done"
            self._words.setText(f"{state}. Double-click an answer to edit it." if rows else "")

    def _start(self) -> None:
        self.banners.clear()
        self.run.create(self.form.questions, self.form.paths, each=self.form.each.isChecked())
        self._hear(Progress("Opening the files"))
        self._show_state()

    def _resume(self) -> None:
        if self.review:
            self.banners.clear()
            self.run.go_on(self.review)
            self._show_state()

    def _created(self, review: str) -> None:
        self.form.forget_files()  # the questions stay, for the next folder
        self._list(review)

    def _hear(self, event: Progress | Row | Notice) -> None:
        if isinstance(event, Progress):
            self._words.setText(describe_progress(event))
            self._meter.show_progress(event)
        elif isinstance(event, Notice):
            self.banners.say("notice", event.text, "warning")
        elif self.rows.rows:
            self.rows.update(event)
        elif self.review == self.run.review:  # the rows that are on their way may predate this one
            self._open()

    def _ended(self, error: EarmarkError | None) -> None:
        self._complain(error)
        self._show_state()

    def _complain(self, error: EarmarkError | Cancelled | None) -> None:
        if error:
            self.banners.say("outcome", str(error), "error")

    def _edit(self, cell: int, answer: str) -> None:
        with self._workspace.tasks.reporting():
            self.rows.update(self._reviews.edit(cell, answer))
        self._show_state()

    def _show_source(self, cited: Row) -> None:
        assert self.review
        source = cited.sources[0]
        for attachment in self._reviews.attachments(self.review):
            if attachment.name == source.document and cited.attachment in (None, attachment.id):
                self._source_name.setText(attachment.name)
                self._show_pane(True)
                self.viewer.show_source(attachment, source)

    def _show_pane(self, shown: bool) -> None:
        self._pane.setVisible(shown)
        for hidden in (FILE, STATUS):  # the pane names the file, and a cited row is answered
            self.table.setColumnHidden(hidden, shown)
        self.table.setColumnWidth(SOURCE, 110 if shown else 190)
        if shown:
            self._results.setSizes([self.width() * 3 // 5, self.width() * 2 // 5])

    def _choose_destination(self) -> None:
        dialog = file_dialog(self, "Export the review", QFileDialog.FileMode.AnyFile)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters(list(_FORMATS))
        dialog.setDefaultSuffix("xlsx")
        dialog.selectFile("Review")
        dialog.filterSelected.connect(lambda name: dialog.setDefaultSuffix(_FORMATS[name]))
        dialog.fileSelected.connect(lambda name: self.export(Path(name)))
        dialog.open()

    def _offer_deletion(self) -> None:
        if review := self.review:
            delete = partial(
                self._workspace.worker.submit,
                lambda *_: self._reviews.delete(review),
                lambda _: self._list(None),
                failed=self._complain,
            )
            text = "Its answers and your edits are erased for good. The files are not touched."
            confirm(self, "Delete this review?", text, "Delete", delete)


def _title(review: Review) -> str:
    return f"{datetime.fromtimestamp(review.created):%d %b %H:%M} · {review.title}"
