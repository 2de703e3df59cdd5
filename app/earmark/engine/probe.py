"""Tries a model on a device, to learn how much of a live generator works there."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from earmark.engine.messages import Ability, Launch
from earmark.engine.protocol import Runtime
from earmark.engine.runtime import OnnxRuntime
from earmark.engine.sampling import Floats
from earmark.engine.tokenizer import Tokenizer
from earmark.errors import EarmarkError

# Real words: after nonsense, rounding alone can move a sound model's prediction a long way.
_TEXT = (
    "The lease of the harbour office begins in April and ends in March. Until then the tenant "
    "pays the rent each quarter, keeps the roof in good repair, and insures the building against "
    "fire and flood. The landlord may enter on two days' notice to inspect it. If the rent is "
    "late by more than a month, then the landlord has the right to"
)
_DETOUR = " quick brown fox jumps over"
_LENGTH = 64
_SHORT, _SHORTER = 24, 13
"""GPUs take another kernel for 32 tokens or more, and WebGPU's is wrong on some adapters."""
_MOST_DIFFERENCE = 0.1
"""Between two sets of logits, as a share of their own spread."""


def probe_launch(launch: Launch) -> Ability:
    runtime = OnnxRuntime(launch.folder, launch.threads, prepared=False, target=launch.target)
    return probe(runtime, *sample_tokens(launch.folder))


def sample_tokens(folder: Path) -> tuple[list[int], list[int]]:
    """A text to try the model on, and a detour from it."""
    tokenizer = Tokenizer(folder)
    return tokenizer.encode([_TEXT])[:_LENGTH], tokenizer.encode([_DETOUR])


def probe(runtime: Runtime, tokens: Sequence[int], detour: Sequence[int]) -> Ability:
    """The most that works, in that different routes to `tokens` agree. Raises if nothing does."""
    most = len(tokens) - 4

    def begin(length: int, size: int) -> None:
        runtime.start(2 * len(tokens))
        for start in range(0, length, size):
            runtime.append(tokens[start : min(start + size, length)])

    def continued() -> None:
        begin(most, _SHORTER)
        runtime.step(tokens[most])
        runtime.append(tokens[most + 1 :])

    def rewound() -> None:  # from where `continued` left off
        runtime.append(detour[:_SHORTER])
        runtime.rewind(most)
        runtime.append(tokens[most:])

    def generated() -> None:
        begin(len(tokens) - 1, len(tokens))
        runtime.step(tokens[-1])

    def outcome(route: Callable[[], None]) -> Floats | None:
        try:
            route()
            return runtime.logits()
        except RuntimeError:  # each provider words its refusal differently
            return None

    begin(len(tokens), len(tokens))
    in_one = runtime.logits()
    if not np.isfinite(in_one).all() or in_one.min() == in_one.max():
        raise EarmarkError("Its results are not sensible numbers.")
    in_steps = outcome(continued)
    rewinds = runtime.rewinds and in_steps is not None and _agree(in_steps, outcome(rewound))
    if _agree(in_steps, in_one):
        return Ability("rewind" if rewinds else "replay")
    if _agree(in_steps, outcome(partial(begin, len(tokens), _SHORT))):
        return Ability("rewind" if rewinds else "replay", _SHORT)
    runtime.appends = False
    if _agree(in_one, outcome(generated)):
        return Ability("fresh")
    raise EarmarkError("It cannot go on from a prompt with the right results.")


def _agree(one: Floats | None, other: Floats | None) -> bool:
    if one is None or other is None:
        return False
    return bool(np.std(one - other) < _MOST_DIFFERENCE * np.std(one))
