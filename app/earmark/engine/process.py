"""An engine in a child process: the runtime holds the GIL for seconds, and drivers crash."""

import contextlib
import sys
from collections.abc import Generator, Sequence
from typing import Any

from earmark.engine import trials
from earmark.engine.messages import Event, Finished, Generation, Launch, Loaded, Piece, Stop
from earmark.errors import Cancelled, EarmarkError
from earmark.processes import Channel, Child, Disconnected

_POLL_SECONDS = 0.05
HANG_SECONDS = 60
"""How long a device may be silent. The CPU has no limit: it may be slow, but has no driver."""
_SECONDS_A_TOKEN = 0.05  # on top, where a prompt is read in one call
_SECONDS_A_RESTORED_TOKEN = 0.004  # on top, since a restore reports no progress


class EngineProcess:
    """An `Engine`. After an `EarmarkError` it is no longer `alive`, and a new one is needed."""

    def __init__(self, launch: Launch, stop: Stop) -> None:
        self._child = Child(_serve)
        self._busy, self._target = False, launch.target
        self._silence, self._patience = 0.0, float(trials.PROBE_SECONDS)
        self._send(launch)
        try:
            while (loaded := self._receive(_POLL_SECONDS)) is None:
                if stop():
                    raise Cancelled
        except BaseException:
            self._child.close()
            raise
        self.loaded: Loaded = loaded

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def alive(self) -> bool:
        return self._child.running

    def encode(self, pieces: Sequence[Piece]) -> list[int]:
        tokens: list[int] = self._call(list(pieces))
        return tokens

    def run(self, job: Generation, stop: Stop) -> Generator[Event, None, None]:
        self._send(job)
        self._patience = HANG_SECONDS
        if self._target and self._target.ability.mode == "fresh":
            self._patience += len(job.tokens) * _SECONDS_A_TOKEN
        elif self._target and self._target.ability.layout:
            self._patience += len(job.tokens) * _SECONDS_A_RESTORED_TOKEN
        self._busy, stopping = True, False
        try:
            while self._busy:
                if not stopping and stop():
                    self._send("stop")
                    stopping = True
                if event := self._receive(_POLL_SECONDS):
                    self._busy = not isinstance(event, Finished)
                    yield event
        finally:
            self._abandon_job()

    def flush(self) -> None:
        self._call("flush")

    def close(self) -> None:
        try:
            with contextlib.suppress(EarmarkError):
                self._abandon_job()
                if self.alive and (not self._target or self._target.ability.layout):
                    self.flush()
        finally:
            self._child.close()

    def _abandon_job(self) -> None:
        # As the interpreter ends, the thread that would bring the answer has already stopped.
        if self._busy and self.alive and not sys.is_finalizing():
            self._send("stop")
            while not isinstance(self._receive(_POLL_SECONDS), Finished):
                pass
        self._busy = False

    def _call(self, request: object) -> Any:
        self._send(request)
        try:
            # In short waits, as a device can also hang while it hands over blocks between jobs.
            while (answer := self._receive(_POLL_SECONDS)) is None:
                pass
        except KeyboardInterrupt:
            self._child.close()  # the answer would be taken for that of the next request
            raise
        return answer

    def _send(self, message: object) -> None:
        # If the child has gone, the next receive says why.
        with contextlib.suppress(Disconnected):
            self._child.send(message)

    def _receive(self, timeout: float) -> Any:
        try:
            message = self._child.receive(timeout)
        except TimeoutError:
            self._silence += timeout  # not by the clock, which runs on while a laptop sleeps
            if self._target and self._silence > self._patience:
                self._child.close()
                raise EarmarkError(f"It gave no answer in {self._patience:.0f} seconds.") from None
            return None
        except Disconnected:
            advice = "" if self._target else " Your chat is safe; ask again to start it afresh."
            cause = self._child.cause_of_death()
            raise EarmarkError(f"The model stopped ({cause}).{advice}") from None
        self._silence = 0
        if isinstance(message, EarmarkError):
            self._child.close()
            raise message
        return message


def _serve(channel: Channel) -> None:
    from earmark.engine.child import serve  # loads the runtime, which only the child may do

    serve(channel)
