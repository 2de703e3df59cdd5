"""Replies in OpenAI's JSON, whole or as server-sent events."""

import json
import secrets
import time
from collections.abc import Sequence

from earmark.chat.recorder import Streamed
from earmark.server.completion import Completed

Json = dict[str, object]
DONE = b"data: [DONE]\n\n"
STILL_WORKING = b": working\n\n"


class Envelope:
    """What all the parts of one reply have in common."""

    def __init__(self, model: str, *, include_usage: bool) -> None:
        name = f"chatcmpl-{secrets.token_hex(12)}"
        self._head: Json = {"id": name, "created": int(time.time()), "model": model}
        self._include_usage = include_usage

    def whole(self, pieces: Sequence[Streamed], end: Completed) -> Json:
        said = Streamed("".join(p.text for p in pieces), "".join(p.thinking for p in pieces))
        message = {"role": "assistant", "content": "", "refusal": None, **_words(said)}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": end.finish}
        body = {"object": "chat.completion", "choices": [choice], "usage": _usage(end)}
        return self._head | body | _notices(end)

    def opening(self) -> bytes:
        return self._delta({"role": "assistant", "content": ""})

    def piece(self, piece: Streamed) -> bytes:
        return self._delta(_words(piece))

    def ending(self, end: Completed) -> bytes:
        usage = self._chunk({"choices": [], "usage": _usage(end)}) if self._include_usage else b""
        return self._delta({}, end) + usage + DONE

    def _delta(self, delta: Json, end: Completed | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": end and end.finish}
        return self._chunk({"choices": [choice], **(_notices(end) if end else {})})

    def _chunk(self, fields: Json) -> bytes:
        usage: Json = {"usage": None} if self._include_usage else {}
        return event(self._head | {"object": "chat.completion.chunk"} | usage | fields)


def encode(value: Json) -> bytes:
    """In ASCII, as some clients end a line at U+2028 and its like."""
    return json.dumps(value).encode()


def event(value: Json) -> bytes:
    return b"data: " + encode(value) + b"\n\n"


def _words(piece: Streamed) -> Json:
    fields = {"reasoning_content": piece.thinking, "content": piece.text}
    return {name: text for name, text in fields.items() if text}


def _usage(end: Completed) -> Json:
    tokens = end.tokens
    return {
        "prompt_tokens": tokens.prompt,
        "completion_tokens": tokens.generated,
        "total_tokens": tokens.prompt + tokens.generated,
        "prompt_tokens_details": {"cached_tokens": tokens.reused + tokens.restored},
    }


def _notices(end: Completed) -> Json:
    return {"notices": end.notices} if end.notices else {}
