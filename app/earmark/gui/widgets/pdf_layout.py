"""HTML as a PDF, on the paper that is usual where the user is."""

from PySide6.QtCore import QBuffer, QIODevice, QLocale
from PySide6.QtGui import QPageSize, QPdfWriter, QTextDocument

from earmark.gui.widgets.markdown_view import SealedDocument


def lay_out_pdf(html: str) -> bytes:
    document, buffer = SealedDocument(), QBuffer()
    document.setHtml(html)
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    letter = QLocale().measurementSystem() == QLocale.MeasurementSystem.ImperialUSSystem
    writer.setPageSize(QPageSize.PageSizeId.Letter if letter else QPageSize.PageSizeId.A4)
    writer.setTitle(document.metaInformation(QTextDocument.MetaInformation.DocumentTitle))
    writer.setCreator("Earmark")
    document.print_(writer)
    return bytes(buffer.data().data())
