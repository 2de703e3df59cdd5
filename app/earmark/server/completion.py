"""Answers one request, on the thread that owns the model. Nothing of it is stored as a chat."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from earmark.answer.prompt import Prompter
from earmark.answer.reply import Tokens
from earmark.chat.recorder import Streamed
from earmark.engine.messages import Finish, Finished, Generated, Generation, Prefill, Sampling, Stop
from earmark.errors import Cancelled
from earmark.host.model import ModelHost
from earmark.library import catalog
from earmark.server.briefing import Briefed, Briefing
from earmark.server.errors import ApiError
from earmark.server.prompt import encode_within, shared_length
from earmark.server.request import Request
from earmark.server.scribe import Scribe


@dataclass(frozen=True)
class Accepted:
    """The prompt fits, and this model has begun on it."""

    model: str


@dataclass(frozen=True)
class Completed:
    finish: Finish
    tokens: Tokens
    notices: tuple[str, ...]


def complete(
    host: ModelHost, request: Request, briefing: Briefing | None, stop: Stop
) -> Iterator[Accepted | Streamed | Completed]:
    """Raises `ApiError`, `EarmarkError` or, if it is stopped before it has begun, `Cancelled`."""
    if stop():
        raise Cancelled
    model, s = host.load(stop), host.settings.overridden(**request.overrides)
    _check_name(host, request.model, model.name)
    prompter = Prompter(model, thinking=s.thinking)
    briefed = Briefed(request.messages)
    if briefing:
        briefed = briefing.brief(prompter, request.messages, stop)
    tokens = encode_within(prompter, briefed.messages, prompter.context - 1)
    room = prompter.context - len(tokens)
    longest = min(s.max_tokens, room)
    sampling = Sampling(s.temperature, s.top_p, s.top_k, s.seed, longest, briefed.not_first)
    shared = shared_length(prompter, briefed.messages, tokens)
    job = Generation(tokens, shared, sampling, turn_glue=prompter.turn_glue)
    yield Accepted(model.name)

    scribe = Scribe(request.stops, opens_thinking=prompter.opens_thinking)
    reading, finished, generated = Prefill(0, 0, 0, 0), Finished("cancelled"), 0
    with contextlib.closing(model.engine.run(job, lambda: scribe.stopped or stop())) as events:
        for event in events:
            if isinstance(event, Prefill):
                reading = event
            elif isinstance(event, Finished):
                finished = event
            elif isinstance(event, Generated) and not scribe.stopped:
                generated += len(event.tokens)
                if gained := scribe.add(event.text):
                    yield gained
    if not scribe.stopped and (rest := scribe.add("", final=True)):
        yield rest
    finish = "stop" if scribe.stopped else finished.reason
    notices = [*request.notices, *host.take_news()[1], *briefed.notices, *finished.notices]
    if finish == "length" and room < s.max_tokens:
        notices.append("The reply filled the model's context, and ends there.")
    read = reading.reused, reading.restored, reading.computed
    yield Completed(finish, Tokens(sum(read), *read, generated), tuple(notices))


def _check_name(host: ModelHost, wanted: str | None, served: str) -> None:
    """Many programs insist on one of OpenAI's names. Only another of Earmark's is a mistake."""
    if not wanted or wanted == served:
        return
    if catalog.find(wanted) or any(model.name == wanted for model in host.library.installed()):
        raise not_served(wanted, served)


def not_served(wanted: str, served: str | None) -> ApiError:
    message = f"The model {wanted} is not served here. This server runs {served or 'no model'}."
    return ApiError(404, "model_not_found", message, "model")
