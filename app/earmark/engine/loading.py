"""Loads a model, and proves that its shortcuts change nothing before relying on them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import xxhash

from earmark import graph_names
from earmark.engine import kernels, processor
from earmark.engine.block_io import BlockIO
from earmark.engine.blocks import BlockStore
from earmark.engine.messages import Launch, Loaded, Target
from earmark.engine.protocol import Runtime
from earmark.engine.runtime import OnnxRuntime
from earmark.engine.sampling import Floats
from earmark.engine.session import Session
from earmark.engine.spec import Spec, free_memory, in_pages
from earmark.engine.tokenizer import Tokenizer
from earmark.errors import EarmarkError
from earmark.telemetry import onnxruntime

_LEAST_CONTEXT = 256
_MOST_DIFFERENCE = 0.2  # loose: some processors round a lone token differently all the same


def load(launch: Launch) -> tuple[Session, Tokenizer, Loaded]:
    tokenizer = Tokenizer(launch.folder)
    runtime, choice = _open_on_kernels(launch)
    obstacle = None
    if launch.target:
        runtime, obstacle = _open_on_device(launch, launch.target)
    elif not runtime:
        runtime, obstacle = _open(launch)
    runtime.drafts = runtime.drafts and launch.drafting
    spec, notices = runtime.spec, [choice.reason] if choice.surprising else []
    # The kernels read the weights in the mapped file, whose pages the system counts as free.
    mapped = _weights_bytes(launch.folder) if spec.kernels else 0
    # How much memory a GPU has is not known, so its smaller entries do not raise the limit.
    context, limits = fit_context(replace(spec, half=False), launch.context, mapped)
    notices += limits
    if launch.compact and not spec.compact and not spec.kernels:
        why = obstacle or graph_names.obstacle(launch.folder, graph_names.COMPACT)
        notices.append(f"The compact cache cannot be used, because {why}.")
    block_io = None
    if launch.blocks and obstacle:
        notices.append(
            f"This model's cache cannot be saved, because {obstacle}. "
            "Documents are read again at each launch."
        )
    elif launch.blocks:
        store = BlockStore(launch.blocks, launch.blocks_limit, launch.key)
        block_io = BlockIO(store, _rounding_identity(launch, spec, choice), spec)
    device = launch.target.device.provider if launch.target else "cpu"
    most, free = min(launch.context or spec.context, spec.context), free_memory()
    full, small = (min(most, replace(spec, compact=c).tokens_in(free)) for c in (False, True))
    contexts = (0, 0) if obstacle or spec.kernels or launch.target else (full, small)
    loaded = Loaded(context, device, tokenizer.fingerprint, tuple(notices), contexts, choice.used)
    return Session(runtime, tokenizer, context, block_io), tokenizer, loaded


def _rounding_identity(launch: Launch, spec: Spec, choice: kernels.Choice) -> str:
    """All that a cache entry depends on besides the tokens. Saved blocks are keyed by it."""
    parts = [launch.fingerprint, str(graph_names.VERSION), onnxruntime.__version__]
    parts += [processor.features(), choice.identity]
    if spec.compact:  # scales that were found on another processor may differ in the last bit
        graph = (launch.folder / graph_names.COMPACT.graph).read_bytes()
        parts.append(xxhash.xxh3_128_hexdigest(graph))
    if target := launch.target:
        # The device names its provider, hardware and driver. A build's options are in its config.
        config = (launch.folder / "genai_config.json").read_bytes()
        parts += [repr(target.device), str(target.graph), str(target.ability.layout)]
        parts += [spec.entry_type, xxhash.xxh3_128_hexdigest(config)]
    return " | ".join(parts)


def _weights_bytes(folder: Path) -> int:
    """A converted model has one weights file, which is its largest."""
    return max(file.stat().st_size for file in folder.iterdir())


def _open_on_kernels(launch: Launch) -> tuple[Runtime | None, kernels.Choice]:
    if launch.target:
        return None, kernels.unused(f"the model runs through {launch.target.device}")
    choice = kernels.for_model(launch.folder)
    if not choice.used:
        return None, choice
    try:
        runtime = OnnxRuntime(launch.folder, launch.threads, prepared=True, kernels=choice.used)
        # The graph and the operators are Earmark's own, so one pass will do in place of `prove`.
        runtime.start(2)
        runtime.append([0])
    except (RuntimeError, OSError, EarmarkError) as error:
        cause = str(error).strip().partition("\n")[0]
        return None, kernels.unused(f"their graph does not run ({cause})", surprising=True)
    return runtime, choice


def _open_on_device(launch: Launch, target: Target) -> tuple[Runtime, str | None]:
    """The model, and why its cache cannot be saved. The probes have settled what works."""
    obstacle = f"it runs through {target.device}, where {target.ability.obstacle}"
    if target.ability.layout and launch.blocks:
        try:
            return OnnxRuntime(launch.folder, launch.threads, prepared=True, target=target), None
        except RuntimeError as error:
            obstacle = f"its prepared graph does not load ({str(error).splitlines()[0]})"
    runtime = OnnxRuntime(launch.folder, launch.threads, prepared=False, target=target)
    return runtime, obstacle


def _open(launch: Launch) -> tuple[Runtime, str | None]:
    """The model on the runtime's own operators, and why its cache cannot be saved."""
    can_compact = launch.compact and not graph_names.obstacle(launch.folder, graph_names.COMPACT)

    def proven(*, prepared: bool) -> Runtime:
        compact = prepared and can_compact
        runtime = OnnxRuntime(launch.folder, launch.threads, prepared=prepared, compact=compact)
        prove(runtime)
        return runtime

    if not (obstacle := graph_names.obstacle(launch.folder)):
        try:
            runtime = proven(prepared=True)
            return runtime, None if runtime.transfers else "a trial restore gave other results"
        except RuntimeError as error:
            obstacle = f"its prepared graph does not run ({str(error).splitlines()[0]})"
    return proven(prepared=False), obstacle


