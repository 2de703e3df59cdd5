"""Replies in OpenAI's JSON, whole or as server-sent events."""

import dataclasses
import json
import secrets
import time

from earmark.answer.events import Delta
from earmark.answer.reply import Reply

Json = dict[str, object]
DONE = b"data: [DONE]\n\n"
STILL_WORKING = b": working\n\n"


class Envelope:
    """What all the parts of one reply have in common. One that `cites` has documents behind it."""

    def __init__(self, model: str, *, include_usage: bool, cites: bool) -> None:
        name = f"chatcmpl-{secrets.token_hex(12)}"
        self._head: Json = {"id": name, "created": int(time.time()), "model": model}
        self._include_usage, self._cites = include_usage, cites

    def whole(self, end: Reply) -> Json:
        said = Delta(end.text, end.thinking)
        message = {"role": "assistant", "content": "", "refusal": None, **_words(said)}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": end.finish}
        body = {"object": "chat.completion", "choices": [choice], "usage": _usage(end)}
        return self._head | body | self._additions(end)

    def opening(self) -> bytes:
        return self._delta({"role": "assistant", "content": ""})

    def piece(self, piece: Delta) -> bytes:
        return self._delta(_words(piece))

    def ending(self, end: Reply) -> bytes:
        usage = self._chunk({"choices": [], "usage": _usage(end)}) if self._include_usage else b""
        return self._delta({}, end) + usage + DONE

    def _delta(self, delta: Json, end: Reply | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": end and end.finish}
        return self._chunk({"choices": [choice], **(self._additions(end) if end else {})})

    def _additions(self, end: Reply) -> Json:
        """The fields that Earmark adds to OpenAI's."""
        fields: Json = {"notices": end.notices} if end.notices else {}
        if self._cites:
            fields["sources"] = [dataclasses.asdict(source) for source in end.sources]
            fields["unsupported"] = end.unsupported
            fields["status"] = end.status
        return fields

    def _chunk(self, fields: Json) -> bytes:
        usage: Json = {"usage": None} if self._include_usage else {}
        return event(self._head | {"object": "chat.completion.chunk"} | usage | fields)


def encode(value: Json) -> bytes:
    """In ASCII, as some clients end a line at U+2028 and its like."""
    return json.dumps(value).encode()


def event(value: Json) -> bytes:
    return b"data: " + encode(value) + b"\n\n"


def _words(piece: Delta) -> Json:
    fields = {"reasoning_content": piece.thinking, "content": piece.text}
    return {name: text for name, text in fields.items() if text}


def _usage(end: Reply) -> Json:
    tokens = end.tokens
    return {
        "prompt_tokens": tokens.prompt,
        "completion_tokens": tokens.generated,
        "total_tokens": tokens.prompt + tokens.generated,
        "prompt_tokens_details": {"cached_tokens": tokens.reused + tokens.restored},
    }
