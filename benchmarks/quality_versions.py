"""Scores `compare` on versions whose changes are known, as text and as PDF against DOCX."""

import html
import json
import random
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import Paragraph, SimpleDocTemplate

from earmark.documents.named import read_named
from earmark.versions.changes import Change, Comparison, compare

_FORMATS = (("txt", "txt"), ("pdf", "docx"), ("docx", "pdf"))
_CHARACTERS_A_PAGE = 3000


def report(file: Path, scratch: Path) -> Iterator[str]:
    pairs = json.loads(file.read_bytes())
    scratch.mkdir(parents=True, exist_ok=True)
    yield "| old | new | changes found | false alarms | most in one pair |\n|---|---|---|---|---|"
    for formats in _FORMATS:
        scores = [
            _score(_compared(_written(pair, formats, scratch))[0], pair["changes"])
            for pair in pairs
        ]
        found, wanted, false = (sum(column) for column in zip(*scores, strict=True))
        most = max(score[2] for score in scores)
        yield f"| {' | '.join(formats)} | {found} of {wanted} | {false} | {most} |"
    long = {"name": "long"} | {side: _end_to_end(pairs, side) for side in ("old", "new")}
    yield f"\nAll the pairs end to end, {len(long['old']) // _CHARACTERS_A_PAGE} pages:\n"
    yield "| old | new | reading both, s | comparing, s | ratio |\n|---|---|---|---|---|"
    for formats in _FORMATS:
        _, reading, comparing = _compared(_written(long, formats, scratch))
        figures = f"{reading:.2f} | {comparing:.2f} | {comparing / reading:.2f}"
        yield f"| {' | '.join(formats)} | {figures} |"


def _end_to_end(pairs: list[Any], side: str) -> str:
    """Three times over, each time with other letters, so that no paragraph stands twice."""
    text, letters, copies = "\n\n".join(pair[side] for pair in pairs), "bcdfgklmprvw", []
    for seed in range(3):
        shuffled = "".join(random.Random(seed).sample(letters, len(letters)))
        copies.append(text.translate(str.maketrans(letters, shuffled)) if seed else text)
    return "\n\n".join(copies)


def _compared(paths: list[Path]) -> tuple[Comparison, float, float]:
    began = time.perf_counter()
    versions = read_named(paths).versions(*paths)
    read = time.perf_counter()
    return compare(*versions), read - began, time.perf_counter() - read


def _score(comparison: Comparison, known: list[Any]) -> tuple[int, int, int]:
    """Changes found, changes known, and false alarms. Renumbering counts as neither."""
    reported = [change for change in comparison.changes if change.kind != "renumbered"]
    wanted = [change for change in known if change["kind"] != "renumbered"]
    found = sum(any(_shows(ours, theirs) for ours in reported) for theirs in wanted)
    false = sum(not any(_shows(ours, theirs) for theirs in wanted) for ours in reported)
    return found, len(wanted), false


def _shows(ours: Change, theirs: Any) -> bool:
    if theirs["kind"] in ("figure", "date", "negation"):
        if ours.kind != "changed" or theirs["kind"] not in ours.flags:
            return False
    elif ours.kind != theirs["kind"]:
        return False
    sides = ((ours.old, theirs["old"]), (ours.new, theirs["new"]))
    return all(_bare(text) in _bare(side.text) for side, text in sides if side)


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text)


def _written(pair: Any, formats: tuple[str, str], folder: Path) -> list[Path]:
    paths = []
    for side, suffix in zip(("old", "new"), formats, strict=True):
        paths.append(path := folder / f"{Path(pair['name']).stem}-{side}.{suffix}")
        paragraphs = [" ".join(each.split()) for each in re.split(r"\n\s*\n", pair[side])]
        if suffix == "txt":
            path.write_text(pair[side], encoding="utf-8")
        elif suffix == "pdf":
            _write_pdf(paragraphs, path)
        else:
            document = docx.Document()
            for paragraph in filter(None, paragraphs):
                document.add_paragraph(paragraph)
            document.save(str(path))
    return paths


def _write_pdf(paragraphs: list[str], path: Path) -> None:
    """With a running head and page numbers, which the other version lacks."""

    def furnish(canvas: Any, _: object) -> None:
        canvas.drawString(72, 800, "Execution copy")
        canvas.drawString(280, 36, f"Page {canvas.getPageNumber()}")

    style = getSampleStyleSheet()["BodyText"]
    story = [Paragraph(html.escape(paragraph), style) for paragraph in paragraphs if paragraph]
    SimpleDocTemplate(str(path)).build(story, onFirstPage=furnish, onLaterPages=furnish)
