"""Guesses how a reply goes on from where its last words stood before, and checks in one pass.

Deep in a document, a pass over several tokens costs little more than over one. A guess only saves
work: every token is still sampled from the model's own logits, so the reply is the same.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

from earmark.engine.protocol import Runtime
from earmark.engine.sampling import Floats

LEAST_MATCH = 4
_LONGEST_MATCH, _LONGEST_DRAFT = 16, 15


class Stepper:
    """Adds a reply's tokens to the generator, which it may run ahead of them until `settle`."""

    def __init__(self, runtime: Runtime, tokens: Sequence[int], context: int) -> None:
        self._runtime = runtime
        self._tokens = np.zeros(context, np.int32)
        self._tokens[: len(tokens)], self._length = tokens, len(tokens)
        self._ahead: deque[int] = deque()
        self._drafted, self._least_match = 0, LEAST_MATCH

    def logits(self) -> Floats:
        return self._runtime.logits(back=len(self._ahead))

    def step(self, token: int, room: int) -> None:
        """`room` is how many guessed tokens may follow this one."""
        guessed = bool(self._ahead) and self._ahead[0] == token
        if guessed:
            self._ahead.popleft()
        else:
            self.settle()
        self._tokens[self._length] = token
        self._length += 1
        if guessed:
            return
        if draft := self._draft(room) if self._runtime.drafts else []:
            self._runtime.check([token, *draft])
            self._ahead, self._drafted = deque(draft), len(draft)
        else:
            self._runtime.step(token)

    def settle(self) -> None:
        """Take back the guesses that were not sampled."""
        if self._drafted:
            # A wrong guess costs a step or two, so after one, ask for more evidence.
            poor = 3 * (self._drafted - len(self._ahead)) < self._drafted
            self._least_match = max(LEAST_MATCH, self._least_match + (2 if poor else -1))
        if self._ahead:
            self._runtime.rewind(self._length)
        self._ahead, self._drafted = deque(), 0

    def _draft(self, room: int) -> list[int]:
        tokens, last = self._tokens[: self._length], self._length - 1
        places, matched = np.flatnonzero(tokens[:last] == tokens[last]), 1
        while matched < _LONGEST_MATCH:
            longer = places[places >= matched]
            longer = longer[tokens[longer - matched] == tokens[last - matched]]
            if not longer.size:
                break
            places, matched = longer, matched + 1
        if not places.size or matched < min(self._least_match, _LONGEST_MATCH):
            return []
        length = min(room, matched + 2, _LONGEST_DRAFT)
        return [int(token) for token in tokens[places[-1] + 1 :][:length]]
