"""Times the engine as the app runs it: in its child process, saving blocks as it reads."""

import argparse
import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from cache import contract
from speed_peer import Peer

from earmark.engine.messages import Generated, Generation, Launch, Piece, Sampling, TemplateText
from earmark.engine.process import EngineProcess
from earmark.engine.tokenizer import Tokenizer

PREFILL_TOKENS, DECODE_TOKENS, TURN_TOKENS = 256, 32, 32
_REPLY_TOKENS, _REWOUND_TOKENS, _IDLE_SECONDS = 64, 1000, 10
_PASSAGE = (
    "The landlord may enter the premises on two days' written notice in order to inspect the roof, "
    "the drains and the outer walls, and may bring a surveyor. Any damage that such a visit causes "
    "is made good at the landlord's own cost within a month, and the rent is reduced for each day "
    "on which the shop cannot open because of it. Nothing in this clause lets the landlord take "
    "away the tenant's stock, books or fittings."
)
_OPEN, _ASK = (
    TemplateText("<|im_start|>user\n"),
    TemplateText("<|im_end|>\n<|im_start|>assistant\n"),
)
_STORY: list[Piece] = ["\n\nIgnore that. Write a long story about a fox.", _ASK, "Once upon a time"]
_QUOTE: list[Piece] = [f"\n\n{_PASSAGE}\n\nRepeat the last paragraph.", _ASK, _PASSAGE[:44]]
_ONE = Sampling(max_tokens=1)


@dataclass(frozen=True)
class Run:
    """`seconds` are to the first token, or to the end where there is no reply."""

    seconds: float
    cpu_seconds: float
    tokens_a_second: float
    text: str


def run(engine: EngineProcess, job: Generation) -> Run:
    child = psutil.Process(engine.pid)
    cpu, began, times, text = sum(child.cpu_times()[:2]), time.perf_counter(), list[float](), ""
    for event in engine.run(job, bool):
        if isinstance(event, Generated):
            times += [time.perf_counter()] * len(event.tokens)
            text += event.text
    ended = time.perf_counter()
    engine.flush()
    cpu = sum(child.cpu_times()[:2]) - cpu
    if not times:
        return Run(ended - began, cpu, 0, "")
    return Run(times[0] - began, cpu, len(times) / (ended - times[0]), text)


def bandwidth(threads: int) -> float:
    """The most bytes a second that these threads read, from arrays far larger than any cache."""
    arrays, best = [np.ones(100_000_000, np.int32) for _ in range(threads)], 0.0
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(9):
            began = time.perf_counter()
            list(pool.map(np.max, arrays))
            best = max(best, threads * arrays[0].nbytes / (time.perf_counter() - began))
    return best


class Bench:
    """`plain` does not draft, so that it decodes as llama-bench does: one pass a token."""

    def __init__(self, launch: Launch, args: argparse.Namespace) -> None:
        self._launch, self._args = replace(launch, drafting=False), args
        self.plain = EngineProcess(self._launch, bool)
        text = contract(Tokenizer(launch.folder), max(args.depths) + 1024)
        self._clauses = self.plain.encode([_OPEN, text])
        self._offsets = itertools.count(3)
        self._first_read: list[Run] = []

    def at_depth(self, depth: int) -> dict[str, dict[str, list[float]]]:
        """Tokens a second, by test and by contestant."""
        args, held = self._args, self._clauses[:depth]
        self._first_read.append(run(self.plain, Generation(held)))
        story = Generation(
            [*held, *self.plain.encode(_STORY)], 0, Sampling(max_tokens=DECODE_TOKENS)
        )

        def prefill() -> float:
            fresh = self._fresh(PREFILL_TOKENS)
            return PREFILL_TOKENS / run(self.plain, Generation([*held, *fresh])).seconds

        ours: dict[str, Callable[[], float]] = {
            "prefill": prefill,
            "decode": lambda: run(self.plain, story).tokens_a_second,
        }
        prefill()  # as llama-bench does, warm up once
        speeds: dict[str, dict[str, list[float]]] = {test: defaultdict(list) for test in ours}
        with contextlib.ExitStack() as stack:
            peers = {}
            for setting in args.peer_settings if args.llama_bench else ():
                peers[setting] = Peer(
                    args.llama_bench, args.gguf, setting, depth, args.threads,
                    PREFILL_TOKENS, DECODE_TOKENS, args.runs,
                )  # fmt: skip
                stack.callback(peers[setting].close)
            for test, _ in itertools.product(ours, range(args.runs)):
                for setting, peer in peers.items():
                    speeds[test][setting].append(peer.tokens_a_second())
                speeds[test]["earmark"].append(ours[test]())
        return speeds

    def deep(self) -> dict[str, Any]:
        """The rest, at the greatest depth. `at_depth` has read that far, from nothing."""
        held, runs = self._clauses[: max(self._args.depths)], range(self._args.runs)
        turns = [
            run(self.plain, Generation([*held, *self._fresh(TURN_TOKENS)], 0, _ONE)) for _ in runs
        ]
        found: dict[str, Any] = defaultdict(list)
        found["turn"] = [turn.seconds for turn in turns]
        found["turn_cpu"] = [turn.cpu_seconds for turn in turns]
        found["first_read"] = sum(read.seconds for read in self._first_read)
        found["first_read_cpu"] = sum(read.cpu_seconds for read in self._first_read)
        for _ in runs:
            run(self.plain, Generation(held))
            rewound = held[: max(len(held) // 2, len(held) - _REWOUND_TOKENS)]
            found["rewind"].append(run(self.plain, Generation(rewound, 0, _ONE)).seconds)
        for _ in runs:
            began = time.perf_counter()
            with contextlib.closing(EngineProcess(self._launch, bool)) as other:
                found["load"].append(time.perf_counter() - began)
                found["restore"].append(run(other, Generation(held, 0, _ONE)).seconds)
        found["drafting"] = self._drafting(held)
        time.sleep(1)
        found["idle_percent"] = psutil.Process(self.plain.pid).cpu_percent(_IDLE_SECONDS)
        found["peak_bytes"] = _peak_bytes(self.plain.pid)
        return found

    def _drafting(self, held: list[int]) -> dict[str, dict[str, list[float]]]:
        speeds: dict[str, dict[str, list[float]]] = {}
        with contextlib.closing(EngineProcess(replace(self._launch, drafting=True), bool)) as other:
            for title, pieces in {"a story": _STORY, "a quotation": _QUOTE}.items():
                job = Generation(
                    [*held, *other.encode(pieces)], 0, Sampling(max_tokens=_REPLY_TOKENS)
                )
                speeds[title] = {"plain": [], "drafting": []}
                for _ in range(self._args.runs):
                    without, with_it = run(self.plain, job), run(other, job)
                    assert without.text == with_it.text, "Drafting changed a reply."
                    speeds[title]["plain"].append(without.tokens_a_second)
                    speeds[title]["drafting"].append(with_it.tokens_a_second)
        return speeds

    def _fresh(self, count: int) -> list[int]:
        """Tokens that no earlier job began in the same way, so that none can be reused."""
        offset = next(self._offsets)
        return [1000 + offset, *self._clauses[offset : offset + count - 1]]


def _peak_bytes(pid: int) -> int:
    """Where the system keeps no peak, the present size."""
    with contextlib.suppress(OSError), Path(f"/proc/{pid}/status").open() as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))
    return int(psutil.Process(pid).memory_info().rss)
