"""Runs a chat's turns: sends the current branch to the pipeline, and stores what comes back."""

import contextlib
import os
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earmark.answer.answer_type import AnswerType
from earmark.answer.events import ContextUse, Delta, Event, Planned, SavedBlocks
from earmark.answer.pipeline import Pipeline, never
from earmark.answer.reply import Reply
from earmark.answer.request import AUTO, Job, Message, Request
from earmark.chat.recorder import Recorder
from earmark.documents.batch import read_paths
from earmark.documents.document import Batch
from earmark.engine.messages import Stop
from earmark.errors import Cancelled, EarmarkError, ticker
from earmark.host.model import ModelHost
from earmark.progress import Notice, Progress, Report, ignore
from earmark.settings import Settings
from earmark.storage import attach, erase
from earmark.storage.reread import up_to_date
from earmark.storage.store import Store
from earmark.storage.tree import Chat, Turn
from earmark.storage.withdraw import on_record


@dataclass(frozen=True)
class Asked:
    """The question has been stored, as the turn with this id."""

    turn: int


class Controller:
    """For one thread at a time. `stop` is polled every 50 ms, and must stay true once it is."""

    def __init__(self, store: Store, host: ModelHost) -> None:
        self.store, self.host = store, host
        self.pipeline = Pipeline(host, index_on_disk=not store.temporary)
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
        answer_type: AnswerType | None = None,
        job: Job = AUTO,
    ) -> Generator[Asked | Progress | Planned | Delta | Reply, None, None]:
        """One turn, ending in its `Reply`. However it ends, the question and the words are stored.

        With `instead_of`, it starts a branch beside that turn: an edit, or a regeneration.
        `settings` and `grounding` apply to this turn alone. `reading_seconds` were spent on its
        files. Closing the generator stops the reply at the last word that was taken from it.
        """
        settings, question = settings or self.host.settings, question.strip()
        if not question:
            raise EarmarkError("The question is empty.")
        settings.overridden(grounding=grounding)  # refuses a bad value before anything is stored
        snapshot = self.store.chat(chat)
        parent = snapshot.head if instead_of is None else snapshot.turns[instead_of].parent
        history = snapshot.path_to(parent)
        messages = [*_messages(history), Message("user", question)]
        turn = self.store.add_turn(chat, parent, question)
        recorder = Recorder(self.store, snapshot, turn, len(history) + 1)
        left, error = False, None

        def answer() -> Generator[Event, None, None]:
            nonlocal reading_seconds
            began = time.perf_counter()
            request = yield from self._request(snapshot, messages, settings, stopped, grounding)
            reading_seconds += time.perf_counter() - began
            request = replace(request, answer_type=answer_type, job=job, notes=self.store.notes)
            yield from self.pipeline.answer(request, stopped)

        def stopped() -> bool:
            return left or stop()

        try:
            yield Asked(turn)
            with self._working_on(snapshot), contextlib.closing(answer()) as events:
                for event in events:
                    if not (left and isinstance(event, Delta)):
                        recorder.record(event)
                    if not left and isinstance(event, Progress | Planned | Delta):
                        try:
                            yield event
                        except GeneratorExit:  # go on to the end, to learn of the last blocks
                            left = True
        except EarmarkError as failure:
            error = str(failure)
            raise
        finally:
            reply = recorder.finish(error, reading_seconds)
            self._outdate_if_overtaken(snapshot, turn)
        if not left:
            yield reply

    def read_ahead(
        self, chat: str, *, stop: Stop = never
    ) -> Generator[ContextUse | Progress | Notice, None, None]:
        """Do all that the next turn needs but its question, so that it is done while idle."""
        if (owner := self.of(chat)) is not self:
            yield from owner.read_ahead(chat, stop=stop)
            return
        snapshot = self.store.chat(chat)
        with self._working_on(snapshot):
            messages = list(_messages(snapshot.branch))
            request = yield from self._request(snapshot, messages, self.host.settings, stop)
            yield from self._prepare(snapshot.document_set, request, stop)

    def read_matter_ahead(
        self, matter: str, *, stop: Stop = never
    ) -> Generator[ContextUse | Progress | Notice, None, None]:
        """Do all that a new chat in the matter would need, so that it starts from the cache."""
        sets, settings = self.store.document_sets, self.host.settings
        system = sets.instructed(matter, settings.system_prompt)
        attachments = sets.attachments(matter)
        request = Request(system, sets.references(attachments), [], settings)
        with erase.sweeping_if_deleted(self.store, self.pipeline, matter, attachments):
            yield from self._prepare(matter, request, stop)

    def attach(self, chat: str, batch: Batch) -> None:
        """It sweeps even if no file has changed, as an earlier try may have been cut off."""
        attach.attach(self.store, self.store.chat(chat).document_set, batch)
        if batch.documents:
            erase.sweep(self.store, self.pipeline)

    def read_again(
        self,
        chat: str,
        name: str,
        *,
        passwords: Mapping[Path, str] | None = None,
        report: Report = ignore,
    ) -> Batch:
        """If the file cannot be read now, the text that the chat has is kept."""
        path = attach.named(self.store.chat(chat).attachments, name).path
        batch = read_paths([path], passwords=passwords, report=report)
        self.attach(chat, batch)
        return batch

    def detach(self, chat: str, name: str) -> None:
        document_set = self.store.chat(chat).document_set
        with erase.deleting(self.store, self.pipeline, name):
            attach.detach(self.store, document_set, name)

    def erase(self, *chats: str) -> None:
        """Delete chats for good. With none, it finishes a deletion that was cut off."""
        erase.erase_chats(self.store, self.pipeline, *chats)

    def close(self) -> None:
        """End the search models' process. The store and the host are their maker's to close."""
        self.pipeline.close()
        if self._temporary:
            self._temporary.close()

    def _prepare(
        self, document_set: str, request: Request, stop: Stop
    ) -> Generator[ContextUse | Progress | Notice, None, None]:
        with contextlib.closing(self.pipeline.prepare(request, stop)) as events:
            for event in events:
                if isinstance(event, SavedBlocks):
                    self.store.document_sets.hold_blocks(document_set, event.blocks)
                else:
                    yield event

    def _outdate_if_overtaken(self, before: Chat, turn: int) -> None:
        """A document may have been changed or removed while the reply was being written from it."""
        sets = self.store.document_sets
        # Where a sync found the file gone, the reply keeps its quotations, as earlier ones do.
        gone = sets.removed(before.attachments)
        removed = [each.name for each in gone if not each.origin or os.path.lexists(each.path)]
        if not before.matter and not removed:
            return
        for stored in list(self.store.turns_with(before.document_set, only=turn)):
            cited = on_record(stored)
            for old in (each for each in before.attachments if each.name in cited):
                if not (now := sets.attachment(old.id)) or now.digest != old.digest:
                    self.store.outdate(stored, old.name)
            if quoted := sorted(cited.intersection(removed)):
                with self.store.database.writing():
                    self.store.withdraw(stored, *quoted)
                    self.store.note_unswept()
                erase.sweep(self.store, self.pipeline)

    def _request(
        self,
        chat: Chat,
        messages: list[Message],
        settings: Settings,
        stop: Stop,
        grounding: str | None = None,
    ) -> Generator[Progress | Notice, None, Request]:
        sets = self.store.document_sets
        attachments = yield from up_to_date(sets, chat.attachments, ticker(stop))
        system = settings.system_prompt if chat.system is None else chat.system
        return Request(
            sets.instructed(chat.document_set, system),
            sets.references(attachments),
            messages,
            settings.overridden(grounding=chat.grounding),
            grounding=grounding,
            save_blocks=not self.store.temporary,
            notices=[
                *attach.unavailable_notices(self.store, chat.matter),
                *attach.change_notices(attachments),
            ],
        )

    @contextlib.contextmanager
    def _working_on(self, chat: Chat) -> Iterator[None]:
        with (
            contextlib.suppress(Cancelled),
            erase.sweeping_if_deleted(
                self.store, self.pipeline, chat.document_set, chat.attachments
            ),
        ):
            yield


def _messages(turns: Sequence[Turn]) -> Iterator[Message]:
    """The model sees no turn that lacks a reply, and none that drew on a removed document."""
    for turn in turns:
        if turn.withdrawn:
            yield Message("user", "", hidden=True)
            yield Message("assistant", "", hidden=True, dropped_turns=turn.dropped)
            continue
        yield Message("user", turn.question, hidden=not turn.text, passages=turn.passages)
        yield Message(
            "assistant",
            turn.text,
            hidden=not turn.text,
            tokens=turn.tokens,
            tokenizer=turn.tokenizer,
            has_thinking=bool(turn.thinking),
            dropped_turns=turn.dropped,
            job=turn.reply.job if turn is turns[-1] and turn.reply else None,
        )
