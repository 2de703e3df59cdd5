"""Measures the converter. docs/models.md holds the results.

python -m benchmarks.convert families
python -m benchmarks.convert blocks CHECKPOINT [--sizes 32 64] [--precision int4]
python -m benchmarks.convert memory SOURCE [--shelf FOLDER]
"""

import argparse
import importlib
import json
import statistics
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from tokenizers import Tokenizer

from earmark.library.convert import quantize
from earmark.library.convert.architecture import FAMILIES
from earmark.library.convert.checkpoint import convert
from earmark.library.convert.weights import Precision
from earmark.library.installed import ModelLibrary
from earmark.progress import Progress, format_bytes


def families(work: Path) -> None:
    """The largest fp32 logit error on a tiny model of each family."""
    tiny, reference = map(importlib.import_module, ("tests.tiny", "tests.library.reference"))
    tokens = np.random.default_rng(0).integers(0, 256, 300).tolist()
    for family in FAMILIES:
        checkpoint = tiny.write_checkpoint(work / family, family)
        convert(checkpoint, work / "out", precision="fp32")
        logits = reference.runtime_logits(work / "out", tokens, 280)
        error = np.abs(logits - reference.transformers_logits(checkpoint, tokens, 280)).max()
        print(f"{family}: {error:.1e}")


def blocks(checkpoint: Path, sizes: Sequence[int], precision: Precision, work: Path) -> None:
    """Error against transformers' fp32, and speed, for each size of quantisation block."""
    reference = importlib.import_module("tests.library.reference")
    tokens = Tokenizer.from_file(str(checkpoint / "tokenizer.json")).encode(reference.PROSE).ids
    expected = reference.transformers_logits(checkpoint, tokens, 16)
    for size in sizes:
        with mock.patch.object(quantize, "BLOCK_SIZE", size):
            convert(checkpoint, work / str(size), precision=precision)
        logits = reference.runtime_logits(work / str(size), tokens, 16)
        same = (logits.argmax(axis=1) == expected.argmax(axis=1)).mean()
        kl = reference.mean_kl(expected, logits)
        print(f"block {size}: KL {kl:.4f}, same top token {same:.1%} of {len(logits)}", flush=True)
    # In turns, so that a busy spell on the machine falls on every size alike.
    rounds = [[_speed(work / str(size), tokens) for size in sizes] for _ in range(3)]
    for size, speeds in zip(sizes, zip(*rounds, strict=True), strict=True):
        prefill, decode = map(statistics.median, zip(*speeds, strict=True))
        print(f"block {size}: prefill {prefill:.0f}, decode {decode:.1f} tokens a second")


def _speed(folder: Path, tokens: list[int]) -> tuple[float, float]:
    """On one thread and by processor time, which other programs disturb least."""
    import onnxruntime_genai as og

    config = og.Config(str(folder))
    options = {"session_options": {"intra_op_num_threads": 1}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    model = og.Model(config)
    parameters = og.GeneratorParams(model)
    parameters.set_search_options(max_length=256)
    generator = og.Generator(model, parameters)
    start = time.process_time()
    generator.append_tokens(np.array(tokens[:128], np.int32))
    prefilled = time.process_time()
    for token in tokens[128:152]:
        generator.append_tokens(np.array([token], np.int32))
    return 128 / (prefilled - start), 24 / (time.process_time() - prefilled)


def memory(source: str, library: Path) -> None:
    """The peak resident memory of this process and its children over a whole install."""
    peak, fetched, finished = 0, 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        own = psutil.Process()
        while not finished.wait(0.02):
            with suppress(psutil.NoSuchProcess):
                processes = [own, *own.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in processes))

    def note(progress: Progress) -> None:
        nonlocal fetched
        if progress.unit == "bytes" and progress.total:
            fetched = progress.total

    threading.Thread(target=watch, daemon=True).start()
    start = time.monotonic()
    model = ModelLibrary(library).add(source, report=note)
    finished.set()
    size = fetched or sum(file.stat().st_size for file in Path(source).glob("*.safetensors"))
    print(
        f"{model.name}: source {format_bytes(size)}, installed {format_bytes(model.size_bytes)}, "
        f"peak {format_bytes(peak)} ({peak / size:.2f} times), {time.monotonic() - start:.0f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the converter.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("families", help=families.__doc__)
    of_blocks = commands.add_parser("blocks", help=blocks.__doc__)
    of_blocks.add_argument("checkpoint", type=Path)
    of_blocks.add_argument("--sizes", type=int, nargs="+", default=[32, 64])
    of_blocks.add_argument("--precision", choices=["int8", "int4"], default="int8")
    of_memory = commands.add_parser("memory", help=memory.__doc__)
    of_memory.add_argument("source")
    of_memory.add_argument("--shelf", type=Path, help="keep the model in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if arguments.command == "families":
            families(Path(work))
        elif arguments.command == "blocks":
            blocks(arguments.checkpoint, arguments.sizes, arguments.precision, Path(work))
        else:
            memory(arguments.source, arguments.library or Path(work))


if __name__ == "__main__":
    main()
