"""`earmark matters`, and the `--matter` option of the commands that take documents."""

import argparse
import contextlib
import getpass
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earmark.cli.deletion import FINISHED, deletion, sweeper
from earmark.cli.options import Commands, add_command, add_group, confirm_deletion
from earmark.cli.terminal import Terminal, table
from earmark.documents.document import Batch, Failure
from earmark.errors import EarmarkError
from earmark.matters import transfer
from earmark.matters.matters import Matters, usable
from earmark.matters.sync import Synced, sync
from earmark.paths import Paths
from earmark.progress import harmless
from earmark.storage.attach import unavailable_notices
from earmark.storage.document_sets import Attachment
from earmark.storage.erase import deleting, sweep
from earmark.storage.store import Store
from earmark.system import is_terminal

_PASSPHRASE = "EARMARK_EXPORT_PASSPHRASE"


@dataclass(frozen=True)
class Chosen:
    """The documents of a matter that a command is to use."""

    store: Store
    matter: str
    attachments: list[Attachment]

    @property
    def ids(self) -> list[int]:
        return [attachment.id for attachment in self.attachments]

    def batch(self) -> Batch:
        """With their text, for a chat that is not in the same store."""
        files, load = self.attachments, self.store.document_sets.document
        failures = (Failure(a.name, a.path, a.failure, a.locked) for a in files if a.failure)
        return Batch(tuple(load(a) for a in files if not a.failure), tuple(failures))


def add_documents(
    parser: argparse.ArgumentParser, summary: str, *, required: bool = False, several: bool = False
) -> None:
    how: dict[str, Any] = {"action": "extend", "nargs": "+"} if several else {"action": "append"}
    which = parser.add_mutually_exclusive_group(required=required)
    which.add_argument("--doc", type=Path, default=[], metavar="PATH", help=summary, **how)
    which.add_argument("--matter", metavar="NAME", help="a matter's documents, synced first")
    summary = "with --matter: only this document or subfolder; may be repeated"
    parser.add_argument("--only", action="append", default=[], metavar="NAME", help=summary)


@contextlib.contextmanager
def synced_matter(
    args: argparse.Namespace, terminal: Terminal, of_chat: str | None = None
) -> Iterator[Chosen]:
    """`of_chat` is the matter of the stored chat that the command goes on with."""
    is_going_on = getattr(args, "chat", None) is not None
    if args.only and (args.matter is None or is_going_on):
        raise EarmarkError("--only chooses among the documents of --matter, for a new chat or job.")
    with _matters() as matters:
        matter = matters.named(args.matter).id if args.matter is not None else of_chat
        if not matter or (is_going_on and matter != of_chat):
            raise EarmarkError(f"The chat {args.chat} is not in the matter “{args.matter}”.")
        if summary := _sync(matters, matter, terminal).summary:
            terminal.notice(f"Synced: {summary}.")
        chosen = matters.chosen(matter, args.only)
        if not is_going_on and all(attachment.failure for attachment in chosen):
            reasons = (f"{attachment.name}: {attachment.failure}" for attachment in chosen)
            advice = "This matter has no documents. Add some with `earmark matters add`."
            raise EarmarkError("\n".join(reasons) or advice)
        yield Chosen(matters.store, matter, chosen)


