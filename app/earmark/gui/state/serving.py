"""Shares the window's model with other programs, while the settings say so."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal

from earmark.answer.pipeline import Pipeline
from earmark.errors import EarmarkError
from earmark.gui.state.tasks import Tasks
from earmark.gui.state.worker import Worker
from earmark.settings import Settings

if TYPE_CHECKING:
    from earmark.server.backend import Work
    from earmark.server.service import Service


class Serving(QObject):
    changed = Signal()

    def __init__(self, tasks: Tasks, worker: Worker, model_name: Callable[[], str | None]) -> None:
        super().__init__(tasks)
        self._tasks, self._worker, self._model_name = tasks, worker, model_name
        self._service: Service | None = None
        self._wanted: tuple[int, str | None] | None = None
        self.error = ""
        """Why it is not serving, although the settings say so."""
        self.answering = False

    @property
    def url(self) -> str | None:
        return self._service.url if self._service else None

    def follow(self, settings: Settings) -> None:
        """Start, stop or move the server. After an error, it tries again."""
        wanted = (settings.server_port, settings.server_key) if settings.serve else None
        if wanted == self._wanted and not self.error:
            return
        self.close()
        self._wanted, self.error = wanted, ""
        if wanted:
            # Most windows never serve, and start sooner without these.
            from earmark.server.access import LOOPBACK, Access
            from earmark.server.backend import Backend
            from earmark.server.service import Service

            backend = Backend(lambda work: self._tasks.post(self._lend, work), self._model_name)
            try:
                self._service = Service(Access(LOOPBACK, *wanted), backend)
            except EarmarkError as error:
                self.error = f"The server did not start. {error}"
        self.changed.emit()

    def close(self) -> None:
        service, self._service = self._service, None
        if service:
            service.close()

    def _lend(self, work: "Work") -> None:
        def answer(pipeline: Pipeline, stop: Callable[[], bool]) -> None:
            self._tasks.post(self._show_answering, True)
            work(pipeline, stop)
            self._tasks.post(self._show_answering, False)

        self._worker.lend(answer)

    def _show_answering(self, answering: bool) -> None:
        self.answering = answering
        self.changed.emit()
