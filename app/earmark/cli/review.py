"""`earmark review` makes a table of answers, and `earmark reviews` keeps the stored ones."""

import argparse
import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from earmark.answer.pipeline import Pipeline
from earmark.cli.options import Commands, add_command, add_group, add_model_options, model_settings
from earmark.cli.read import read_files
from earmark.cli.terminal import Terminal, table
from earmark.cli.turn import interruption
from earmark.documents.text.decoding import decode
from earmark.errors import EarmarkError
from earmark.export.review import SUFFIXES, check_destination, export_review, table_of, to_json
from earmark.host.model import ModelHost, chosen_model
from earmark.paths import Paths
from earmark.progress import Notice, Progress
from earmark.review.reviews import Reviews, recipe_of
from earmark.settings import Settings
from earmark.storage.store import Store


def register(commands: Commands) -> None:
    run = add_command(commands, "review", "ask a list of questions, for a cited table", _review)
    run.add_argument("--questions", type=Path, required=True, metavar="FILE", help="one a line")
    run.add_argument(
        "--doc", type=Path, action="extend", nargs="+", required=True, metavar="PATH",
        help="files or folders",
    )  # fmt: skip
    run.add_argument("--each", action="store_true", help="ask of every file on its own")
    run.add_argument("--fresh", action="store_true", help="do not go on from an earlier run")
    add_model_options(run)
    actions = add_group(commands, "reviews", "list, export or delete stored reviews")
    add_command(actions, "list", "list reviews, newest first", _list)
    export = add_command(actions, "export", "write a review's table to a file", _export)
    delete = add_command(actions, "delete", "delete a review for good", _delete)
    for parser in (export, delete):
        parser.add_argument("id", metavar="ID")
    for parser in (run, export):
        parser.add_argument(
            "--out", type=Path, required=True, metavar="FILE", help=", ".join(SUFFIXES)
        )
    delete.add_argument("--yes", action="store_true", help="go ahead: it cannot be undone")


@contextlib.contextmanager
def _reviews(host: ModelHost | None = None) -> Iterator[Reviews]:
    host = host or ModelHost(Paths.locate(), Settings())
    with (
        contextlib.closing(Store(host.paths.database)) as store,
        contextlib.closing(Pipeline(host, index_on_disk=True)) as pipeline,
    ):
        try:
            yield Reviews(store, pipeline)
        finally:
            host.unload()


def _review(args: argparse.Namespace, terminal: Terminal) -> None:
    paths, questions = Paths.locate(), _questions(args.questions, terminal)
    check_destination(args.out, [args.questions, *args.doc])
    host = ModelHost(paths, model_settings(args, paths))
    batch = read_files(args.doc, terminal)
    check_destination(args.out, (document.path for document in batch.documents))
    host.install_if_missing(terminal.progress, terminal.notice)
    recipe = recipe_of(questions, batch, args.each, *_terms(host))
    with _reviews(host) as reviews:
        if review := None if args.fresh else reviews.find(recipe):
            stored = reviews.review(review)
            terminal.notice(
                f"Going on from review {review}, where {stored.done:,} of {stored.total:,} rows "
                "are done. --fresh asks everything again."
            )
        else:
            review = reviews.create(questions, batch, each=args.each, recipe=recipe)
        with interruption() as interrupted:
            events = reviews.run(review, stop=interrupted.is_set)
            with contextlib.closing(events):
                for event in events:
                    if isinstance(event, Progress):
                        terminal.progress(event)
                    elif isinstance(event, Notice):
                        terminal.notice(event.text)
        if interrupted.is_set():
            terminal.notice("The answers so far are kept. Run the same command to go on.")
            raise KeyboardInterrupt
        _write(reviews, review, args.out, terminal)


def _terms(host: ModelHost) -> list[object]:
    """What shapes an answer. A run may go on with other threads or on another device."""
    s, model = host.settings, chosen_model(host.library, host.settings)
    sampling = [s.temperature, s.top_p, s.top_k, s.seed, s.max_tokens]
    sampling += [s.thinking, s.thinking_tokens]
    return [model and model.fingerprint, s.context, s.grounding, s.system_prompt, *sampling]


def _questions(file: Path, terminal: Terminal) -> list[str]:
    try:
        decoded = decode(file.read_bytes())
    except OSError as error:
        raise EarmarkError(f"Cannot read the questions in {file}: {error.strerror}.") from error
    except EarmarkError as error:
        raise EarmarkError(f"The questions in {file} must be plain text, one a line.") from error
    for warning in decoded.warnings:
        terminal.notice(f"{file.name}: {warning}")
    if questions := [line.strip() for line in decoded.text.splitlines() if line.strip()]:
        return questions
    raise EarmarkError(f"There are no questions in {file}. Put one on each line.")


def _write(reviews: Reviews, review: str, out: Path, terminal: Terminal) -> None:
    export_review(reviews, review, out)
    result = to_json(table_of(reviews, review))
    counts = Counter(row["status"] for row in result["rows"])
    outcome = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    terminal.result(result | {"path": str(out.absolute())}, f"Wrote {out}: {outcome}.")


def _list(args: argparse.Namespace, terminal: Terminal) -> None:
    with _reviews() as reviews:
        found = [(r, datetime.fromtimestamp(r.created).astimezone()) for r in reviews.summaries()]
    rows = [(r.id, f"{at:%Y-%m-%d %H:%M}", f"{r.done} of {r.total}", r.title) for r, at in found]
    terminal.result(
        [dataclasses.asdict(r) | {"created": at.isoformat(timespec="seconds")} for r, at in found],
        table([("ID", "CREATED", "DONE", "TITLE"), *rows]) if rows else "",
    )
    if not rows:
        terminal.notice("There are no reviews yet.")


def _export(args: argparse.Namespace, terminal: Terminal) -> None:
    with _reviews() as reviews:
        _write(reviews, args.id, args.out, terminal)


def _delete(args: argparse.Namespace, terminal: Terminal) -> None:
    with _reviews() as reviews:
        title = reviews.review(args.id).title
        if not args.yes:
            raise EarmarkError("Deleting a review cannot be undone. Add --yes to go ahead.")
        reviews.delete(args.id)
    terminal.result({"id": args.id, "deleted": True}, f"Deleted the review of {title}.")
