"""Measures the converter. docs/models.md holds the results.

python -m benchmarks.convert families
python -m benchmarks.convert memory SOURCE [--int4] [--library FOLDER]
"""

import argparse
import importlib
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from earmark.library.convert.architecture import FAMILIES
from earmark.library.convert.checkpoint import convert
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


def memory(source: str, library: Path, *, int4: bool) -> None:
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
    model = ModelLibrary(library).add(source, report=note, int4=int4)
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
    of_memory = commands.add_parser("memory", help=memory.__doc__)
    of_memory.add_argument("source")
    of_memory.add_argument("--library", type=Path, help="keep the model in this folder")
    of_memory.add_argument("--int4", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        if arguments.command == "families":
            families(Path(work))
        else:
            memory(arguments.source, arguments.library or Path(work), int4=arguments.int4)


if __name__ == "__main__":
    main()
