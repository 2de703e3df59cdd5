"""A reply while it is being written: what the reader sees, and what is stored, kept in step."""

import time
from dataclasses import dataclass

from earmark.answer.reply import Tokens
from earmark.answer.stream import split_thinking
from earmark.engine.messages import Generated, Prefill
from earmark.storage.store import Store

_COMMIT_SECONDS = 0.5


@dataclass(frozen=True)
class Streamed:
    """What the reply and its thinking have just gained."""

    text: str
    thinking: str = ""


class ReplyWriter:
    def __init__(self, store: Store, turn: int) -> None:
        self._store, self._turn = store, turn
        self.opens_thinking = False
        self.reading = Prefill(0, 0, 0, 0)
        self.text = self.thinking = self._raw = ""
        self.first_token_at: float | None = None
        self._tokens: list[int] = []
        self._committed_at = 0.0

    @property
    def counts(self) -> Tokens:
        read = (self.reading.reused, self.reading.restored, self.reading.computed)
        return Tokens(sum(read), *read, len(self._tokens))

    def add(self, words: Generated) -> Streamed | None:
        now = time.perf_counter()
        self.first_token_at = self.first_token_at or now
        self._raw += words.text
        self._tokens += words.tokens
        gained = self._split(final=False)
        if now - self._committed_at >= _COMMIT_SECONDS:
            self._committed_at = now
            self._commit()
        return gained

    def end(self) -> Streamed | None:
        gained = self._split(final=True)
        self._commit()
        return gained

    def _split(self, *, final: bool) -> Streamed | None:
        thinking, text = split_thinking(self._raw, opened=self.opens_thinking, final=final)
        gained = Streamed(text[len(self.text) :], thinking[len(self.thinking) :])
        self.text, self.thinking = text, thinking
        return gained if gained.text or gained.thinking else None

    def _commit(self) -> None:
        self._store.grow_reply(self._turn, self.text, self.thinking, self._tokens)
