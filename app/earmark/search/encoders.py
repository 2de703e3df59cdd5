"""The search models, in a child process: loading them holds the GIL for too long."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from earmark.errors import EarmarkError
from earmark.library.search_models import SPAN_FINDER, SearchModel
from earmark.processes import Channel, Child, Disconnected

_POLL_SECONDS = 0.02
Tick = Callable[[], None]
"""Called while waiting. It may raise `Cancelled`."""


class EncodersFailed(EarmarkError):
    pass


class Encoders:
    """They load in the background from the moment this is made. `minilm.py` explains the calls."""

    def __init__(
        self,
        models: Path,
        embedder: SearchModel | None,
        reranker: SearchModel | None,
        threads: int | None,
    ) -> None:
        self.embedder, self.reranker = embedder, reranker
        self._child = Child(_serve)
        self.close = weakref.finalize(self, self._child.close)
        self._unanswered = 0
        with contextlib.suppress(Disconnected):
            self._child.send((models, embedder, reranker, threads))

    def fingerprint(self, tick: Tick) -> str:
        self._send("fingerprint")
        return str(self._answer(tick))

    def embed(self, texts: Sequence[str], tick: Tick) -> list[bytes]:
        self._send("embed", texts)
        vectors: list[bytes] = self._answer(tick)
        return vectors

    def count(self, texts: Sequence[str], tick: Tick) -> list[int | None]:
        self._send("count", texts)
        counts: list[int | None] = self._answer(tick)
        return counts

    def vectors(self, texts: Sequence[str], tick: Tick) -> list[bytes]:
        self._send("vectors", texts)
        floats: list[bytes] = self._answer(tick)
        return floats

    def compare(
        self, text: str, wanted: Sequence[int], nearest: int, tick: Tick
    ) -> dict[int, float]:
        self._send("compare", text, wanted, nearest)
        cosines: dict[int, float] = self._answer(tick)
        return cosines

    def likeness(self, text: str, others: Sequence[str], tick: Tick) -> float:
        self._send("likeness", text, others)
        return float(self._answer(tick))

    def score(self, question: str, texts: Sequence[str], tick: Tick) -> list[float]:
        self._send("score", question, texts)
        scores: list[float] = self._answer(tick)
        return scores

    def states(self, question: str, texts: Sequence[str], tick: Tick) -> float | None:
        self._send("states", question, texts)
        lead: float | None = self._answer(tick)
        return lead

    def hold(self, rows: Sequence[tuple[int, bytes]]) -> None:
        self._send("hold", rows)

    def forget(self) -> None:
        if self.embedder:
            self._send("forget")

    def _send(self, *call: object) -> None:
        self._unanswered += 1
        with contextlib.suppress(Disconnected):  # the next answer says why
            self._child.send(call)

    def _answer(self, tick: Tick) -> Any:
        """The answer to the last call. Answers to calls that were given up on are skipped."""
        answer = None
        while self._unanswered:
            try:
                answer = self._child.receive(_POLL_SECONDS)
                self._unanswered -= 1
            except TimeoutError:
                tick()
            except Disconnected:
                raise EncodersFailed(self._child.cause_of_death()) from None
        return answer


def _serve(channel: Channel) -> None:
    from earmark.search import minilm  # loads the runtime, which only the child may do

    models, embedder, reranker, threads = channel.receive()
    embedder = embedder and minilm.Embedder(embedder, models, threads)
    reranker = reranker and minilm.Reranker(reranker, models, threads)
    # Only an answer of the type text needs it, so it loads when it is first asked.
    span_finder = functools.cache(lambda: minilm.SpanFinder(SPAN_FINDER, models, threads))
    while True:
        method, *arguments = channel.receive()
        model = span_finder() if method == "states" else reranker if method == "score" else embedder
        channel.send(getattr(model, method)(*arguments))
