"""An extraction as a table to hand over, with what was not read."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from earmark.answer.reply import Reply, describe_coverage, describe_place
from earmark.export import destination, tables
from earmark.paths import write_atomically

SUFFIXES = (".csv", ".xlsx", ".docx", ".md", ".json")
_HEADINGS = ("Text", "Document", "Page", "Section", "Also at")


def check_destination(out: Path, inputs: Iterable[Path]) -> None:
    destination.check(out, SUFFIXES, inputs, "list")


def to_json(reply: Reply) -> dict[str, Any]:
    fields = reply.to_json()
    return {name: fields[name] for name in ("items", "coverage", "notices", "chat", "tokens")}


def export_items(reply: Reply, title: str, out: Path, inputs: Iterable[Path]) -> None:
    check_destination(out, inputs)
    rows: list[tuple[str, ...]] = [_HEADINGS]
    for item in reply.items:
        first, *others = item.sources
        place = (first.document, str(first.page or ""), first.section or "")
        rows.append((" ".join(item.text.split()), *place, "\n".join(map(describe_place, others))))
    unread = describe_coverage(reply.coverage)
    facts = [("Model", reply.model), *(("Not read in full", line) for line in unread)]
    match out.suffix.lower():
        case ".csv":
            if unread:  # there is no other place for it
                rows.append(("Not read in full: " + " ".join(unread), "", "", "", ""))
            content = tables.to_csv(rows)
        case ".xlsx":
            about = ("About", [("List", title), *facts], (18, 100))
            content = tables.to_xlsx(("List", rows, (90, 28, 8, 18, 40)), about)
        case ".docx":
            content = tables.to_docx(title, facts, rows)
        case ".md":
            content = tables.to_markdown(title, facts, rows)
        case _:
            content = json.dumps(to_json(reply), ensure_ascii=False, indent=2).encode()
    write_atomically(out, content)
