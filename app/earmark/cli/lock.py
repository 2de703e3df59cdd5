"""`earmark lock`: the encryption of all that Earmark stores."""

import argparse
import contextlib
import getpass
import os
import sys

from earmark.cli.options import Commands, add_command, add_group
from earmark.cli.terminal import Terminal
from earmark.errors import EarmarkError
from earmark.lock import access
from earmark.lock.key import Key
from earmark.lock.key_file import (
    SHORT_PASSPHRASE,
    KeyFile,
    Locked,
    is_short,
    new_recovery_key,
    read_key_file,
)
from earmark.paths import Paths
from earmark.storage import lock
from earmark.system import is_terminal

_TRIES = 3


def register(commands: Commands) -> None:
    actions = add_group(commands, "lock", "encrypt all that Earmark stores")
    on = add_command(actions, "on", "encrypt, and print a recovery key", _on)
    add_command(actions, "off", "store everything unencrypted again", _off)
    change = add_command(actions, "change", "change the passphrase", _change)
    add_command(actions, "status", "say whether the lock is on", _status)
    either = change.add_mutually_exclusive_group()
    for parser in (on, either):
        parser.add_argument(
            "--keyring", action="store_true", help="use the system's keyring, not a passphrase"
        )
    either.add_argument(
        "--recovery-key", action="store_true", help="replace the recovery key, and nothing else"
    )


def prompting() -> contextlib.AbstractContextManager[None]:
    """Around any command, so that it asks for the passphrase if it comes to need it."""
    return access.prompting(_ask_for_key if _has_terminal() else None)


def _status(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = Paths.locate()
    status, text = lock.Lock(paths).status(), "The lock is off: nothing is encrypted."
    if key_file := read_key_file(paths):
        means = "the system's keyring" if key_file.keyring_entry else "a passphrase"
        text = f"The lock is on: what Earmark stores is encrypted, and opens with {means}."
    terminal.result(status, text)


def _on(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = Paths.locate()
    if lock.Lock(paths).status()["encrypted"]:
        access.unlock(paths)  # or a script would take it that its passphrase is now the one
        _status(args, terminal)
        return
    passphrase = None if args.keyring else _new_passphrase(access.PASSPHRASE_VARIABLE, terminal)
    recovery_key = new_recovery_key()
    lock.turn_on(paths, passphrase, recovery_key, terminal.progress)
    _show(recovery_key, "The lock is on.", terminal)


def _off(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = Paths.locate()
    if key := access.unlock(paths):
        lock.turn_off(paths, key, terminal.progress)
    _status(args, terminal)


def _change(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = Paths.locate()
    key = lock.current_key(paths)
    if args.recovery_key:
        lock.change_recovery_key(paths, key, recovery_key := new_recovery_key())
        _show(recovery_key, "The former recovery key no longer works.", terminal)
        return
    new = None if args.keyring else _new_passphrase(access.NEW_PASSPHRASE_VARIABLE, terminal)
    lock.change_passphrase(paths, key, new)
    now = "The system's keyring now opens the lock" if args.keyring else "The passphrase is changed"
    terminal.result({"encrypted": True}, f"{now}. Your recovery key still works.")


def _show(recovery_key: str, news: str, terminal: Terminal) -> None:
    try:
        terminal.result(
            {"encrypted": True, "recovery_key": recovery_key},
            f"{news} Write down this recovery key, and keep it away from this computer:\n\n"
            f"    {recovery_key}\n\n"
            "It works in place of the passphrase, and is not shown again. "
            "With neither, nobody can open your chats.",
        )
    except (EarmarkError, BrokenPipeError) as error:
        raise EarmarkError(
            f"{news} The new recovery key could not be written to standard output. "
            "`earmark lock change --recovery-key` makes another."
        ) from error


def _new_passphrase(variable: str, terminal: Terminal) -> str:
    if not (passphrase := os.environ.get(variable)):
        if not _has_terminal():
            raise EarmarkError(
                f"There is no terminal to ask for a passphrase. Set {variable}, or add --keyring."
            )
        if not (passphrase := _typed("New passphrase: ")):
            raise EarmarkError("The passphrase is empty. Nothing has been changed.")
        if _typed("The same again: ") != passphrase:
            raise EarmarkError("The two passphrases differ. Nothing has been changed.")
    if is_short(passphrase):
        terminal.notice(SHORT_PASSPHRASE)
    return passphrase


def _ask_for_key(key_file: KeyFile) -> Key:
    wanted = "Passphrase or recovery key: "
    if key_file.keyring_entry:
        wanted = "The system's keyring did not open the lock. Recovery key: "
    for _ in range(_TRIES - 1):
        typed = _typed(wanted)
        with contextlib.suppress(Locked):
            return key_file.open(typed)
        wanted = "That is wrong. Try again: "
    return key_file.open(_typed(wanted))


def _typed(prompt: str) -> str:
    try:
        return getpass.getpass(prompt)
    except EOFError:
        raise Locked("No passphrase was given. Nothing has been changed.") from None


def _has_terminal() -> bool:
    """The prompt goes to the terminal itself, so a question may still be piped in."""
    return is_terminal(sys.stdin) or is_terminal(sys.stderr)
