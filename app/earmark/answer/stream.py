"""Sorts a reply into thinking and answer as it arrives, and ends it at a stop string."""

from collections.abc import Sequence

from earmark.answer.events import Delta
from earmark.library.template import THINK_CLOSE, THINK_OPEN


class ReplyStream:
    """Stop strings count in the answer alone. What may be the start of one is held back."""

    def __init__(
        self, stops: Sequence[str] = (), *, opens_thinking: bool, keep_indentation: bool = False
    ) -> None:
        self._stops, self._opened, self._keep_indentation = stops, opens_thinking, keep_indentation
        self._raw = ""
        self._tokens: tuple[int, ...] = ()
        self.text = self.thinking = ""
        self.stopped = False

    @property
    def has_thinking(self) -> bool:
        return self._opened or self._raw.lstrip().startswith(THINK_OPEN)

    @property
    def is_thinking(self) -> bool:
        return self.has_thinking and THINK_CLOSE not in self._raw

    def add(self, text: str, tokens: tuple[int, ...] = (), *, final: bool = False) -> Delta | None:
        """Tokens that show nothing yet are handed on with the next that do, or at the end."""
        self._raw += text
        self._tokens += tokens
        thinking, answer = split_thinking(self._raw, opened=self._opened, final=final)
        if self._keep_indentation and (answer or final) and not self.has_thinking:
            answer = self._raw
        fresh = answer[len(self.text) :]
        if found := [fresh.index(stop) for stop in self._stops if stop in fresh]:
            fresh, self.stopped = fresh[: min(found)], True
        elif not final:
            fresh = fresh[: self._settled(fresh)]
        delta = Delta(fresh, thinking[len(self.thinking) :], self._tokens)
        if not (delta.text or delta.thinking or (final and delta.tokens)):
            return None
        self.text, self.thinking, self._tokens = self.text + fresh, thinking, ()
        return delta

    def _settled(self, text: str) -> int:
        """How much of the text no stop string can begin in."""
        starts = range(len(text))
        open_ended = (i for i in starts if any(stop.startswith(text[i:]) for stop in self._stops))
        return next(open_ended, len(text))


def split_thinking(raw: str, *, opened: bool = False, final: bool = True) -> tuple[str, str]:
    """The thinking and the answer. As `raw` grows, each only gains at its end.

    `opened` says that the prompt itself ended in the opening tag. Until `final`, what may be the
    start of a tag is held back.
    """
    body = raw.lstrip()
    if not opened:
        if not body.startswith(THINK_OPEN):
            return "", "" if not final and THINK_OPEN.startswith(body) else body
        body = body.removeprefix(THINK_OPEN)
    thinking, closed, answer = body.partition(THINK_CLOSE)
    if not closed and not final:
        starts = (THINK_CLOSE[:length] for length in range(len(THINK_CLOSE) - 1, 0, -1))
        thinking = thinking.removesuffix(next(filter(thinking.endswith, starts), ""))
    return thinking.strip(), answer.lstrip()
