"""Earmark's speed, beside llama.cpp's. docs/performance.md has the method and the results.

python benchmarks/speed.py [--model NAME] [--gguf FILE] [--out FILE.json]

With --out, each result is saved as it comes, and the same command goes on where it stopped.
speed_report.py makes one set of tables and plots from several such files.
"""

import argparse
import contextlib
import functools
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import speed_chat
import speed_report
from speed_engine import Bench, bandwidth, bytes_read_in_a_step

from earmark import graph_names
from earmark.engine import kernels, processor
from earmark.engine.messages import Launch
from earmark.engine.spec import Spec
from earmark.library.installed import InstalledModel, ModelLibrary
from earmark.library.rewrite.compact import prepare_compact
from earmark.library.rewrite.prepare import prepare
from earmark.paths import Paths, write_atomically

PARTS = ("depths", "deep", "chat", "window")


def measure(model: InstalledModel, args: argparse.Namespace) -> speed_report.Results:
    launch = Launch(model.folder, "", None, args.threads, Paths.locate().blocks)
    conditions = {
        "model": model.name,
        "weights": model.fingerprint,
        "gguf": args.gguf and args.gguf.stem.rpartition(".")[2],
        "processor": processor.name(),
        "threads": args.threads,
        "kernels": kernels.for_model(model.folder).used,
        "build": kernels.for_model(model.folder).identity,
        "compact": args.compact,
        "length of test": [args.prefill, args.decode],
    }
    results = json.loads(args.out.read_bytes()) if args.out and args.out.exists() else conditions
    if changed := [key for key, value in conditions.items() if results.get(key) != value]:
        sys.exit(f"{args.out} was measured with another {changed[0]}. Delete it, or name another.")
    results["weight_bytes"] = bytes_read_in_a_step(model.folder)
    spec = replace(Spec.read(model.folder), compact=args.compact, kernels=bool(results["kernels"]))
    results["bytes_per_token"] = spec.bytes_per_token

    def once(place: dict[str, Any], key: str, work: Callable[[], object]) -> None:
        if key not in place:
            began = time.monotonic()
            place[key] = work()
            print(f"{model.name}, {key}: {time.monotonic() - began:.0f} s", file=sys.stderr)
            if args.out:
                args.out.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(args.out, json.dumps(results, indent=1).encode())

    with contextlib.closing(Bench(replace(launch, compact=args.compact), args)) as bench:
        if "depths" in args.parts:
            once(results, "bandwidth", lambda: bandwidth(args.threads))
            for depth in sorted(args.depths):
                at_depth = functools.partial(bench.at_depth, depth)
                once(results.setdefault("depths", {}), str(depth), at_depth)
        if "deep" in args.parts:
            once(results, "deep", bench.deep)
    if "chat" in args.parts:
        once(results, "chat", lambda: speed_chat.turn_by_turn(model, args.threads, args.turns))
    if "window" in args.parts:
        once(
            results, "window", lambda: speed_chat.through_the_window(model, args.threads, args.runs)
        )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="smollm2-135m", help="one with a ChatML template")
    parser.add_argument(
        "--gguf", type=Path, help="the same checkpoint, named as in model.Q8_0.gguf"
    )
    parser.add_argument("--out", type=Path, help="the JSON file that keeps the results")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--depths", type=int, nargs="+", default=[16, 2048, 6144])
    parser.add_argument("--threads", type=int, default=processor.cores())
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--prefill", type=int, default=256, help="the tokens in a prefill test")
    parser.add_argument("--decode", type=int, default=32, help="the tokens in a decoding test")
    parser.add_argument("--turns", type=int, default=30)
    parser.add_argument("--peer-reads", action="store_true", help="llama.cpp reads to each depth")
    parser.add_argument("--compact", action="store_true", help="needs EARMARK_KERNELS=off")
    args = parser.parse_args()
    if args.gguf and not args.gguf.is_file():
        parser.error(f"there is no file at {args.gguf}")
    library = ModelLibrary(Paths.locate().models)
    model = library.find(args.model) or library.add(args.model)
    if not graph_names.is_prepared(model.folder):
        prepare(model.folder)
    if args.compact and kernels.for_model(model.folder).used:
        parser.error("the kernels have no other cache, so --compact needs EARMARK_KERNELS=off")
    if args.compact and not graph_names.is_current(model.folder, graph_names.COMPACT):
        prepare_compact(model.folder)
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(EARMARK_MODELS=str(model.folder.parent), EARMARK_HOME=home)
        results = measure(model, args)
    print("\n".join(speed_report.tables([results])))


if __name__ == "__main__":
    main()
