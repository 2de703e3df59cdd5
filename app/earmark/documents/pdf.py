"""PDF."""

import pypdfium2 as pdfium

from earmark.documents.pages import build_page
from earmark.documents.plain import paragraphs
from earmark.documents.source import DAMAGED, Content, Locked, Source, Unreadable


def read(source: Source) -> Content:
    try:
        pdf = pdfium.PdfDocument(source.data, password=source.password)
    except pdfium.PdfiumError as error:
        if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
            raise Locked("The PDF is locked: enter its password.") from error
        raise Unreadable(DAMAGED) from error
    with pdf:
        texts = [page.get_textpage().get_text_range() for page in pdf]
    return Content(tuple(build_page(n, paragraphs(text)) for n, text in enumerate(texts, 1)))
