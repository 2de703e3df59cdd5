"""What every job has to work with: a way to ask the model one narrow thing, and a reply to fill."""

import contextlib
import functools
import hashlib
import json
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from typing import TypeVar

from earmark.answer.events import Delta, Planned
from earmark.answer.finding import Fork
from earmark.answer.generate import Said, Written
from earmark.answer.prompt import Prompter, PromptTooLong
from earmark.answer.reply import (
    Calculation,
    Citation,
    Coverage,
    DocumentCoverage,
    Item,
    Reply,
    Source,
    Tokens,
)
from earmark.answer.request import DocumentRef, Message, Request
from earmark.engine.messages import (
    Finished,
    Generated,
    Generation,
    Prefill,
    Sampling,
    Stop,
    Weighed,
)
from earmark.errors import ticker
from earmark.host.model import RunningModel
from earmark.progress import Notice, Progress

T = TypeVar("T")
Steps = Generator[Progress | Notice | Planned | Delta, None, T]


@dataclass(frozen=True)
class Instruction:
    """How the model is asked. `examples` are pairs of a question and the whole of its reply.

    It holds no one's text, so it is read once and kept in the saved cache. With `beside`, it runs
    on the engine's second generator, and leaves the chat's documents in the first.
    """

    system: str
    examples: tuple[tuple[str, str], ...] = ()
    lead: str = "Answer:"
    """How each reply begins. This much is put in the model's mouth."""
    beside: bool = False

    @property
    def messages(self) -> list[Message]:
        pairs = (
            (Message("user", asked), Message("assistant", said)) for asked, said in self.examples
        )
        return [message for pair in pairs for message in pair]


