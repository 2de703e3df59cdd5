"""Tries saving and restoring on a device, which may be relied on only if nothing else changes."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from earmark.devices import PROVIDERS
from earmark.engine.messages import Launch
from earmark.engine.probe import sample_tokens
from earmark.engine.protocol import Entries, Runtime
from earmark.engine.runtime import OnnxRuntime
from earmark.engine.sampling import Floats

_PROMPT = 48
_CUTS = (0, 32, 33, _PROMPT)
"""Of the blocks. GPUs have other kernels for a lone token, and for 32 or more."""
_SLICE = 24
"""Every device that works is right on appends of this length."""
_REWOUND = 40
_MOST_DIFFERENCE = 1e-3
"""In any logit. Both sides do the same sums on the same device, so this is not for rounding."""
_ATTENTION = "GroupQueryAttention"


class Profiled(Runtime, Protocol):
    def counting_cpu_operators(self) -> AbstractContextManager[Counter[str]]: ...


@dataclass(frozen=True)
class _Outcome:
    logits: Floats
    on_cpu: Counter[str]

    def predicts_as(self, other: "_Outcome") -> bool:
        return np.allclose(self.logits, other.logits, rtol=0, atol=_MOST_DIFFERENCE)


def probe_launch(launch: Launch) -> str | None:
    def load(prepared: bool) -> OnnxRuntime:
        return OnnxRuntime(launch.folder, launch.threads, prepared=prepared, target=launch.target)

    assert launch.target
    on_host = PROVIDERS[launch.target.device.provider].cache_on_host
    return obstacle_to_saving(load, *sample_tokens(launch.folder), cache_on_host=on_host)


def obstacle_to_saving(
    load: Callable[[bool], Profiled],
    tokens: Sequence[int],
    detour: Sequence[int],
    *,
    cache_on_host: bool = False,
) -> str | None:
    """Why the prepared graph must not be used, or None where it may.

    `load` is told whether to load that graph or the model's own. Only one is in memory at a time.
    """
    runtime = load(False)
    _read(runtime, tokens)
    expected = _go_on(runtime, tokens, detour)
    del runtime

    runtime = load(True)
    _read(runtime, tokens)
    blocks = [_as_from_disk(runtime, start, end) for start, end in pairwise(_CUTS)]
    after_saving = _go_on(runtime, tokens, detour)
    if _moves_work_to_cpu(expected.on_cpu, after_saving.on_cpu, cache_on_host):
        return "the graph that saves it would leave the device's work to the CPU"
    if not after_saving.predicts_as(expected):
        return "the graph that saves it gave other results in a trial"

    if _holds_a_full_block(runtime, blocks[0], tokens[0]):
        runtime.start(3 * len(tokens))  # blocks must suit a generator of any size
        for (start, end), entries in zip(pairwise(_CUTS), blocks, strict=True):
            runtime.copy_in(tokens[start:end], entries)
        if _go_on(runtime, tokens, detour).predicts_as(expected):
            return None
    return "a trial restore gave other results"


def _read(runtime: Runtime, tokens: Sequence[int]) -> None:
    runtime.start(2 * len(tokens))
    for start in range(0, _PROMPT, _SLICE):
        runtime.append(tokens[start : start + _SLICE])


def _go_on(runtime: Profiled, tokens: Sequence[int], detour: Sequence[int]) -> _Outcome:
    """From the end of the prompt: an append, a sampled token, and a rewind into the prompt."""
    runtime.append(detour[:_SLICE])
    logits = [runtime.logits()]
    with runtime.counting_cpu_operators() as on_cpu:
        runtime.step(tokens[_PROMPT])
    logits.append(runtime.logits())
    runtime.rewind(_REWOUND)
    runtime.append(tokens[_REWOUND:_PROMPT])
    return _Outcome(np.stack([*logits, runtime.logits()]), on_cpu)


def _as_from_disk(runtime: Runtime, start: int, end: int) -> Entries:
    content, spec = runtime.copy_out(start, end).tobytes(), runtime.spec
    return np.frombuffer(content, spec.entry_type).reshape(spec.block_shape(end - start))


def _holds_a_full_block(runtime: Runtime, sample: Entries, token: int) -> bool:
    """Whether one comes out as it went in. The model need not read that many tokens for this.

    Its entries are in a new order. A GPU may give a new generator the old one's memory uncleared,
    and then a restore that did nothing would look right.
    """
    size = runtime.spec.block_tokens
    entries = np.take(sample, np.arange(size, 0, -1), axis=3, mode="wrap")
    runtime.start(size + 1)
    runtime.copy_in([token] * size, entries)
    return np.array_equal(runtime.copy_out(0, size), entries)


def _moves_work_to_cpu(before: Counter[str], after: Counter[str], cache_on_host: bool) -> bool:
    """The runtime does so without a word, and the results are as right as ever."""
    if any("MatMul" in name or name == _ATTENTION for name in after - before):
        return True
    # An `If` on the CPU around attention on the device would fetch the cache for every token.
    return after["If"] > before["If"] and not after[_ATTENTION] and not cache_on_host
