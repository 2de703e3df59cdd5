"""`earmark ask`: one turn, streamed."""

import argparse
import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from earmark.answer.answer_type import KINDS, answer_type
from earmark.answer.events import Delta, Planned
from earmark.answer.reply import (
    UNSUPPORTED,
    Reply,
    Source,
    describe_coverage,
    describe_place,
    describe_work,
    nearest_passages,
)
from earmark.chat.controller import Controller
from earmark.cli.options import (
    Commands,
    add_command,
    add_model_options,
    model_settings,
    question_from,
)
from earmark.cli.read import read_files
from earmark.cli.terminal import Terminal
from earmark.host.model import ModelHost
from earmark.paths import Paths
from earmark.progress import Progress
from earmark.storage.store import Store


def register(commands: Commands) -> None:
    parser = add_command(commands, "ask", "ask one question, and stream the reply", _ask)
    parser.add_argument("question", metavar="QUESTION", help="- reads it from standard input")
    parser.add_argument(
        "--doc", type=Path, action="append", default=[], metavar="PATH", help="a file or a folder"
    )
    parser.add_argument("--system", metavar="TEXT", help="this chat's system prompt")
    parser.add_argument("--type", type=str.lower, choices=KINDS, help="an answer of this type")
    parser.add_argument(
        "--choice", action="append", default=[], metavar="TEXT", help="one of the allowed answers"
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--chat", metavar="ID", help="go on with a stored chat")
    which.add_argument("--temporary", action="store_true", help="write nothing to disk")
    add_model_options(parser)


def _ask(args: argparse.Namespace, terminal: Terminal) -> None:
    paths, question = Paths.locate(), question_from(args.question)
    wanted = answer_type(args.type, args.choice)
    host = ModelHost(paths, model_settings(args, paths))
    with contextlib.closing(Store(None if args.temporary else paths.database)) as store:
        # Whatever can be refused quickly is checked before a model is downloaded or loaded.
        if args.chat is not None:
            store.chat(args.chat)
        began = time.perf_counter()
        batch = read_files(args.doc, terminal)
        reading_seconds = time.perf_counter() - began
        host.install_if_missing(terminal.progress, terminal.notice)

        controller, chat = Controller(store, host), args.chat or store.create()
        if args.system is not None:
            store.set_system(chat, args.system)
        if args.grounding and not args.chat:
            store.set_grounding(chat, args.grounding)
        controller.attach(chat, batch)
        try:
            with interruption() as interrupted:
                events = controller.ask(
                    chat,
                    question,
                    stop=interrupted.is_set,
                    grounding=args.grounding,
                    answer_type=wanted,
                    reading_seconds=reading_seconds,
                )
                with contextlib.closing(events):
                    for event in events:
                        if isinstance(event, Progress):
                            terminal.progress(event)
                        elif isinstance(event, Planned):
                            for line in describe_coverage(event.coverage):
                                terminal.notice(line)
                        elif isinstance(event, Delta):
                            terminal.stream(event.text)
                        elif isinstance(event, Reply):
                            _finish(event, terminal, stored=not args.temporary)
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


def _finish(reply: Reply, terminal: Terminal, *, stored: bool) -> None:
    terminal.stream("\n")
    terminal.result(reply.to_json(), "")
    lines = list(reply.notices)
    if not terminal.as_json:
        lines += [f"Source: {_quoted(source)}" for source in reply.sources]
        lines += [f"Nearest: {_quoted(passage)}" for passage in nearest_passages(reply)]
        if reply.unsupported:
            lines.append(f"{UNSUPPORTED}: {'; '.join(reply.unsupported)}")
        if reply.finish == "length":
            lines.append("The reply reached its length limit.")
        lines.append(
            describe_work(reply) + (f" · go on with --chat {reply.chat}" if stored else "")
        )
    for line in lines:
        terminal.notice(line)
