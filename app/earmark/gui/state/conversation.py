"""The open chat, the replies that are being written, and all that the user does to them."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from earmark.answer.answer_type import AnswerType
from earmark.answer.events import Delta, Planned
from earmark.answer.request import AUTO, PLAIN, Job
from earmark.chat.controller import Asked, Controller
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.state.drafts import BETWEEN, Drafts
from earmark.gui.state.importing import Importer
from earmark.gui.state.tasks import Task
from earmark.gui.state.waiting import WaitingQuestion, WaitingQuestions
from earmark.gui.state.workspace import Workspace
from earmark.progress import Progress
from earmark.storage.document_sets import Attachment
from earmark.storage.store import Store
from earmark.storage.tree import Chat, Summary, Turn

_WATCH_MS = 1000
UNCOMMITTED = -1
"""The turn id of a question that the worker has not reached yet."""


@dataclass(eq=False)
class Live:
    """A question from when it is sent until its reply ends."""

    chat: str
    question: str
    parent: int | None
    instead_of: int | None
    grounding: str | None
    answer_type: AnswerType | None
    job: Job = AUTO
    turn: int = UNCOMMITTED
    text: str = ""
    thinking: str = ""
    progress: Progress | None = None
    task: Task | None = None
    """None while it waits for the chat's files to be read."""
    again_from_passages: bool = False
    reads_whole: bool = True
    """False once it is known that no document is read whole for this question."""

    def as_uncommitted(self) -> Turn:
        return Turn(UNCOMMITTED, self.parent, self.question)


