"""The one thread that owns the controller and the model."""

import queue
import threading
from collections.abc import Callable
from typing import TypeVar

import psutil
from PySide6.QtCore import QObject, Signal

from earmark.answer.events import ContextUse
from earmark.answer.load import LOADING
from earmark.answer.pipeline import Pipeline
from earmark.answer.reply import Coverage
from earmark.chat.controller import Controller
from earmark.engine.messages import Stop
from earmark.errors import Cancelled
from earmark.gui.state.tasks import Failed, Heard, Task, Tasks, unheard
from earmark.settings import Settings

T = TypeVar("T")


class Worker(QObject):
    """Does jobs in the order given. Reading ahead gives way to any of them."""

    drained = Signal()

    def __init__(
        self, tasks: Tasks, controller: Controller, settings: Callable[[], Settings]
    ) -> None:
        super().__init__(tasks)
        self._tasks, self._controller, self._settings = tasks, controller, settings
        self._queue: queue.SimpleQueue[tuple[Task, Callable[[Task], object]] | None]
        self._queue = queue.SimpleQueue()
        self._jobs: tuple[Task, ...] = ()  # replaced whole, as the other thread reads it
        self._ahead: Task | None = None
        self._giving_way: Task | None = None
        self._closing = False
        self._thread = threading.Thread(target=self._serve, name="earmark-worker", daemon=True)
        self._thread.start()

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    @property
    def idle(self) -> bool:
        """It is not even reading ahead."""
        return not self._jobs and self._ahead is None

    def submit(
        self,
        work: Callable[[Controller, Task], T],
        done: Callable[[T], object] = unheard,
        *,
        heard: Heard = unheard,
        failed: Failed | None = None,
        gives_way: bool = False,
    ) -> Task:
        """A job that `gives_way` is stopped as soon as another is submitted."""
        self.stop_reading_ahead()
        if self._giving_way:
            self._giving_way.stop()
        task = Task(self._tasks, done, heard, failed)
        self._giving_way = task if gives_way else None
        self._jobs += (task,)
        self._queue.put((task, lambda _: work(self._controller, task)))
        return task

    def read_ahead(self, chat: str | None, done: Heard, heard: Heard, failed: Failed) -> Task:
        """With no chat, only the model is made ready."""
        self.stop_reading_ahead()
        self._ahead = Task(self._tasks, done, heard, failed)
        self._queue.put((self._ahead, lambda task: self._read_ahead(chat, task)))
        return self._ahead

    def when_idle(
        self,
        work: Callable[[Controller, Task], object],
        done: Heard,
        failed: Failed,
        heard: Heard = unheard,
    ) -> Task:
        """Other reading ahead, which gives way as that of the open chat does."""
        self.stop_reading_ahead()
        self._ahead = Task(self._tasks, done, heard, failed)
        self._queue.put((self._ahead, lambda task: work(self._controller, task)))
        return self._ahead

    def lend(self, work: Callable[[Pipeline, Stop], object]) -> None:
        """Queue a request that the server has received.

        Reading ahead follows only if this cut it short. Otherwise the open chat would push that
        program's prompt out of the live cache after each of its requests.
        """
        cut_short = self._ahead is not None and not self._ahead.stopped()
        self.stop_reading_ahead()
        task = Task(
            self._tasks, lambda _: self.drained.emit() if cut_short else None, unheard, None
        )
        self._queue.put((task, lambda _: work(self._controller.pipeline, lambda: self._closing)))

    def stop_reading_ahead(self) -> None:
        if self._ahead:
            self._ahead.stop()

    def close(self) -> None:
        """Jobs that wait still run, stopped, so that their questions and deletions are stored."""
        self._closing = True
        self.stop_reading_ahead()
        for task in self._jobs:
            task.stop()
        self._queue.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while job := self._queue.get():
            task, work = job
            self._controller.host.settings = self._settings()
            task.run(work)
            self._tasks.post(self._ended, task)
        self._controller.close()
        self._controller.host.unload()
        self._controller.store.close()

    def _ended(self, task: Task) -> None:
        if task is self._ahead:
            self._ahead = None
        if task in self._jobs:
            self._jobs = tuple(job for job in self._jobs if job is not task)
            if not self._jobs:
                self.drained.emit()

    def _read_ahead(self, chat: str | None, task: Task) -> None:
        host = self._controller.host

        # A waiting question needs the model too, so loading goes on unless it is stopped.
        def load_is_unwanted() -> bool:
            stale = self._settings() != host.settings
            return self._closing or stale or any(job.stopped() for job in self._jobs)

        if task.stopped():
            raise Cancelled
        if not (model := host.running):
            task.tell(LOADING)
            model = host.load(load_is_unwanted)
        if chat is None:
            loaded = model.engine.loaded
            task.tell(ContextUse(model.name, loaded.device, loaded.context, 0, 0, Coverage()))
        elif not task.stopped():
            for event in self._controller.read_ahead(chat, stop=task.stopped):
                task.tell(event)
                if isinstance(event, ContextUse) and not may_read_ahead(host.settings):
                    task.stop()  # the window knows what will fit, and nothing is read yet
        if task.stopped():
            raise Cancelled


def may_read_ahead(settings: Settings) -> bool:
    """A computer that has no battery, or cannot tell, counts as being on mains power."""
    if settings.read_ahead_on_battery:
        return True
    try:
        battery = psutil.sensors_battery()
    except (AttributeError, OSError):  # not every system has the call
        return True
    return battery is None or battery.power_plugged is not False
