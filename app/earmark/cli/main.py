"""Reads the command line, runs the command, and turns its outcome into an exit status."""

import argparse
import difflib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from earmark.cli.path_arguments import expand_arguments, expanded
from earmark.cli.terminal import Terminal, prepare_streams, write_out
from earmark.errors import EarmarkError
from earmark.paths import non_empty_path
from earmark.progress import harmless
from earmark.system import advice_for


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(harmless(message))  # it may quote the name of a file, from a shell's pattern


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    prepare_streams()
    terminal = Terminal()
    try:
        # A desktop gives whole paths or none, and its window should not wait for the commands.
        if not arguments or Path(arguments[0]).is_absolute() or not _run(arguments, terminal):
            return _open_window(expanded(map(non_empty_path, arguments)))
        return 0
    except EarmarkError as error:
        terminal.notice(str(error))
        return 1
    except ImportError as error:
        if not (advice := advice_for(str(error))):
            raise
        terminal.notice(f"{str(error).rstrip('.')}; {advice}.")
        return 1
    except KeyboardInterrupt:
        terminal.notice("Interrupted.")
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        return 0


def _run(arguments: list[str], terminal: Terminal) -> bool:
    """False if the arguments are no command, and so are paths."""
    from earmark.cli import (
        ask,
        cache,
        chats,
        doctor,
        jobs,
        lock,
        matters,
        models,
        read,
        review,
        search,
        serve,
    )

    parser = _Parser(
        prog="earmark",
        usage="earmark [PATH ...]\n       earmark COMMAND ...",
        description="Chat about documents, on this computer alone. With no command, opens the "
        "window; the paths become a new chat's documents.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=doctor.PrintVersion, nargs=0, help="print the version")
    commands = parser.add_subparsers(title="commands", required=True, metavar="", prog="earmark")
    working = (ask, jobs, search, review, serve)
    for module in (*working, matters, chats, read, models, cache, lock, doctor):
        module.register(commands)
    if arguments[0] in commands.choices or arguments[0].startswith("-"):
        try:
            args = parser.parse_args(arguments)
        except SystemExit:
            write_out("")  # the help may still be waiting to be written
            raise
        expand_arguments(args)
        terminal.as_json = args.json
        with lock.prompting():
            args.run(args, terminal)
        return True
    if not os.path.lexists(arguments[0]):
        for meant in difflib.get_close_matches(arguments[0], commands.choices, n=1):
            parser.error(f"there is no command or file {arguments[0]}. Did you mean {meant}?")
    return False


def _open_window(paths: list[Path]) -> int:
    if missing := next((path for path in paths if not os.path.lexists(path)), None):
        raise EarmarkError(
            f"There is no file or folder at {missing}. `earmark --help` lists commands."
        )
    from earmark.gui.launch import open_window  # the other commands run without Qt

    return open_window(paths)
