"""Questions that were asked before there was a model. They are searched now, and answered later.

Their text is stored at the start of their chat's draft, so it is encrypted and deleted with the
chat. window.ini has only what is needed to cut them out of that draft again after a restart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeVar, cast

import msgspec
from PySide6.QtCore import QObject, QTimer, Signal

from earmark.answer.answer_type import AnswerType
from earmark.answer.reply import Source
from earmark.answer.request import Job
from earmark.answer.retrieve import as_sources, entries_of
from earmark.chat.controller import Controller
from earmark.errors import Cancelled, EarmarkError, ticker
from earmark.gui.state.drafts import BETWEEN, Drafts
from earmark.gui.state.tasks import Task
from earmark.gui.state.workspace import Workspace
from earmark.library import search_models
from earmark.progress import Notice, Progress
from earmark.search.finder import Finder
from earmark.search.passages import passages_between
from earmark.search.query import Query, query_for
from earmark.search.searcher import Entry, Steps
from earmark.storage.tree import Chat

T = TypeVar("T")

_FIRST_HITS = 3
_PATIENCE_MS = 500
"""If the best passages come this soon, the first ones are never shown, and nothing jumps."""
_REMEMBERED = "waiting"
_Record = dict[str, list[tuple[int, AnswerType | None, Job]]]
"""For each chat, the length of each question, and how it is to be answered."""


@dataclass(eq=False)
class WaitingQuestion:
    chat: str
    text: str
    answer_type: AnswerType | None
    job: Job
    passages: list[Source] | None = None
    """None until it has been searched."""
    by_words_alone: bool = False
    problem: str = ""
    progress: Progress | None = None
    task: Task | None = None
    searched_in: tuple[list[tuple[str, str]], str] | None = None
    """The documents by name and content, and how search ranked them."""


class WaitingQuestions(QObject):
    changed = Signal()

    def __init__(self, workspace: Workspace, drafts: Drafts) -> None:
        super().__init__(workspace)
        self._workspace, self._drafts = workspace, drafts
        self._questions: list[WaitingQuestion] = []

    @property
    def chats(self) -> list[str]:
        return list(dict.fromkeys(question.chat for question in self._questions))

    def of(self, chat: str | None) -> list[WaitingQuestion]:
        return [question for question in self._questions if question.chat == chat]

    def add(self, question: WaitingQuestion) -> None:
        self._questions.append(question)
        self._store(question.chat)

    def remove(self, question: WaitingQuestion) -> None:
        if question.task:
            question.task.stop()
        self._questions.remove(question)
        self._store(question.chat)

    def restore(self, stored: Callable[[str], Chat | None]) -> None:
        """A draft that no longer starts with its questions is left whole, for the composer."""
        try:
            text = self._workspace.remembered.value(_REMEMBERED, "{}")
            record = msgspec.json.decode(text, type=_Record)
        except msgspec.DecodeError:
            return
        for chat in filter(None, map(stored, record)):
            rest, found = chat.draft + BETWEEN, []
            for length, answer_type, job in record[chat.id]:
                if not rest[length:].startswith(BETWEEN):
                    break
                found.append(WaitingQuestion(chat.id, rest[:length], answer_type, job))
                rest = rest[length + len(BETWEEN) :]
            else:
                self._questions += found
                self._drafts.keep(chat.id, rest.removesuffix(BETWEEN))
                self._drafts.queue(chat.id, [question.text for question in found])

    def search(self, chat: Chat) -> None:
        """Search for each question again if the documents or the search models have changed."""
        models = self._workspace.paths.models
        contents = [(each.name, each.content_hash) for each in chat.attachments if not each.failure]
        basis = contents, search_models.describe(models)
        questions = [each for each in self.of(chat.id) if each.job.name in ("auto", "answer")]
        if all(question.searched_in == basis for question in questions):
            return
        # The latest is the one on the screen, so a search that is under way starts again after it.
        for question in reversed([q for q in questions if q.task or q.searched_in != basis]):
            if question.task:
                question.task.stop()
            if question.searched_in and question.searched_in[0] != contents:
                question.passages = None  # a removed document's text must not stay on the screen
            question.searched_in, question.task, question.problem = basis, None, ""
            if contents:
                end = partial(self._end, question, basis, not search_models.embedder_in(models))
                question.task = self._workspace.worker.submit(
                    partial(_find, chat.id, question.text),
                    end,
                    heard=partial(self._hear, question, basis),
                    failed=end,
                )
        self.changed.emit()

    def _hear(
        self, question: WaitingQuestion, basis: object, event: Progress | Notice | list[Source]
    ) -> None:
        def show_for_now(passages: list[Source]) -> None:
            if question.searched_in is basis and question.passages is None:
                question.passages, question.by_words_alone = passages, True
                self.changed.emit()

        if isinstance(event, list):
            QTimer.singleShot(_PATIENCE_MS, self, partial(show_for_now, event))
        elif isinstance(event, Notice):
            question.problem = event.text
        else:
            question.progress = event
        self.changed.emit()

    def _end(
        self,
        question: WaitingQuestion,
        basis: object,
        by_words_alone: bool,
        outcome: list[Source] | EarmarkError | Cancelled,
    ) -> None:
        if question.searched_in is not basis:
            return
        question.task = question.progress = None
        if isinstance(outcome, list):
            question.passages, question.by_words_alone = outcome, by_words_alone
        elif isinstance(outcome, EarmarkError):
            question.problem = str(outcome)
        self.changed.emit()

    def _store(self, chat: str) -> None:
        record: _Record = {
            each: [(len(q.text), q.answer_type, q.job) for q in self.of(each)]
            for each in self.chats
            if self._workspace.store.holds(each)  # a temporary chat leaves no trace
        }
        remembered = self._workspace.remembered
        if record:
            remembered.setValue(_REMEMBERED, msgspec.json.encode(record).decode())
        else:
            remembered.remove(_REMEMBERED)
        remembered.sync()
        self._drafts.queue(chat, [question.text for question in self.of(chat)])
        self.changed.emit()


def index_ahead(chat: str, controller: Controller, task: Task) -> None:
    """For the time without a model, so that a question finds its passages at once."""
    owner, tick = controller.of(chat), ticker(task.stopped)
    tick()
    _told(owner.pipeline.searcher.prepare(_entries(owner, chat), tick), task)


def _find(chat: str, question: str, controller: Controller, task: Task) -> list[Source]:
    """It first tells the matches by words, which need not wait for the search models."""
    owner, tick = controller.of(chat), ticker(task.stopped)
    tick()
    searcher, entries = owner.pipeline.searcher, _entries(owner, chat)
    loaders = {entry.name: cache(entry.load) for entry in entries}
    words = Query("", query_for(question).terms)
    if hits := _told(searcher.search(entries, words, tick, most=_FIRST_HITS), task).hits:
        hits = [hit for hit in hits if hit.words >= hits[0].words / 2]
        spans = ((h.document, loaders[h.document](), h.clause.start, h.clause.end) for h in hits)
        task.tell(as_sources(passage for span in spans for passage in passages_between(*span)))
    finding = _told(Finder(searcher, entries, tick).find(question, None, loaders), task)
    return as_sources(finding.passages)


def _told(steps: Steps[T], task: Task) -> T:
    while True:
        try:
            task.tell(next(steps))
        except StopIteration as end:
            return cast(T, end.value)


def _entries(owner: Controller, chat: str) -> list[Entry]:
    return entries_of(owner.store.document_sets.references(owner.store.chat(chat).attachments))
