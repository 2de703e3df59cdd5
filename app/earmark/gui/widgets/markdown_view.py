"""A message's text, as tall as it needs to be, which loads nothing."""

import math
import re
from collections.abc import Sequence

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QResizeEvent,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
)
from PySide6.QtWidgets import QTextBrowser, QTextEdit

from earmark.gui.widgets.dialogs import offer_link
from earmark.gui.widgets.rendering import closed_length, style_sheet, to_html
from earmark.gui.widgets.theme import Colours, colours

_RETRY_MS = 150
_PAGING_KEYS = (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class SealedDocument(QTextDocument):
    def loadResource(self, kind: int, name: QUrl | str) -> QImage:
        # Given nothing, Qt would go on to read the file itself.
        blank = QImage(1, 1, QImage.Format.Format_ARGB32)
        blank.fill(0)
        return blank


def citation_link(number: int) -> str:
    """The Markdown for a source's number. A click on it gives `citation_clicked`."""
    return f"[\\[{number}\\]](#source-{number})"


class MarkdownView(QTextBrowser):
    citation_clicked = Signal(int)

    def __init__(self, name: str, style: str = "prose") -> None:
        super().__init__()
        self._markdown: str | None = None
        self._marked: Sequence[str] = ()
        self._colours: Colours | None = None
        # How much of the source, and of the document, can no longer change as the reply grows.
        self._settled_source = self._settled_position = 0
        self.setObjectName(style)
        self.setAccessibleName(name)
        self.setDocument(_new_document(self))
        self.setOpenLinks(False)
        self.setTabChangesFocus(True)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextBrowserInteraction
            | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self._retry = QTimer(self, singleShot=True, interval=_RETRY_MS)
        self._retry.timeout.connect(self._colour_code)
        self.anchorClicked.connect(self._offer_link)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def grow_plain(self, text: str) -> None:
        """`text` begins with what it was last given."""
        cursor = QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.insertText(text[self._settled_source :])
        self._settled_source = len(text)

    def show_markdown(self, text: str, marked: Sequence[str] = ()) -> None:
        self._markdown, self._marked = text, marked
        self._settled_source = self._settled_position = 0
        selection = self._selection()
        self._replace_tail(text)
        self._mark()
        self._select(selection)

    def grow_markdown(self, text: str) -> None:
        """Lay out only the blocks that are still open, so that a long reply costs no more."""
        if text == self._markdown:
            return
        self._markdown, selection = text, self._selection()
        tail = text[self._settled_source :]
        if closed := closed_length(tail):
            self._replace_tail(tail[:closed])
            self._settled_source += closed
            self._settled_position = self.document().characterCount() - 1
        self._replace_tail(tail[closed:])
        self._select(selection)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.StyleChange and self._colours is not colours():
            self._show_again()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in _PAGING_KEYS:
            event.ignore()  # the transcript handles these
        else:
            super().keyPressEvent(event)

    def _show_again(self) -> None:
        if self._markdown is not None:
            self.show_markdown(self._markdown, self._marked)

    def _colour_code(self) -> None:
        if not self._settled_source:  # a reply that is growing is laid out again when it ends
            self._show_again()

    def _offer_link(self, url: QUrl) -> None:
        if cited := re.fullmatch(r"#source-(\d{1,6})", url.toString()):
            self.citation_clicked.emit(int(cited[1]))
        else:
            offer_link(self.window(), url)

    def _fit(self) -> None:
        size = self.document().size()
        too_wide = size.width() > self.viewport().width() + 1
        bar = self.horizontalScrollBar().sizeHint().height() if too_wide else 0
        self.setFixedHeight(math.ceil(size.height()) + bar)

    def _replace_tail(self, markdown: str) -> None:
        document = self.document()
        if self._colours is not colours():
            self._colours = colours()
            document.setDefaultStyleSheet(style_sheet(colours()))
        page, final = to_html(markdown, colours())
        if not final and not self._retry.isActive():
            self._retry.start()
        if not self._settled_position:
            document.setHtml(page)
            return
        cursor = QTextCursor(document)
        cursor.beginEditBlock()
        cursor.setPosition(self._settled_position)
        cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
        cursor.removeSelectedText()
        # Qt merges the first inserted block into the one before, so a throwaway one goes first.
        cursor.insertHtml("<p>.</p>" + page)
        cursor.setPosition(self._settled_position)
        cursor.deleteChar()
        cursor.endEditBlock()

    def _selection(self) -> tuple[int, int]:
        cursor = self.textCursor()
        return cursor.anchor(), cursor.position()

    def _select(self, span: tuple[int, int]) -> None:
        if span != self._selection():
            self.setTextCursor(cursor_over(self.document(), *span))

    def _mark(self) -> None:
        style = QTextCharFormat()
        style.setBackground(QColor(colours().warning_tint))
        style.setUnderlineColor(QColor(colours().warning))
        style.setUnderlineStyle(QTextCharFormat.UnderlineStyle.WaveUnderline)
        text = self.toPlainText()
        found = (match for each in self._marked for match in _pattern(each).finditer(text))
        self.setExtraSelections([highlight(self.document(), text, m.span(), style) for m in found])


def cursor_over(document: QTextDocument, anchor: int, position: int) -> QTextCursor:
    cursor, last = QTextCursor(document), document.characterCount() - 1
    cursor.setPosition(min(anchor, last))
    cursor.setPosition(min(position, last), QTextCursor.MoveMode.KeepAnchor)
    return cursor


def highlight(
    document: QTextDocument, text: str, span: tuple[int, int], style: QTextCharFormat
) -> QTextEdit.ExtraSelection:
    """`span` counts the characters of `text`, where Qt counts UTF-16 units."""
    start, end = (len(text[:place].encode("utf-16-le")) // 2 for place in span)
    selection = QTextEdit.ExtraSelection()
    selection.cursor = cursor_over(document, start, end)
    selection.format = style
    return selection


def _new_document(parent: QObject) -> QTextDocument:
    document = SealedDocument(parent)
    document.setDocumentMargin(1)
    document.setIndentWidth(26)
    document.setUndoRedoEnabled(False)
    return document


def _pattern(claim: str) -> re.Pattern[str]:
    """Finds a piece of the Markdown source in the text as shown, but not inside another number."""
    words = (re.sub(r"(\\\*|[_`])+", "[*_`]*", re.escape(word)) for word in claim.split())
    before = r"(?<!\d)(?<!\d[.,])" if claim[:1].isdigit() else ""
    after = r"(?![.,]?\d)" if claim[-1:].isdigit() else ""
    return re.compile(before + r"\s+".join(words) + after)
