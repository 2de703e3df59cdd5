"""Paths as a shell hands them over: on Windows, a pattern is left for the program to expand."""

import argparse
import glob
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from earmark.errors import EarmarkError

_SHELL_EXPANDS = sys.platform != "win32"


def expanded(paths: Iterable[Path]) -> list[Path]:
    return [match for path in paths for match in _matches(path)]


def expand_arguments(args: argparse.Namespace) -> None:
    for name, value in vars(args).items():
        if isinstance(value, list) and all(isinstance(each, Path) for each in value):
            setattr(args, name, expanded(value))
        elif isinstance(value, Path) and name != "out":
            first, *others = _matches(value)
            if others:
                raise EarmarkError(f"{value} matches {len(others) + 1:,} files. Name a single one.")
            setattr(args, name, first)


def _matches(path: Path) -> list[Path]:
    """One that matches nothing stays, for the error to name it."""
    if _SHELL_EXPANDS or os.path.lexists(path):
        return [path]
    pattern = str(path).replace("[", "[[]")  # on Windows, only * and ? are wildcards
    return sorted(map(Path, glob.glob(pattern))) or [path]  # noqa: PTH207 (it may be absolute)
