"""Says what changed between two of the documents. The model has no part in it."""

from collections.abc import Sequence
from dataclasses import replace

from earmark.answer.jobs.wording import literal
from earmark.answer.jobs.work import Steps, Work
from earmark.answer.reply import page_and_section
from earmark.answer.request import DocumentRef
from earmark.answer.retrieve import as_sources
from earmark.progress import Notice, Progress
from earmark.search.references import files_named
from earmark.versions.changes import Change, compare
from earmark.versions.redline import runs_of

_MOST_LISTED, _WORDS_AROUND, _OPENING_WORDS = 40, 6, 30


def list_changes(work: Work) -> Steps[None]:
    old, new = _versions(work.request.readable, work.request.question)
    for reference in work.request.readable:
        covered = work.coverage[reference.name]
        if reference in (old, new):
            covered = replace(covered, read="partly" if reference.unread else "whole")
        else:
            covered = replace(covered, note="It was not compared. Name two files to choose them.")
        work.coverage[reference.name] = covered
    yield from work.begin("compare")
    yield Progress("Comparing")
    comparison = compare(old.load(), new.load())
    yield from map(Notice, comparison.notices)
    yield work.say(f"From {literal(old.name)} to {literal(new.name)}: {comparison.summary}.\n\n")
    changes = [change for change in comparison.changes if change.kind != "renumbered"]
    for change in changes[:_MOST_LISTED]:
        sides = as_sources(side.passage for side in (change.old, change.new) if side)
        place = ", ".join(page_and_section(sides[-1]))
        title = " ".join([change.kind.capitalize(), " and ".join(change.flags)]).strip()
        line = f"- **{title}**{f' ({literal(place)})' * bool(place)}: {_excerpt(change)}"
        yield work.say(line, sides, then="\n")
    if more := len(changes[_MOST_LISTED:]):
        yield Notice(f"{more:,} more are shown side by side, or by `earmark compare`.")


def _versions(documents: Sequence[DocumentRef], question: str) -> Sequence[DocumentRef]:
    """The two that the question names, or the last two. The one that was added first is the old."""
    named = files_named(question, (document.name for document in documents))
    chosen = [document for document in documents if document.name in named]
    return (chosen if len(chosen) > 1 else documents)[-2:]


def _excerpt(change: Change) -> str:
    """The edits with a few words on either side, or the opening of a clause that has none."""
    if change.kind != "changed":
        words = change.wording.text.split()
        return literal(" ".join(words[:_OPENING_WORDS])) + " …" * (len(words) > _OPENING_WORDS)
    runs, shown = list(runs_of(change)), []
    for place, run in enumerate(runs):
        words = run.text.split()
        if run.only and words:
            mark = "~~" if run.only == "old" else "**"
            shown.append(f"{mark}{literal(run.text)}{mark}")
        elif words:
            after = words[:_WORDS_AROUND] if place else []
            before = words[-_WORDS_AROUND:] if place < len(runs) - 1 else []
            is_long = len(words) > len(after) + len(before) + 1
            shown.append(literal(" ".join([*after, "…", *before] if is_long else words)))
    return " ".join(shown)
