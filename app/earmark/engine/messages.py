"""What is asked of an engine, and what it answers. Importing this loads nothing heavy."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from earmark.devices import Device, Layout
from earmark.lock.key import Key

Finish = Literal["stop", "length", "cancelled"]
Mode = Literal["rewind", "replay", "fresh"]
"""One live generator that rewinds; one that is replaced to rewind; or a new one for each turn."""


@dataclass(frozen=True)
class TemplateText:
    """Text from the chat template: the only kind in which control tokens count."""

    text: str


@dataclass(frozen=True)
class ReplyTokens:
    """An earlier reply, as the ids that were generated: its text might encode differently."""

    tokens: tuple[int, ...]
    without_thinking: bool = False


Piece = str | TemplateText | ReplyTokens


@dataclass(frozen=True)
class Ability:
    """What a probe found to work. Some devices are right only on short prefill slices."""

    mode: Mode = "rewind"
    longest_slice: int | None = None
    layout: Layout | None = None
    """That of the graph on which its cache was saved and restored with the same results."""
    obstacle: str = "that has not been tried"
    """With no `layout`, why its cache cannot be saved."""


@dataclass(frozen=True)
class Target:
    """Somewhere other than the plain CPU. A vendor's build is loaded `as_shipped`."""

    device: Device
    graph: str | None = None
    as_shipped: bool = False
    ability: Ability = Ability()


@dataclass(frozen=True)
class Launch:
    """Which model to load, and how. With no `blocks` folder, nothing is saved or restored."""

    folder: Path
    fingerprint: str
    context: int | None = None
    threads: int | None = None
    blocks: Path | None = None
    blocks_limit: int | None = None
    target: Target | None = None
    drafting: bool = True
    compact: bool = False
    key: Key | None = None
    """Encrypts the blocks. Like the rest, it reaches the child through its pipe."""


@dataclass(frozen=True)
class Loaded:
    """A running model. `context` is the most tokens it will hold on this computer."""

    context: int
    device: str
    tokenizer: str
    notices: tuple[str, ...] = ()
    contexts: tuple[int, int] = (0, 0)
    """What it would hold with the full cache and with the compact one, where it has the choice."""
    kernels: str | None = None
    """The instruction set of Earmark's kernels, where the model runs on them."""


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0
    top_p: float = 1
    top_k: int = 0
    seed: int | None = None
    max_tokens: int = 1024
    grammar: str | None = None
    """The reply keeps to this grammar, which is in llguidance's form of Lark."""
    weigh: tuple[int, ...] = ()
    """`Weighed` gives the chance that the reply begins with each. It then begins with another."""
    frequency_penalty: float = 0
    """Taken from a token's logit for each time that the reply already holds it."""
    presence_penalty: float = 0
    """Taken from a token's logit once, if the reply already holds it."""
    logprobs: int | None = None
    """Give each token's `Logprob`, with so many of the likeliest tokens in its place."""


@dataclass(frozen=True)
class Generation:
    """Make the cache equal `tokens`, then reply if `sampling` says how.

    A saved block ends at `shared`, where the documents end, so that other chats can use them all.
    `turn_glue` is the template's text between turns: a control token from it ends the reply.
    """

    tokens: Sequence[int]
    shared: int = 0
    sampling: Sampling | None = None
    save: bool = True
    turn_glue: str = ""
    spoken: int = 0
    """How many of the last `tokens` are the start of the reply, written by another engine."""
    aside: bool = False
    """Only weigh what would follow, and leave the cache as it was. That needs a rewind."""
    beside: bool = False
    """Run a short prompt on a second generator, so that the first keeps its documents."""


@dataclass(frozen=True)
class Prefill:
    """Prefill so far. The last one of a job has its final counts."""

    reused: int
    restored: int
    computed: int
    remaining: int
    seconds_left: float | None = None


@dataclass(frozen=True)
class Logprob:
    """The model's own log probability of a token, before any penalty, temperature or grammar."""

    spelling: bytes
    value: float
    likeliest: tuple["Logprob", ...] = ()
    characters: int = 0
    """How many characters of the reply it completes. A token may end inside one."""


@dataclass(frozen=True)
class Generated:
    """Whole characters of the reply, with the tokens that spell them."""

    text: str
    tokens: tuple[int, ...]
    logprobs: tuple[Logprob, ...] = ()


@dataclass(frozen=True)
class Weighed:
    """The model's own probabilities, before any temperature or grammar."""

    chances: dict[int, float]


@dataclass(frozen=True)
class BlocksHeld:
    """The saved blocks that hold this job's tokens, or soon will: name and end position."""

    blocks: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Finished:
    reason: Finish
    notices: tuple[str, ...] = ()


Event = Prefill | Weighed | Generated | BlocksHeld | Finished
Stop = Callable[[], bool]


class Engine(Protocol):
    """One loaded model. It does one thing at a time."""

    @property
    def loaded(self) -> Loaded: ...

    @property
    def alive(self) -> bool: ...

    def encode(self, pieces: Sequence[Piece]) -> list[int]: ...

    def run(self, job: Generation, stop: Stop) -> Generator[Event, None, None]:
        """Yield events up to `Finished`. Closing the iterator early stops the job."""

    def flush(self) -> None:
        """Wait until every block that is due has been written."""

    def close(self) -> None: ...


def common_prefix(one: Sequence[int], other: Sequence[int]) -> int:
    """How many leading tokens the two share."""
    differing = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
