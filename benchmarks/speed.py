"""Earmark's speed, beside llama.cpp's. docs/performance.md has the method and the results.

python benchmarks/speed.py [LLAMA_BENCH GGUF] [--model NAME] [--out PREFIX]
"""

import argparse
import contextlib
import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import psutil
import speed_chat
import speed_report
from speed_engine import Bench, bandwidth
from speed_peer import SETTINGS

from earmark import graph_names
from earmark.engine.messages import Launch
from earmark.engine.spec import Spec
from earmark.library.installed import InstalledModel, ModelLibrary
from earmark.library.rewrite.compact import prepare_compact
from earmark.library.rewrite.prepare import prepare
from earmark.paths import Paths

PARTS = ("engine", "chat", "window")


def measure(model: InstalledModel, args: argparse.Namespace) -> speed_report.Results:
    results: speed_report.Results = {"model": model.name, "threads": args.threads}
    if "engine" in args.parts:
        spec = replace(Spec.read(model.folder), compact=args.compact)
        results["weight_bytes"] = max(file.stat().st_size for file in model.folder.iterdir())
        results |= {"bytes_per_token": spec.bytes_per_token, "bandwidth": bandwidth(args.threads)}
        blocks = Paths.locate().blocks
        launch = Launch(model.folder, "", None, args.threads, blocks, compact=args.compact)
        bench = Bench(launch, args)
        with contextlib.closing(bench.plain):
            results["depths"] = {depth: bench.at_depth(depth) for depth in sorted(args.depths)}
            results["deep"] = bench.deep()
    if "chat" in args.parts:
        results["chat"] = speed_chat.turn_by_turn(model, args.threads, args.turns)
    if "window" in args.parts:
        results["window"] = speed_chat.through_the_window(model, args.threads, args.runs)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("llama_bench", type=Path, nargs="?", help="a native build")
    parser.add_argument("gguf", type=Path, nargs="?", help="the same weights, as Q8_0")
    parser.add_argument("--model", default="smollm2-135m", help="one with a ChatML template")
    parser.add_argument("--out", metavar="PREFIX", help="write JSON, the tables and the plots")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--depths", type=int, nargs="+", default=[16, 2048, 6144])
    parser.add_argument("--peer-settings", nargs="+", choices=SETTINGS, default=[*SETTINGS])
    parser.add_argument("--threads", type=int, default=psutil.cpu_count(logical=False))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--turns", type=int, default=30)
    parser.add_argument("--compact", action="store_true", help="give the engine the compact cache")
    args = parser.parse_args()
    if args.llama_bench and not (args.gguf and args.gguf.is_file() and args.llama_bench.is_file()):
        parser.error("give the paths of both llama-bench and a GGUF file")
    model = ModelLibrary(Paths.locate().models).add(args.model)
    if not graph_names.is_current(model.folder):
        prepare(model.folder)
    if args.compact and not graph_names.is_current(model.folder, graph_names.COMPACT):
        prepare_compact(model.folder)
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(EARMARK_MODELS=str(model.folder.parent), EARMARK_HOME=home)
        results = measure(model, args)
    print(report := "\n".join(speed_report.tables(results)))
    if args.out:
        Path(args.out).parent.mkdir(parents=True, exist_ok=True)
        Path(f"{args.out}.json").write_text(json.dumps(results, indent=1), encoding="utf-8")
        Path(f"{args.out}.md").write_text(report + "\n", encoding="utf-8")
        speed_report.draw(results, args.out)


if __name__ == "__main__":
    main()
