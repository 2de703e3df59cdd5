"""Runs a review on the worker a row at a time, so that a chat's question never waits for it all."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from earmark.documents.batch import read_paths
from earmark.documents.document import Batch
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.state.tasks import Task
from earmark.gui.state.workspace import Workspace
from earmark.review.rows import Row


class ReviewRun(QObject):
    heard = Signal(object)
    """A `Progress`, a finished `Row` or a `Notice`."""
    created = Signal(str)
    ended = Signal(object)
    """With the `EarmarkError` that ended it, or None."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._task: Task | None = None
        self.review: str | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None

    def create(self, questions: Sequence[str], paths: Sequence[Path], *, each: bool) -> None:
        def store(batch: Batch) -> None:
            if self._stopped():
                self._end()
                return
            create = partial(self._workspace.reviews.create, questions, batch, each=each)
            self._task = self._workspace.worker.submit(lambda *_: create(), begin, failed=self._end)

        def begin(review: str) -> None:
            self.created.emit(review)
            if self._stopped():
                self._end()
            else:
                self.go_on(review)

        self._task = self._workspace.tasks.start(
            lambda task: read_paths(paths, report=task.report),
            store,
            heard=self.heard.emit,
            failed=self._end,
        )

    def go_on(self, review: str) -> None:
        self.review = review
        self._next_row(self._workspace.reviews.run(review, stop=self._stopped))

    def stop(self) -> None:
        if self._task:
            self._task.stop()

    def _next_row(self, events: Iterator[object]) -> None:
        def work(_: object, task: Task) -> bool:
            self._task = task  # this thread may get here before `submit` has returned
            for event in events:
                task.tell(event)
                if isinstance(event, Row):
                    return True
            return False

        def done(more: bool) -> None:
            if more and not self._stopped():
                self._next_row(events)
            else:
                self._end()

        worker = self._workspace.worker
        self._task = worker.submit(work, done, heard=self.heard.emit, failed=self._end)

    def _stopped(self) -> bool:
        return self._task is not None and self._task.stopped()

    def _end(self, error: EarmarkError | Cancelled | None = None) -> None:
        self._task = self.review = None
        self.ended.emit(error if isinstance(error, EarmarkError) else None)
