"""Times the engine as the app runs it: in its child process, saving blocks as it reads."""

import argparse
import contextlib
import functools
import itertools
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
import psutil
from cache import contract
from speed_peer import SETTINGS, Context, Peer, Setting

from earmark.engine.messages import Generated, Generation, Launch, Piece, Sampling, TemplateText
from earmark.engine.process import EngineProcess
from earmark.engine.tokenizer import Tokenizer
from earmark.library import model_files

TURN_TOKENS = 32
_REPLY_TOKENS, _REWOUND_TOKENS, _IDLE_SECONDS = 48, 1000, 3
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


def bytes_read_in_a_step(folder: Path) -> int:
    """The weights that a decoding step reads: all but the tables from which it takes one row."""
    graph = ir.load(folder / model_files.GRAPH).graph
    return sum(
        value.const_value.nbytes
        for value in graph.initializers.values()
        if value.const_value is not None
        and {node.op_type for node in value.consumers()} - {"Gather", "GroupQueryAttention"}
    )


class Bench:
    """`plain` does not draft, so that it decodes as llama.cpp does: one pass a token."""

    def __init__(self, launch: Launch, args: argparse.Namespace) -> None:
        self._launch, self._args = replace(launch, drafting=False), args
        self._stack = contextlib.ExitStack()
        self._offsets = itertools.count(3)
        self._first_read: list[Run] = []
        self._deepest = 0

    @functools.cached_property
    def plain(self) -> EngineProcess:
        return self._stack.enter_context(contextlib.closing(EngineProcess(self._launch, bool)))

    @functools.cached_property
    def _peer(self) -> Peer:
        peer = Peer(self._args.gguf, self._args.threads)
        return self._stack.enter_context(contextlib.closing(peer))

    @functools.cached_property
    def _clauses(self) -> list[int]:
        text = contract(Tokenizer(self._launch.folder), max(self._args.depths) + 1024)
        return self.plain.encode([_OPEN, text])

    def close(self) -> None:
        self._stack.close()

    def at_depth(self, depth: int) -> dict[str, dict[str, list[float]]]:
        """Tokens a second, by test and by contestant: "earmark", or a setting of llama.cpp."""
        args, held = self._args, self._reach(depth)
        story = Generation([*held, *self.plain.encode(_STORY)], 0, Sampling(max_tokens=args.decode))

        def prefill() -> float:
            fresh = self._fresh(args.prefill)
            return float(args.prefill / run(self.plain, Generation([*held, *fresh])).seconds)

        ours: dict[str, Callable[[], float]] = {
            "prefill": prefill,
            "decode": lambda: run(self.plain, story).tokens_a_second,
        }
        prefill()  # warms up, and makes any room that the cache needs
        with contextlib.ExitStack() as stack:

            @functools.cache
            def context(setting: Setting) -> Context:
                made = Context(self._peer, setting, depth, args.prefill, read=args.peer_reads)
                return stack.enter_context(contextlib.closing(made))

            theirs: dict[str, Callable[[Setting], float]] = {
                "prefill": lambda setting: context(setting).prefill(args.prefill),
                "decode": lambda setting: context(setting).decode(args.decode),
            }
            return {test: self._in_turns(test, ours[test], theirs[test]) for test in ours}

    def _in_turns(
        self, test: str, ours: Callable[[], float], theirs: Callable[[Setting], float]
    ) -> dict[str, list[float]]:
        """Each of llama.cpp's settings has one run, and the fastest takes turns with Earmark."""
        tried = {setting: [theirs(setting)] for setting in SETTINGS[test] if self._args.gguf}
        if tried and test == "prefill":
            smaller = replace(max(tried, key=tried.__getitem__), batch=self._args.prefill // 2)
            tried[smaller] = [theirs(smaller)]
        best, speeds = max(tried, key=tried.__getitem__, default=None), [ours()]
        for _ in range(self._args.runs - 1):
            if best:
                tried[best].append(theirs(best))
            speeds.append(ours())
        return {"earmark": speeds} | {str(setting): found for setting, found in tried.items()}

    def _reach(self, depth: int) -> list[int]:
        """Each token is read only once. After that the engine rewinds to the depth."""
        reading = run(self.plain, Generation(self._clauses[:depth]))
        if depth > self._deepest:
            self._first_read.append(reading)
            self._deepest = depth
        return self._clauses[:depth]

    def deep(self) -> dict[str, Any]:
        """A turn, a rewind, a restore and drafting, at the greatest depth."""
        held, runs = self._reach(max(self._args.depths)), range(self._args.runs)
        turns = [
            run(self.plain, Generation([*held, *self._fresh(TURN_TOKENS)], 0, _ONE)) for _ in runs
        ]
        found: dict[str, Any] = defaultdict(list)
        found["depth"] = len(held)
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
