"""The footer of a reply: its sources, what the model was given, and the tokens that it took."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QListWidget, QWidget

from earmark.answer.reply import (
    UNSUPPORTED,
    Reply,
    Source,
    describe_coverage,
    describe_place,
    describe_work,
    nearest_passages,
)
from earmark.gui.widgets.controls import (
    Elided,
    Tile,
    column,
    fold,
    glyph,
    label,
    row,
    set_tip,
)
from earmark.gui.widgets.wording import summarise_coverage

_LONGEST_NOTE = 240
_MOST_TILES = 4
OpenSource = Callable[[Source, Sequence[Source]], object]
"""It is given the source to show, and all of those to step through."""


class ReplyFooter(QFrame):
    def __init__(self, reply: Reply, open_source: OpenSource) -> None:
        super().__init__()
        documents = reply.coverage.documents
        parts: list[QWidget] = []
        if reply.unsupported:
            missing = " · ".join(reply.unsupported)
            parts.append(label(f"{UNSUPPORTED}: {missing}", "warning", wrap=True))
        if reply.job == "calculate" and reply.calculation:
            parts.append(label(reply.calculation.query, "code", wrap=True))
        if reply.job and len(reply.sources) > _MOST_TILES:
            if not reply.citations:  # otherwise the numbers in the text open them
                parts.append(fold("The rows", _SourceList(reply.sources, open_source)))
        elif reply.sources:
            parts.append(label("Found in the document", "small"))
            numbered = enumerate(reply.sources, 1)
            parts += [_source_tile(each, reply.sources, open_source, n) for n, each in numbered]
        if nearest := nearest_passages(reply):
            parts.append(label("The nearest passages", "small"))
            parts += [_source_tile(passage, nearest, open_source) for passage in nearest]
        if notes := "\n".join(describe_coverage(reply.coverage)):
            if len(notes) > _LONGEST_NOTE:
                parts.append(fold("What was not read whole", label(notes, "small", wrap=True)))
            else:
                parts.append(label(notes, "warning" if _missed_text(reply) else "small", wrap=True))
        parts += [label(notice, "warning", wrap=True) for notice in reply.notices]
        if reply.tokens.prompt:
            head, mark, seconds = describe_work(reply).partition("first word")
            work = head + (mark + seconds).replace(" ", "\N{NO-BREAK SPACE}")
            quiet = filter(None, (summarise_coverage(documents), work))
            parts.append(label(" · ".join(quiet), "small", wrap=True))
            set_tip(parts[-1], f"Written by {reply.model}, on {reply.device.upper()}")
        self.setLayout(column(*parts, gap=6))


def _missed_text(reply: Reply) -> bool:
    """A document that was searched, and gave passages, is the usual case and no cause for alarm."""
    given = {passage.document for passage in reply.passages}
    noted = (document for document in reply.coverage.documents if document.note)
    return any(each.read != "passages" or each.name not in given for each in noted)


class _SourceList(QListWidget):
    def __init__(self, sources: Sequence[Source], open_source: OpenSource) -> None:
        super().__init__()
        self.setObjectName("rows")
        self.setAccessibleName("The rows")
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFixedHeight(220)
        self.addItems([f"{each.section or describe_place(each)} · {each.text}" for each in sources])
        for signal in (self.clicked, self.activated):
            signal.connect(lambda index: open_source(sources[index.row()], sources))


def _source_tile(
    source: Source, among: Sequence[Source], open_source: OpenSource, number: int = 0
) -> Tile:
    place = describe_place(source)
    words = column(Elided(f"“{' '.join(source.text.split())}”"), Elided(place, "small"), gap=2)
    mark = label(f"[{number}]", "citation") if number else glyph("document", "accent", 20)
    content = row(mark, words, gap=10, margins=(10, 7, 12, 7), grow=1)
    tile = Tile(f"Source: {place}", content, lambda: open_source(source, among))
    set_tip(tile, source.text)
    return tile