class Conversation(QObject):
    """`chat` is None for a new chat: nothing is stored until it has a question or a document."""

    opened = Signal()
    changed = Signal()
    grew = Signal()
    list_changed = Signal()
    draft_replaced = Signal(str)
    vanished = Signal()
    """The open chat has been deleted by another process."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace, self._store = workspace, workspace.store
        self._reporting = workspace.tasks.reporting
        self.chat: Chat | None = None
        self.importer = Importer(workspace)
        self.drafts = Drafts(workspace, self.importer, self.store_of)
        self.waiting = WaitingQuestions(workspace, self.drafts)
        self._lives: dict[str | None, Live] = {}
        self._memory: Store | None = None
        self._revision = self._store.database.revision()
        self._watch = QTimer(self, interval=_WATCH_MS)
        self._watch.timeout.connect(self._catch_up)
        self._watch.start()
        self.importer.ended.connect(self._files_arrived)
        self.waiting.restore(self._stored)
        for signal in (self.changed, workspace.models_changed, workspace.settings_changed):
            signal.connect(self._serve_waiting, Qt.ConnectionType.QueuedConnection)

    @property
    def id(self) -> str | None:
        return self.chat.id if self.chat else None

    @property
    def temporary(self) -> bool:
        return self.store_of(self.id).temporary

    @property
    def live(self) -> Live | None:
        return self._lives.get(self.id)

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        return self.chat.attachments if self.chat else ()

    @property
    def turns(self) -> list[Turn]:
        """The current branch, with a question that has been sent but is not stored yet."""
        if self.chat and (live := self.live) and live.turn == UNCOMMITTED:
            return [*self.chat.path_to(live.parent), live.as_uncommitted()]
        return self.chat.branch if self.chat else []

    def store_of(self, chat: str | None) -> Store:
        return self._memory if chat and self._memory and self._memory.holds(chat) else self._store

    def temporary_chats(self, search: str) -> list[Summary]:
        return self._memory.summaries(search) if self._memory else []

    def open_temporary(self) -> None:
        """Begin a chat that lives in memory, until it is deleted or the window closes."""
        if not self._memory:
            self._memory = memory = Store(None)
            self._workspace.worker.submit(lambda controller, _: controller.keep_temporary(memory))
        self.open(self._memory.create())
        self.list_changed.emit()

    def open(self, chat: str | None) -> None:
        with self._reporting():
            left, self.chat = self.id, self.store_of(chat).chat(chat) if chat else None
            if left and left != chat:
                self._erase_if_empty(left)
            self._remember()
            self.opened.emit()
            self.changed.emit()

    def reopen(self, chat: str) -> None:
        """Go on where the last launch ended, or in a new chat if that one has gone since."""
        self.open(chat if self._stored(chat) else None)

    def refresh(self) -> None:
        with self._reporting():
            if chat := self.id:
                store = self.store_of(chat)
                if store.holds(chat):
                    self.chat = store.chat(chat)
                else:
                    self._lose(chat)
        self.changed.emit()
        self.list_changed.emit()

    def ask(
        self,
        question: str,
        instead_of: Turn | None = None,
        answer_type: AnswerType | None = None,
        *,
        passages: bool = False,
        job: Job = AUTO,
    ) -> bool:
        """Whether the question was taken. With no model, it joins those that are `waiting`."""
        if self.live or not question.strip() or not (chat := self._begun()):
            return False
        if not instead_of and (self.waiting.of(chat.id) or not self._workspace.model_name()):
            typed = self.drafts.of(chat)
            self.drafts.keep(chat.id, "" if typed.strip() == question.strip() else typed)
            self.waiting.add(WaitingQuestion(chat.id, question.strip(), answer_type, job))
            self.changed.emit()
            return True
        parent, other = (instead_of.parent, instead_of.id) if instead_of else (chat.head, None)
        self.drafts.hold(chat, question.strip())
        grounding = "passages" if passages else None
        self._send(Live(chat.id, question.strip(), parent, other, grounding, answer_type, job))
        return True

    def withdraw(self, question: WaitingQuestion) -> None:
        """A waiting question returns to the draft, before what was typed since."""
        typed = self.drafts.of(self._stored(question.chat))
        self.drafts.keep(question.chat, draft := BETWEEN.join(filter(None, (question.text, typed))))
        self.waiting.remove(question)
        if question.chat == self.id:
            self.draft_replaced.emit(draft)
            self.changed.emit()

    def stop(self) -> None:
        if live := self.live:
            self._stop(live)
            self.refresh()

    def answer_from_passages(self) -> None:
        """Give up waiting for the documents to be read whole, and ask the same again."""
        if (live := self.live) and live.task:
            live.again_from_passages = True
            live.task.stop()

    def edit(self, change: Callable[[Store, str], object]) -> None:
        """Make a light change to the open chat, such as moving its head."""
        if self.chat:
            with self._reporting():
                change(self.store_of(self.id), self.chat.id)
            self.refresh()

    def add_files(self, paths: Sequence[Path]) -> None:
        if paths and (chat := self._begun()):
            self.importer.add(chat.id, paths)

    def remove_document(self, attachment: Attachment) -> None:
        if chat := self.id:
            self._workspace.worker.submit(
                lambda controller, _: controller.of(chat).detach(chat, attachment.name),
                lambda _: self.refresh(),
            )

    def let_go(self, chat: str) -> None:
        """End all work on a chat that is about to be deleted."""
        self.importer.cancel(chat)
        if live := self._lives.get(chat):
            self._stop(live)
        for question in reversed(self.waiting.of(chat)):
            self.withdraw(question)
        self.drafts.save()
        if chat == self.id:
            self.chat = None
            self.open(None)

    def erase(self, *chats: str) -> None:
        def erase(controller: Controller, _: Task) -> None:
            owners = {chat: controller.of(chat) for chat in chats}
            for owner in set(owners.values()):
                owner.erase(*(chat for chat in chats if owners[chat] is owner))

        if chats:
            self._workspace.worker.submit(erase)

    def close(self) -> None:
        self._watch.stop()
        for live in list(self._lives.values()):
            self._stop(live)
        self.drafts.save()
        if self.chat:
            self._erase_if_empty(self.chat.id, closing=True)

    def _begun(self) -> Chat | None:
        if not self.chat:
            with self._reporting():
                self.chat = self._store.chat(self._store.create())
                self.drafts.keep(self.id, self.drafts.of(None))
                self.drafts.keep(None, "")
                self._remember()
                self.refresh()
        return self.chat

    def _remember(self) -> None:
        if not self.temporary:
            self._workspace.remembered.setValue("chat", self.id or "")

    def _catch_up(self) -> None:
        """Show what the command line, a script or the server has done to the chats."""
        # A failure is told when the user next does something, not at every tick.
        with contextlib.suppress(EarmarkError):
            if (revision := self._store.database.revision()) == self._revision:
                return
            self.list_changed.emit()
            if self.live:  # its end reads the chat again
                return
            self._revision = revision
            if self.chat and not self.temporary:
                stored = self._stored(self.chat.id)
                if not stored or replace(stored, draft=self.chat.draft) != self.chat:
                    self.refresh()

    def _lose(self, chat: str) -> None:
        """Go on in a new chat, with what was typed."""
        typed = [*(question.text for question in self.waiting.of(chat)), self.drafts.of(self.chat)]
        self.drafts.keep(None, BETWEEN.join(filter(None, (*typed, self.drafts.of(None)))))
        self.let_go(chat)
        self.vanished.emit()

    def _serve_waiting(self) -> None:
        """Ask each chat's first waiting question. With no model, search for the open chat's."""
        if not self.waiting.chats or not self._watch.isActive():  # the window may have closed
            return
        if not self._workspace.model_name():
            if self.chat:
                self.waiting.search(self.chat)
            return
        for chat_id in (each for each in self.waiting.chats if each not in self._lives):
            question, chat = self.waiting.of(chat_id)[0], self._stored(chat_id)
            if chat:
                self.drafts.hold(chat, question.text)
            self.waiting.remove(question)
            if chat:
                asked = chat.id, question.text, chat.head
                self._send(Live(*asked, None, None, question.answer_type, question.job))

    def _send(self, live: Live) -> None:
        def ask(controller: Controller, task: Task) -> None:
            for event in controller.of(live.chat).ask(
                live.chat,
                live.question,
                instead_of=live.instead_of,
                grounding=live.grounding,
                answer_type=live.answer_type,
                job=live.job,
                stop=task.stopped,
            ):
                task.tell(event)

        self._lives[live.chat] = live
        if not self.importer.progress(live.chat):
            end = partial(self._end, live)
            live.task = self._workspace.worker.submit(
                ask, end, heard=partial(self._hear, live), failed=end
            )
        self.changed.emit()

    def _stop(self, live: Live) -> None:
        live.again_from_passages = False
        if live.task:
            live.task.stop()
        else:
            del self._lives[live.chat]
            self._hand_back(live)

    def _hear(self, live: Live, event: object) -> None:
        if isinstance(event, Asked):
            live.turn = event.turn
            self.drafts.release(live.chat)
            self.refresh()
        elif isinstance(event, Progress):
            live.progress = event
        elif isinstance(event, Planned):
            live.reads_whole = any(d.read in ("whole", "partly") for d in event.coverage.documents)
        elif isinstance(event, Delta):
            live.text += event.text
            live.thinking += event.thinking
            live.progress = None
        if live is self.live:
            self.grew.emit()

    def _end(self, live: Live, error: Exception | None) -> None:
        del self._lives[live.chat]
        if live.turn == UNCOMMITTED:
            self._hand_back(live)
        elif live.again_from_passages:
            asked = live.chat, live.question, live.parent
            self._send(Live(*asked, live.turn, "passages", live.answer_type, PLAIN))
        self.refresh()
        if isinstance(error, EarmarkError) and live.chat == self.id:
            stored = self.chat.turns.get(live.turn) if self.chat else None
            if not stored or not stored.error:  # otherwise the turn itself shows it
                self._workspace.tasks.complain(error)

    def _hand_back(self, live: Live) -> None:
        """A question that was never stored returns to the draft, before what was typed since."""
        draft = self.drafts.release(live.chat, hand_back=True)
        if live.chat == self.id:
            self.draft_replaced.emit(draft)

    def _files_arrived(self, chat: str, outcome: object) -> None:
        self.refresh()
        if (live := self._lives.get(chat)) and not live.task:
            self._send(live)
        elif chat != self.id and isinstance(outcome, Cancelled):
            self._erase_if_empty(chat)

    def _erase_if_empty(self, chat_id: str, *, closing: bool = False) -> None:
        working = chat_id in (*self._lives, *self.waiting.chats) or (
            self.importer.progress(chat_id) and not closing
        )
        chat = None if working else self._stored(chat_id)
        read = chat and any(not (each.failure or each.origin) for each in chat.attachments)
        if chat and not (read or chat.turns or self.drafts.of(chat).strip()):
            self.drafts.save()
            with self._reporting():
                self.store_of(chat_id).delete(chat_id)
                self.erase(chat_id)
            self.list_changed.emit()

    def _stored(self, chat: str) -> Chat | None:
        try:
            return self.store_of(chat).chat(chat)
        except EarmarkError:  # it was deleted while the work on it wound down
            return None
