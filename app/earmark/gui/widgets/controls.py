"""The window's small controls. None of them reads a name or a message as markup."""

import html
from collections.abc import Callable, Iterator

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSplitter,
    QVBoxLayout,
    QWidget,
)

from earmark.gui.widgets.theme import restyle, set_icon
from earmark.progress import Progress, format_bytes, format_seconds

READABLE_WIDTH = 760
Margins = tuple[int, int, int, int]
Part = QWidget | QLayout | None
"""None is a gap that stretches."""


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    made = QLabel()
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setProperty("role", role)
    made.setText(text)
    if wrap:
        made.setWordWrap(True)
        made.setMinimumWidth(1)  # or one long word would widen the window
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return made


def glyph(name: str, ink: str = "quiet", size: int = 16) -> QLabel:
    made = label()
    made.setFixedSize(size, size)
    set_icon(made, name, ink)
    return made


def button(
    text: str, act: Callable[[], object] | None, role: str = "", icon: str = "", tip: str = ""
) -> QPushButton:
    """One without text is named by its `tip`, for screen readers."""
    made = QPushButton((" " if icon and text else "") + without_mnemonics(text))
    made.setProperty("role", role)
    made.setAccessibleName(text or tip)
    made.setAutoDefault(False)
    made.setCursor(Qt.CursorShape.PointingHandCursor)
    # A click must not take the cursor out of the question that is being typed.
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    set_tip(made, tip)
    if icon:
        set_icon(made, icon, "on_accent" if role in ("primary", "send") else "quiet")
    if act:
        made.clicked.connect(lambda: act())
    return made


def rename(made: QPushButton, text: str) -> None:
    """For a button without an icon."""
    made.setText(without_mnemonics(text))
    made.setAccessibleName(text)


def toggle(icon: str, tip: str, act: Callable[[], object]) -> QPushButton:
    """An icon that stays pressed."""
    made = button("", act, "toggle", icon, tip)
    made.setCheckable(True)
    return made


def fold(text: str, content: QWidget) -> QFrame:
    """The content, hidden behind a button until it is asked for."""
    handle = button(text, None, "flat", "right")
    handle.setCheckable(True)
    handle.toggled.connect(content.setVisible)
    handle.toggled.connect(lambda shown: set_icon(handle, "down" if shown else "right"))
    folded = frame(column(row(handle, None), content, gap=2))
    content.hide()
    return folded


def without_mnemonics(text: str) -> str:
    return text.replace("&", "&&")


