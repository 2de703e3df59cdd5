"""Refuses, before any work is done, an export that would fail or do harm after it."""

from collections.abc import Collection, Iterable
from pathlib import Path

from earmark.errors import EarmarkError


def check(out: Path, suffixes: Collection[str], inputs: Iterable[Path], whose: str) -> None:
    """`whose` names the work that the `inputs` belong to, such as "review"."""
    if out.suffix.lower() not in suffixes:
        raise EarmarkError(f"Cannot export to {out.name}: end its name in {', '.join(suffixes)}.")
    if out.is_dir():
        raise EarmarkError(f"Cannot write {out}: it is a folder.")
    if not out.absolute().parent.is_dir():
        raise EarmarkError(f"Cannot write {out}: there is no folder {out.parent}.")
    if out.resolve() in {path.resolve() for path in inputs}:
        raise EarmarkError(f"{out} is one of this {whose}'s own files. Export to another name.")
