"""What a model's configuration says about its cache, and how much of it this computer can hold."""

import json
from dataclasses import dataclass
from pathlib import Path

import psutil

from earmark import graph_names
from earmark.errors import EarmarkError

TOKENS_PER_PAGE = 650
"""About 500 words of English."""

_REWINDING_TYPES = {"granite", "llama", "mistral", "phi3", "qwen2", "qwen3", "smollm3"}
_PHI_SHORT_CONTEXT = 4096
_BLOCK_BYTES = 32 << 20
_SCORE_BYTES = 64 << 20
_WORKING_BYTES = 500 << 20


@dataclass(frozen=True)
class Spec:
    layers: int
    heads: int
    head_size: int
    query_heads: int
    context: int
    end_tokens: frozenset[int]
    rewinds: bool = True
    pipeline: bool = False
    names_provider: bool = False
    slice_limit: int | None = None
    compact: bool = False
    kernels: bool = False
    """Whether it runs on Earmark's kernels, whose cache is always int8."""
    half: bool = False
    """Whether its cache is made of 16-bit floats, as a GPU's usually is."""

    @classmethod
    def read(cls, folder: Path) -> "Spec":
        try:
            model = json.loads((folder / "genai_config.json").read_bytes())["model"]
            decoder, ends = model["decoder"], model["eos_token_id"]
            context = model["context_length"]
            if model["type"] == "phi3":
                # Past this length Phi changes its rotary table, which voids all that is cached.
                context = min(context, _PHI_SHORT_CONTEXT)
            return cls(
                layers=decoder["num_hidden_layers"],
                heads=decoder["num_key_value_heads"],
                head_size=decoder["head_size"],
                query_heads=decoder["num_attention_heads"],
                context=context,
                end_tokens=frozenset(ends if isinstance(ends, list) else [ends]),
                rewinds=model["type"] in _REWINDING_TYPES and "sliding_window" not in decoder,
                pipeline="pipeline" in decoder,
                names_provider="pipeline" in decoder
                or bool(decoder.get("session_options", {}).get("provider_options")),
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise EarmarkError(
                f"The genai_config.json in {folder} cannot be read ({error!r}). "
                "Remove the model and add it again."
            ) from error

    @property
    def entry_type(self) -> str:
        if self.compact or self.kernels:
            return "int8"
        return "float16" if self.half else "float32"

    @property
    def entry_width(self) -> int:
        """How many elements one head's key, or value, has in the cache."""
        return self.head_size + (graph_names.SCALE_BYTES if self.kernels else 0)

    @property
    def bytes_per_token(self) -> int:
        element = {"int8": 1, "float16": 2, "float32": 4}[self.entry_type]
        return 2 * self.layers * self.heads * self.entry_width * element

    def tokens_in(self, free_bytes: int) -> int:
        """A compact cache also needs room to slice and widen one layer."""
        widened = 5 * self.bytes_per_token // self.layers if self.compact else 0
        return tokens_that_fit(free_bytes, self.bytes_per_token + widened)

    @property
    def block_tokens(self) -> int:
        """The length of a saved block. A few are in memory at once, so each is kept small."""
        return next((n for n in (256, 128, 64, 32) if n * self.bytes_per_token <= _BLOCK_BYTES), 16)

    def longest_slice(self, capacity: int) -> int:
        """The runtime's attention holds a score for each token of a slice, position and head."""
        if self.kernels:
            return capacity
        return min(_SCORE_BYTES // (self.query_heads * capacity * 4), self.slice_limit or capacity)

    def block_shape(self, tokens: int) -> tuple[int, ...]:
        return (2 * self.layers, 1, self.heads, tokens, self.entry_width)


def tokens_that_fit(free_bytes: int, bytes_per_token: int) -> int:
    """Leaves a fifth to other programs, and rounds down so that launches tend to agree."""
    tokens = int((free_bytes - _WORKING_BYTES) * 0.8) // bytes_per_token
    return max(0, tokens - tokens % (1024 if tokens >= 2048 else 256))


def free_memory() -> int:
    return int(psutil.virtual_memory().available)


def in_pages(tokens: int) -> str:
    """A number of tokens as people count text: "about 12 pages"."""
    pages = round(tokens / TOKENS_PER_PAGE)
    return f"about {pages:,} pages" if pages > 1 else "about a page" if pages else "under a page"
