"""What a session needs of a model: `runtime.py` gives it, and tests script it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from earmark.engine.sampling import Floats
from earmark.engine.spec import Spec

Entries = NDArray[np.float32 | np.float16 | np.int8]
"""Part of the cache, in the shape of `Spec.block_shape`."""


class Runtime(Protocol):
    """A model with at most one generator."""

    spec: Spec
    appends: bool
    """False where a generator takes one prompt, in one piece, and then only sampled tokens."""
    rewinds: bool
    transfers: bool
    drafts: bool

    def start(self, capacity: int) -> None:
        """Replace the generator with an empty one that has room for `capacity` tokens."""

    def sibling(self) -> "Runtime":
        """The same loaded model, to be started with a generator of its own."""

    def append(self, tokens: Sequence[int]) -> None: ...

    def step(self, token: int) -> None:
        """Add a token that was just sampled."""

    def check(self, tokens: Sequence[int]) -> None:
        """Append, keeping the logits of every one of these tokens. Only where `drafts`."""

    def logits(self, back: int = 0) -> Floats:
        """What follows the last token, or one `back` from it. Valid until the next call."""

    def rewind(self, length: int) -> None: ...

    def copy_out(self, start: int, end: int) -> Entries:
        """The cache entries of at most one block. Needs one free position."""

    def copy_in(self, tokens: Sequence[int], entries: Entries) -> None:
        """Append tokens whose cache entries are known."""
