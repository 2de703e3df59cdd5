"""Runs one turn of a chat for a command: reads the files, loads the model, streams the reply."""

import argparse
import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from earmark.answer.answer_type import AnswerType
from earmark.answer.events import Delta, Planned
from earmark.answer.reply import (
    UNSUPPORTED,
    Reply,
    Source,
    describe_coverage,
    describe_job,
    describe_place,
    describe_work,
    nearest_passages,
)
from earmark.answer.request import Job
from earmark.chat.controller import Controller
from earmark.cli.matters import add_documents, synced_matter
from earmark.cli.options import add_model_options, model_settings
from earmark.cli.read import read_files
from earmark.cli.terminal import Terminal
from earmark.host.model import ModelHost
from earmark.matters.matters import Matters
from earmark.paths import Paths
from earmark.progress import Progress
from earmark.storage.attach import stored_scans
from earmark.storage.store import Store

_MOST_ROWS_SHOWN = 10


def add_turn_options(parser: argparse.ArgumentParser) -> None:
    add_documents(parser, "a file or a folder")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--chat", metavar="ID", help="go on with a stored chat")
    which.add_argument("--temporary", action="store_true", help="write nothing to disk")
    parser.set_defaults(system=None)
    add_model_options(parser)


def run_turn(
    args: argparse.Namespace,
    terminal: Terminal,
    question: str,
    job: Job,
    finish: Callable[[Reply, list[Path]], None],
    wanted: AnswerType | None = None,
) -> None:
    """`finish` gets the reply, also after Ctrl+C, and the paths of the chat's documents."""
    paths = Paths.locate()
    host = ModelHost(paths, model_settings(args, paths))
    with contextlib.closing(Store(None if args.temporary else paths.database)) as store:
        # Whatever can be refused quickly is checked before a model is downloaded or loaded.
        matter = None if args.chat is None else store.chat(args.chat).matter
        began = time.perf_counter()
        batch = read_files(args.doc, terminal, recall=stored_scans(store))
        system, chosen = args.system, None
        if matter or args.matter is not None or args.only:
            with synced_matter(args, terminal, of_chat=matter) as chosen:
                if args.temporary:
                    batch, sets = chosen.batch(), chosen.store.document_sets
                    usual = host.settings.system_prompt if system is None else system
                    system = sets.instructed(chosen.matter, usual)
        reading_seconds = time.perf_counter() - began
        host.install_if_missing(terminal.progress, terminal.notice)

        controller, chat = Controller(store, host), args.chat
        with store.database.writing():
            if chosen and not chat and not args.temporary:
                chat = Matters(store).new_chat(chosen.matter, chosen.ids if args.only else None)
            chat = chat or store.create()
            if system is not None:
                store.set_system(chat, system)
            if args.grounding and not args.chat:
                store.set_grounding(chat, args.grounding)
        controller.attach(chat, batch)
        announced: list[str] = []
        try:
            with interruption() as interrupted:
                events = controller.ask(
                    chat,
                    question,
                    stop=interrupted.is_set,
                    grounding=args.grounding,
                    answer_type=wanted,
                    job=job,
                    reading_seconds=reading_seconds,
                )
                with contextlib.closing(events):
                    for event in events:
                        if isinstance(event, Progress):
                            terminal.progress(event)
                        elif isinstance(event, Planned):
                            announced = describe_coverage(event.coverage)
                            for line in announced:
                                terminal.notice(line)
                        elif isinstance(event, Delta):
                            terminal.stream(event.text)
                        elif isinstance(event, Reply):
                            terminal.stream("\n")
                            finish(event, [each.path for each in store.chat(chat).attachments])
                            _remark(event, terminal, announced, stored=not args.temporary)
        finally:
            host.unload()
            controller.close()
        if interrupted.is_set():
            raise KeyboardInterrupt


@contextlib.contextmanager
def interruption() -> Iterator[threading.Event]:
    """The first Ctrl+C is a Stop, which keeps the partial reply. A second one does not wait."""
    interrupted = threading.Event()

    def handle(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = signal.signal(signal.SIGINT, handle)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)


def _quoted(source: Source) -> str:
    return f"{describe_place(source)}: “{' '.join(source.text.split())}”"


def _remark(reply: Reply, terminal: Terminal, announced: list[str], *, stored: bool) -> None:
    lines = list(reply.notices)
    if reply.job:  # a job knows only at its end what it has read
        lines += [line for line in describe_coverage(reply.coverage) if line not in announced]
    if stored and reply.finish == "cancelled" and reply.job in ("summarise", "extract"):
        lines.append("What was read is kept. Run the same command to go on.")
    if not terminal.as_json:
        lines += _evidence(reply)
        if reply.unsupported:
            lines.append(f"{UNSUPPORTED}: {'; '.join(reply.unsupported)}")
        if reply.finish == "length":
            lines.append("The reply reached its length limit.")
        going_on = f"go on with --chat {reply.chat}" if stored else None
        lines.append(
            " · ".join(filter(None, (describe_job(reply), describe_work(reply), going_on)))
        )
    for line in lines:
        terminal.notice(line)


def _evidence(reply: Reply) -> Iterator[str]:
    if reply.job == "summarise":
        for point, citation in enumerate(reply.citations, 1):
            places = (describe_place(reply.sources[number - 1]) for number in citation.sources)
            yield f"Point {point}: {'; '.join(dict.fromkeys(places))}"
    elif reply.job == "calculate" and reply.calculation:
        yield f"Calculation: {reply.calculation.query}"
        yield from (f"Source: {_quoted(source)}" for source in reply.sources[:_MOST_ROWS_SHOWN])
        if more := len(reply.sources[_MOST_ROWS_SHOWN:]):
            yield f"--json lists {more:,} more rows."
    elif not reply.job:
        yield from (f"Source: {_quoted(source)}" for source in reply.sources)
        yield from (f"Nearest: {_quoted(passage)}" for passage in nearest_passages(reply))
