"""Asks a model the questions, through the app's own controller, and keeps every reply."""

import contextlib
import json
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from quality_sets import Group, Question

from earmark.answer.answer_type import answer_type
from earmark.answer.events import ContextUse
from earmark.answer.reply import Reply
from earmark.chat.controller import Controller
from earmark.documents.named import read_named
from earmark.host.model import ModelHost
from earmark.paths import Paths
from earmark.progress import ignore
from earmark.settings import Settings
from earmark.storage.store import Store

Record = dict[str, Any]


@dataclass(frozen=True)
class Log:
    """One model's replies in one mode, a JSON object a line."""

    path: Path

    def read(self) -> dict[str, Record]:
        lines = self.path.read_text("utf-8").split("\n") if self.path.exists() else []
        records = {}
        for line in lines:
            with contextlib.suppress(ValueError):  # a run that was killed may leave half a line
                record = json.loads(line)
                records[record["question"]] = record
        return records

    def add(self, record: Record) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(record, ensure_ascii=False))


@contextlib.contextmanager
def controller_in(home: Path, settings: Settings) -> Iterator[Controller]:
    """With the user's models, but with chats and caches of its own."""
    paths = replace(Paths.locate(), data=home / "data", cache=home / "cache")
    controller = Controller(Store(paths.database), ModelHost(paths, settings))
    try:
        yield controller
    finally:
        controller.host.unload()
        controller.close()
        controller.store.close()


def chat_about(controller: Controller, group: Group, grounding: str) -> str:
    chat = controller.store.create(grounding=grounding)
    controller.attach(chat, read_named(group.documents))
    return chat


def answer_all(
    controller: Controller,
    group: Group,
    grounding: str,
    log: Log,
    *,
    typed: bool,
    reads_ahead: bool,
) -> None:
    """Each question that the log lacks, as the first turn of a chat."""
    done = log.read()
    if not (waiting := [question for question in group.questions if question.key not in done]):
        return
    chat = chat_about(controller, group, grounding)
    cached = _prepare(controller, chat).documents if reads_ahead else 0
    for question in waiting:
        reply = _ask(controller, chat, question, question.type if typed else None)
        log.add({"question": question.key, "cached": cached} | reply.to_json())
        print(f"{grounding}: {question.text} → {reply.text[:60]!r}", file=sys.stderr, flush=True)


def time_answers(
    home: Path, settings: Settings, group: Group, groundings: Sequence[str]
) -> list[Record]:
    """From an empty cache, with nothing saved, so that no run is helped by an earlier one."""
    records = []
    for grounding in groundings:
        with controller_in(home / grounding, replace(settings, saved_cache=False)) as controller:
            controller.host.load(lambda: False)
            began = time.perf_counter()
            chat = chat_about(controller, group, grounding)
            cached = _prepare(controller, chat).documents
            prepare = time.perf_counter() - began
            warm = [_ask(controller, chat, question).seconds for question in group.questions]
            controller.host.unload()
            cold = _ask(controller, chat, group.questions[0]).seconds
        records.append(
            {
                "model": settings.model,
                "grounding": grounding,
                "cached": cached,
                "prepare": prepare,
                "first_token": [seconds.first_token or seconds.total for seconds in warm],
                "with_cache": [seconds.total for seconds in warm],
                "without_cache": cold.total,
            }
        )
    return records


def install(controller: Controller) -> None:
    controller.host.install_if_missing(ignore, lambda notice: print(notice, file=sys.stderr))


def _prepare(controller: Controller, chat: str) -> ContextUse:
    events = list(controller.read_ahead(chat))
    return next(event for event in events if isinstance(event, ContextUse))


def _ask(controller: Controller, chat: str, question: Question, kind: str | None = None) -> Reply:
    controller.store.rewind(chat, 0)
    *_, reply = controller.ask(chat, question.text, answer_type=answer_type(kind))
    assert isinstance(reply, Reply)
    return reply
