"""Turns a branch into tokens: instructions, then documents, then as many turns as fit.

Nothing that changes stands before the documents, so every chat about them shares their cache.
"""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from earmark.chat.model import RunningModel
from earmark.chat.reply import Coverage, DocumentCoverage
from earmark.chat.tree import Attachment, Turn
from earmark.documents.document import Document
from earmark.engine.messages import Glue, Piece, Spoken, common_prefix
from earmark.engine.spec import in_pages
from earmark.errors import EarmarkError
from earmark.library.template import THINK_OPEN

_USUAL_CHARACTERS_PER_TOKEN = 4
_MOST_CHARACTERS_PER_TOKEN = 16


@dataclass(frozen=True)
class Layout:
    """How a chat's instructions and documents fill the start of the context."""

    system: str
    tokens: int
    starts: tuple[tuple[int, int], ...]
    """For each document in `system`: a position at or before its first token, and its id."""
    coverage: tuple[DocumentCoverage, ...]


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    coverage: Coverage


class Prompter:
    """Builds prompts for one running model."""

    def __init__(self, model: RunningModel, *, thinking: bool) -> None:
        self.model, self.thinking = model, thinking
        self.context = model.engine.loaded.context
        # Neither depends on the reply length setting, or changing it could cost a prefill.
        self.reply_room = min(1024, self.context // 8)
        self.question_room = min(384, self.context // 8)
        glue = model.template.glue(["user", "assistant", "user"], thinking=thinking)
        self.turn_glue = "".join(glue[1:3])
        self.opens_thinking = glue[-1].rstrip().endswith(THINK_OPEN)

    def lay_out(
        self, system: str, attachments: Sequence[Attachment], load: Callable[[Attachment], Document]
    ) -> Layout:
        """Each document goes in whole or not at all, in the order that they were attached."""
        room = self.context - self.reply_room - self.question_room
        room -= len(self._encode(system, [], ""))
        if room < 0:
            raise EarmarkError(
                f"The system prompt is too long for a context of {self.context:,} tokens. "
                "Shorten it, or choose a larger context."
            )
        starts: list[tuple[int, int]] = []
        used, coverage = 0, []
        for attachment in attachments:
            if attachment.failure:
                coverage.append(DocumentCoverage(attachment.name, "none", attachment.failure))
                continue
            text, size = None, attachment.characters // _USUAL_CHARACTERS_PER_TOKEN
            if attachment.characters <= (room - used) * _MOST_CHARACTERS_PER_TOKEN:
                text = _quote(load(attachment))
                size = len(self.model.engine.encode([text]))
            if text is None or size > room - used:
                note = (
                    f"It is too long for the model: {in_pages(size)} of text, "
                    f"with room for {in_pages(room - used)}."
                )
                coverage.append(DocumentCoverage(attachment.name, "none", note))
                continue
            starts.append((max(0, used - len(starts)), attachment.id))  # a join may save a token
            system, used = system + text, used + size
            unread = f"Not read: {'; '.join(attachment.unread)}." if attachment.unread else None
            coverage.append(
                DocumentCoverage(attachment.name, "partly" if unread else "whole", unread)
            )
        system = system.lstrip()
        return Layout(system, len(self._opening(system, [])), tuple(starts), tuple(coverage))

    def ask(self, layout: Layout, history: Sequence[Turn], question: str) -> Prompt:
        limit = self.context - self.reply_room
        alone = len(self._encode(layout.system, [], question))
        if alone > limit:
            raise EarmarkError(
                f"The question is {alone - limit:,} tokens too long: with the documents it needs "
                f"{alone:,} of the {limit:,} that leave room for a reply. Shorten it, remove a "
                "document, or choose a larger context."
            )
        dropped = self._dropped(layout, history, max(self.question_room, alone - layout.tokens))
        tokens = self._encode(layout.system, history[dropped:], question)
        return Prompt(tokens, Coverage(list(layout.coverage), dropped))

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

    def _opening(self, system: str, history: Sequence[Turn]) -> list[int]:
        one, other = (self._encode(system, history, question) for question in ("A", "1"))
        return one[: common_prefix(one, other)]

    def _encode(self, system: str, history: Sequence[Turn], question: str) -> list[int]:
        messages: list[tuple[str, list[Piece]]] = []
        for turn in history:
            if turn.text and not turn.withdrawn:
                messages += [("user", [turn.question]), ("assistant", [self._reply(turn)])]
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
            pieces += [Glue(glue), *content]
        return self.model.engine.encode([*pieces, Glue(opening)])

    def _reply(self, turn: Turn) -> Piece:
        if turn.tokenizer != self.model.engine.loaded.tokenizer:
            return turn.text
        drops = self.model.template.drops_thinking or self.opens_thinking
        return Spoken(turn.tokens, without_thinking=drops and bool(turn.thinking))


def _quote(document: Document) -> str:
    return f'\n\n<document name="{document.name}">\n{document.text}\n</document>'
