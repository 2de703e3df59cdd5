"""Runs reviews on the worker a cell at a time. A cell gives way to a chat, and is asked again."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from earmark.documents.batch import read_paths
from earmark.documents.document import Batch
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.state.tasks import Task
from earmark.gui.state.workspace import Workspace
from earmark.progress import Notice, Progress
from earmark.review.rows import Row
from earmark.storage.attach import stored_scans

_UNFINISHED = "reviews_running"


class ReviewRun(QObject):
    """One review runs at a time, once there is a model. Those that wait go on after a restart."""

    changed = Signal()
    answered = Signal(object)
    """With the finished `Row`."""
    noticed = Signal(str)
    failed = Signal(str)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._task: Task | None = None
        self._stopping = False
        self._readings: dict[object, Task] = {}
        self.review: str | None = None
        self.queue: list[str] = []
        self.progress: Progress | None = None
        self.reading: Progress | None = None
        """How far the files that are being added have been read."""
        workspace.models_changed.connect(self._notice_model)

    @property
    def busy(self) -> bool:
        return bool(self.review or self._readings)

    def resume(self) -> None:
        """Go on with what was running when the window last closed, or crashed."""
        if unfinished := str(self._workspace.remembered.value(_UNFINISHED, "")).split():
            with self._workspace.tasks.reporting():
                stored = {review.id for review in self._workspace.reviews.summaries()}
                self.queue = [review for review in unfinished if review in stored]
            self._begin_next()

    def read(
        self,
        paths: Sequence[Path],
        store: Callable[[Batch], str],
        stored: Callable[[str, Batch], object],
    ) -> None:
        """Read files, have the worker `store` them in a review that it names, and run that."""
        key, workspace = object(), self._workspace

        def move(progress: Progress) -> None:
            self.reading = progress
            self.changed.emit()

        def hand_over(batch: Batch) -> None:
            if self._readings[key].stopped():
                end(Cancelled())
                return
            self._readings[key] = workspace.worker.submit(
                lambda *_: store(batch), lambda review: begin(review, batch), failed=end
            )
            move(Progress("Adding the documents"))

        def begin(review: str, batch: Batch) -> None:
            stored(review, batch)
            if not self._readings[key].stopped():
                self.go_on(review)
            end(None)

        def end(error: EarmarkError | Cancelled | None) -> None:
            del self._readings[key]
            self.reading = self.reading if self._readings else None
            self._complain(error)
            self.changed.emit()

        recall = stored_scans(workspace.task_store)
        self._readings[key] = workspace.tasks.start(
            lambda task: read_paths(paths, report=task.report, recall=recall),
            hand_over,
            heard=move,
            failed=end,
        )
        move(Progress("Opening the files"))

    def go_on(self, review: str) -> None:
        """The running review is queued too, as it may just have found that nothing is left."""
        if review not in self.queue:
            self.queue.append(review)
        if self.review:
            self._remember()
        else:
            self._begin_next()

    def forget(self, review: str) -> None:
        self.queue = [each for each in self.queue if each != review]
        self._remember()

    def stop(self) -> None:
        self.queue, self._stopping = [], True
        for task in filter(None, (self._task, *self._readings.values())):
            task.stop()
        self._remember()

    def _notice_model(self) -> None:
        if self.queue and not self.review:
            self._begin_next()

    def _begin_next(self) -> None:
        self._task, self.progress, self._stopping = None, None, False
        self.review = self.queue.pop(0) if self.queue and self._workspace.model_name() else None
        if self.review:
            self._next_cell(self._workspace.reviews.run(self.review, stop=self._stopped))
        self._remember()

    def _next_cell(self, events: Iterator[object]) -> None:
        def work(_: object, task: Task) -> bool:
            self._task = task  # this thread may get here before `submit` has returned
            for event in events:
                task.tell(event)
                if isinstance(event, Row):
                    return True
            return False

        def done(more: bool) -> None:
            if more and not self._stopping:
                self._next_cell(events)
                return
            if self.review and self._stopped() and not self._stopping:  # it gave way
                self.queue = list(dict.fromkeys([self.review, *self.queue]))
            self._begin_next()

        def failed(error: EarmarkError | Cancelled) -> None:
            self.queue = [each for each in self.queue if each != self.review]
            self._complain(error)
            self._begin_next()

        worker = self._workspace.worker
        self._task = worker.submit(work, done, heard=self._hear, failed=failed, gives_way=True)

    def _hear(self, event: Progress | Row | Notice) -> None:
        if isinstance(event, Progress):
            self.progress = event
            self.changed.emit()
        elif isinstance(event, Notice):
            self.noticed.emit(event.text)
        else:
            self.answered.emit(event)

    def _stopped(self) -> bool:
        return self._task is not None and self._task.stopped()

    def _remember(self) -> None:
        running = [self.review] if self.review and not self._stopping else []
        self._workspace.remembered.setValue(_UNFINISHED, " ".join([*running, *self.queue]))
        self.changed.emit()

    def _complain(self, error: EarmarkError | Cancelled | None) -> None:
        if isinstance(error, EarmarkError):
            self.failed.emit(str(error))
