"""The documents that stand before every request. Their text and index are in memory only."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

from earmark.answer.prompt import Layout, Prompter, with_excerpts
from earmark.answer.reply import describe_coverage
from earmark.answer.retrieve import Finder, as_sources, open_searcher
from earmark.documents.document import Batch
from earmark.engine.messages import Generation, Stop
from earmark.errors import ticker
from earmark.host.model import ModelHost
from earmark.progress import Report
from earmark.search.searcher import Steps
from earmark.server.prompt import encode, encode_within, opening
from earmark.server.request import Message
from earmark.storage.attach import Papers, changed_originals
from earmark.storage.store import Store
from earmark.storage.tree import Turn

T = TypeVar("T")


@dataclass(frozen=True)
class Briefed:
    messages: Sequence[Message]
    notices: Sequence[str] = ()
    not_first: str = ""


class Briefing:
    """The prompt opens as a chat about the same files does, so the two share their saved cache."""

    def __init__(self, host: ModelHost, batch: Batch) -> None:
        self._settings, self._store = host.settings, Store(None)
        self._finder = Finder(self._store, open_searcher(self._store, host))
        chat = self._store.create()
        Papers(self._store, host, self._finder.searcher).attach(chat, batch)
        self._attachments = self._store.chat(chat).attachments
        self._searching = self._settings.grounding != "whole"
        self._layout: tuple[object, Layout] | None = None

    def prepare(
        self, prompter: Prompter, stop: Stop, report: Report
    ) -> tuple[Generation, list[str]]:
        """Index the documents. Gives the job that reads them, and notes on those left out."""
        layout = self._lay_out(prompter)
        if self._searching:
            for progress in self._finder.prepare(self._attachments, ticker(stop)):
                report(progress)
        instructions = _instructions(layout)
        # A block ends where a client's own instructions would begin, and one at the question.
        shared = len(opening(prompter, instructions, "system"))
        job = Generation(opening(prompter, instructions, "user"), shared)
        notes = describe_coverage(prompter.ahead(layout, ()).coverage)
        return job, [*notes, *self._finder.take_notices()]

    def brief(self, prompter: Prompter, messages: Sequence[Message], stop: Stop) -> Briefed:
        """The messages after the documents, with passages beside the last question."""
        layout = self._lay_out(prompter)
        messages = [*_instructions(layout), *messages]
        notices = [
            f"{attachment.name} has changed since it was read. Start the server again to read it."
            for attachment in changed_originals(self._attachments)
        ]
        questions = [place for place, message in enumerate(messages) if message.role == "user"]
        limit = prompter.context - prompter.reply_room
        encode_within(prompter, messages, limit)
        if not self._searching or not questions:
            coverage = prompter.ahead(layout, ()).coverage
            return Briefed(messages, [*describe_coverage(coverage), *notices])

        last = questions[-1]
        question, history = messages[last].text, _turns(messages[:last])
        prompt, hits = _outcome(
            self._finder.prompt(
                prompter, layout, self._attachments, history, question, ticker(stop)
            )
        )
        # A chat would drop old turns to make room. Here the passages give way, and never a message.
        for kept in range(len(hits), -1, -1):
            messages[last] = Message("user", with_excerpts(question, as_sources(hits[:kept])))
            if len(encode(prompter, messages)) <= limit:
                break
        if kept < len(hits):
            notices.append(f"The messages leave room for {kept} of the {len(hits)} passages.")
        notices += [*describe_coverage(prompt.coverage), *self._finder.take_notices()]
        return Briefed(messages, notices, prompt.not_first if kept else "")

    def laid_out(self, prompter: Prompter) -> Layout:
        s, load = self._settings, self._store.attachments.document
        return prompter.lay_out(s.system_prompt, self._attachments, load, s.grounding)

    def close(self) -> None:
        self._finder.searcher.close()
        self._store.close()

    def _lay_out(self, prompter: Prompter) -> Layout:
        key = prompter.model, prompter.thinking
        if not self._layout or self._layout[0] != key:
            self._layout = key, self.laid_out(prompter)
        return self._layout[1]


def _instructions(layout: Layout) -> list[Message]:
    return [Message("system", layout.system)] if layout.system else []


def _turns(messages: Sequence[Message]) -> list[Turn]:
    """The earlier turns, from which the search learns what a follow-up is about."""
    return [
        Turn(place, None, asked.text, replied.text)
        for place, (asked, replied) in enumerate(pairwise(messages))
        if (asked.role, replied.role) == ("user", "assistant")
    ]


def _outcome(steps: Steps[T]) -> T:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            outcome: T = end.value
            return outcome
