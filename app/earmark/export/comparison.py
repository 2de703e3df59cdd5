"""A comparison as a file to hand over."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path

from earmark.export import destination, side_by_side, tracked_changes
from earmark.paths import write_atomically
from earmark.versions.changes import Comparison

_WRITERS: dict[str, Callable[[Comparison], bytes]] = {
    ".docx": tracked_changes.to_docx,
    ".html": lambda comparison: side_by_side.to_page(comparison).encode(),
    ".json": lambda c: json.dumps(c.to_json(), ensure_ascii=False, indent=2).encode(),
}
SUFFIXES = tuple(_WRITERS)


def check_destination(out: Path, inputs: Iterable[Path]) -> None:
    destination.check(out, SUFFIXES, inputs, "comparison")


def export_comparison(comparison: Comparison, out: Path, inputs: Iterable[Path]) -> None:
    check_destination(out, inputs)
    write_atomically(out, _WRITERS[out.suffix.lower()](comparison))
