"""The one way to answer. A chat's turn, a review's cell and a server request all come through here.

A request goes through six stages, each in a file of its own beside this one:

1. load: start the model, if it is not running.
2. plan: decide which documents stand whole at the start of the prompt.
3. retrieve: rank the passages that bear on the question.
4. render (`prompt.py`): turn all that into tokens, with as many passages and turns as fit.
5. generate: make the model's cache equal those tokens, and stream the reply.
6. check: find the reply's sources, and the claims that no document supports.

Nothing here stores anything. A caller keeps what it needs of the events.
"""

import contextlib
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field, replace

from earmark.answer import generate
from earmark.answer.check import NOT_CHECKED, Checked, Checker
from earmark.answer.events import ContextUse, Event, Planned, PrepareEvent
from earmark.answer.load import Loader
from earmark.answer.plan import Planner
from earmark.answer.reply import Coverage, Reply, Seconds
from earmark.answer.request import Request
from earmark.answer.retrieve import Retriever, as_sources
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
    written: generate.Written = field(default_factory=generate.Written)
    checked: Checked | None = None


class Pipeline:
    """For one thread at a time. `stop` is polled every 50 ms, and must stay true once it is."""

    def __init__(self, host: ModelHost, *, index_on_disk: bool) -> None:
        self.host = host
        index = host.paths.cache / "search.sqlite" if index_on_disk else None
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
                    notices.append(event.text)
                yield event
        if outcome.written.text and request.readable and not outcome.checked:
            notices.append(NOT_CHECKED)
            yield Notice(NOT_CHECKED)
        yield _reply(outcome, notices)

    def _stages(
        self, request: Request, stop: Stop, outcome: _Outcome
    ) -> Generator[Event, None, None]:
        tick = ticker(stop)
        if request.searches:
            self.searcher.warm_up()

        prompter, outcome.load_seconds = yield from self._loader.load(request, stop)
        model = prompter.model
        outcome.model, outcome.device = model.name, model.engine.loaded.device

        plan = self._planner.plan(prompter, request)

        prompter.check_length(plan, request)
        found = yield from self._retriever.retrieve(request, plan, tick)

        prompt = prompter.render(plan, request, as_sources(found.hits))
        quoted = found.hits[: len(prompt.passages)]
        outcome.coverage = Coverage(found.coverage(plan, quoted), prompt.dropped_turns)
        yield from map(Notice, [*found.notices(quoted), *request.notices, *prompt.notices])
        tokenizer = model.engine.loaded.tokenizer
        yield Planned(model.name, tokenizer, outcome.device, outcome.coverage, prompt.passages)

        yield from generate.reply(prompter, plan, prompt, request, stop, outcome.written)
        outcome.device = model.engine.loaded.device  # a device may have failed over to the CPU

        if outcome.written.finish != "cancelled":
            outcome.checked = yield from self._checker.check(
                request.documents, plan.given, request.question, outcome.written.text, quoted, tick
            )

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
            if (plan.system or request.messages) and not stop():
                yield from generate.read(prompter, plan, prompt, request, stop)
            if request.searches and not stop():
                yield from self._retriever.index(request, ticker(stop))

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
        """End the search model's process. The host is its maker's to unload."""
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
    written, checked = outcome.written, outcome.checked or Checked()
    began = outcome.began + outcome.load_seconds
    first = written.first_token_at and round(written.first_token_at - began, 3)
    seconds = Seconds(round(outcome.load_seconds, 3), first, round(time.perf_counter() - began, 3))
    reply = Reply("", 0, written.text, written.finish, outcome.model, outcome.device)
    return replace(
        reply,
        tokens=written.counts,
        seconds=seconds,
        coverage=outcome.coverage,
        sources=checked.sources,
        unsupported=checked.unsupported,
        notices=notices,
        thinking=written.thinking,
    )
