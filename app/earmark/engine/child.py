"""The generator's process: loads one model and answers its parent until told to close."""

import time
from collections.abc import Iterable, Iterator

from earmark.engine.loading import load
from earmark.engine.messages import Event, Generated, Generation
from earmark.errors import EarmarkError
from earmark.processes import Channel

_GATHER_SECONDS = 0.07


def serve(channel: Channel) -> None:
    try:
        _answer(channel)
    except Exception as error:
        # After any failure the tokens and the cache may disagree, so the process ends here.
        channel.send(_explain(error))


def _answer(channel: Channel) -> None:
    session, tokenizer, loaded = load(channel.receive())
    channel.send(loaded)
    while True:
        match channel.receive():
            case Generation() as job:
                # While a job runs, the parent sends nothing but "stop".
                for event in gathered(session.run(job, stop=channel.has_message)):
                    channel.send(event)
            case list() as pieces:
                channel.send(tokenizer.encode(pieces))
            case "flush":
                session.settle(stop=lambda: False)
                channel.send("flushed")
        session.settle(stop=channel.has_message)


def gathered(events: Iterable[Event]) -> Iterator[Event]:
    """Joins words that come in quick succession: each message takes a core from the model."""
    held, due = Generated("", ()), 0.0
    for event in events:
        if isinstance(event, Generated):
            held = Generated(
                held.text + event.text, held.tokens + event.tokens, held.logprobs + event.logprobs
            )
            if time.monotonic() < due:
                continue
        if held.tokens:
            yield held
            held, due = Generated("", ()), time.monotonic() + _GATHER_SECONDS
        if not isinstance(event, Generated):
            yield event


def _explain(error: Exception) -> EarmarkError:
    if isinstance(error, EarmarkError):
        return error
    text = str(error)
    if isinstance(error, MemoryError) or any(
        sign in text.lower() for sign in ("bad_alloc", "bad allocation", "allocate")
    ):
        return EarmarkError(
            "Memory ran out. Close other programs, or choose a smaller model or context, "
            "and try again."
        )
    return EarmarkError(f"The model failed: {text or type(error).__name__}")
