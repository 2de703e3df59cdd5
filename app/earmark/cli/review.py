"""`earmark review` makes a table of answers, and `earmark reviews` keeps the stored ones."""

import argparse
import contextlib
import dataclasses
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from earmark.answer.pipeline import Pipeline
from earmark.cli.deletion import FINISHED, deletion
from earmark.cli.matters import add_documents, synced_matter
from earmark.cli.options import Commands, add_command, add_group, add_model_options, model_settings
from earmark.cli.read import read_files
from earmark.cli.terminal import Terminal, table
from earmark.cli.turn import interruption
from earmark.errors import EarmarkError
from earmark.export.review import SUFFIXES, check_destination, export_review, table_of, to_json
from earmark.host.model import ModelHost, chosen_model
from earmark.paths import Paths
from earmark.progress import Notice, Progress
from earmark.review.question_sets import QuestionSets, read_questions, write_questions
from earmark.review.reviews import Reviews, recipe_of, terms_of
from earmark.settings import Settings
from earmark.storage.attach import stored_scans
from earmark.storage.store import Store


def register(commands: Commands) -> None:
    run = add_command(commands, "review", "ask a list of questions, for a cited table", _review)
    run.add_argument(
        "--questions", type=Path, required=True, metavar="FILE",
        help="a file with one a line, a .json file of typed columns, or the name of a set",
    )  # fmt: skip
    add_documents(run, "files or folders", required=True, several=True)
    run.add_argument("--each", action="store_true", help="ask of every file on its own")
    run.add_argument("--fresh", action="store_true", help="do not go on from an earlier run")
    add_model_options(run)
    actions = add_group(commands, "reviews", "stored reviews, and sets of questions")
    add_command(actions, "list", "list reviews, newest first", _list)
    export = add_command(actions, "export", "write a review's table to a file", _export)
    delete = add_command(actions, "delete", "delete a review for good", _delete)
    for parser in (export, delete):
        parser.add_argument("id", metavar="ID")
    for parser in (run, export):
        parser.add_argument(
            "--out", type=Path, required=True, metavar="FILE", help=", ".join(SUFFIXES)
        )
    add_command(actions, "sets", "list the sets of questions", _sets)
    import_set = add_command(actions, "import-set", "save a file's questions as a set", _import_set)
    import_set.add_argument("file", type=Path, metavar="FILE")
    import_set.add_argument("--name", help="the default is the file's name")
    import_set.add_argument("--replace", action="store_true", help="if the name is taken")
    export_set = add_command(actions, "export-set", "write a set to a .json file", _export_set)
    export_set.add_argument("--out", type=Path, required=True, metavar="FILE")
    delete_set = add_command(actions, "delete-set", "delete a saved set", _delete_set)
    for parser in (export_set, delete_set):
        parser.add_argument("name", metavar="NAME")
    for parser in (delete, delete_set):
        parser.add_argument("--yes", action="store_true", help="go ahead: it cannot be undone")


@contextlib.contextmanager
def _question_sets() -> Iterator[QuestionSets]:
    with contextlib.closing(Store(Paths.locate().database)) as store:
        yield QuestionSets(store)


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
    paths = Paths.locate()
    with _question_sets() as sets:
        questions = sets.columns(args.questions, terminal.notice)
    check_destination(args.out, [args.questions, *args.doc])
    host = ModelHost(paths, model_settings(args, paths))
    with contextlib.closing(Store(paths.database)) as store:
        batch = read_files(args.doc, terminal, recall=stored_scans(store))
    matter, files, instructions = None, [], []
    if args.matter is not None or args.only:
        with synced_matter(args, terminal) as chosen:
            matter, files = chosen.matter, chosen.attachments
            instructions.append(chosen.store.document_sets.instructed(matter, ""))
    check_destination(args.out, [*(d.path for d in batch.documents), *(f.path for f in files)])
    host.install_if_missing(terminal.progress, terminal.notice)
    terms = [*_terms(host), *instructions]
    recipe = recipe_of(questions, files or batch, args.each, *terms)
    with _reviews(host) as reviews:
        if review := None if args.fresh else reviews.find(recipe, matter):
            stored = reviews.review(review)
            terminal.notice(
                f"Going on from review {review}, where {stored.done:,} of {stored.total:,} rows "
                "are done. --fresh asks everything again."
            )
        else:
            with reviews.at_once():
                review = reviews.create(
                    questions,
                    batch,
                    each=args.each,
                    recipe=recipe,
                    terms=terms_of(*terms),
                    matter=matter,
                    files=[file.id for file in files],
                )
                kept = 0 if args.fresh else reviews.carry_over(review)
            if kept:
                terminal.notice(
                    f"{kept:,} of {reviews.review(review).total:,} rows are as in an earlier "
                    "review, and are kept. --fresh asks everything again."
                )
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


def _write(reviews: Reviews, review: str, out: Path, terminal: Terminal) -> None:
    export_review(reviews, review, out)
    result = to_json(table_of(reviews, review))
    counts = Counter(row["status"] for row in result["rows"])
    outcome = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    if stale := sum(row["stale"] for row in result["rows"]):
        terminal.notice(f"Stale, because a file has changed since: {stale:,} of the rows.")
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
    done = FINISHED
    with deletion(args.id) as (store, pipeline):
        reviews = Reviews(store, pipeline)
        done = f"Deleted the review of {reviews.review(args.id).title}."
        if not args.yes:
            raise EarmarkError("Deleting a review cannot be undone. Add --yes to go ahead.")
        reviews.delete(args.id)
    terminal.result({"id": args.id, "deleted": True}, done)


def _sets(args: argparse.Namespace, terminal: Terminal) -> None:
    with _question_sets() as sets:
        found = sets.all()
    rows = [(s.name, str(len(s.columns)), "built in" if s.built_in else "saved") for s in found]
    terminal.result([s.to_json() for s in found], table([("NAME", "QUESTIONS", "KIND"), *rows]))


def _import_set(args: argparse.Namespace, terminal: Terminal) -> None:
    columns = read_questions(args.file, terminal.notice)
    with _question_sets() as sets:
        saved = sets.save(args.name or args.file.stem, columns, replace=args.replace)
    terminal.result(saved.to_json(), f"Saved the set {saved.name}.")


def _export_set(args: argparse.Namespace, terminal: Terminal) -> None:
    with _question_sets() as sets:
        found = sets.named(args.name)
    write_questions(found.columns, args.out)
    terminal.result(found.to_json() | {"path": str(args.out.absolute())}, f"Wrote {args.out}.")


def _delete_set(args: argparse.Namespace, terminal: Terminal) -> None:
    with _question_sets() as sets:
        name = sets.named(args.name).name
        if not args.yes:
            raise EarmarkError("Deleting a set cannot be undone. Add --yes to go ahead.")
        sets.delete(name)
    terminal.result({"name": name, "deleted": True}, f"Deleted the set {name}.")
