"""Runs turns. The window, the command line and the Python API all ask through here."""

import bisect
import contextlib
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from earmark.answer.check import Checked, Checker
from earmark.answer.prompt import Layout, Prompter
from earmark.answer.reply import Coverage, Reply, Seconds
from earmark.answer.retrieve import Finder, as_sources, open_searcher
from earmark.chat.recorder import ReplyWriter, Streamed
from earmark.engine.messages import (
    BlocksHeld,
    Finish,
    Finished,
    Generated,
    Generation,
    Prefill,
    Sampling,
    Stop,
)
from earmark.errors import Cancelled, EarmarkError, ticker
from earmark.host.model import ModelHost
from earmark.progress import Progress
from earmark.settings import Settings
from earmark.storage.attach import Papers, changed_originals
from earmark.storage.store import Store
from earmark.storage.tree import Attachment, Chat

_EVERY_ATTACHMENT = 2**62


@dataclass(frozen=True)
class Asked:
    """The question is committed, as this turn."""

    turn: int


@dataclass(frozen=True)
class ContextUse:
    """How the next prompt will fill the context, in tokens, before its question is added."""

    model: str
    device: str
    context: int
    documents: int
    history: int
    coverage: Coverage


@dataclass(frozen=True)
class Notice:
    text: str


def never() -> bool:
    return False


