"""Stores a turn's reply while it is being written, so that a crash loses half a second at most."""

import time
from dataclasses import replace

from earmark.answer.check import NOT_CHECKED
from earmark.answer.events import Delta, Event, Planned, SavedBlocks
from earmark.answer.reply import Reply, Seconds
from earmark.progress import Notice
from earmark.storage.store import Store
from earmark.storage.tree import Chat

_COMMIT_SECONDS = 0.5


class Recorder:
    """`turn` is the turn's id, and `number` its place in its branch."""

    def __init__(self, store: Store, chat: Chat, turn: int, number: int) -> None:
        self._store, self._chat, self._turn = store, chat, turn
        self._reply = Reply(chat.id, number, "", "cancelled", "", "")
        self._complete = False
        self._tokens: list[int] = []
        self._committed_at = 0.0

    def record(self, event: Event) -> None:
        reply = self._reply
        if isinstance(event, Notice):
            self._reply = replace(reply, notices=[*reply.notices, event.text])
        elif isinstance(event, Planned):
            self._reply = replace(
                reply, model=event.model, device=event.device, coverage=event.coverage
            )
            dropped = event.coverage.dropped_turns
            self._store.begin_reply(self._turn, event.tokenizer, dropped, event.passages)
        elif isinstance(event, SavedBlocks):
            self._store.document_sets.hold_blocks(self._chat.document_set, event.blocks)
        elif isinstance(event, Delta):
            text, thinking = reply.text + event.text, reply.thinking + event.thinking
            self._reply = replace(reply, text=text, thinking=thinking)
            self._tokens += event.tokens
            if time.perf_counter() - self._committed_at >= _COMMIT_SECONDS:
                self._commit()
        elif isinstance(event, Reply):
            self._record_last(event)

    def finish(self, error: str | None, reading_seconds: float) -> Reply:
        """Store the reply as it stands, however the turn ended."""
        reply, seconds = self._reply, self._reply.seconds
        has_documents = any(not attachment.failure for attachment in self._chat.attachments)
        if not self._complete and reply.text and has_documents:
            others = [notice for notice in reply.notices if notice != NOT_CHECKED]
            reply = replace(reply, notices=[*others, NOT_CHECKED])
        first = seconds.first_token and round(seconds.first_token + reading_seconds, 3)
        total = round(seconds.total + reading_seconds, 3)
        reply = replace(reply, seconds=Seconds(seconds.load, first, total))
        self._commit()
        self._store.finish_reply(self._turn, reply, error)
        return reply

    def _record_last(self, last: Reply) -> None:
        """Words that came after the reader had left were not recorded, and are not kept."""
        mine = self._reply
        self._complete = (last.text, last.thinking) == (mine.text, mine.thinking)
        if self._complete:
            self._reply = replace(last, chat=mine.chat, turn=mine.turn, notices=mine.notices)
        else:
            counts = replace(last.tokens, generated=len(self._tokens))
            self._reply = replace(mine, tokens=counts, seconds=last.seconds)

    def _commit(self) -> None:
        self._committed_at = time.perf_counter()
        self._store.grow_reply(self._turn, self._reply.text, self._reply.thinking, self._tokens)
