"""The one way to answer. A chat's turn, a review's cell and a server request all come through here.

A request goes through six stages, each in a file of its own beside this one:

1. load: start the model, if it is not running.
2. plan: decide which documents stand whole at the start of the prompt. If reading them would
   keep the user waiting (`patience.py`), they are searched for now.
3. retrieve: find the passages that bear on the question.
4. render (`prompt.py`): turn all that into tokens, with as many passages and turns as fit.
5. generate: make the model's cache equal those tokens, and stream the reply. `typed.py` takes
   its place for an answer of a given type.
6. check: find the reply's sources, and the claims that they do not support. Before that, the
   model says whether it found an answer at all (`finding.py`).

A request may be for a job on whole documents instead (`jobs/`), such as a summary. The model
chooses that once it is loaded, and the job then takes the place of the other stages.

Nothing here stores anything. A caller keeps what it needs of the events.
"""

import contextlib
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace

from earmark.answer import dating, finding, generate, patience, typed
from earmark.answer.check import NOT_CHECKED, Checked, Checker, against
from earmark.answer.events import ContextUse, Event, Planned, PrepareEvent
from earmark.answer.jobs import choice
from earmark.answer.jobs import run as jobs
from earmark.answer.jobs.work import Work
from earmark.answer.load import Loader
from earmark.answer.opinion import Opinion
from earmark.answer.plan import Planner
from earmark.answer.reply import Coverage, Reply, Seconds, Source
from earmark.answer.request import DocumentRef, Request
from earmark.answer.retrieve import Retriever
from earmark.engine.messages import Stop
from earmark.errors import Cancelled, EarmarkError, ticker
from earmark.host.model import ModelHost
from earmark.progress import Notice
from earmark.search.searcher import Searcher


def never() -> bool:
    return False


@dataclass
class _Outcome:
    """What the stages have produced so far. A Stop turns this much into the reply."""

    began: float = field(default_factory=time.perf_counter)
    load_seconds: float = 0
    model: str = ""
    device: str = ""
    coverage: Coverage = field(default_factory=Coverage)
    outlook: patience.Outlook = field(default_factory=patience.Outlook)
    passages: Sequence[Source] = ()
    typed_answer: typed.Answer = field(default_factory=typed.Answer)
    written: generate.Written = field(default_factory=generate.Written)
    verdict: finding.Verdict = field(default_factory=finding.Verdict)
    checked: Checked | None = None
    work: Work | None = None