class Controller:
    """For one thread at a time. `stop` is polled every 50 ms, and must stay true once it is."""

    def __init__(self, store: Store, host: ModelHost) -> None:
        self.store, self.host = store, host
        self._searcher = open_searcher(store, host)
        self._finder = Finder(store, self._searcher)
        self._checker = Checker(store, self._finder)
        self.papers = Papers(store, host, self._searcher)
        self._prompter: Prompter | None = None
        self._layout: tuple[object, Layout] | None = None
        self._room: tuple[object, bool] | None = None
        self._temporary: Controller | None = None

    def keep_temporary(self, store: Store) -> None:
        """Serve the chats of a store in memory too, with the same model."""
        self._temporary = Controller(store, self.host)

    def of(self, chat: str) -> "Controller":
        """The controller whose store has this chat."""
        return self._temporary if self._temporary and self._temporary.store.holds(chat) else self

    def ask(
        self,
        chat: str,
        question: str,
        *,
        instead_of: int | None = None,
        settings: Settings | None = None,
        stop: Stop = never,
        reading_seconds: float = 0,
        grounding: str | None = None,
        forewarn: Callable[[Coverage], None] = lambda _: None,
    ) -> Generator[Asked | Progress | Streamed | Reply, None, None]:
        """One turn, ending in its `Reply`. However it ends, the question and the words are stored.

        With `instead_of`, it starts a branch beside that turn: an edit, or a regeneration.
        `settings` and `grounding` apply to this turn alone. `reading_seconds` were spent on its
        files. `forewarn` learns what the model will be given, before it reads any of it.
        """
        settings, question = settings or self.host.settings, question.strip()
        if not question:
            raise EarmarkError("The question is empty.")
        snapshot = self.store.chat(chat)
        usual = settings.overridden(grounding=snapshot.grounding)
        settings = usual.overridden(grounding=grounding)
        attachments, tick = snapshot.attachments, ticker(stop)
        searching = settings.grounding != "whole" and any(not a.failure for a in attachments)
        parent = snapshot.head if instead_of is None else snapshot.turns[instead_of].parent
        history = snapshot.path_to(parent)
        turn = self.store.add_turn(chat, parent, question)
        writer = ReplyWriter(self.store, turn)
        finish: Finish = "cancelled"
        model = device = ""
        coverage, load_seconds, error = Coverage(), 0.0, None
        notices: list[str] = []
        checked: Checked | None = None
        began = time.perf_counter()
        try:
            yield Asked(turn)
            if searching:
                self._searcher.warm_up()
            prompter = yield from self._load_for(snapshot, usual, stop)
            began = time.perf_counter() - reading_seconds
            load_seconds, notices = self.host.take_news()
            loaded = prompter.model.engine.loaded
            model, device = prompter.model.name, loaded.device
            layout = self._lay_out(prompter, snapshot, settings)
            prompt, hits = yield from self._finder.prompt(
                prompter, layout, attachments if searching else (), history, question, tick
            )
            coverage, excerpts = prompt.coverage, as_sources(hits)
            notices += self._finder.take_notices()
            forewarn(coverage)
            notices += _notices(snapshot, coverage, history[-1].dropped if history else 0)
            dropped = coverage.dropped_turns
            self.store.begin_reply(
                turn, tokenizer=loaded.tokenizer, dropped=dropped, excerpts=excerpts
            )
            writer.opens_thinking = prompter.opens_thinking
            sampling = _sampling(settings, prompt.not_first)
            events = self._run(chat, prompter, layout, prompt.tokens, sampling, stop)
            with contextlib.closing(events):
                for event in events:
                    if isinstance(event, Prefill):
                        writer.reading = event
                        yield _progress(event)
                    elif isinstance(event, Finished):
                        # The engine may have fallen back to the CPU on the way.
                        finish, device = event.reason, prompter.model.engine.loaded.device
                        notices += event.notices
                    elif gained := writer.add(event):
                        yield gained
            if finish == "length" and len(prompt.tokens) + settings.max_tokens > prompter.context:
                notices.append("The reply filled the model's context, and ends there.")
            if rest := writer.end():
                yield rest
            if finish != "cancelled":
                given = layout.names("whole", "partly", "passages")
                checked = yield from self._checker.check(
                    attachments, given, question, writer.text, hits, tick
                )
                notices += self._finder.take_notices()
        except Cancelled:
            pass
        except EarmarkError as failure:
            error = str(failure)
            self._recover(chat)
            raise
        finally:
            rest = writer.end()
            if not checked and writer.text and any(not a.failure for a in attachments):
                notices.append(
                    "This reply was stopped before it was checked against the documents."
                )
            checked = checked or Checked()
            first = writer.first_token_at and round(writer.first_token_at - began, 3)
            seconds = Seconds(round(load_seconds, 3), first, round(time.perf_counter() - began, 3))
            reply = Reply(
                chat, len(history) + 1, writer.text, finish, model, device,
                writer.counts, seconds, coverage, checked.sources, checked.unsupported, notices,
                writer.thinking,
            )  # fmt: skip
            self.store.finish_reply(turn, reply, error)
        if rest:
            yield rest
        yield reply

    def read_ahead(
        self, chat: str, *, stop: Stop = never
    ) -> Generator[ContextUse | Progress | Notice, None, None]:
        """Do all that the next turn needs but its question, so that it is done while idle."""
        if (owner := self.of(chat)) is not self:
            yield from owner.read_ahead(chat, stop=stop)
            return
        try:
            snapshot = self.store.chat(chat)
            settings = self.host.settings.overridden(grounding=snapshot.grounding)
            prompter = yield from self._load_for(snapshot, settings, stop)
            yield from map(Notice, self.host.take_news()[1])
            layout = self._lay_out(prompter, snapshot, settings)
            prompt = prompter.ahead(layout, snapshot.branch)
            yield ContextUse(
                prompter.model.name,
                prompter.model.engine.loaded.device,
                prompter.context,
                layout.tokens,
                len(prompt.tokens) - layout.tokens,
                prompt.coverage,
            )
            if not prompt.tokens or stop():
                return
            events = self._run(chat, prompter, layout, prompt.tokens, None, stop)
            with contextlib.closing(events):
                for event in events:
                    if isinstance(event, Prefill):
                        yield _progress(event)
                    elif isinstance(event, Finished):
                        yield from map(Notice, event.notices)
            if settings.grounding != "whole" and not stop():
                yield from self._finder.prepare(snapshot.attachments, ticker(stop))
                yield from map(Notice, self._finder.take_notices())
        except Cancelled:
            pass
        except EarmarkError:
            self._recover(chat)
            raise

    def close(self) -> None:
        """End the search model's process. The store and the host are their maker's to close."""
        self._searcher.close()
        if self._temporary:
            self._temporary.close()

    def _recover(self, chat: str) -> None:
        self.host.forget_if_dead()
        # Another process may have erased the chat, and swept before this one had done writing.
        with contextlib.suppress(EarmarkError):
            if not self.store.holds(chat):
                self.store.note_unswept()
                self.papers.sweep()

    def _load_for(
        self, chat: Chat, settings: Settings, stop: Stop
    ) -> Generator[Progress, None, Prompter]:
        """The model, with the compact cache if only that has room for the chat's documents."""
        prompter = yield from self._load(settings, stop)
        contexts, lay_out = self.host.contexts, partial(self._laid_out, chat, settings)
        key = (prompter.model.name, contexts, _layout_key(chat, settings))
        if not self._room or self._room[0] != key:
            self._room = key, prompter.gains_room(contexts, lay_out)
        self.host.needs_room = self._room[1]
        return (yield from self._load(settings, stop))

    def _load(self, settings: Settings, stop: Stop) -> Generator[Progress, None, Prompter]:
        if not (model := self.host.running):
            yield Progress("Loading the model")
            model = self.host.load(stop)
        old = self._prompter
        if not old or old.model is not model or old.thinking != settings.thinking:
            self._prompter = old = Prompter(model, thinking=settings.thinking)
        return old

    def _lay_out(self, prompter: Prompter, chat: Chat, settings: Settings) -> Layout:
        key = (prompter, _layout_key(chat, settings))
        if not self._layout or self._layout[0] != key:
            self._layout = key, self._laid_out(chat, settings, prompter)
        return self._layout[1]

    def _laid_out(self, chat: Chat, settings: Settings, prompter: Prompter) -> Layout:
        system, attachments, grounding = _layout_key(chat, settings)
        return prompter.lay_out(system, attachments, self.store.attachments.document, grounding)

    def _run(
        self,
        chat: str,
        prompter: Prompter,
        layout: Layout,
        tokens: list[int],
        sampling: Sampling | None,
        stop: Stop,
    ) -> Generator[Prefill | Generated | Finished, None, None]:
        job = Generation(
            tokens, layout.tokens, sampling, not self.store.temporary, prompter.turn_glue
        )
        abandoned = False
        events = prompter.model.engine.run(job, lambda: abandoned or stop())
        with contextlib.closing(events):
            for event in events:
                if isinstance(event, BlocksHeld):
                    self.store.attachments.hold_blocks(chat, _reach(event, layout))
                elif not abandoned:
                    try:
                        yield event
                    except GeneratorExit:  # go on to the end, to learn of the last blocks
                        abandoned = True