def plain_tip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, so it is given HTML that can only be this text."""
    return f'<p style="white-space: pre-wrap">{html.escape(text)}</p>' if text else ""


def set_tip(widget: QWidget, text: str) -> None:
    widget.setToolTip(plain_tip(text))
    widget.setAccessibleDescription(text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


class Elided(QLabel):
    """One line, which ends in an ellipsis where there is no room for it."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setText(" ".join(text.split()))

    def minimumSizeHint(self) -> QSize:
        return QSize(16, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.setPen(self.palette().color(self.foregroundRole()))
            painter.drawText(self.rect(), self.alignment(), text)


class Shortening(Elided):
    """One line, at the right. Of its wordings it shows the first that fits, and never a part."""

    def __init__(self, role: str = "") -> None:
        super().__init__("", role)
        self._wordings: tuple[str, ...] = ()
        self.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def offer(self, *wordings: str) -> None:
        self._wordings = wordings
        width = self.fontMetrics().horizontalAdvance
        self.setText(next((each for each in wordings if width(each) < self.width()), ""))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.offer(*self._wordings)


class Tile(QPushButton):
    """A button that holds other widgets."""

    def __init__(self, name: str, content: QLayout, act: Callable[[], object]) -> None:
        super().__init__()
        self.setProperty("role", "tile")
        self.setAccessibleName(name)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setLayout(content)
        self._content = content
        self.clicked.connect(lambda: act())

    def sizeHint(self) -> QSize:
        return self._content.sizeHint()

    def minimumSizeHint(self) -> QSize:
        return self._content.minimumSize()


class Meter(QProgressBar):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setTextVisible(False)

    def show_share(self, share: float | None) -> None:
        """None stands for work whose length is not known."""
        self.setRange(0, 0 if share is None else 1000)
        self.setValue(round(1000 * (share or 0)))

    def show_progress(self, progress: Progress) -> None:
        self.show_share(progress.done / progress.total if progress.total else None)


def describe_progress(progress: Progress) -> str:
    """Such as "Downloading qwen3-4b · 310 MB of 2.9 GB · 4 min left"."""
    parts = [progress.label]
    if progress.total and progress.unit == "bytes":
        parts.append(f"{format_bytes(progress.done)} of {format_bytes(progress.total)}")
    elif progress.total and progress.unit in ("steps", "tokens"):
        parts.append(f"{progress.done / progress.total:.0%}")
    elif progress.total and progress.total > 1:
        parts.append(f"{progress.done:,} of {progress.total:,} {progress.unit}")
    if progress.seconds_left:
        parts.append(f"{format_seconds(progress.seconds_left)} left")
    return " · ".join(parts)


def row(*parts: Part, gap: int = 8, margins: Margins = (0, 0, 0, 0), grow: int = -1) -> QBoxLayout:
    """`grow` is the place of the part that takes the spare room."""
    return _fill(QHBoxLayout(), parts, gap, margins, grow)


def column(
    *parts: Part, gap: int = 8, margins: Margins = (0, 0, 0, 0), grow: int = -1
) -> QBoxLayout:
    return _fill(QVBoxLayout(), parts, gap, margins, grow)


def frame(content: QLayout | None = None, name: str = "clear") -> QFrame:
    """`name` is what the style sheet knows it by."""
    made = QFrame()
    made.setObjectName(name)
    if content is not None:
        made.setLayout(content)
    return made


def readable(content: QLayout, margins: Margins) -> QFrame:
    """The content in a centred column, no wider than is easy to read."""
    inner = frame(content)
    inner.setMaximumWidth(READABLE_WIDTH)
    around = row(None, inner, None, gap=0, margins=margins)
    around.setStretch(1, 1000)
    return frame(around)


class Scroller(QScrollArea):
    def __init__(self, content: QWidget, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setWidgetResizable(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setObjectName("clear")
        self.setWidget(content)
        content.setAutoFillBackground(False)
        # The bar keeps its room even when it is not needed, so that nothing shifts as text grows.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().rangeChanged.connect(self._show_bar)
        self._show_bar(0, 0)

    def _show_bar(self, _least: int, most: int) -> None:
        restyle(self.verticalScrollBar(), "idle", not most)


def discard(widget: QWidget) -> None:
    """Safe to call from the widget's own click."""
    if (parent := widget.parentWidget()) and (layout := parent.layout()):
        layout.removeWidget(widget)
    widget.hide()
    widget.deleteLater()


def empty(layout: QLayout) -> None:
    """For a layout that holds only widgets."""
    for widget in list(_laid_out(layout)):
        discard(widget)


def in_reading_order(widget: QWidget) -> Iterator[QWidget]:
    """The visible widgets that Tab can reach, as they are laid out."""
    if not widget.isVisible():
        return
    if widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
        yield widget
    children: list[QWidget | None] = []
    if isinstance(widget, QScrollArea):
        children = [widget.widget()]
    elif isinstance(widget, QSplitter):
        children = [widget.widget(place) for place in range(widget.count())]
    elif (layout := widget.layout()) is not None:
        children = list(_laid_out(layout))
    for child in filter(None, children):
        yield from in_reading_order(child)


def _laid_out(layout: QLayout) -> Iterator[QWidget]:
    """Without `itemAt`: PySide keeps its wrapper of an item that Qt has freed, takes the next
    object at that address for it, and crashes.
    """
    direct = Qt.FindChildOption.FindDirectChildrenOnly
    owner = layout.parentWidget()
    parts: list[QWidget | QLayout] = [*layout.findChildren(QLayout, options=direct)]
    parts += owner.findChildren(QWidget, options=direct) if owner else []
    places = {layout.indexOf(part): part for part in parts}
    for part in filter(None, map(places.get, range(layout.count()))):
        yield from _laid_out(part) if isinstance(part, QLayout) else [part]


def _fill(
    layout: QBoxLayout, parts: tuple[Part, ...], gap: int, margins: Margins, grow: int
) -> QBoxLayout:
    layout.setSpacing(gap)
    layout.setContentsMargins(*margins)
    for place, part in enumerate(parts):
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part, int(place == grow))
        else:
            layout.addWidget(part, int(place == grow))
    return layout
