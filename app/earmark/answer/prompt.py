"""The render stage: turns a request into tokens, with as many passages and turns as fit.

Instructions come first, then documents, then turns. Nothing that changes stands before the
documents, so every request about them shares their cache.
"""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from earmark.answer import tools
from earmark.answer.reply import DocumentCoverage, Read, Source, describe_place
from earmark.answer.request import Message, Request
from earmark.engine.messages import Piece, ReplyTokens, TemplateText, common_prefix
from earmark.errors import EarmarkError
from earmark.host.model import RunningModel
from earmark.library.template import THINK_OPEN, ToolWording
from earmark.search.query import query_for

VERSION = 7
"""Raise it when the same request would give another prompt, so that no stored review is reused."""
MOST_CHARACTERS_PER_TOKEN = 16
_MOST_PASSAGE_TOKENS = 1536
_BRIEF_ANSWER_FIRST = "Give the answer in a few words first. Add more only if it is needed."
_ANSWER_FIRST = "Begin with the answer itself. Add more only if it is needed."


class PromptTooLong(EarmarkError):
    """The messages do not fit the context, and none may be dropped."""


class RolesRefused(EarmarkError):
    """The model's chat template does not take messages with these roles in this order."""


@dataclass(frozen=True)
class Plan:
    """How the instructions and documents fill the start of the context."""

    system: str
    """The instructions, followed by each document that goes in whole."""
    tokens: int
    starts: tuple[tuple[int, int], ...]
    """For each document in `system`: a position at or before its first token, and its id."""
    coverage: tuple[DocumentCoverage, ...]

    def names(self, *read: Read) -> set[str]:
        return {document.name for document in self.coverage if document.read in read}

    @property
    def given(self) -> set[str]:
        """The documents that the model sees, whole or by search."""
        return self.names("whole", "partly", "passages")


@dataclass(frozen=True)
class Prompt:
    tokens: list[int]
    shared: int
    """How many tokens other prompts are likely to begin with too. A saved block ends there."""
    passages: Sequence[Source] = ()
    dropped_turns: int = 0
    notices: Sequence[str] = ()