def register(commands: Commands) -> None:
    actions = add_group(commands, "matters", "a client's documents, chats and reviews in one place")
    add_command(actions, "list", "list the matters", _list)
    made = {
        name: add_command(actions, name, summary, run)
        for name, summary, run in (
            ("create", "make a matter", _create),
            ("add", "add files, or folders to watch", _add),
            ("remove", "take out a folder or a file that was added", _remove),
            ("show", "list its documents, chats and reviews", _show),
            ("sync", "pick up what has changed in its folders", _sync_now),
            ("rename", "give it a new name", _rename),
            ("instruct", "set the instructions for its chats and reviews", _instruct),
            ("move", "move a chat into it, for good", _move),
            ("export", "write it to one file, for another computer", _export),
            ("delete", "delete it for good, with its chats and reviews", _delete),
        )
    }
    for parser in made.values():
        parser.add_argument("name", metavar="NAME")
    made["create"].add_argument(
        "--doc", type=Path, action="append", default=[], metavar="PATH", help="a file or a folder"
    )
    made["create"].add_argument("--instructions", default="", metavar="TEXT")
    made["add"].add_argument("paths", type=Path, nargs="+", metavar="PATH")
    made["add"].add_argument("--password", metavar="TEXT", help="for locked PDFs; never stored")
    made["remove"].add_argument("what", metavar="PATH", help="its path or its name")
    made["rename"].add_argument("new", metavar="NEW")
    made["instruct"].add_argument("text", metavar="TEXT")
    made["move"].add_argument("--chat", required=True, metavar="ID")
    made["export"].add_argument("--out", type=Path, required=True, metavar="FILE")
    made["export"].add_argument(
        "--encrypt", action="store_true", help=f"ask for a passphrase, unless {_PASSPHRASE} is set"
    )
    made["delete"].add_argument("--yes", action="store_true", help="do not ask first")
    bring = add_command(actions, "import", "make a matter from an exported file", _import)
    bring.add_argument("file", type=Path, metavar="FILE")
    bring.add_argument("--name", help="the default is the name that it had")


@contextlib.contextmanager
def _matters() -> Iterator[Matters]:
    with contextlib.closing(Store(Paths.locate().database)) as store:
        yield Matters(store)


@contextlib.contextmanager
def _changing(args: argparse.Namespace, terminal: Terminal) -> Iterator[tuple[Matters, str]]:
    """The matter that the command names, which is printed afterwards."""
    with _matters() as matters:
        matter = matters.named(args.name).id
        yield matters, matter
        _print(matters, matter, terminal)


def _sync(
    matters: Matters, matter: str, terminal: Terminal, again: Mapping[Path, str] = {}
) -> Synced:
    synced = sync(matters.store, matter, terminal.progress, again)
    for name in synced.being_written:
        terminal.notice(f"{name} is still being written, and was passed over.")
    for notice in unavailable_notices(matters.store, matter):
        terminal.notice(notice)
    with sweeper() as pipeline:
        sweep(matters.store, pipeline)
    return synced


def _print(matters: Matters, matter: str, terminal: Terminal, synced: Synced | None = None) -> None:
    shown = matters.to_json(matter)
    lines = [f"{shown['name']}: {_counts(shown)}"]
    if synced:
        lines.append(f"Synced: {synced.summary or 'nothing has changed'}.")
        dealt_with = {*synced.added, *synced.changed}
        for file in (each for each in shown["files"] if each["name"] in dealt_with):
            for warning in file["warnings"]:
                terminal.notice(f"{file['name']}: {warning}")
    terminal.result(shown | (vars(synced) if synced else {}), "\n".join(lines))


def _counts(shown: dict[str, Any]) -> str:
    counts = {kind: len(shown[f"{kind}s"]) for kind in ("document", "chat", "review")}
    return ", ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts.items())


def _list(args: argparse.Namespace, terminal: Terminal) -> None:
    with _matters() as matters:
        found = [matters.to_json(matter.id) for matter in matters.all()]
    rows = [(each["name"], _counts(each)) for each in found]
    terminal.result(found, table([("NAME", "HOLDS"), *rows]) if rows else "")
    if not rows:
        terminal.notice("There are no matters yet.")


def _show(args: argparse.Namespace, terminal: Terminal) -> None:
    with _matters() as matters:
        matter = matters.named(args.name).id
        shown, chats = matters.to_json(matter), matters.store.summaries(matter=matter)
        reviews = matters.reviews(matter)
    lines = [f"{shown['name']}: {_counts(shown)}"]
    lines += [f"Instructions: {shown['instructions']}"] if shown["instructions"] else []
    lines += (f"Watched: {path}" for path in shown["watched"])
    lines += (f"Unavailable: {each['path']}. {each['reason']}" for each in shown["unavailable"])
    lines += (f"Chat {chat.id}: {chat.title}" for chat in chats)
    lines += (f"Review {review}: {title}" for review, title in reviews.items())
    rows = [
        (file["name"], str(file["pages"] or ""), file["state"], " ".join(file["warnings"]))
        for file in shown["files"]
    ]
    lines += ["", table([("DOCUMENT", "PAGES", "STATE", "WARNINGS"), *rows])] if rows else []
    terminal.result(shown, "\n".join(lines))


