"""Reads the body of a chat completion. What would change the answer is honoured or refused."""

import json
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from earmark.answer.request import Message, Role
from earmark.server.errors import ApiError, invalid, unsupported

_MOST_STOPS, _LONGEST_STOP = 16, 256
_LARGEST = 2**63 - 1
_ROLES: dict[str, Role] = {
    "system": "system", "developer": "system", "user": "user", "assistant": "assistant",
}  # fmt: skip
_PARTS = {"image_url": "images", "input_audio": "audio", "file": "files in messages"}
_HARMLESS = {
    "metadata", "parallel_tool_calls", "prediction", "prompt_cache_key", "prompt_cache_options",
    "prompt_cache_retention", "safety_identifier", "service_tier", "store", "user",
}  # fmt: skip
_UNSUPPORTED: dict[str, tuple[str, tuple[object, ...]]] = {
    "audio": ("audio", ()),
    "frequency_penalty": ("penalties", (0,)),
    "function_call": ("tools", ("none", "auto")),
    "functions": ("tools", ([],)),
    "logit_bias": ("biased tokens", ({},)),
    "logprobs": ("log probabilities", (False,)),
    "min_p": ("this sampler", (0,)),
    "modalities": ("replies other than text", (["text"],)),
    "n": ("more than one reply to a request", (1,)),
    "presence_penalty": ("penalties", (0,)),
    "repeat_penalty": ("penalties", (1,)),
    "repetition_penalty": ("penalties", (1,)),
    "response_format": ("constrained output", ({"type": "text"},)),
    "tool_calls": ("tools", ([],)),
    "tool_choice": ("tools", ("none", "auto")),
    "tools": ("tools", ([],)),
    "top_logprobs": ("log probabilities", (0,)),
    "verbosity": ("a choice of verbosity", ("medium",)),
    "web_search_options": ("web search", ()),
}
"""What each asks for, and the values with which it asks for nothing."""

_Count = Annotated[int, Meta(ge=1, le=_LARGEST)]


class _Part(Struct):
    type: str
    text: str | None = None


class _Message(Struct):
    role: str
    content: str | list[_Part] | None = None
    name: Any = None
    images: Any = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Body(Struct):
    """The fields that Earmark honours. Clients send null for "not given"."""

    messages: Annotated[list[_Message], Meta(min_length=1)]
    model: str | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    top_k: Annotated[int, Meta(ge=0, le=_LARGEST)] | None = None
    seed: Annotated[int, Meta(ge=-_LARGEST - 1, le=_LARGEST)] | None = None
    max_tokens: _Count | None = None
    max_completion_tokens: _Count | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = (
        None
    )
    stop: str | list[str] | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None


@dataclass(frozen=True)
class ChatRequest:
    """`overrides` are settings, by name. None leaves one as it is."""

    messages: tuple[Message, ...]
    model: str | None
    overrides: dict[str, Any]
    stops: tuple[str, ...]
    stream: bool
    include_usage: bool
    notices: tuple[str, ...]


def parse(raw: bytes) -> ChatRequest:
    try:
        fields = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise ApiError(400, "invalid_json", f"The body is not valid JSON: {error}.") from None
    body = _typed(fields)
    messages = []
    for number, message in enumerate(body.messages):
        _refuse_unsupported(fields["messages"][number], f"messages[{number}].")
        messages.append(_message(message, f"messages[{number}]"))
    _refuse_unsupported(fields)
    known = {*_Body.__struct_fields__, *_UNSUPPORTED, *_HARMLESS}
    for name, value in fields.items():
        if name not in known and value is not None:
            text = f"Earmark does not know the parameter {name}."
            raise ApiError(400, "unknown_parameter", text, name)
    named = any(message.name for message in body.messages)
    return ChatRequest(
        tuple(messages),
        body.model or None,
        _overrides(body),
        _stops(body.stop),
        bool(body.stream),
        bool(body.stream_options and body.stream_options.include_usage),
        ("The model is not told the `name` of a message.",) if named else (),
    )


def _typed(fields: object) -> _Body:
    try:
        return msgspec.convert(fields, _Body)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        if missing := re.fullmatch(r"Object missing required field `(\w+)`", problem):
            path = f"{path.rstrip('`')}.{missing[1]}"
        param = path.strip(".`") or "The body"
        raise ApiError(400, "invalid_value", f"{param} is not valid. {problem}.", param) from None
    except UnicodeError:
        raise invalid("The body", "valid Unicode, with no lone surrogate") from None


def _overrides(body: _Body) -> dict[str, Any]:
    limits, effort = (body.max_tokens, body.max_completion_tokens), body.reasoning_effort
    return {
        "temperature": body.temperature,
        "top_p": body.top_p,
        "top_k": body.top_k,
        "seed": body.seed and body.seed % 2**64,
        "max_tokens": min(filter(None, limits), default=None),
        "thinking": effort and effort not in ("none", "minimal"),
    }


def _message(message: _Message, where: str) -> Message:
    if message.role in ("tool", "function"):
        raise unsupported(f"{where}.role", "tools")
    if message.role not in _ROLES:
        raise invalid(f"{where}.role", f"one of {', '.join(_ROLES)}")
    if message.images:
        raise unsupported(f"{where}.images", "images")
    content, where = message.content, f"{where}.content"
    if isinstance(content, list):
        content = "\n".join(_part(part, f"{where}[{i}]") for i, part in enumerate(content))
    return Message(_ROLES[message.role], _text(content, where))


def _part(part: _Part, where: str) -> str:
    if (kind := _text(part.type, f"{where}.type")) != "text":
        raise unsupported(where, f"{_PARTS.get(kind, 'content other than text')}, as in {kind}")
    return _text(part.text, f"{where}.text")


def _stops(value: str | list[str] | None) -> tuple[str, ...]:
    each = value if isinstance(value, list) else [value]
    stops = tuple(_text(stop, "stop") for stop in each if stop)
    if len(stops) > _MOST_STOPS or any(len(stop) > _LONGEST_STOP for stop in stops):
        raise invalid("stop", f"at most {_MOST_STOPS} strings of up to {_LONGEST_STOP} characters")
    return stops


def _refuse_unsupported(fields: dict[str, Any], within: str = "") -> None:
    for name, value in fields.items():
        if name in _UNSUPPORTED and value is not None:
            what, idle = _UNSUPPORTED[name]
            if value not in idle:
                raise unsupported(within + name, what)


def _text(value: str | None, where: str) -> str:
    if value is None:
        raise invalid(where, "a string")
    try:
        value.encode()
    except UnicodeError:
        raise invalid(where, "valid Unicode, with no lone surrogate") from None
    return value
