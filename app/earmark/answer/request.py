"""What a caller asks of the pipeline. Chats, reviews and the server all fill in the same fields."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from earmark.answer.answer_type import AnswerType
from earmark.answer.form import Form
from earmark.answer.reply import Source
from earmark.answer.tools import Call, Tool
from earmark.documents.document import Document
from earmark.errors import EarmarkError
from earmark.settings import Settings

Role = Literal["system", "user", "assistant", "tool"]
JOBS = ("auto", "answer", "summarise", "extract", "compare", "calculate")


@dataclass(frozen=True)
class Job:
    """What is done with a question. With "auto" the model chooses, and "answer" is a plain reply.

    A summary with no `focus` takes one from the question, if that has any. "" stands for none.
    """

    name: str
    focus: str | None = None


AUTO, PLAIN = Job("auto"), Job("answer")


def job_named(name: str) -> Job:
    """Checks what a user gave."""
    if (name := name.strip().lower().replace("summarize", "summarise")) not in JOBS:
        raise EarmarkError(f"A job must be one of {', '.join(JOBS)}.")
    return Job(name)


class Notes(Protocol):
    """Where the caller keeps what the model made of each part of a document."""

    def find(self, key: str) -> str | None: ...

    def keep(self, document: int, key: str, part: str, note: str) -> None:
        """The note must go when the document does, or when it no longer has the text `part`."""


@dataclass(frozen=True)
class DocumentRef:
    """A document by its name and size. Its text is loaded only when a stage needs it.

    A file that could not be read has a `failure`, so that the reply can name it as unread.
    """

    id: int
    """The caller's number for it. Numbers rise in the order of a request's documents."""
    name: str
    load: Callable[[], Document] = field(compare=False)
    content_hash: str = ""
    characters: int = 0
    pages: int = 0
    unread: tuple[str, ...] = ()
    failure: str | None = None
    exists: Callable[[], bool] = field(default=lambda: True, compare=False)
    """False once its text has been deleted, after which nothing may be derived from it."""

    @property
    def unread_note(self) -> str:
        return f"Not read: {'; '.join(self.unread)}."


@dataclass(frozen=True)
class Message:
    role: Role
    text: str
    hidden: bool = False
    """It counts when turns are numbered, but the model does not see it."""
    passages: Sequence[Source] = ()
    """For a question: the passages that stand beside it."""
    instruction: str = ""
    """For a question: what follows it, to say how it is to be answered."""
    tokens: tuple[int, ...] = ()
    """For a reply: its ids as they were generated, since its text might encode differently."""
    tokenizer: str | None = None
    """The tokenizer that `tokens` belong to. Any other is given the text."""
    has_thinking: bool = False
    dropped_turns: int = 0
    """For a reply: how many of the oldest turns its own prompt left out."""
    job: str | None = None
    """For the last reply: the job that wrote it."""
    tools: Sequence[Tool] = ()
    """For a system message: the tools that it offers, in place of any text."""
    calls: Sequence[Call] = ()
    """For a reply: the calls that follow its text."""


@dataclass(frozen=True)
class Request:
    """`system` and `documents` open the prompt. The last message of the user's is the question.

    When the messages do not fit, `overflow` says whether to refuse them or to drop the oldest
    turns. For dropping, the messages before the question must be pairs of question and reply.
    """

    system: str
    documents: tuple[DocumentRef, ...]
    messages: Sequence[Message]
    settings: Settings
    overflow: Literal["drop_oldest", "refuse"] = "drop_oldest"
    grounding: str | None = None
    """Replaces the settings' grounding for this request, without causing the model to reload."""
    stops: tuple[str, ...] = ()
    keep_indentation: bool = False
    """Leave the white space at the start of the reply, which matters to a program."""
    limit_counts_thinking: bool = False
    """Count thinking towards `max_tokens`, as OpenAI's API does. Otherwise it has its own limit."""
    save_blocks: bool = True
    notices: Sequence[str] = ()
    """What the caller has to tell the user along with the reply."""
    answer_type: AnswerType | None = None
    job: Job = PLAIN
    notes: Notes | None = None
    form: Form | None = None
    frequency_penalty: float = 0
    presence_penalty: float = 0
    logprobs: int | None = None
    """Give the log probability of each token of the text, and of so many others in its place."""

    @property
    def question_index(self) -> int | None:
        places = (place for place, message in enumerate(self.messages) if message.role == "user")
        return max(places, default=None)

    @property
    def question(self) -> str:
        place = self.question_index
        return "" if place is None else self.messages[place].text

    @property
    def effective_grounding(self) -> str:
        return self.grounding or self.settings.grounding

    @property
    def readable(self) -> list[DocumentRef]:
        return [document for document in self.documents if not document.failure]

    @property
    def searches(self) -> bool:
        return self.effective_grounding != "whole" and bool(self.readable)


def unique_name(name: str, taken: Container[str]) -> str:
    """A source names its document, so a second "lease.pdf" becomes "lease.pdf (2)"."""
    unique, copy = name, 1
    while unique in taken:
        copy += 1
        unique = f"{name} ({copy})"
    return unique
