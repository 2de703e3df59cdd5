"""Sorts a reply into thinking and answer as it arrives, and ends it at a stop string."""

from collections.abc import Sequence

from earmark.answer.stream import split_thinking
from earmark.chat.recorder import Streamed
from earmark.library.template import THINK_OPEN


class Scribe:
    """Stop strings count in the answer alone. What may be the start of one is held back."""

    def __init__(self, stops: Sequence[str], *, opens_thinking: bool) -> None:
        self._stops, self._opened = stops, opens_thinking
        self._raw = ""
        self._given = self._thought = 0
        self.stopped = False

    def add(self, text: str, *, final: bool = False) -> Streamed | None:
        self._raw += text
        thinking, answer = split_thinking(self._raw, opened=self._opened, final=final)
        if (answer or final) and not (self._opened or self._raw.lstrip().startswith(THINK_OPEN)):
            answer = self._raw  # to a program, the indentation of the first line matters
        fresh = answer[self._given :]
        if found := [fresh.index(stop) for stop in self._stops if stop in fresh]:
            fresh, self.stopped = fresh[: min(found)], True
        elif not final:
            fresh = fresh[: self._settled(fresh)]
        gained = Streamed(fresh, thinking[self._thought :])
        self._given, self._thought = self._given + len(fresh), len(thinking)
        return gained if gained.text or gained.thinking else None

    def _settled(self, text: str) -> int:
        """How much of the text no stop string can begin in."""
        starts = range(len(text))
        open_ended = (i for i in starts if any(stop.startswith(text[i:]) for stop in self._stops))
        return next(open_ended, len(text))
