"""The load stage: has the model running, with a cache that has room for the documents."""

import time
from collections.abc import Generator

from earmark.answer.plan import Planner
from earmark.answer.prompt import Prompter
from earmark.answer.request import Request
from earmark.engine.messages import Engine, Stop
from earmark.host.model import ModelHost
from earmark.progress import Notice, Progress

LOADING = Progress("Loading the model")


class Loader:
    def __init__(self, host: ModelHost, planner: Planner) -> None:
        self._host, self._planner = host, planner
        self._prompter: Prompter | None = None
        self._announced: Engine | None = None

    def load(
        self, request: Request, stop: Stop
    ) -> Generator[Progress | Notice, None, tuple[Prompter, float]]:
        """Gives the running model's prompter, and the seconds that were spent loading it."""
        host = self._host
        prompter, seconds = yield from self._start(request, stop)
        # A client that brings no documents takes the model as it is. Otherwise its requests and
        # the window's chat could each make the model reload for the other.
        if request.documents or request.overflow == "drop_oldest":
            host.needs_room = self._planner.gains_room(prompter, request, host.contexts)
            prompter, more_seconds = yield from self._start(request, stop)
            seconds += more_seconds
        if prompter.model.engine is not self._announced:
            self._announced = prompter.model.engine
            yield from map(Notice, prompter.model.notices)
        return prompter, seconds

    def _start(
        self, request: Request, stop: Stop
    ) -> Generator[Progress, None, tuple[Prompter, float]]:
        seconds, thinking = 0.0, request.settings.thinking
        if not (model := self._host.running):
            yield LOADING
            began = time.perf_counter()
            model = self._host.load(stop)
            seconds = time.perf_counter() - began
        prompter = self._prompter
        if not prompter or prompter.model is not model or prompter.thinking != thinking:
            self._prompter = prompter = Prompter(model, thinking=thinking)
        return prompter, seconds
