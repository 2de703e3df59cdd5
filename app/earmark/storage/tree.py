"""A chat as it is stored: a tree of turns, one branch of which is current."""

from array import array
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from earmark.answer.reply import Reply, Source
from earmark.engine.messages import Finish
from earmark.storage.decoding import decode
from earmark.storage.document_sets import Attachment


@dataclass(frozen=True)
class Turn:
    """A question and its reply. `finish` is None while it is written, or if the app died then."""

    id: int
    parent: int | None
    question: str
    text: str = ""
    thinking: str = ""
    finish: Finish | None = None
    error: str | None = None
    withdrawn: str | None = None
    """The removed or changed document that it drew on. Such a turn stays out of later prompts."""
    dropped: int = 0
    """How many turns at the start of the branch were left out of its prompt."""
    visited: int = 0
    tokenizer: str | None = None
    packed_tokens: bytes = b""
    excerpts_json: str = "[]"
    reply_json: str | None = None
    number: int = 0
    """Its place in its branch, from 1. The stored reply has the place that it was written in."""

    @cached_property
    def tokens(self) -> tuple[int, ...]:
        """The reply as generated, in the ids of `tokenizer`."""
        return tuple(array("i", self.packed_tokens))

    @cached_property
    def passages(self) -> list[Source]:
        """The passages that stood beside the question."""
        return decode(self.excerpts_json, list[Source])

    @cached_property
    def reply(self) -> Reply | None:
        if self.reply_json is None:
            return None
        return decode(
            self.reply_json, Reply, text=self.text, thinking=self.thinking, turn=self.number
        )


@dataclass(frozen=True)
class Summary:
    """A row of the chat list. `turns` counts the current branch; `updated` is a Unix time."""

    id: str
    title: str
    turns: int
    updated: float
    matter: str | None = None
    """The name of the matter that it is in."""


@dataclass(frozen=True)
class Chat:
    """A snapshot. `system` and `grounding` are None where the chat follows the settings."""

    id: str
    title: str
    system: str | None
    grounding: str | None
    draft: str
    head: int | None
    turns: dict[int, Turn]
    document_set: str
    attachments: tuple[Attachment, ...]
    matter: str | None = None

    @cached_property
    def branch(self) -> list[Turn]:
        return self.path_to(self.head)

    @property
    def branches(self) -> int:
        return max(1, sum(not self.children(turn) for turn in self.turns))

    def path_to(self, turn: int | None) -> list[Turn]:
        path = []
        while turn is not None:
            path.append(self.turns[turn])
            turn = path[-1].parent
        return path[::-1]

    def children(self, turn: int | None) -> list[Turn]:
        """The turns that follow one, oldest first. None stands for the start of the chat."""
        return self._children.get(turn, [])

    def siblings(self, turn: Turn) -> list[Turn]:
        return self.children(turn.parent)

    def latest_leaf(self, turn: int | None) -> int | None:
        """Where the branch through `turn` that was last looked at ends."""
        leaves, waiting = [], list(self.children(turn))
        while waiting:
            below = waiting.pop()
            waiting += self.children(below.id)
            if not self.children(below.id):
                leaves.append(below)
        return max(leaves, key=lambda leaf: (leaf.visited, leaf.id)).id if leaves else turn

    @cached_property
    def _children(self) -> dict[int | None, list[Turn]]:
        children = defaultdict(list)
        for _, turn in sorted(self.turns.items()):
            children[turn.parent].append(turn)
        return dict(children)