class Pipeline:
    """For one thread at a time. `stop` is polled every 50 ms, and must stay true once it is."""

    def __init__(self, host: ModelHost, *, index_on_disk: bool) -> None:
        self.host = host
        index = host.paths.index if index_on_disk else None
        self.searcher = Searcher(index, host.paths.models, host.settings.threads)
        self._planner = Planner()
        self._loader = Loader(host, self._planner)
        self._retriever = Retriever(self.searcher)
        self._checker = Checker(self.searcher)

    def answer(self, request: Request, stop: Stop = never) -> Generator[Event, None, None]:
        """The last event is the `Reply`, also after a Stop. Its `chat` and `turn` are blank."""
        outcome, notices = _Outcome(), list[str]()
        with self._ending_cleanly(), contextlib.closing(self._stages(request, stop, outcome)) as it:
            for event in it:
                if isinstance(event, Notice):
                    if event.text in notices:  # each run of the engine may meet the same trouble
                        continue
                    notices.append(event.text)
                yield event
        if outcome.written.text and request.readable and not outcome.checked:
            notices.append(NOT_CHECKED)
            yield Notice(NOT_CHECKED)
        yield _reply(outcome, notices)

    def _stages(
        self, request: Request, stop: Stop, outcome: _Outcome
    ) -> Generator[Event, None, None]:
        tick, written = ticker(stop), outcome.written
        jobs.check(request)
        if request.answer_type:
            request = typed.instructed(request)
        if request.searches:
            self.searcher.warm_up()

        prompter, outcome.load_seconds = yield from self._loader.load(request, stop)
        model = prompter.model
        outcome.model, outcome.device = model.name, model.engine.loaded.device

        outcome.work = Work(prompter.model, request, stop)
        if (yield from jobs.run(outcome.work, self._retriever)):
            return

        plan = self._planner.plan(prompter, request)
        prompter.check_length(plan, request)
        if (outlook := (yield from patience.outlook(prompter, plan, request, stop))).is_too_long:
            plan = self._planner.searching(prompter, request, outlook.reason)
        else:
            outcome.outlook = outlook

        found = yield from self._retriever.retrieve(request, plan.names("passages"), tick)
        if request.answer_type and request.answer_type.kind == "date":
            found = replace(found, passages=dating.with_opening(found.passages, request.documents))

        prompt = prompter.render(plan, request, found.passages)
        outcome.passages = quoted = prompt.passages
        outcome.coverage = Coverage(found.coverage(plan, quoted), prompt.dropped_turns)
        yield from found.notices(quoted)
        yield from map(Notice, [*request.notices, *prompt.notices])
        tokenizer = model.engine.loaded.tokenizer
        yield Planned(model.name, tokenizer, outcome.device, outcome.coverage, quoted)

        if request.answer_type:
            opinion = Opinion(self.searcher, request.question, found.relevance, tick)
            asking = typed.Asking(prompter, plan, prompt, request, stop, written, opinion)
            outcome.typed_answer = yield from asking.answer(request.answer_type)
            outcome.verdict = outcome.typed_answer.verdict
        else:
            yield from generate.reply(prompter, plan, prompt, request, stop, written)
        outcome.device = model.engine.loaded.device  # a device may have failed over to the CPU
        if written.finish == "cancelled":
            return

        if not request.answer_type and plan.given and written.text:
            outcome.verdict = finding.judge(prompter, prompt, written.tokens, stop)
            if not outcome.verdict.found:
                yield Notice(finding.not_found_in(plan), "not found")
        if outcome.verdict.unsure:
            yield Notice(finding.UNSURE, "unsure")

        if (given := outcome.typed_answer).evidence:
            outcome.checked = against(given.evidence, written.text, given.seen, given.calculation)
        else:
            checked = yield from self._checker.check(
                request.documents, plan.given, request.question, written.text, quoted, tick
            )
            outcome.checked = checked if outcome.verdict.found else Checked([], checked.unsupported)

    def prepare(self, request: Request, stop: Stop = never) -> Generator[PrepareEvent, None, None]:
        """Do all that can be done before the question is known. The messages are the history."""
        with self._ending_cleanly():
            prompter, _ = yield from self._loader.load(request, stop)
            plan = self._planner.plan(prompter, request)
            prompt = prompter.render_ahead(plan, request)
            yield ContextUse(
                prompter.model.name,
                prompter.model.engine.loaded.device,
                prompter.context,
                plan.tokens,
                len(prompt.tokens) - plan.tokens,
                Coverage(list(plan.coverage), prompt.dropped_turns),
            )
            if stop():
                return
            choice.prepare(Work(prompter.model, request, stop))
            if (plan.system or request.messages) and not stop():
                yield from generate.read(prompter, plan, prompt, request, stop)
            if request.searches and not stop():
                yield from self._retriever.index(request, ticker(stop))

    def search(self, documents: Sequence[DocumentRef], question: str) -> list[Source]:
        """The retrieve stage alone, which needs no chat model."""
        events = self._retriever.search(documents, question)
        return [event for event in events if isinstance(event, Source)]

    def keep_only(self, content_hashes: set[str], block: Callable[[str], bool] | None) -> None:
        """Erase what was derived from any other document, and the saved blocks that are not wanted.

        With no `block` to say which are wanted, the saved cache is left alone.
        """
        self._planner.forget()
        self._checker.keep_only(content_hashes)
        if block:
            with contextlib.suppress(EarmarkError):  # an engine that has died writes no more
                self.host.flush()
            self.host.blocks.keep_only(block)
        self.searcher.keep_only(content_hashes)

    def close(self) -> None:
        """End the search models' process. The host is its maker's to unload."""
        self.searcher.close()

    @contextlib.contextmanager
    def _ending_cleanly(self) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            pass
        except EarmarkError:
            self.host.forget_if_dead()  # the error says why, so the next load need not
            raise


def _reply(outcome: _Outcome, notices: list[str]) -> Reply:
    work, checked = outcome.work, outcome.checked or Checked()
    written = work.written if work and work.job else outcome.written
    began = outcome.began + outcome.load_seconds
    first = written.first_token_at and round(written.first_token_at - began, 3)
    seconds = Seconds(round(outcome.load_seconds, 3), first, round(time.perf_counter() - began, 3))
    reply = Reply("", 0, written.text, written.finish, outcome.model, outcome.device)
    reply = replace(reply, seconds=seconds, notices=notices)
    if work and work.job:
        return work.completed(reply)
    tokens = outcome.outlook.counted_in(written.counts)
    return replace(
        reply,
        tokens=work.counted_in(tokens) if work else tokens,
        coverage=outcome.coverage,
        sources=checked.sources,
        unsupported=checked.unsupported,
        thinking=written.thinking,
        status="answered" if outcome.verdict.found else "not found",
        unsure=outcome.verdict.unsure,
        value=outcome.typed_answer.value,
        unit=outcome.typed_answer.unit,
        passages=list(outcome.passages),
        citations=checked.citations,
        calculation=outcome.typed_answer.calculation,
    )
