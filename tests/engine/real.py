"""The real runtime, in this process, and what a fresh prefill of the same tokens predicts."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import tiny

from earmark.engine.kernels import for_computer
from earmark.engine.runtime import OnnxRuntime
from earmark.library.convert.checkpoint import convert
from earmark.library.rewrite.compact import prepare_compact
from earmark.library.rewrite.prepare import prepare

_FOLDER = tempfile.TemporaryDirectory()


@functools.cache
def exact_tiny():
    """In fp32, so that reuse can be held to rounding error."""
    folder = Path(_FOLDER.name) / "exact"
    folder.mkdir()
    convert(tiny.write_checkpoint(Path(_FOLDER.name) / "checkpoint"), folder, precision="fp32")
    prepare(folder)
    return folder


@functools.cache
def int8_tiny():
    """For the kernels, which take only quantised weights."""
    folder = Path(_FOLDER.name) / "int8"
    convert(tiny.write_checkpoint(Path(_FOLDER.name) / "checkpoint"), folder)
    prepare(folder)
    return folder


@functools.cache
def compact_tiny():
    prepare_compact(exact_tiny())
    return exact_tiny()


def official_build(checkpoint, out, precision="fp32", *options):
    """What the runtime's own builder makes of a checkpoint, prepared as an install would."""
    command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
    command += ["-i", checkpoint, "-o", out, "-p", precision, "-c", out.parent / "builder"]
    command += ["--extra_options", "hf_token=false", *options]
    built = subprocess.run(command, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr[-2000:]
    prepare(out)
    return out


class Watched(OnnxRuntime):
    """Keeps each set of logits that was sampled from, with the tokens that it should follow."""

    def __init__(self, folder, *, prepared=True, compact=False, kernels=False, target=None):
        used = _instruction_set() if kernels else None
        super().__init__(folder, 1, prepared=prepared, compact=compact, kernels=used, target=target)
        self.folder, self.seen, self.drafted = folder, [], 0

    def check(self, tokens):
        self.drafted += len(tokens) - 1
        super().check(tokens)

    def logits(self, back=0):
        self.seen.append(super().logits(back))
        return self.seen[-1]


def _instruction_set():
    choice = for_computer()
    assert choice.used, choice.reason
    return choice.used


@functools.cache
def _plain(folder, prepared, compact, kernels):
    used = _instruction_set() if kernels else None
    return OnnxRuntime(folder, 1, prepared=prepared, compact=compact, kernels=used)


def fresh_logits(folder, tokens, *, prepared=False, compact=False, kernels=False):
    """One pass on a new generator: through the original graph, unless another is asked for."""
    runtime = _plain(folder, prepared or compact or kernels, compact, kernels)
    runtime.start(len(tokens) + 1)
    runtime.append(tokens)
    return runtime.logits()
