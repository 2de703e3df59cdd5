"""Turns a branch into tokens: instructions, then documents, then as many turns as fit.

Nothing that changes stands before the documents, so every chat about them shares their cache.
"""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from earmark.answer.plan import pack
from earmark.answer.reply import Coverage, DocumentCoverage, Read, Source, describe_place
from earmark.documents.document import Document
from earmark.engine.messages import Piece, ReplyTokens, TemplateText, common_prefix
from earmark.errors import EarmarkError
from earmark.host.model import RunningModel
from earmark.library.template import THINK_OPEN
from earmark.storage.tree import Attachment, Turn

_MOST_EXCERPT_TOKENS = 1536
_LABEL_WORD = "From"


@dataclass(frozen=True)
class Layout:
    """How a chat's instructions and documents fill the start of the context."""

    system: str
    tokens: int
    starts: tuple[tuple[int, int], ...]
    """For each document in `system`: a position at or before its first token, and its id."""
    coverage: tuple[DocumentCoverage, ...]

    def names(self, *read: Read) -> set[str]:
        return {document.name for document in self.coverage if document.read in read}


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    coverage: Coverage
    not_first: str = ""
    """A word that the reply must not begin with: a small model would copy an excerpt's label."""


class Prompter:
    """Builds prompts for one running model, or as if it had another `context`."""

    def __init__(self, model: RunningModel, *, thinking: bool, context: int | None = None) -> None:
        self.model, self.thinking = model, thinking
        self.context = context or model.engine.loaded.context
        # Neither depends on the reply length setting, or changing it could cost a prefill.
        self.reply_room = min(1024, self.context // 8)
        self.question_room = min(384, self.context // 8)
        self.excerpt_room = min(512, self.context // 4)
        glue = model.template.glue(["user", "assistant", "user"], thinking=thinking)
        self.turn_glue = "".join(glue[1:3])
        self.opens_thinking = glue[-1].rstrip().endswith(THINK_OPEN)

    def lay_out(
        self,
        system: str,
        attachments: Sequence[Attachment],
        load: Callable[[Attachment], Document],
        grounding: str = "whole",
    ) -> Layout:
        room = self.context - self.reply_room - self.question_room
        room -= len(self._encode(system, [], ""))
        if room < 0:
            raise EarmarkError(
                f"The system prompt is too long for a context of {self.context:,} tokens. "
                "Shorten it, or choose a larger context."
            )
        packed = pack(attachments, load, self._count, room, self.excerpt_room, grounding)
        system = (system + packed.text).lstrip()
        return Layout(system, len(self._opening(system, [])), packed.starts, packed.coverage)

    def gains_room(
        self, contexts: tuple[int, int] | None, lay_out: Callable[["Prompter"], Layout]
    ) -> bool:
        """Whether the second of two contexts would hold more of the documents than the first."""

        def held(context: int) -> int:
            try:
                return lay_out(Prompter(self.model, thinking=self.thinking, context=context)).tokens
            except EarmarkError:  # not even the system prompt fits
                return 0

        return contexts is not None and held(contexts[0]) < held(contexts[1])

    def fitting(self, layout: Layout, question: str, excerpts: Sequence[Source]) -> int:
        """How many of `excerpts`, from the first, there is room for beside the question."""
        if not excerpts:
            return 0
        alone = len(self._encode(layout.system, [], question))
        room = min(self.context - self.reply_room - alone, self.context // 2, _MOST_EXCERPT_TOKENS)
        room += self._count(question)

        def too_long(count: int) -> bool:
            return self._count(with_excerpts(question, excerpts[:count])) > room

        if not too_long(len(excerpts)):
            return len(excerpts)
        return bisect.bisect_left(range(1, len(excerpts)), True, key=too_long)

    def ask(
        self,
        layout: Layout,
        history: Sequence[Turn],
        question: str,
        excerpts: Sequence[Source] = (),
    ) -> Prompt:
        limit, question = self.context - self.reply_room, with_excerpts(question, excerpts)
        alone = len(self._encode(layout.system, [], question))
        if alone > limit:
            raise EarmarkError(
                f"The question is {alone - limit:,} tokens too long: with the documents it needs "
                f"{alone:,} of the {limit:,} that leave room for a reply. Shorten it, remove a "
                "document, or choose a larger context."
            )
        dropped = self._dropped(layout, history, max(self.question_room, alone - layout.tokens))
        tokens = self._encode(layout.system, history[dropped:], question)
        labelled = excerpts or any(t.excerpts for t in history[dropped:] if not t.withdrawn)
        not_first = _LABEL_WORD if labelled else ""
        return Prompt(tokens, Coverage(list(layout.coverage), dropped), not_first)

    def ahead(self, layout: Layout, history: Sequence[Turn]) -> Prompt:
        """All of the next prompt that is known before its question is."""
        dropped = self._dropped(layout, history, self.question_room)
        tokens = self._opening(layout.system, history[dropped:])
        return Prompt(tokens, Coverage(list(layout.coverage), dropped))

    def _dropped(self, layout: Layout, history: Sequence[Turn], question: int) -> int:
        """How many of the oldest turns to leave out.

        Every drop costs a prefill of the turns that stay. So the cut stays where the last turn had
        it for as long as possible, and then frees half of the room in one step.
        """

        def size(first: int) -> int:
            return len(self._opening(layout.system, history[first:])) - layout.tokens

        room = self.context - self.reply_room - layout.tokens - question
        before = max((turn.dropped for turn in history), default=0)
        if not history or size(0) <= room:
            return 0
        if before < len(history) and size(before) <= room:
            return before
        last = len(history) - 1
        first = bisect.bisect_left(range(last), True, key=lambda first: size(first) <= room // 2)
        return first if size(first) <= room else len(history)

    def _count(self, text: str) -> int:
        return len(self.model.engine.encode([text]))

    def _opening(self, system: str, history: Sequence[Turn]) -> list[int]:
        one, other = (self._encode(system, history, question) for question in ("A", "1"))
        return one[: common_prefix(one, other)]

    def _encode(self, system: str, history: Sequence[Turn], question: str) -> list[int]:
        messages: list[tuple[str, list[Piece]]] = []
        for turn in history:
            if turn.text and not turn.withdrawn:
                asked = with_excerpts(turn.question, turn.excerpts)
                messages += [("user", [asked]), ("assistant", [self._reply(turn)])]
        messages.append(("user", [question]))
        if system and self.model.template.has_system_role:
            messages.insert(0, ("system", [system]))
        elif system:
            messages[0][1].insert(0, system + "\n\n")
        *between, opening = self.model.template.glue(
            [r for r, _ in messages], thinking=self.thinking
        )
        pieces: list[Piece] = []
        for glue, (_, content) in zip(between, messages, strict=True):
            pieces += [TemplateText(glue), *content]
        return self.model.engine.encode([*pieces, TemplateText(opening)])

    def _reply(self, turn: Turn) -> Piece:
        if turn.tokenizer != self.model.engine.loaded.tokenizer:
            return turn.text
        drops = self.model.template.drops_thinking or self.opens_thinking
        return ReplyTokens(turn.tokens, without_thinking=drops and bool(turn.thinking))


def with_excerpts(question: str, excerpts: Sequence[Source]) -> str:
    """Given best first. The best place goes last, where a small model heeds it most."""
    if not excerpts:
        return question
    places: dict[str, list[Source]] = {}
    for excerpt in excerpts:
        places.setdefault(describe_place(excerpt), []).append(excerpt)
    quoted = (
        "\n".join(
            [f"{_LABEL_WORD} {place}:", *(e.text for e in sorted(found, key=lambda e: e.start))]
        )
        for place, found in reversed(places.items())
    )
    return "\n\n".join([*quoted, f"Question: {question}"])
