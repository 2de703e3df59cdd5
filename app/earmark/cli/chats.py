"""`earmark chats`: stored chats."""

import argparse
import contextlib
import math
import time
from datetime import datetime
from pathlib import Path

from earmark.cli.deletion import FINISHED, deletion
from earmark.cli.options import Commands, add_command, add_group, confirm_deletion
from earmark.cli.terminal import Terminal, table
from earmark.export.chat import SUFFIXES, caveats, export_chat, to_json
from earmark.paths import Paths
from earmark.storage.erase import erase_chats
from earmark.storage.store import Store
from earmark.storage.tree import Summary

_UNDO_SECONDS = 600
"""A chat that has been hidden for longer was deleted in a window that has since been killed."""


def register(commands: Commands) -> None:
    actions = add_group(commands, "chats", "list, show, search, rewind, export or delete chats")
    add_command(actions, "list", "list chats, newest first", _list).set_defaults(text="")
    search = add_command(actions, "search", "list the chats that hold these words", _list)
    search.add_argument("text", metavar="TEXT")
    show = add_command(actions, "show", "print a chat's current branch", _show)
    rename = add_command(actions, "rename", "give a chat a new title", _rename)
    rewind = add_command(actions, "rewind", "keep the first N turns as the current branch", _rewind)
    export = add_command(actions, "export", "write the current branch to a file", _export)
    delete = add_command(actions, "delete", "delete a chat for good", _delete)
    for parser in (show, rename, rewind, export, delete):
        parser.add_argument("id", metavar="ID")
    rename.add_argument("title", metavar="TITLE")
    rewind.add_argument("--to", type=int, required=True, metavar="N")
    export.add_argument("--out", type=Path, required=True, metavar="FILE", help=", ".join(SUFFIXES))
    delete.add_argument("--yes", action="store_true", help="do not ask first")


def _store() -> contextlib.closing[Store]:
    return contextlib.closing(Store(Paths.locate().database))


def _list(args: argparse.Namespace, terminal: Terminal) -> None:
    with _store() as store:
        chats = [vars(chat) | {"updated": _when(chat)} for chat in store.summaries(args.text)]
    text = ""
    if chats and not terminal.as_json:
        rows = (
            (c["id"], c["updated"][:16].replace("T", " "), str(c["turns"]), c["title"])
            for c in chats
        )
        text = table([("ID", "UPDATED", "TURNS", "TITLE"), *rows])
    terminal.result(chats, text)
    if not chats:
        terminal.notice("No chat holds those words." if args.text else "There are no chats yet.")


def _when(chat: Summary) -> str:
    return datetime.fromtimestamp(chat.updated).astimezone().isoformat(timespec="seconds")


def _show(args: argparse.Namespace, terminal: Terminal) -> None:
    with _store() as store:
        chat = store.chat(args.id)
    lines = [chat.title, *(f"Document: {attachment.name}" for attachment in chat.attachments)]
    if chat.branches > 1:
        lines.append(f"This is one of {chat.branches} branches.")
    for number, turn in enumerate(chat.branch, 1):
        lines += [
            f"\n{number}> {turn.question}",
            turn.text,
            *(f"({note})" for note in caveats(turn)),
        ]
    terminal.result(to_json(chat), "\n".join(lines))


def _rename(args: argparse.Namespace, terminal: Terminal) -> None:
    with _store() as store:
        store.rename(args.id, args.title)
        terminal.result(to_json(store.chat(args.id)), "Renamed.")


def _rewind(args: argparse.Namespace, terminal: Terminal) -> None:
    with _store() as store:
        store.rewind(args.id, args.to)
        done = f"The next question will be turn {args.to + 1}. Later turns stay stored."
        terminal.result(to_json(store.chat(args.id)), done)


def _export(args: argparse.Namespace, terminal: Terminal) -> None:
    def print_pdf(page: str) -> bytes:
        from earmark.gui.printing import print_pdf  # the other formats need no Qt

        return print_pdf(page)

    with _store() as store:
        export_chat(store.chat(args.id), args.out, print_pdf)
    terminal.result({"id": args.id, "path": str(args.out.absolute())}, f"Wrote {args.out}.")


def _delete(args: argparse.Namespace, terminal: Terminal) -> None:
    done = FINISHED
    with deletion(args.id) as (store, pipeline):
        # A window hides a chat before it erases it, and may have been killed in between.
        is_hidden = args.id in store.deleted(before=math.inf)
        title = args.id if is_hidden else store.chat(args.id).title
        if not args.yes:
            confirm_deletion("chat", f"“{title}”", terminal)
        lapsed = store.deleted(before=time.time() - _UNDO_SECONDS)
        erase_chats(store, pipeline, args.id, *lapsed)
        done = f"Deleted “{title}”."
    terminal.result({"id": args.id, "deleted": True}, done)
