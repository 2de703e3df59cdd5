"""Puts figures and a document's own words into a reply, which is Markdown."""

import re
from collections.abc import Iterable

from earmark.tables.arithmetic import rounded


def literal(text: str) -> str:
    """On one line, and with nothing that Markdown would take for a link, a style or a cell."""
    return re.sub(r"([\\`*_\[\]<>|~])", r"\\\1", " ".join(text.split()))


def shown(value: str | float | None) -> str:
    """A figure has its thousands marked, and both digits of its cents."""
    if value is None or isinstance(value, str):
        return value or ""
    number = rounded(value)
    return f"{number:,.2f}" if isinstance(number, float) and abs(number) >= 1 else f"{number:,}"


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(literal, cells))} |\n"


def table_head(headings: list[str]) -> str:
    return table_row(headings) + "|" + "---|" * len(headings) + "\n"