def _layout_key(chat: Chat, settings: Settings) -> tuple[str, Sequence[Attachment], str]:
    system = settings.system_prompt if chat.system is None else chat.system
    return system, chat.attachments, settings.grounding


def _reach(holding: BlocksHeld, layout: Layout) -> Iterator[tuple[str, int]]:
    """Each block with the last attachment that it may depend on."""
    for name, end in holding.blocks:
        inside = bisect.bisect_left(layout.starts, (end,))
        if end > layout.tokens:
            yield name, _EVERY_ATTACHMENT
        else:
            yield name, layout.starts[inside - 1][1] if inside else 0


def _sampling(settings: Settings, not_first: str) -> Sampling:
    s = settings
    return Sampling(s.temperature, s.top_p, s.top_k, s.seed, s.max_tokens, not_first)


def _progress(reading: Prefill) -> Progress:
    total = reading.computed + reading.remaining
    return Progress("Reading", reading.computed, total, "tokens", reading.seconds_left)


def _notices(chat: Chat, coverage: Coverage, dropped_before: int) -> list[str]:
    notices = [
        f"{attachment.name} has changed since it was read, and this reply uses the earlier text. "
        "Add the file again to read the new one."
        for attachment in changed_originals(chat.attachments)
    ]
    if (dropped := coverage.dropped_turns) > dropped_before:
        turns = "turn" if dropped == 1 else f"{dropped} turns"
        notices.append(f"The context is full, so the model no longer sees the first {turns}.")
    return notices
