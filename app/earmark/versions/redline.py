"""A change as runs of kept, deleted and inserted words, for whatever displays or exports it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from earmark.versions.changes import Change
from earmark.versions.edits import Flag
from earmark.versions.furniture import Span

Side = Literal["old", "new"]


@dataclass(frozen=True)
class Run:
    """`only` names the version that has these words, where the other does not."""

    text: str
    only: Side | None = None
    flag: Flag | None = None


def runs_of(change: Change) -> Iterator[Run]:
    """Without the runs that are only old it reads as the new version, and the reverse."""
    old, new = change.old, change.new
    if change.kind == "same" or not (old and new):
        only: Side | None = None if change.kind == "same" else "old" if old else "new"
        yield Run(_spaced(change.wording.text), only)
        return
    reached = 0
    for edit in change.edits:
        before, after = _with_spaces(old.text, edit.old), _with_spaces(new.text, edit.new)
        gone, come = _spaced(old.text[slice(*before)]), _spaced(new.text[slice(*after)])
        # A space that both versions have stays outside the edit.
        lead = " " * (gone.startswith(" ") and come.startswith(" "))
        gone, come = gone.removeprefix(lead), come.removeprefix(lead)
        tail = " " * (gone.endswith(" ") and come.endswith(" "))
        runs = (
            Run(_spaced(new.text[reached : after[0]]) + lead),
            Run(gone.removesuffix(tail), "old", edit.flag),
            Run(come.removesuffix(tail), "new", edit.flag),
            Run(tail),
        )
        yield from (run for run in runs if run.text)
        reached = after[1]
    if rest := _spaced(new.text[reached:]):
        yield Run(rest)


def _with_spaces(text: str, span: Span) -> Span:
    start, end = span
    return len(text[:start].rstrip()), len(text) - len(text[end:].lstrip())


def _spaced(text: str) -> str:
    """Lines are joined. An empty line, which parts the paragraphs of a clause, is kept."""
    return re.sub(r"\s+", lambda space: "\n\n" if space[0] == "\n\n" else " ", text)