def prove(runtime: Runtime) -> None:
    """Switch off rewinding, drafting or copying if it alters the logits: some only pretend."""
    prefix, last, detour = list(range(100, 112)), 113, 114

    def finish() -> Floats:
        runtime.append([last])
        return runtime.logits()

    if not runtime.rewinds:
        runtime.transfers = runtime.drafts = False
        return
    runtime.start(16)
    runtime.append(prefix)
    expected = finish()
    if runtime.transfers:  # the prepared graph has a path of its own for a lone token
        runtime.start(16)
        runtime.append([*prefix, last])
        if np.std(runtime.logits() - expected) > _MOST_DIFFERENCE * np.std(expected):
            raise RuntimeError("a lone token gave other results than a prefill")
    try:
        runtime.rewind(len(prefix))
        runtime.append([detour])
        runtime.rewind(len(prefix))
        runtime.rewinds = np.allclose(finish(), expected, atol=1e-3)
    except RuntimeError:
        runtime.rewinds = False
    runtime.transfers = runtime.transfers and runtime.rewinds
    runtime.drafts = runtime.drafts and runtime.rewinds
    if runtime.drafts:
        runtime.rewind(len(prefix))
        runtime.check([last, detour])
        runtime.drafts = np.allclose(runtime.logits(back=1), expected, atol=1e-3)
    if runtime.transfers:
        entries = runtime.copy_out(0, len(prefix))
        runtime.start(16)
        runtime.copy_in(prefix, entries)
        runtime.transfers = np.allclose(finish(), expected, atol=1e-3)


def fit_context(spec: Spec, wanted: int | None, reserved_bytes: int = 0) -> tuple[int, list[str]]:
    """The most tokens to hold, and why if that is fewer than expected."""
    notices = []
    context = min(wanted or spec.context, spec.context)
    if wanted and wanted > context:
        notices.append(f"This model holds {context:,} tokens, fewer than the {wanted:,} asked for.")
    fitting = spec.tokens_in(free_memory() - reserved_bytes)
    if fitting < min(context, _LEAST_CONTEXT):
        raise EarmarkError(
            "There is too little free memory for this model. "
            "Close other programs, or choose a smaller model."
        )
    if fitting < context:
        context = fitting
        notices.append(f"Free memory limits a chat to {in_pages(context)} ({context:,} tokens).")
    return context, notices
