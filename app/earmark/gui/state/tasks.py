"""The one way to do slow work off the UI thread, and to hear back on it."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from shiboken6 import isValid

from earmark.errors import Cancelled, EarmarkError
from earmark.progress import Progress

T = TypeVar("T")
Heard = Callable[[Any], object]
Failed = Callable[[EarmarkError | Cancelled], object]


def unheard(_: object) -> None:
    """A callback that does nothing."""


def while_alive(owner: QObject, callback: Heard) -> Heard:
    """For a callback into a dialog, which may have been closed by the time the work ends."""
    return lambda value: isValid(owner) and callback(value)


class Task:
    """One piece of work. Its callbacks run on the UI thread, in order; `done` or `failed` last."""

    def __init__(self, tasks: "Tasks", done: Heard, heard: Heard, failed: Failed | None) -> None:
        self._post, self._done, self._heard = tasks.post, done, heard
        self._failed = failed or tasks.complain
        self._stop = threading.Event()

    def stop(self) -> None:
        self._stop.set()

    def stopped(self) -> bool:
        return self._stop.is_set()

    def tell(self, event: object) -> None:
        self._post(self._heard, event)

    def report(self, progress: Progress) -> None:
        if self.stopped():
            raise Cancelled
        self.tell(progress)

    def run(self, work: Callable[["Task"], object]) -> None:
        try:
            self._post(self._done, work(self))
        except (EarmarkError, Cancelled) as error:
            self._post(self._failed, error)
        except Exception as bug:
            sys.excepthook(type(bug), bug, bug.__traceback__)
            self._post(self._failed, EarmarkError(describe_bug(bug)))


class Tasks(QObject):
    trouble = Signal(str)
    """An error that has no place of its own in the window."""
    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._running: dict[threading.Thread, Task] = {}
        self._closed = False
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        work: Callable[[Task], T],
        done: Callable[[T], object] = unheard,
        *,
        heard: Heard = unheard,
        failed: Failed | None = None,
    ) -> Task:
        task = Task(self, done, heard, failed)
        thread = threading.Thread(target=task.run, args=(work,), daemon=True)
        self._running = {t: each for t, each in self._running.items() if t.is_alive()}
        self._running[thread] = task
        thread.start()
        return task

    def post(self, callback: Heard, value: object) -> None:
        """Have the UI thread call `callback(value)`. For any thread."""
        if not self._closed:
            self._posted.emit(lambda: callback(value))

    def complain(self, error: EarmarkError | Cancelled) -> None:
        if isinstance(error, EarmarkError):
            self.trouble.emit(str(error))

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """For quick work on the UI thread that can still fail, as on a full disk."""
        try:
            yield
        except EarmarkError as error:
            self.complain(error)

    def close(self) -> None:
        """Stop every task and wait for it. No callback runs after this."""
        self._closed = True
        for task in self._running.values():
            task.stop()
        for thread in self._running:
            thread.join()

    def _deliver(self, call: Callable[[], object]) -> None:
        if not self._closed:
            call()


def describe_bug(bug: BaseException) -> str:
    return f"Earmark met a fault of its own ({bug!r}). Try again, or restart it."