class Prompter:
    """Builds prompts for one running model, or as if it had another `context`."""

    def __init__(self, model: RunningModel, *, thinking: bool, context: int | None = None) -> None:
        self.model, self.thinking = model, thinking
        self.context = context or model.engine.loaded.context
        # These ignore the setting for a reply's length. If they followed it, changing it could
        # move a document in or out of the prompt, and cost a prefill.
        self.reply_room = min(1024, self.context // 8)
        self.question_room = min(384, self.context // 8)
        self.passage_room = min(512, self.context // 4)
        glue = model.template.glue(["user", "assistant", "user"], thinking=thinking)
        self.turn_glue = "".join(glue[1:3])
        self.opens_thinking = glue[-1].rstrip().endswith(THINK_OPEN)

    def check_length(self, plan: Plan, request: Request) -> None:
        """Refuse what cannot fit even without passages, before any time goes into a search."""
        if request.overflow == "refuse":
            self._refuse_long_messages(plan, request)
            return
        limit = self._limit(request)
        if (alone := len(self.encode(plan.system, request.messages[-1:]))) > limit:
            raise PromptTooLong(
                f"The question is {alone - limit:,} tokens too long: with the documents it needs "
                f"{alone:,} of the {limit:,} that leave room for a reply. Shorten it, remove a "
                "document, or choose a larger context."
            )

    def render(self, plan: Plan, request: Request, found: Sequence[Source]) -> Prompt:
        """`found` is best first. Old turns make way for passages, if turns may be dropped."""
        passages = found[: self._passages_that_fit(plan, request, found)]
        messages, dropped, notices = _with_passages(request, passages), 0, []
        if request.overflow == "drop_oldest":
            *history, question = messages
            needed = len(self.encode(plan.system, [question])) - plan.tokens
            dropped = self._turns_to_drop(plan, history, max(self.question_room, needed))
            messages = messages[2 * dropped :]
            if history and dropped > history[-1].dropped_turns:
                turns = "turn" if dropped == 1 else f"{dropped} turns"
                notices = [f"The context is full, so the model no longer sees the first {turns}."]
        if any(message.tools for message in messages) and not self.model.template.tool_wording:
            notices.append(tools.OWN_WORDING)
        tokens, shared = self.encode(plan.system, messages), plan.tokens
        if instructions := list(itertools.takewhile(lambda m: m.role == "system", messages)):
            shared = common_prefix(tokens, self.opening(plan.system, instructions))
        return Prompt(tokens, shared, passages, dropped, notices)

    def render_ahead(self, plan: Plan, request: Request) -> Prompt:
        """All of the next prompt that is known before its question is."""
        history, shared = request.messages, plan.tokens
        dropped = self._turns_to_drop(plan, history, self.question_room)
        if plan.system and not history:  # a client may add instructions of its own at this point
            shared = len(self.opening(plan.system, then="system"))
        return Prompt(self.opening(plan.system, history[2 * dropped :]), shared, (), dropped)

    def room_for_documents(self, system: str) -> int:
        frame = len(self.encode(system, [Message("user", "")]))
        return self.context - self.reply_room - self.question_room - frame

    def count(self, text: str) -> int:
        return len(self.model.engine.encode([text]))

    def control_token(self, tag: str) -> int | None:
        """None if the model has to spell the tag out."""
        first, *rest = self.model.engine.encode([TemplateText(tag)])
        return None if rest else first

    def opening(
        self, system: str, messages: Sequence[Message] = (), then: str = "user"
    ) -> list[int]:
        """The tokens that are the same whatever the next message, of the role `then`, says."""

        def followed_by(text: str) -> list[int]:
            rest = [Message("user", text)]
            if then == "system":
                rest = [Message("system", text), Message("user", "")]
            return self.encode(system, [*messages, *rest])

        one, other = followed_by("A"), followed_by("1")
        return one[: common_prefix(one, other)]

    def _limit(self, request: Request) -> int:
        """The longest prompt. A client with no documents may fill the context if it likes."""
        exact = request.overflow == "refuse" and not request.documents
        return self.context - (1 if exact else self.reply_room)

    def _refuse_long_messages(self, plan: Plan, request: Request) -> None:
        """A vast prompt is refused from its beginning alone, without tokenising all of it."""
        pieces = (piece for message in request.messages for piece in self._content(message))
        limit, text = self._limit(request), "".join(p for p in pieces if isinstance(p, str))
        most = limit * MOST_CHARACTERS_PER_TOKEN
        vast = len(text) > most and self.count(text[:most]) > 2 * limit
        size = f"far more than {limit:,}"
        if not vast and len(request.messages) <= limit:
            if (tokens := len(self.encode(plan.system, request.messages))) <= limit:
                return
            size = f"{tokens:,}"
        # Some clients know this error by the words "maximum context length".
        raise PromptTooLong(
            f"This model's maximum context length is {self.context} tokens, of which the prompt "
            f"may take {limit:,}. It has {size}. Shorten the messages, or choose a larger context."
        )

    def _passages_that_fit(self, plan: Plan, request: Request, found: Sequence[Source]) -> int:
        if not found:
            return 0
        most = min(self.context // 2, _MOST_PASSAGE_TOKENS) + self.count(request.question)

        def too_many(count: int) -> bool:
            if self.count(with_passages(request.question, found[:count])) > most:
                return True
            messages = _with_passages(request, found[:count])
            kept = messages if request.overflow == "refuse" else messages[-1:]
            return len(self.encode(plan.system, kept)) > self._limit(request)

        if not too_many(len(found)):
            return len(found)
        return bisect.bisect_left(range(1, len(found)), True, key=too_many)

    def _turns_to_drop(self, plan: Plan, history: Sequence[Message], question: int) -> int:
        """How many of the oldest turns to leave out, so that `question` more tokens fit.

        Every drop costs a prefill of the turns that stay. So the cut stays where the last turn had
        it for as long as possible, and then frees half of the room in one step.
        """

        def size(first: int) -> int:
            return len(self.opening(plan.system, history[2 * first :])) - plan.tokens

        turns, room = len(history) // 2, self.context - self.reply_room - plan.tokens - question
        before = max((message.dropped_turns for message in history), default=0)
        if not history or size(0) <= room:
            return 0
        if before < turns and size(before) <= room:
            return before
        first = bisect.bisect_left(range(turns - 1), True, key=lambda n: size(n) <= room // 2)
        return first if size(first) <= room else turns

    def encode(self, system: str, messages: Sequence[Message]) -> list[int]:
        """Only the template's own text can hold control tokens. What people wrote stays text."""
        blocks = self._merged([Message("system", system, hidden=not system), *messages])
        try:
            roles = [role for role, _ in blocks]
            *between, opening = self.model.template.glue(roles, thinking=self.thinking)
        except EarmarkError as error:
            advice = "The model may need the user and the assistant to take turns."
            raise RolesRefused(f"{str(error).rstrip('.')}. {advice}") from None
        pieces: list[Piece] = []
        for glue, (_, content) in zip(between, blocks, strict=True):
            pieces += [TemplateText(glue), *content]
        return self.model.engine.encode([*pieces, TemplateText(opening)])

    def _merged(self, messages: Sequence[Message]) -> list[tuple[str, list[Piece]]]:
        """The role and content of each message that the template is given.

        The system messages at the start become one. For a template with no system role they become
        the user's, and neighbours of the same role are joined. So it is with tools' results, for a
        template that does not know them.
        """
        has_system_role = self.model.template.has_system_role
        blocks: list[tuple[str, list[Piece]]] = []
        for message in (message for message in messages if not message.hidden):
            role = "user" if message.role == "system" and not has_system_role else message.role
            may_join = not has_system_role or (role == "system" and len(blocks) == 1)
            content = self._content(message)
            if role == "tool" and not self.model.template.tool_wording:
                role, content, may_join = "user", tools.result_pieces(message.text), True
            if may_join and blocks and blocks[-1][0] == role:
                blocks[-1][1].extend(["\n\n", *content])
            else:
                blocks.append((role, content))
        return blocks

    def _content(self, message: Message) -> list[Piece]:
        if message.tools:
            wording = self.model.template.tool_wording or ToolWording()
            return tools.offer_pieces(message.tools, wording)
        if message.calls:
            return tools.call_pieces(message.text, message.calls)
        if message.tokenizer != self.model.engine.loaded.tokenizer:
            asked = with_passages(message.text, message.passages)
            instruction = message.instruction or _usual_instruction(message)
            return [f"{asked}\n\n{instruction}" if instruction else asked]
        drops = self.model.template.drops_thinking or self.opens_thinking
        return [ReplyTokens(message.tokens, without_thinking=drops and message.has_thinking)]


def _usual_instruction(message: Message) -> str:
    """Asked for a few words, a model takes them from the passages, in the passages' language."""
    if not message.passages:
        return ""
    given = " ".join(passage.text for passage in message.passages)
    return _ANSWER_FIRST if query_for(message.text).is_foreign_to(given) else _BRIEF_ANSWER_FIRST


def with_passages(question: str, passages: Sequence[Source]) -> str:
    """`passages` come best first. The best place goes last, where a small model heeds it most.

    The place is given in a tag, as a small model would begin its reply by copying a label in words.
    """
    if not passages:
        return question
    places: dict[str, list[Source]] = {}
    for passage in passages:
        places.setdefault(describe_place(passage), []).append(passage)
    quoted = []
    for place, found in reversed(places.items()):
        lines = (passage.text for passage in sorted(found, key=lambda passage: passage.start))
        quoted.append("\n".join([f'<passage source="{place}">', *lines, "</passage>"]))
    return "\n\n".join([*quoted, f"Question: {question}"])


def _with_passages(request: Request, passages: Sequence[Source]) -> list[Message]:
    messages = list(request.messages)
    if passages and (place := request.question_index) is not None:
        messages[place] = replace(messages[place], passages=passages)
    return messages
