"""Finds out whether the documents can be read whole soon enough for someone who is waiting."""

import contextlib
from collections.abc import Generator
from dataclasses import dataclass, replace

from earmark.answer import generate
from earmark.answer.events import SavedBlocks
from earmark.answer.prompt import Plan, Prompter
from earmark.answer.reply import Tokens
from earmark.answer.request import Request
from earmark.engine.messages import Generation, Prefill, Stop
from earmark.progress import Notice, Progress

LONGEST_WAIT = 15.0
"""In seconds."""
_FEWEST_TOKENS = 600
"""Passages take about as long to read as documents of this length."""
# The first slice also pages the weights in, so a narrow miss waits for a second one.
_NARROW_MISS, _SETTLED_TOKENS = 3, 64


@dataclass(frozen=True)
class Outlook:
    """`seconds` are still needed for the documents. Finding that out may have read some tokens."""

    seconds: float = 0
    restored: int = 0
    computed: int = 0

    @property
    def is_too_long(self) -> bool:
        return self.seconds > LONGEST_WAIT

    @property
    def reason(self) -> str:
        minutes = round(self.seconds / 60)
        wait = f"{minutes} minutes" if minutes > 1 else f"{round(self.seconds)} seconds"
        return f"It was searched, since reading it whole would take about {wait}."

    def counted_in(self, tokens: Tokens) -> Tokens:
        """The reply found these tokens in the cache, but they were read for it."""
        restored = min(self.restored, tokens.reused)
        computed = min(self.computed, tokens.reused - restored)
        return replace(
            tokens,
            reused=tokens.reused - restored - computed,
            restored=tokens.restored + restored,
            computed=tokens.computed + computed,
        )


def outlook(
    prompter: Prompter, plan: Plan, request: Request, stop: Stop
) -> Generator[Progress | Notice | SavedBlocks, None, Outlook]:
    """Begins to read, and stops as soon as the pace is known. What is saved is restored first."""
    if request.effective_grounding != "auto" or not plan.starts or plan.tokens < _FEWEST_TOKENS:
        return Outlook()
    last, known = Prefill(0, 0, 0, 0), False
    job = Generation(prompter.opening(plan.system), plan.tokens, None, request.save_blocks)
    with contextlib.closing(prompter.model.engine.run(job, lambda: known or stop())) as events:
        for event in events:
            if isinstance(event, Prefill):
                last, known = event, known or _is_settled(event)
            else:
                yield from generate.translated(event, plan)
    return Outlook(last.seconds_left or 0, last.restored, last.computed)


def _is_settled(reading: Prefill) -> bool:
    if reading.seconds_left is None:
        return False
    narrow = LONGEST_WAIT < reading.seconds_left < _NARROW_MISS * LONGEST_WAIT
    return not (narrow and 0 < reading.computed < _SETTLED_TOKENS)
