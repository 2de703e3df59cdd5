"""A comparison as a table with the two versions side by side. Qt can show this HTML too."""

import html
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from earmark.answer.reply import page_and_section
from earmark.answer.retrieve import as_sources
from earmark.versions.changes import Change, Comparison, Wording
from earmark.versions.redline import Run, Side, runs_of


@dataclass(frozen=True)
class Palette:
    quiet: str = "#5f6765"
    line: str = "#e4e4df"
    removed: str = "#b0322a"
    removed_tint: str = "#fceae7"
    added: str = "#175e57"
    added_tint: str = "#e0eeeb"
    flagged: str = "#ffe58f"


_OPENING = 90
_PAGE = """<!DOCTYPE html>
<html><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font-family: sans-serif; line-height: 1.45; max-width: 76em; margin: 2em auto; }}
{style}
</style></head><body>
<h1>{title}</h1>
{lines}
{table}
</body></html>
"""


def style_sheet(colours: Palette) -> str:
    return f"""table {{ border-collapse: collapse; }}
td, th {{ padding: 4px 12px 10px 12px; vertical-align: top; text-align: left; }}
.head {{ border-top: 1px solid {colours.line}; padding: 10px 12px 0 12px; }}
.unchanged {{ border-top: 1px solid {colours.line}; padding: 6px 12px; color: {colours.quiet}; }}
.quiet {{ color: {colours.quiet}; }}
.old {{ color: {colours.removed}; background-color: {colours.removed_tint}; }}
.new {{ color: {colours.added}; background-color: {colours.added_tint}; }}
.flagged {{ font-weight: bold; background-color: {colours.flagged}; }}"""


def to_page(comparison: Comparison) -> str:
    lines = [f"{comparison.summary.capitalize()}.", *comparison.notices]
    return _PAGE.format(
        title=html.escape(f"From {comparison.old} to {comparison.new}"),
        style=style_sheet(Palette()),
        lines="\n".join(f"<p>{html.escape(line)}</p>" for line in lines),
        table=to_table(comparison),
    )


def to_table(comparison: Comparison, only: range | None = None) -> str:
    """Each change has the anchor "change-N", counted from 0 as in `comparison.changes`.

    With `only`, it has just those changes, and counts the unchanged text in place of showing it.
    """
    old, new = map(html.escape, (comparison.old, comparison.new))
    head = f'<tr><th width="50%">{old}</th><th width="50%">{new}</th></tr>'
    return "\n".join(['<table width="100%">', head, *_rows(comparison, only), "</table>"])


def title_of(change: Change) -> str:
    """Such as "Changed: figure, negation"."""
    kind = "Changed and moved" if change.kind == "changed" and change.has_moved else change.kind
    return ": ".join(filter(None, (kind.capitalize(), ", ".join(change.flags))))


def _rows(comparison: Comparison, only: range | None) -> Iterator[str]:
    number = 0
    shown = (row for row in comparison.rows if row.kind != "left")
    for is_same, group in itertools.groupby(shown, key=lambda row: row.kind == "same"):
        rows = list(group)
        if not is_same:
            for row in rows:
                if only is None or number in only:
                    yield _across(f'<a name="change-{number}"><b>{title_of(row)}</b></a>', "head")
                    old = _cell(row, row.old, "old", briefly=only is not None)
                    yield f"<tr>{old}{_cell(row, row.new, 'new', briefly=only is not None)}</tr>"
                number += 1
        elif only is None:
            yield from (_across(_escaped(row.wording.text), "quiet") for row in rows)
        elif number in only:
            count = f"{len(rows):,} paragraph{'s' * (len(rows) > 1)}"
            yield _across(f"<i>{count} unchanged</i>", "unchanged")
    if only and number > only.stop:
        yield _across(f"<i>Next leads on to the other {number - only.stop:,}.</i>", "unchanged")


def _across(content: str, style: str) -> str:
    return f'<tr><td class="{style}" colspan="2">{content}</td></tr>'


def _cell(change: Change, wording: Wording | None, side: Side, briefly: bool) -> str:
    if wording is None:
        return "<td></td>"
    place = ", ".join(page_and_section(as_sources([wording.passage])[0]))
    runs = [Run(wording.text)] if change.kind == "moved" else runs_of(change)
    if change.kind == "renumbered" and briefly:
        runs = (replace(run, text=_opening(run.text)) for run in runs)
    words = "".join(_marked(run) for run in runs if run.only in (None, side))
    label = f'<small class="quiet">{html.escape(place)}</small><br>' if place else ""
    return f"<td>{label}{words}</td>"


def _opening(text: str) -> str:
    return text if len(text) <= _OPENING else text[:_OPENING].rpartition(" ")[0] + " …"


def _marked(run: Run) -> str:
    if not run.only:
        return _escaped(run.text)
    tag = "s" if run.only == "old" else "u"
    words = f'<span class="flagged">{_escaped(run.text)}</span>' if run.flag else _escaped(run.text)
    return f'<{tag} class="{run.only}">{words}</{tag}>'


def _escaped(text: str) -> str:
    return html.escape(text).replace("\n\n", "<br><br>")
