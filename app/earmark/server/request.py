"""Reads the body of a chat completion. What would change the answer is honoured or refused."""

import json
from dataclasses import dataclass
from typing import Any

from earmark.server.errors import ApiError, invalid, unsupported

_MOST_STOPS, _LONGEST_STOP = 16, 256
_LARGEST = 2**63 - 1
_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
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


@dataclass(frozen=True)
class Message:
    role: str
    text: str


@dataclass(frozen=True)
class Request:
    """`overrides` are settings, by name. None leaves one as it is."""

    messages: tuple[Message, ...]
    model: str | None
    overrides: dict[str, Any]
    stops: tuple[str, ...]
    stream: bool
    include_usage: bool
    notices: tuple[str, ...]


def parse(body: bytes) -> Request:
    try:
        fields = _object(json.loads(body), "The body")
    except (ValueError, RecursionError) as error:
        raise ApiError(400, "invalid_json", f"The body is not valid JSON: {error}.") from None
    messages = fields.pop("messages", None)
    if not isinstance(messages, list) or not messages:
        raise invalid("messages", "a list of at least one message")
    options = _object(fields.pop("stream_options", {}), "stream_options")
    named = any(isinstance(message, dict) and message.get("name") for message in messages)
    request = Request(
        tuple(_message(message, f"messages[{i}]") for i, message in enumerate(messages)),
        _text(fields.pop("model", ""), "model") or None,
        _overrides(fields),
        _stops(fields.pop("stop", [])),
        _switch(fields.pop("stream", False), "stream"),
        _switch(options.get("include_usage", False), "stream_options.include_usage"),
        ("The model is not told the `name` of a message.",) if named else (),
    )
    for name, value in fields.items():
        _check_unused(name, value)
        if name not in _UNSUPPORTED and name not in _HARMLESS:
            message = f"Earmark does not know the parameter {name}."
            raise ApiError(400, "unknown_parameter", message, name)
    return request


def _overrides(fields: dict[str, Any]) -> dict[str, Any]:
    def number(name: str, kind: type, least: int, most: int = _LARGEST) -> Any:
        value = fields.pop(name, None)
        if value is None or (type(value) in (int, kind) and least <= value <= most):
            return value
        span = f"from {least} " + ("up" if most == _LARGEST else f"to {most}")
        raise invalid(name, f"a whole number {span}" if kind is int else f"a number {span}")

    effort, seed = fields.pop("reasoning_effort", None), number("seed", int, -_LARGEST - 1)
    if effort is not None and effort not in _EFFORTS:
        raise invalid("reasoning_effort", f"one of {', '.join(_EFFORTS)}")
    limits = number("max_tokens", int, 1), number("max_completion_tokens", int, 1)
    return {
        "temperature": number("temperature", float, 0, 2),
        "top_p": number("top_p", float, 0, 1),
        "top_k": number("top_k", int, 0),
        "seed": seed and seed % 2**64,
        "max_tokens": min(filter(None, limits), default=None),
        "thinking": effort and effort not in ("none", "minimal"),
    }


def _message(value: object, where: str) -> Message:
    fields = _object(value, where)
    role, content = fields.get("role"), fields.get("content")
    if role in ("tool", "function"):
        raise unsupported(f"{where}.role", "tools")
    if not isinstance(role, str) or role not in _ROLES:
        raise invalid(f"{where}.role", f"one of {', '.join(_ROLES)}")
    for name, each in fields.items():
        _check_unused(name, each, f"{where}.")
    if fields.get("images"):
        raise unsupported(f"{where}.images", "images")
    where += ".content"
    if isinstance(content, list):
        content = "\n".join(_part(part, f"{where}[{i}]") for i, part in enumerate(content))
    return Message(_ROLES[role], _text(content, where))


def _part(value: object, where: str) -> str:
    fields = _object(value, where)
    kind = _text(fields.get("type"), f"{where}.type")
    if kind != "text":
        raise unsupported(where, f"{_PARTS.get(kind, 'content other than text')}, as in {kind}")
    return _text(fields.get("text"), f"{where}.text")


def _stops(value: object) -> tuple[str, ...]:
    each = value if isinstance(value, list) else [value]
    stops = tuple(filter(None, (_text(stop, "stop") for stop in each)))
    if len(stops) > _MOST_STOPS or any(len(stop) > _LONGEST_STOP for stop in stops):
        raise invalid("stop", f"at most {_MOST_STOPS} strings of up to {_LONGEST_STOP} characters")
    return stops


def _check_unused(name: str, value: object, within: str = "") -> None:
    if name in _UNSUPPORTED:
        what, idle = _UNSUPPORTED[name]
        if value not in idle:
            raise unsupported(within + name, what)


def _object(value: object, where: str) -> dict[str, Any]:
    """Its fields, without those that are null: clients send null for "not given"."""
    if not isinstance(value, dict):
        raise invalid(where, "a JSON object")
    return {name: each for name, each in value.items() if each is not None}


def _text(value: object, where: str) -> str:
    if not isinstance(value, str):
        raise invalid(where, "a string")
    try:
        value.encode()
    except UnicodeError:
        raise invalid(where, "valid Unicode, with no lone surrogate") from None
    return value


def _switch(value: object, where: str) -> bool:
    if not isinstance(value, bool):
        raise invalid(where, "true or false")
    return value
