"""`earmark search`: the passages that would stand beside a question."""

import argparse
import contextlib
import dataclasses
from pathlib import Path

from earmark.answer.reply import Source, describe_place
from earmark.answer.retrieve import Retriever
from earmark.cli.options import Commands, add_command, question_from
from earmark.cli.read import read_files
from earmark.cli.terminal import Terminal
from earmark.paths import Paths
from earmark.progress import Notice, Progress
from earmark.search.searcher import Searcher
from earmark.server.documents import ServedDocuments
from earmark.settings import load_settings


def register(commands: Commands) -> None:
    summary = "print the passages that bear on a question, best first"
    parser = add_command(commands, "search", summary, _search)
    parser.add_argument("question", metavar="QUESTION", help="- reads it from standard input")
    parser.add_argument(
        "--doc",
        type=Path,
        action="append",
        required=True,
        metavar="PATH",
        help="a file or a folder",
    )


def _search(args: argparse.Namespace, terminal: Terminal) -> None:
    paths, question = Paths.locate(), question_from(args.question)
    threads = load_settings(paths.settings).threads
    # The index stays in memory, since no chat would ever erase these documents from a file.
    with contextlib.closing(Searcher(None, paths.models, threads)) as searcher:
        searcher.warm_up()
        batch = read_files(args.doc, terminal)
        for failure in batch.failures:
            terminal.notice(f"{failure.name}: {failure.reason}")
        found: list[Source] = []
        for event in Retriever(searcher).search(ServedDocuments(batch).references, question):
            if isinstance(event, Progress):
                terminal.progress(event)
            elif isinstance(event, Notice):
                terminal.notice(event.text)
            else:
                found.append(event)
    if not found:
        terminal.notice("No passage matches the question.")
    text = "\n\n".join(f"{describe_place(passage)}\n{passage.text}" for passage in found)
    terminal.result([dataclasses.asdict(passage) for passage in found], text)