def _create(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = usable(args.doc, terminal.progress)
    with _matters() as matters:
        with matters.store.database.writing(durable=True):
            matter = matters.create(args.name, args.instructions).id
            notices = matters.watch(matter, paths)
        for notice in notices:
            terminal.notice(notice)
        _take_in(matters, matter, [], terminal)


def _add(args: argparse.Namespace, terminal: Terminal) -> None:
    with _matters() as matters:
        _take_in(matters, matters.named(args.name).id, args.paths, terminal, args.password)


def _sync_now(args: argparse.Namespace, terminal: Terminal) -> None:
    with _matters() as matters:
        _take_in(matters, matters.named(args.name).id, [], terminal)


def _take_in(
    matters: Matters,
    matter: str,
    paths: list[Path],
    terminal: Terminal,
    password: str | None = None,
) -> None:
    for notice in matters.add(matter, paths, terminal.progress) if paths else ():
        terminal.notice(notice)
    synced = _sync(matters, matter, terminal)
    if password is not None:
        again = dict.fromkeys(matters.locked(matter, paths), password)
        opened = _sync(matters, matter, terminal, again).changed
        synced.changed += (name for name in opened if name not in (*synced.added, *synced.changed))
    _print(matters, matter, terminal, synced)


def _remove(args: argparse.Namespace, terminal: Terminal) -> None:
    with (
        _changing(args, terminal) as (matters, matter),
        sweeper() as pipeline,
        deleting(matters.store, pipeline, args.what),
    ):
        matters.remove(matter, args.what)


def _rename(args: argparse.Namespace, terminal: Terminal) -> None:
    with _changing(args, terminal) as (matters, matter):
        matters.rename(matter, args.new)


def _instruct(args: argparse.Namespace, terminal: Terminal) -> None:
    with _changing(args, terminal) as (matters, matter):
        matters.instruct(matter, args.text)


def _move(args: argparse.Namespace, terminal: Terminal) -> None:
    with _changing(args, terminal) as (matters, matter):
        matters.move(args.chat, matter)


def _export(args: argparse.Namespace, terminal: Terminal) -> None:
    with _matters() as matters:
        matter, passphrase = matters.named(args.name), os.environ.get(_PASSPHRASE) or None
        if args.encrypt and not passphrase:
            passphrase = _ask("Passphrase for the file: ")
            if _ask("The same again: ") != passphrase:
                raise EarmarkError("The two passphrases differ. Nothing was written.")
        transfer.export_matter(matters.store, matter.id, args.out, passphrase, terminal.progress)
    result = {"name": matter.name, "path": str(args.out.absolute()), "encrypted": bool(passphrase)}
    terminal.result(result, f"Wrote {args.out}, {'' if passphrase else 'not '}encrypted.")


def _import(args: argparse.Namespace, terminal: Terminal) -> None:
    passphrase = None
    if transfer.needs_passphrase(args.file):
        passphrase = os.environ.get(_PASSPHRASE) or _ask(f"Passphrase for {args.file.name}: ")
    with _matters() as matters:
        store, report = matters.store, terminal.progress
        matter = transfer.import_matter(store, args.file, args.name, passphrase, report)
        _print(matters, matter, terminal)


def _ask(prompt: str) -> str:
    if not is_terminal(sys.stdin):
        raise EarmarkError(f"A passphrase is needed. Set {_PASSPHRASE}, or use a terminal.")
    try:
        return getpass.getpass(harmless(prompt))
    except EOFError:
        raise EarmarkError("No passphrase was given.") from None


def _delete(args: argparse.Namespace, terminal: Terminal) -> None:
    name, done = args.name, FINISHED
    with deletion(name) as (store, _):
        matters = Matters(store)
        matter = matters.named(name)
        if not args.yes:
            held = _counts(matters.to_json(matter.id))
            confirm_deletion("matter", f"“{matter.name}” ({held})", terminal)
        matters.delete(matter.id)
        name, done = matter.name, f"Deleted “{matter.name}”."
    terminal.result({"name": name, "deleted": True}, done)
