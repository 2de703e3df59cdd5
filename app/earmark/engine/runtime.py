"""The one live generator of ONNX Runtime GenAI, and the ways around its traps."""

import contextlib
import copy
import ctypes
import functools
import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai as og

from earmark import graph_names
from earmark.devices import PROVIDERS, Device, Provider
from earmark.engine import kernels as own_kernels
from earmark.engine.messages import Ability, Target
from earmark.engine.plugins import library_of
from earmark.engine.processor import cores
from earmark.engine.protocol import Entries
from earmark.engine.sampling import Floats
from earmark.engine.spec import Spec
from earmark.system import use_utf8_for_paths
from earmark.telemetry import silence_generators_runtime

_KERNEL_POSITIONS = 32
"""The kernels' cache holds a multiple of this many tokens."""


class OnnxRuntime:
    """A `Runtime`. `prepared` picks a graph whose cache can be copied.

    With `kernels`, the name of an instruction set, that is the graph on Earmark's own operators.
    With a `target`, it is the one in the layout of its ability.
    """

    def __init__(
        self,
        folder: Path,
        threads: int | None,
        *,
        prepared: bool,
        compact: bool = False,
        kernels: str | None = None,
        target: Target | None = None,
    ) -> None:
        silence_generators_runtime()
        use_utf8_for_paths()
        ability = target.ability if target else Ability()
        on_device = None
        if prepared and target:
            assert ability.layout
            on_device = graph_names.device_form(target.graph, ability.layout)
        self.spec = replace(
            Spec.read(folder),
            slice_limit=ability.longest_slice,
            compact=compact,
            kernels=bool(kernels),
            half=bool(on_device and graph_names.has_half_cache(folder, on_device)),
        )
        self.appends = ability.mode != "fresh"
        self.rewinds = self.spec.rewinds and ability.mode == "rewind"
        self.transfers = self._prepared = prepared
        self.drafts = self._keeps_rows = prepared and not target
        decoder: dict[str, Any] = {"session_options": {"intra_op_num_threads": threads or cores()}}
        if on_device:
            decoder["filename"] = on_device.graph
        elif prepared:
            # Threads then take work in small lots. By default one can be left with every KV head.
            decoder["session_options"]["session.dynamic_block_base"] = "4"
            form = graph_names.COMPACT if compact else graph_names.FULL
            decoder["filename"] = (graph_names.KERNELS if kernels else form).graph
        elif target and target.graph:
            decoder["filename"] = target.graph
        overlay: dict[str, Any] = {"decoder": decoder}
        if not self.spec.pipeline:
            # Logits are taken at the last token that is not padding, and the padding token is
            # often the end token. One sequence needs no padding, so name an id that never occurs.
            overlay["pad_token_id"] = -1
        # The tiled kernel's rounding depends on where a slice starts, and it is no faster here.
        os.environ["ORT_GQA_DISABLE_FLASH_ATTENTION"] = "1"
        folder = self._folder = folder.absolute()
        working: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        if kernels:
            # The runtime takes a library only from the model's folder or from the working folder.
            beside_model = _trips_windows(folder) or _trips_windows(own_kernels.LIBRARY)
            library = own_kernels.copy_into(folder) if beside_model else own_kernels.LIBRARY
            own_kernels.select(library, kernels)
            named = library.name if beside_model else str(library)
            decoder["session_options"]["custom_ops_library"] = named
            decoder["head_size"] = self.spec.entry_width  # the generator allocates by it
            overlay["context_length"] = self._rounded(self.spec.context)
            working = contextlib.chdir(library.parent)
        if _trips_windows(folder):
            os.chdir(folder)
            folder = Path()
        config = og.Config(str(folder))
        # Some GPU builds name no provider, and as shipped would run on the CPU unnoticed.
        as_shipped = bool(target and target.as_shipped and self.spec.names_provider)
        if not as_shipped:
            config.clear_providers()
        if target:
            _select(config, target.device, as_shipped)
        # The runtime's parser refuses the escapes for letters beyond ASCII.
        config.overlay(json.dumps({"model": overlay}, ensure_ascii=False))
        with working:
            self._model = og.Model(config)
        self._generator: Any = None
        # The generator does not copy its extra inputs, so these are changed between calls.
        self._flag = np.zeros(1, np.bool_)
        self._span = np.zeros(2, np.int64)
        self._first_kept = np.full(1, -1, np.int64)
        self._kept: Floats | None = None
        block = self.spec.block_shape(self.spec.block_tokens)
        self._incoming = np.zeros(block, self.spec.entry_type)

    def start(self, capacity: int) -> None:
        self._generator = None  # free the old cache before the new one is allocated
        _return_freed_memory()
        params = og.GeneratorParams(self._model)
        params.set_search_options(max_length=self._rounded(capacity), do_sample=False)
        self._generator = og.Generator(self._model, params)
        if self._prepared:
            self._generator.set_model_input(graph_names.FLAG, self._flag)
            self._generator.set_model_input(graph_names.SPAN, self._span)
            self._generator.set_model_input(graph_names.INCOMING, self._incoming)
        if self._keeps_rows:
            self._generator.set_model_input(graph_names.FIRST_KEPT, self._first_kept)

    def sibling(self) -> "OnnxRuntime":
        """The two share their extra inputs, which hold nothing from one call to the next."""
        other = copy.copy(self)
        other._generator = other._kept = None
        return other

    def append(self, tokens: Sequence[int]) -> None:
        self._generator.append_tokens(np.asarray(tokens, np.int32))

    def step(self, token: int) -> None:
        if self.appends:
            self.append([token])
            return
        # `generate_next_token` counts a token before it is in the cache, and an append that
        # follows a Stop then leaves a hole there, with no error. So it is for where none can.
        forced = np.full_like(self._generator.get_logits(), -1e4)
        forced[..., token] = 0
        self._generator.set_logits(forced)
        self._generator.generate_next_token()

    def check(self, tokens: Sequence[int]) -> None:
        self._first_kept[0] = -len(tokens)
        try:
            self.append(tokens)
        finally:
            self._first_kept[0] = -1
        self._kept = self._generator.get_output(graph_names.KEPT_LOGITS)[0]

    def logits(self, back: int = 0) -> Floats:
        if back:
            assert self._kept is not None
            # A head that was not recognised keeps one row, and then fails the trial at load.
            return np.asarray(self._kept[max(0, len(self._kept) - 1 - back)], np.float32)
        return np.asarray(self._generator.get_logits(), np.float32).reshape(-1)

    def rewind(self, length: int) -> None:
        self._generator.rewind_to(length)

    def copy_out(self, start: int, end: int) -> Entries:
        # The graph runs only on an append, so borrow the next position and give it back.
        length = self._generator.token_count()
        self._transfer([0], start, end)
        entries: Entries = self._generator.get_output(graph_names.OUTGOING)
        self.rewind(length)
        return entries

    def copy_in(self, tokens: Sequence[int], entries: Entries) -> None:
        self._incoming[:, :, :, : len(tokens)] = entries
        self._transfer(tokens, 0, 0)

    @contextlib.contextmanager
    def counting_cpu_operators(self) -> Iterator[Counter[str]]:
        """Afterwards, the counter has each kind of operator that the CPU's provider ran."""
        counts: Counter[str] = Counter()
        # The profile is named from within its folder, whose path may not be ASCII.
        scratch = tempfile.TemporaryDirectory(prefix=".profile-", dir=self._folder)
        with scratch as folder, contextlib.chdir(folder):
            self._generator.set_runtime_option("enable_profiling", "profile")
            try:
                yield counts
            finally:
                self._generator.set_runtime_option("enable_profiling", "0")
            profiles = [json.loads(file.read_bytes()) for file in Path().iterdir()]
        if not profiles:
            raise RuntimeError("The runtime does not say where its operators ran.")
        ran = (event.get("args", {}) for profile in profiles for event in profile)
        counts.update(r["op_name"] for r in ran if r.get("provider") == "CPUExecutionProvider")

    def _rounded(self, tokens: int) -> int:
        return tokens + (-tokens % _KERNEL_POSITIONS if self.spec.kernels else 0)

    def _transfer(self, tokens: Sequence[int], start: int, end: int) -> None:
        self._flag[0], self._span[:] = True, (start, end)
        try:
            self.append(tokens)
        finally:
            self._flag[0] = False


def _trips_windows(path: Path) -> bool:
    """On Windows the runtime has failed to open paths that are not ASCII."""
    return sys.platform == "win32" and not str(path).isascii()


def _select(config: Any, device: Device, as_shipped: bool) -> None:
    provider = PROVIDERS[device.provider]
    _register(provider)
    if not as_shipped:
        config.append_provider(provider.genai_name)
    if option := provider.kind_option:
        config.set_provider_option(provider.genai_name, option, device.kind.upper())


@functools.cache
def _register(provider: Provider) -> None:
    """The runtime refuses to do this twice in a process."""
    if library := library_of(provider):
        og.register_execution_provider_library(provider.runtime_name, library)


def _return_freed_memory() -> None:
    """glibc keeps freed buffers of this size, which would count the old cache and the new."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
