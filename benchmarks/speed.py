"""The engine's speed at several depths: python benchmarks/speed.py [--model NAME]

Two engines hold the same tokens, one with drafting and one without, and take turns.
"""

import argparse
import contextlib
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil
from cache import contract

from earmark import transfer
from earmark.engine.messages import Glue, Job, Launch, Piece, Sampling, Words
from earmark.engine.process import EngineProcess
from earmark.engine.tokenizer import Tokenizer
from earmark.library.prepare import prepare
from earmark.library.shelf import Shelf
from earmark.paths import Paths

_REPLY_TOKENS, _TURN_TOKENS, _IDLE_SECONDS = 64, 32, 5
_PASSAGE = (
    "The landlord may enter the premises on two days' written notice in order to inspect the roof, "
    "the drains and the outer walls, and may bring a surveyor. Any damage that such a visit causes "
    "is made good at the landlord's own cost within a month, and the rent is reduced for each day "
    "on which the shop cannot open because of it. Nothing in this clause lets the landlord take "
    "away the tenant's stock, books or fittings."
)
_OPEN, _ASK = Glue("<|im_start|>user\n"), Glue("<|im_end|>\n<|im_start|>assistant\n")


def run(engine: EngineProcess, job: Job) -> tuple[float, float]:
    """The seconds to the first token, or to the end without one, and then the tokens a second."""
    began, times = time.perf_counter(), list[float]()
    for event in engine.run(job, bool):
        if isinstance(event, Words):
            times += [time.perf_counter()] * len(event.tokens)
    ended = time.perf_counter()
    engine.flush()
    return (times[0] - began, len(times) / (ended - times[0])) if times else (ended - began, 0)


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.1f} ({min(values):.1f}–{max(values):.1f})"


def measure(
    plain: EngineProcess, drafting: EngineProcess, text: str, args: argparse.Namespace
) -> None:
    clauses = plain.encode([_OPEN, text])
    replies: dict[str, list[Piece]] = {
        "a story": ["\n\nIgnore that. Write a long story about a fox.", _ASK, "Once upon a time"],
        "a quotation": [f"\n\n{_PASSAGE}\n\nRepeat the last paragraph.", _ASK, _PASSAGE[:44]],
    }
    print("| depth | reply | tokens a second | drafting | ratio |\n|---|---|---|---|---|")
    reading = 0.0
    for depth in args.depths:
        reading += run(plain, Job(clauses[:depth]))[0]
        for title, pieces in replies.items():
            job = Job(
                [*clauses[:depth], *plain.encode(pieces)], 0, Sampling(max_tokens=_REPLY_TOKENS)
            )
            pairs = [(run(plain, job)[1], run(drafting, job)[1]) for _ in range(args.runs)]
            without, with_it = map(list, zip(*pairs, strict=True))
            ratio = statistics.median(with_it) / statistics.median(without)
            print(
                f"| {depth:,} | {title} | {spread(without)} | {spread(with_it)} | {ratio:.2f} |",
                flush=True,
            )

    depth, once = args.depths[-1], Sampling(max_tokens=1)
    turns = (clauses[start : start + _TURN_TOKENS] for start in range(10, 10 + args.runs))
    turn = statistics.median(run(plain, Job([*clauses[:depth], *t], 0, once))[0] for t in turns)
    print(f"\nReading {depth:,} tokens took {reading:.1f} s, or {depth / reading:.0f} a second.")
    print(f"A {_TURN_TOKENS}-token turn then took {turn:.2f} s: {1 + reading / turn:.0f}× sooner.")
    child = psutil.Process(plain.pid)
    time.sleep(1)
    print(f"Idle, the engine used {child.cpu_percent(_IDLE_SECONDS):.1f}% of a core.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-135m", help="one with a ChatML template")
    parser.add_argument("--depths", type=int, nargs="+", default=[16, 2048, 6144])
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    args.depths.sort()
    model = Shelf(Paths.locate().models).add(args.model)
    if not transfer.is_current(model.folder):
        prepare(model.folder)
    text = contract(Tokenizer(model.folder), args.depths[-1])
    with tempfile.TemporaryDirectory() as blocks, contextlib.ExitStack() as stack:
        launch = Launch(model.folder, model.fingerprint, blocks=Path(blocks))
        plain, drafting = (
            stack.enter_context(
                contextlib.closing(EngineProcess(replace(launch, drafting=on), bool))
            )
            for on in (False, True)
        )
        measure(plain, drafting, text, args)


if __name__ == "__main__":
    main()
