"""Turns a client's messages into tokens. None is left out, and none can hold a control token."""

import itertools
from collections.abc import Sequence

from earmark.answer.prompt import Prompter
from earmark.engine.messages import Piece, TemplateText, common_prefix
from earmark.errors import EarmarkError
from earmark.server.errors import ApiError
from earmark.server.request import Message

_MOST_CHARACTERS_PER_TOKEN = 16


def encode(prompter: Prompter, messages: Sequence[Message]) -> list[int]:
    template = prompter.model.template
    instructions, rest = _split(messages)
    if instructions:
        rest.insert(0, Message("system", "\n\n".join(m.text for m in instructions)))
    if not template.has_system_role:
        rest = _without_system_role(rest)
    try:
        *between, opening = template.glue([m.role for m in rest], thinking=prompter.thinking)
    except EarmarkError as error:
        advice = "The model may need the user and the assistant to take turns."
        message = f"{str(error).rstrip('.')}. {advice}"
        raise ApiError(400, "invalid_value", message, "messages") from None
    pieces: list[Piece] = []
    for glue, each in zip(between, rest, strict=True):
        pieces += [TemplateText(glue), each.text]
    return prompter.model.engine.encode([*pieces, TemplateText(opening)])


def encode_within(prompter: Prompter, messages: Sequence[Message], limit: int) -> list[int]:
    """Refuses a prompt of more than `limit` tokens, and a vast one without encoding all of it."""
    text, most = "".join(m.text for m in messages), limit * _MOST_CHARACTERS_PER_TOKEN
    vast = len(text) > most and len(prompter.model.engine.encode([text[:most]])) > 2 * limit
    size = f"far more than {limit:,}"
    if not vast and len(messages) <= limit:
        tokens = encode(prompter, messages)
        if len(tokens) <= limit:
            return tokens
        size = f"{len(tokens):,}"
    # Some clients know this error by the words "maximum context length".
    message = (
        f"This model's maximum context length is {prompter.context} tokens, of which the prompt "
        f"may take {limit:,}. It has {size}. Shorten the messages, or choose a larger context."
    )
    raise ApiError(400, "context_length_exceeded", message, "messages")


def shared_length(prompter: Prompter, messages: Sequence[Message], tokens: Sequence[int]) -> int:
    """Where the instructions end: other requests are likely to begin with them too."""
    instructions, _ = _split(messages)
    if not instructions:
        return 0
    return common_prefix(tokens, opening(prompter, instructions, "user"))


def opening(prompter: Prompter, instructions: Sequence[Message], next_role: str) -> list[int]:
    """The tokens that are the same whatever the next message says."""
    question = [Message("user", "")] if next_role == "system" else []
    one, other = (
        encode(prompter, [*instructions, Message(next_role, text), *question]) for text in "A1"
    )
    return one[: common_prefix(one, other)]


def _split(messages: Sequence[Message]) -> tuple[list[Message], list[Message]]:
    instructions = list(itertools.takewhile(lambda m: m.role == "system", messages))
    return instructions, list(messages[len(instructions) :])


def _without_system_role(messages: Sequence[Message]) -> list[Message]:
    """Instructions become the user's words, joined to those beside them."""
    runs = itertools.groupby(messages, lambda m: "user" if m.role == "system" else m.role)
    return [Message(role, "\n\n".join(m.text for m in run)) for role, run in runs]
