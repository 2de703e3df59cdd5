"""The Reviews page: start a review, watch its grid fill, sign it off, and export it."""

from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices, QDragEnterEvent, QDropEvent, QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QFrame, QMenu, QStackedWidget

from earmark.documents.document import Batch
from earmark.gui.review.grid_panel import GridPanel
from earmark.gui.review.naming import named
from earmark.gui.review.open_review import OpenReview
from earmark.gui.review.review_commands import ReviewCommands
from earmark.gui.review.review_form import ReviewForm
from earmark.gui.state.review_run import ReviewRun
from earmark.gui.state.workspace import Workspace
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import (
    Elided,
    Meter,
    button,
    column,
    counted,
    describe_progress,
    row,
    set_tip,
)
from earmark.gui.widgets.dropping import take_files
from earmark.gui.widgets.wording import first_few
from earmark.progress import Progress, format_seconds
from earmark.review.question_sets import QuestionSets
from earmark.review.reviews import Review

_NO_MODEL = "This review starts as soon as there is a model"


class ReviewPage(QFrame):
    headway = Signal(str)
    """A few words on the running review, for use outside this page. Empty when none runs."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._reviews = workspace, workspace.reviews
        self.setAccessibleName("Reviews")
        self.setAcceptDrops(True)
        self.run, self.shown, self.banners = ReviewRun(workspace), OpenReview(workspace), Banners()
        self.commands = ReviewCommands(self, self.shown, self.run)
        self.form = ReviewForm(QuestionSets(workspace.store))
        self.panel = GridPanel(self.shown, self.commands)
        self.menu = QMenu("&Review", self)
        self._tally, self._waiting = "", 0
        self._fill_menu()
        self._lay_out()
        self._connect()

    @property
    def review(self) -> str | None:
        """The one that is shown, or None for the form."""
        return self.shown.id

    def show_review(self, chosen: str | None) -> None:
        """None stands for the form. The list of reviews is brought up to date too."""
        self._choice.clear()
        self._choice.addItem("New review", "")
        with self._workspace.tasks.reporting():
            self.form.questions.list_sets()
            for review in self._reviews.summaries():
                self._choice.addItem(_title(review), review.id)
        self._choice.setCurrentIndex(max(0, self._choice.findData(chosen or "")))
        self._choose()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not event.spontaneous():  # the command line may have made a review or a set
            is_begun = self.form.paths or self.form.matter
            self.show_review(self.review or (None if is_begun else self.run.review))

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._show_state()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        take_files(event)

    def dropEvent(self, event: QDropEvent) -> None:
        paths = list(map(str, take_files(event)))
        (self.commands if self.review else self.form).add_files(paths)

    def _lay_out(self) -> None:
        self._choice = named(QComboBox(minimumContentsLength=22), "Review")
        self._choice.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._words, self._meter = Elided("", "quiet"), Meter("Review progress")
        self._stop = button("Stop", self.run.stop, "", "stop")
        self._go_on = button("Go on", self._resume, "primary")
        self._new = button("New review", partial(self.show_review, None), "flat", "plus")
        self._export = button("Export", self.commands.choose_destination)
        self._more = button("", None, "flat", "more", "More for this review")
        self._more.setMenu(self.menu)
        self._body = QStackedWidget()
        self._body.addWidget(self.form)
        self._body.addWidget(self.panel)
        buttons = (self._stop, self._go_on, self._new, self._export, self._more)
        bar = row(self._choice, self._words, *buttons, gap=10, grow=1)
        parts = (bar, self._meter, self.banners, self._body)
        self.setLayout(column(*parts, margins=(16, 14, 16, 16), grow=3))

    def _fill_menu(self) -> None:
        commands, menu, modes = self.commands, self.menu, QFileDialog.FileMode
        menu.addMenu(self.panel.cell_menu)
        menu.addSeparator()
        menu.addAction("Add &files…", partial(commands.choose_files, modes.ExistingFiles))
        menu.addAction("Add a f&older of files…", partial(commands.choose_files, modes.Directory))
        menu.addAction("&Add a column…", commands.add_column)
        menu.addAction("Add a set of &questions…", commands.add_set)
        menu.addAction("&Save the columns as a set…", commands.save_set)
        menu.addSeparator()
        menu.addAction("Si&gn as…", commands.sign_as)
        menu.addAction("&Rename the review…", commands.rename)
        menu.addAction("E&xport the review…", commands.choose_destination)
        self._delete = menu.addAction("&Delete the review…", commands.offer_deletion)
        self._show_menu()

    def _connect(self) -> None:
        run, shown, say = self.run, self.shown, self.banners.say
        self._choice.activated.connect(self._choose)
        self.form.start_wanted.connect(self._start)
        self.commands.list_changed.connect(lambda: self.show_review(self.review))
        self.commands.exported.connect(self._exported)
        run.changed.connect(self._show_state)
        run.answered.connect(lambda answered: shown.refresh([answered.id]))
        run.noticed.connect(lambda text: say("notice", text, "warning"))
        run.failed.connect(lambda text: say("outcome", text, "error"))
        shown.told.connect(lambda text, tone: say("outcome", text, tone))
        shown.loaded.connect(self._loaded)
        shown.model.contents_changed.connect(self._count)

    def _choose(self) -> None:
        if (review := self._choice.currentData() or None) != self.review:
            self.banners.clear()
            self.panel.start_afresh()
        self.shown.open(review)
        self._body.setCurrentWidget(self.panel if review else self.form)
        self._count()

    def _loaded(self) -> None:
        names = first_few(file.name for file in self.shown.changed_files)
        text = names and f"Changed since they were read, so their cells are stale: {names}."
        steps = {"Read again": self.commands.read_changed_files}
        self.banners.say("stale", text, "warning", steps, closable=False)
        self._count()

    def _count(self) -> None:
        counts = self.shown.model.counts
        cells, self._waiting = counts["all"], counts["waiting"]
        parts = [f"{cells - self._waiting:,} of {counted(cells, 'cell')} done"]
        parts.append(f"{counts['checked']:,} checked")
        if counts["flagged"]:
            parts.append(f"{counts['flagged']:,} to look at")
        self._tally = " · ".join(parts) if cells else ""
        self._show_state()

    def _show_state(self) -> None:
        run, review = self.run, self.review
        progress = run.reading or run.progress
        is_due = review is not None and review in (run.review, *run.queue)
        words = self._tally
        if progress and (run.reading or review == run.review):
            words = _describe(progress)
        elif is_due and review != run.review:
            words = "Waiting for another review to finish" if run.review else _NO_MODEL
        elif progress and not review:
            words = f"A review is running: {_describe(progress)}"
        self._words.setText(" ".join(words.split()))
        set_tip(self._words, words)
        self._stop.setVisible(run.busy or is_due)
        self._meter.setVisible(run.busy)
        self._meter.show_progress(progress or Progress(""))
        self._go_on.setVisible(self._waiting > 0 and not is_due)
        for control in (self._new, self._export, self._more):
            control.setVisible(review is not None)
        self.form.setEnabled(run.reading is None)
        self._show_menu()
        left = run.progress and run.progress.seconds_left
        self.headway.emit(f"{format_seconds(left)} left" if left else "running" * run.busy)

    def _show_menu(self) -> None:
        for action in self.menu.actions():
            action.setEnabled(self.review is not None and self.isVisible())
        self._delete.setEnabled(self._delete.isEnabled() and self.review != self.run.review)

    def _start(self) -> None:
        def created(review: str, _: Batch) -> None:
            self.form.forget_files()  # the questions stay, for the next folder
            self.show_review(review)

        form, each = self.form, self.form.each.isChecked()
        columns, title = form.questions.columns, form.title.text()
        self.banners.clear()
        create = partial(self._reviews.create, columns, each=each, title=title)
        matter = form.matter.id if form.matter else None
        self.run.read(form.paths, partial(create, matter=matter, files=form.files), created)

    def _resume(self) -> None:
        self.banners.dismiss()
        self.commands.go_on()

    def _exported(self, out: Path) -> None:
        steps = {"Open": lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(out)))}
        self.banners.say("outcome", f"Exported to {out.name}.", "info", steps)


def _describe(progress: Progress) -> str:
    """The time comes first, as a long file name may leave no room for what follows it."""
    if not progress.seconds_left or progress.unit != "steps":
        return describe_progress(progress)
    done = f"{progress.done:,} of {progress.total:,}"
    return f"{format_seconds(progress.seconds_left)} left · {done} · {progress.label}"


def _title(review: Review) -> str:
    return f"{review.title} · {datetime.fromtimestamp(review.created):%d %b %H:%M}"
