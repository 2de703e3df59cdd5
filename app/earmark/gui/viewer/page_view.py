"""One page of a document, as its stored text or as a picture, with a passage highlighted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import (
    QColor,
    QImage,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlockFormat,
    QTextCharFormat,
)
from PySide6.QtWidgets import QTextEdit, QWidget

from earmark.answer.reply import Source
from earmark.documents.document import Box, Document, Page
from earmark.documents.pdf.render import Picture
from earmark.gui.widgets.controls import Scroller
from earmark.gui.widgets.markdown_view import cursor_over, highlight
from earmark.gui.widgets.theme import LIGHT, colours

_LONGEST_PART = 10_000  # characters that Qt lays out in a few milliseconds
Span = tuple[int, int]


@dataclass(frozen=True)
class PagePart:
    """A page, or a part of one that is too long to show at once."""

    page: Page
    start: int
    end: int


def cut_into_parts(document: Document, keep_whole: tuple[Page, Span] | None) -> Iterator[PagePart]:
    for page in document.pages:
        start = 0
        while len(page.text) - start > _LONGEST_PART:
            limit = start + _LONGEST_PART
            end = page.text.rfind("\n", start + _LONGEST_PART // 2, limit) + 1 or limit
            if keep_whole and keep_whole[0] is page and keep_whole[1][0] < end < keep_whole[1][1]:
                end = keep_whole[1][1]
            yield PagePart(page, start, end)
            start = end
        yield PagePart(page, start, len(page.text))


def locate(document: Document, source: Source) -> tuple[Page, Span] | None:
    for page in document.pages:
        if page.number == source.page:
            exact = page.text.startswith(source.text, source.start)
            if (start := source.start if exact else page.text.find(source.text)) >= 0:
                return page, (start, start + len(source.text))
    return None


def boxes_of(page: Page, span: Span) -> list[Box]:
    touched = (part for part in page.passages if part.start < span[1] and span[0] < part.end)
    return list(dict.fromkeys(box for part in touched for box in part.boxes))


class TextPageView(QTextEdit):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("part")
        self.setAccessibleName("Text of the document")
        self.setReadOnly(True)
        self.setUndoRedoEnabled(False)
        self.setTabChangesFocus(True)
        self.setAcceptDrops(False)
        self.setTextInteractionFlags(
            self.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )

    def show_part(self, part: PagePart, span: Span | None) -> None:
        text = part.page.text[part.start : part.end]
        self.setExtraSelections([])
        self.clear()
        cursor, spaced = self.textCursor(), QTextBlockFormat()
        spaced.setBottomMargin(6)
        cursor.setBlockFormat(spaced)
        cursor.insertText(text)
        self.setTextCursor(cursor_over(self.document(), 0, 0))
        if span:
            style = QTextCharFormat()
            style.setBackground(QColor(colours().marker))
            inside = (span[0] - part.start, span[1] - part.start)
            mark = highlight(self.document(), text, inside, style)
            self.setExtraSelections([mark])
            start = mark.cursor.selectionStart()
            self.setTextCursor(cursor_over(self.document(), start, start))
            QTimer.singleShot(0, self, self._reveal)  # once the pane has its size

    def _reveal(self) -> None:
        bar = self.verticalScrollBar()
        bar.setValue(bar.value() + self.cursorRect().top() - self.height() // 3)


class PicturePageView(Scroller):
    def __init__(self) -> None:
        self.canvas = _Canvas()
        super().__init__(self.canvas, "Page of the document")

    def show_picture(self, picture: Picture, boxes: Sequence[Box]) -> None:
        shape = (picture.width, picture.height, picture.stride, QImage.Format.Format_RGB888)
        self.canvas.image = QImage(picture.pixels, *shape).convertToFormat(
            QImage.Format.Format_RGB32
        )
        self.canvas.boxes = boxes
        self.canvas.fit()
        QTimer.singleShot(0, self, self._reveal)

    def _reveal(self) -> None:
        top = min((box[1] for box in self.canvas.boxes), default=0) * self.canvas.minimumHeight()
        self.verticalScrollBar().setValue(round(top - self.height() / 3))


class _Canvas(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()
        self.boxes: Sequence[Box] = ()
        self._scaled = QImage()

    def fit(self) -> None:
        if not self.image.isNull():
            ratio = self.devicePixelRatio()
            smooth = Qt.TransformationMode.SmoothTransformation
            self._scaled = self.image.scaledToWidth(round(self.width() * ratio), smooth)
            self._scaled.setDevicePixelRatio(ratio)
            self.setMinimumHeight(round(self._scaled.height() / ratio))
            self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        width, height = self.width(), self.minimumHeight()
        with QPainter(self) as painter:
            painter.drawImage(0, 0, self._scaled)
            painter.setPen(QColor(colours().line))
            painter.drawRect(0, 0, width - 1, height - 1)
            # Like a highlighter, this tints the paper and leaves the ink black.
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Darken)
            for left, top, right, bottom in self.boxes:
                box = QRectF(
                    left * width, top * height, (right - left) * width, (bottom - top) * height
                )
                painter.fillRect(box.adjusted(-2, -1.5, 2, 1.5), QColor(LIGHT.marker))