class Work:
    """The reply grows as the job goes on, so that a Stop keeps all that was found."""

    def __init__(self, model: RunningModel, request: Request, stop: Stop) -> None:
        self.model, self.request, self.stop = model, request, stop
        self.tick = ticker(stop)
        self.job: str | None = None
        """The job that is writing the reply. None leaves that to the pipeline's other stages."""
        self.written = Written()
        self.coverage = {
            d.name: DocumentCoverage(d.name, "none", d.failure) for d in request.documents
        }
        self.unsupported: list[str] = []
        self.items: list[Item] = []
        self.passages: list[Source] = []
        self.found = True
        self.calculation: Calculation | None = None
        self.value: str | int | float | None = None
        self.unit: str | None = None
        self._numbers: dict[Source, int] = {}
        self._citations: list[Citation] = []
        self._tokens = Tokens()
        self._opened: Instruction | None = None
        self._notices: list[str] = []

    @functools.cached_property
    def prompter(self) -> Prompter:
        return Prompter(self.model, thinking=False)

    def begin(self, job: str) -> Steps[None]:
        self.job, loaded = job, self.model.engine.loaded
        coverage = Coverage(list(self.coverage.values()), self._dropped_turns)
        yield Planned(self.model.name, loaded.tokenizer, loaded.device, coverage, ())
        yield from map(Notice, self.request.notices)

    def say(self, text: str, sources: Iterable[Source] = (), *, then: str = "") -> Delta:
        """Add a claim and its sources to the reply. `then` follows their numbers."""
        written, tokens = self.written, self.model.engine.encode([text + then])
        if numbers := [self._number_of(source) for source in dict.fromkeys(sources)]:
            start = len(written.text)
            self._citations.append(Citation(start, start + len(text), numbers))
        written.text += text + then
        written.tokens += tokens
        written.first_token_at = written.first_token_at or time.perf_counter()
        return Delta(text + then, "", tuple(tokens))

    def list_sources(self, sources: Iterable[Source]) -> None:
        """For sources that no single claim cites."""
        for source in sources:
            self._number_of(source)

    def take_notices(self) -> list[Notice]:
        notices, self._notices = self._notices, []
        return [Notice(text) for text in dict.fromkeys(notices)]

    def read_opening(self, instruction: Instruction) -> None:
        self._opened, save = instruction, self.request.save_blocks
        opening = self.prompter.opening(instruction.system, instruction.messages)
        if len(opening) < self.prompter.context:
            self._run(Generation(opening, len(opening), None, save, beside=instruction.beside))
            self.model.engine.flush()

    def write(self, instruction: Instruction, text: str, grammar: str, most: int) -> Said:
        sampling = Sampling(max_tokens=most, grammar=grammar)
        return self._ask(instruction, text, self.model.engine.encode([instruction.lead]), sampling)

    def weigh(self, instruction: Instruction, text: str, words: Sequence[str]) -> list[float]:
        """How likely the reply is to be each of the words, given that it is one of them."""
        fork = Fork(self.prompter, instruction.lead)
        lead, tokens = fork.lead, [fork.tokens(word) for word in words]
        weighed = tuple(token for each in tokens for token in each)
        chances = self._ask(instruction, text, lead, Sampling(max_tokens=0, weigh=weighed)).chances
        total = sum(chances.values()) or 1
        return [sum(chances[token] for token in each) / total for each in tokens]

    def noted(
        self, document: DocumentRef, part: str, terms: Sequence[object], make: Callable[[], str]
    ) -> str:
        """The stored note on a part, or else a new one. `terms` are all else that shapes it."""
        if not (notes := self.request.notes):
            return make()
        known = json.dumps([self.model.build.fingerprint, list(map(repr, terms)), part])
        key = hashlib.sha256(known.encode()).hexdigest()
        if (note := notes.find(key)) is None:
            note = make()
        notes.keep(document.id, key, part, note)
        return note

    @property
    def computed(self) -> int:
        return self._tokens.computed

    def counted_in(self, tokens: Tokens) -> Tokens:
        """A plain answer also counts the tokens that were computed to decide against a job."""
        extra = self._tokens.computed
        return replace(tokens, prompt=tokens.prompt + extra, computed=tokens.computed + extra)

    def completed(self, reply: Reply) -> Reply:
        self.list_sources(source for item in self.items for source in item.sources)
        return replace(
            reply,
            tokens=self._tokens,
            coverage=Coverage(list(self.coverage.values()), self._dropped_turns),
            sources=list(self._numbers),
            unsupported=list(dict.fromkeys(self.unsupported)),
            status="answered" if self.found else "not found",
            value=self.value,
            unit=self.unit,
            passages=self.passages,
            citations=self._citations,
            calculation=self.calculation,
            job=self.job,
            items=self.items,
        )

    @property
    def _dropped_turns(self) -> int:
        return max((message.dropped_turns for message in self.request.messages), default=0)

    def _number_of(self, source: Source) -> int:
        return self._numbers.setdefault(source, len(self._numbers) + 1)

    def _ask(
        self, instruction: Instruction, text: str, lead: Sequence[int], sampling: Sampling
    ) -> Said:
        prompter, examples = self.prompter, instruction.messages
        tokens = [*prompter.encode(instruction.system, [*examples, Message("user", text)]), *lead]
        if (needed := len(tokens) + sampling.max_tokens + 2) > prompter.context:
            raise PromptTooLong(
                f"A step of this job needs {needed:,} tokens, and the model's context holds "
                f"{prompter.context:,}. Choose a larger context."
            )
        beside = instruction.beside
        if self._opened != instruction and examples and self.request.save_blocks:
            self.read_opening(instruction)
        return self._run(Generation(tokens, 0, sampling, False, prompter.turn_glue, beside=beside))

    def _run(self, job: Generation) -> Said:
        said, read, generated = Said(), Prefill(0, 0, 0, 0), 0
        self.tick()
        with contextlib.closing(self.model.engine.run(job, self.stop)) as events:
            for event in events:
                if isinstance(event, Prefill):
                    read = event
                elif isinstance(event, Weighed):
                    said.chances = event.chances
                elif isinstance(event, Generated):
                    said.text += event.text
                    generated += len(event.tokens)
                elif isinstance(event, Finished):
                    said.is_cut_off = event.reason == "length"
                    self._notices += event.notices
        counts = (read.reused, read.restored, read.computed)
        sums = zip(astuple(self._tokens), (sum(counts), *counts, generated), strict=True)
        self._tokens = Tokens(*map(sum, sums))
        self.tick()
        return said
