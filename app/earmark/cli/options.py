"""Options that several commands share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from earmark.cli.terminal import Terminal
from earmark.errors import EarmarkError
from earmark.paths import Paths, path_from
from earmark.settings import COMPACTIONS, DEVICES, GROUNDINGS, Settings, load_settings
from earmark.system import is_terminal

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Run = Callable[[argparse.Namespace, Terminal], None]

_NUMBERS: dict[str, tuple[type, str, str]] = {
    "context": (int, "TOKENS", "the most tokens that a chat may hold"),
    "max_tokens": (int, "N", "the longest reply"),
    "temperature": (float, "T", "0 always takes the likeliest token"),
    "top_p": (float, "P", "sample from the likeliest tokens that add up to P"),
    "top_k": (int, "K", "sample from the K likeliest tokens; 0 for all"),
    "seed": (int, "N", "makes sampling repeatable"),
    "threads": (int, "N", "the default is every physical core"),
}


def add_command(commands: Commands, name: str, summary: str, run: Run) -> argparse.ArgumentParser:
    # An abbreviation that works today would break when an option is added.
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.add_argument("--json", action="store_true", help="print one JSON value")
    parser.register("type", Path, path_from)  # for every argument that is declared as a Path
    parser.set_defaults(run=run)
    return parser


def add_group(commands: Commands, name: str, summary: str) -> Commands:
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    return parser.add_subparsers(required=True, metavar="ACTION")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model options", "Each overrides a setting for this run.")
    group.add_argument("--model", metavar="NAME", help="a catalogue model is installed if need be")
    group.add_argument("--device", choices=DEVICES)
    group.add_argument("--grounding", choices=GROUNDINGS, help="how documents reach the model")
    group.add_argument(
        "--compact-cache", choices=COMPACTIONS, help="hold four times the tokens, in 8 bits"
    )
    for name, (kind, metavar, summary) in _NUMBERS.items():
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, type=checked_setting(name, kind), metavar=metavar, help=summary)
    group.add_argument(
        "--no-saved-cache",
        dest="saved_cache",
        action="store_const",
        const=False,
        help="neither restore nor save what the model has read",
    )


def model_settings(args: argparse.Namespace, paths: Paths) -> Settings:
    names = ("model", "device", "grounding", "saved_cache", "compact_cache", *_NUMBERS)
    return load_settings(paths.settings).overridden(**{name: getattr(args, name) for name in names})


def confirm_deletion(kind: str, what: str, terminal: Terminal) -> None:
    """Asks a person at the terminal, and raises unless the answer is yes."""
    if not is_terminal(sys.stdin):
        raise EarmarkError(f"Deleting a {kind} cannot be undone. Add --yes to go ahead.")
    terminal.notice(f"Delete {what} for good? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise EarmarkError("Nothing was deleted.")


def question_from(argument: str) -> str:
    try:
        question = sys.stdin.buffer.read().decode("utf-8-sig") if argument == "-" else argument
        question.encode()
    except UnicodeError as error:
        raise EarmarkError("The question is not valid UTF-8 text.") from error
    except OSError as error:
        raise EarmarkError(f"Cannot read standard input: {error.strerror}.") from error
    if not question.strip():
        raise EarmarkError("The question is empty.")
    return question


def checked_setting(name: str, kind: type) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            value = text
        try:
            Settings().overridden(**{name: value})
        except EarmarkError as error:
            raise argparse.ArgumentTypeError(
                str(error).removeprefix(f"The setting {name} ")
            ) from None
        return value

    return parse
