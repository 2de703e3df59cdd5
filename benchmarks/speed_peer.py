"""llama.cpp, through the low-level bindings of llama-cpp-python, timed as llama-bench times it."""

import ctypes
import importlib
import random
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_COPIED_TOKENS = 16


@dataclass(frozen=True)
class Setting:
    flash: bool
    cache: str
    batch: int = 512

    def __str__(self) -> str:
        return f"{'flash' if self.flash else 'plain'}, {self.cache}, batch {self.batch}"


_USUAL = Setting(False, "f16"), Setting(True, "f16")
SETTINGS = {
    "prefill": (*_USUAL, Setting(True, "f32")),
    "decode": (*_USUAL, Setting(False, "f32"), Setting(True, "q8_0")),
}
"""The ways to do attention that can be its fastest. A q8_0 cache prefills far more slowly."""


class Peer:
    """One GGUF file, loaded once."""

    def __init__(self, gguf: Path, threads: int) -> None:
        try:
            self.api: Any = importlib.import_module("llama_cpp")
        except ImportError:
            sys.exit("Comparing with llama.cpp needs: pip install llama-cpp-python")
        importlib.import_module("llama_cpp._logger").set_verbose(False)
        self.api.llama_backend_init()
        self.threads, options = threads, self.api.llama_model_default_params()
        options.n_gpu_layers = 0
        self.model = self.api.llama_model_load_from_file(bytes(gguf), options)
        if not self.model:
            sys.exit(f"llama.cpp cannot load {gguf}.")

    def close(self) -> None:
        self.api.llama_model_free(self.model)


class Context:
    """A cache that holds `depth` tokens, and is rewound to there after each test.

    Reading 6,144 tokens would take minutes for each setting. So unless `read` is set, the cache is
    filled with copies of 16 tokens' entries, at their own positions. That costs the same to attend.
    """

    def __init__(self, peer: Peer, setting: Setting, depth: int, room: int, *, read: bool) -> None:
        self._api = api = peer.api
        options = api.llama_context_default_params()
        options.n_ctx, options.n_batch, options.n_ubatch = depth + room, depth + room, setting.batch
        options.n_threads = options.n_threads_batch = peer.threads
        options.flash_attn_type = int(setting.flash)
        options.type_k = options.type_v = getattr(api, f"GGML_TYPE_{setting.cache.upper()}")
        options.n_seq_max, options.kv_unified = 2, True  # the copies pass through a second sequence
        self._context = api.llama_init_from_model(peer.model, options)
        if not self._context:
            sys.exit(f"llama.cpp refuses the setting {setting}.")
        self._memory, self._depth = api.llama_get_memory(self._context), depth
        self._random = random.Random(0)
        copies = 0 if read else max(0, depth // _COPIED_TOKENS - 1)
        first = depth - copies * _COPIED_TOKENS
        self._append(first)
        if copies:
            self._copy(first, copies)
        assert api.llama_memory_seq_pos_max(self._memory, 0) == depth - 1
        self.decode(1)  # moves the copies' keys to their positions, and warms up

    def prefill(self, tokens: int) -> float:
        """Tokens a second, as for `decode`."""
        return self._timed([tokens])

    def decode(self, tokens: int) -> float:
        return self._timed([1] * tokens)

    def close(self) -> None:
        self._api.llama_free(self._context)

    def _timed(self, passes: list[int]) -> float:
        began = time.perf_counter()
        for tokens in passes:
            self._append(tokens)
        seconds = time.perf_counter() - began
        self._api.llama_memory_seq_rm(self._memory, 0, self._depth, -1)
        return sum(passes) / seconds

    def _append(self, count: int) -> None:
        tokens = (ctypes.c_int32 * count)(*self._random.choices(range(100, 30_000), k=count))
        if self._api.llama_decode(self._context, self._api.llama_batch_get_one(tokens, count)):
            sys.exit("llama.cpp failed to read a batch.")
        self._api.llama_synchronize(self._context)

    def _copy(self, held: int, copies: int) -> None:
        api, memory = self._api, self._memory
        size = api.llama_state_seq_get_size(self._context, 0)
        state = (ctypes.c_uint8 * size)()
        api.llama_state_seq_get_data(self._context, state, size, 0)
        for copy in range(copies):
            api.llama_state_seq_set_data(self._context, state, size, 1)
            api.llama_memory_seq_rm(memory, 1, _COPIED_TOKENS, -1)
            api.llama_memory_seq_add(memory, 1, 0, -1, held + copy * _COPIED_TOKENS)
            api.llama_memory_seq_cp(memory, 1, 0, -1, -1)
            api.llama_memory_seq_rm(memory, 1, -1, -1)
