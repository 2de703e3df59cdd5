"""PDF: each page from its text layer, by OCR, or both."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pypdfium2 as pdfium

from earmark.documents.document import Box, Mark, Page
from earmark.documents.ocr.scans import Scans, page_list
from earmark.documents.pdf import scans
from earmark.documents.pdf.annotations import annotations
from earmark.documents.pdf.text_layer import TextLayer, turn
from earmark.documents.source import DAMAGED, Content, Locked, RawFile, Unreadable, check_page_count
from earmark.documents.structure import notes
from earmark.documents.structure.columns import Piece
from earmark.documents.structure.layout import HYPHEN, arrange, large_lines, mend_hyphens
from earmark.documents.structure.page_tables import with_tables
from earmark.documents.structure.pages import Block, build_page, on_page, one_line
from earmark.documents.structure.sections import Sections

if TYPE_CHECKING:
    from PIL.Image import Image

# These do not break words unless asked to, so a hyphen at a line's end belongs to its word.
_UNHYPHENATED = re.compile("Microsoft|Word|Office|Skia|ReportLab|wkhtml")
# How many characters may be typed on a page that is still a picture.
_PAGE_NUMBER, _CAPTION = 40, 200
# Shares of a page's area.
_LOGO, _STAMP, _FIGURE, _WHOLE_PAGE = 0.02, 0.08, 0.15, 0.6
_FIELD_LINE = 12.0  # points
# Ghostscript 10.0 swaps the bytes of a ligature's letters, so that "fi" comes out as Chinese.
_SWAPPED_LIGATURE = re.compile("昀[昀椀氀琀]{1,2}")

Pieces = dict[int, list[Piece]]
"""By the direction in which they run."""


def read(source: RawFile) -> Content:
    with contextlib.closing(_open(source)) as pdf:
        check_page_count(len(pdf))
        return _Walk(pdf, source).content()


def _open(source: RawFile) -> Any:
    # A password that is not needed must not lock a file that opens without one.
    for password in dict.fromkeys([None, source.password or None]):
        try:
            return pdfium.PdfDocument(source.data, password=password)
        except pdfium.PdfiumError as error:
            if error.err_code == pdfium.raw.FPDF_ERR_SECURITY:
                raise Unreadable("The PDF is copy-protected (DRM): use an open copy.") from error
            if error.err_code != pdfium.raw.FPDF_ERR_PASSWORD:
                raise Unreadable(DAMAGED) from error
    if source.password:
        raise Locked("The password is wrong: enter it again.")
    raise Locked("The PDF is locked: enter its password.")


class _Walk:
    def __init__(self, pdf: Any, source: RawFile) -> None:
        self._pdf = pdf
        self._source = source
        self._sections = Sections()
        self._scans = Scans(self._sections)
        self._illustrated: list[int] = []
        self._backgrounds: set[bytes] = set()
        self._hyphenated = not any(
            _UNHYPHENATED.search(pdf.get_metadata_value(key)) for key in ("Producer", "Creator")
        )
        # A picture's dictionary is never compressed, so most files show here that they have none.
        self._has_pictures = re.search(rb"/Subtype\s*/Image", source.data) is not None
        self._is_xfa = pdf.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL
        pdf.init_forms()

    def content(self) -> Content:
        pages, count = [], len(self._pdf)
        for number in range(1, count + 1):
            self._source.on_page(number - 1, count)
            self._sections.turn_page()
            try:
                with contextlib.closing(self._pdf[number - 1]) as page:
                    pages.append(self._page(page, number))
            except pdfium.PdfiumError:
                self._scans.miss(number, "damaged")
                pages.append(Page(number, ""))
        warnings = self._scans.warnings
        if self._illustrated:
            warnings += (
                f"Any text in the pictures on {page_list(self._illustrated)} was not read.",
            )
        return Content(with_tables(pages), warnings, (*self._scans.unread, *self._left_out()))

    def _left_out(self) -> list[str]:
        names = (
            self._pdf.get_attachment(i).get_name() for i in range(self._pdf.count_attachments())
        )
        parts = [
            f"the attached file {name} (save it from the PDF, and add it)"
            for name in names
            if not name.endswith(".joboptions")  # print settings
        ]
        if self._is_xfa:
            parts.append("the form (an XFA form: print it to a new PDF in Adobe Reader)")
        data = self._source.data
        if data.rfind(b"%%EOF") < data.rfind(b"endobj"):
            parts.append("the end of the file (cut off: get a new copy)")
        return parts

    def _page(self, page: Any, number: int) -> Page:
        text_page = page.get_textpage()
        layer = TextLayer(text_page.raw)
        garbled = scans.is_garbled(layer.text)
        pieces = {} if garbled else layer.pieces()
        comments = self._add_annotations(page, pieces)
        blocks = self._blocks(page, pieces, layer.text)
        scanned = self._scan(page, number, layer, pieces, garbled=garbled)
        if scanned:
            top = min(block.boxes[0][1] for block in scanned)
            above = [block for block in blocks if block.boxes[0][1] < top]
            blocks = [*above, *scanned, *(block for block in blocks if block not in above)]
        return build_page(number, [*blocks, *comments], ocr=bool(scanned))

    def _scan(
        self, page: Any, number: int, layer: TextLayer, pieces: Pieces, *, garbled: bool
    ) -> list[Block]:
        """What OCR finds besides the typed text, if the page looks as if it has more to it."""

        def render() -> "Image":
            known = (_display(page, way)(piece) for way in pieces for piece in pieces[way])
            return scans.render(page, known)

        if garbled:
            return self._scans.read(number, render, "its fonts hide its letters")
        typed = len(layer.text.strip())
        share = scans.picture_share(page) if self._has_pictures or typed < _CAPTION else 0.0
        if share and layer.is_invisible():
            return []
        if typed < _PAGE_NUMBER and (share > _LOGO or scans.has_outlined_text(page)):
            return self._scans.read(number, render)
        stamped = share > _WHOLE_PAGE and _text_share(page, pieces) < _STAMP
        if stamped or (share > 2 * _FIGURE and typed < _CAPTION):
            # Slides share a background, which is not worth seconds of OCR on each of them.
            if (digest := scans.picture_digest(page)) not in self._backgrounds:
                self._backgrounds.add(digest)
                return self._scans.read(number, render, bare=False)
        elif share > _FIGURE:
            self._illustrated.append(number)
        return []

    def _add_annotations(self, page: Any, pieces: Pieces) -> list[Block]:
        """Puts form values among the text, beside their labels, and gives back the comments."""
        comments = []
        for found in annotations(page.raw, self._pdf.formenv):
            way = page.get_rotation() // 90 * 3 % 4
            left, top, right, bottom = turn([found.rect], way)[0]
            if found.author is None:
                first_line = (top + min(bottom, top + 2 * _FIELD_LINE) - _FIELD_LINE) / 2
                text = one_line(found.text) or " "
                value = Piece(left, first_line, right, first_line + _FIELD_LINE, text)
                pieces.setdefault(way, []).append(value)
            else:
                box = _display(page, way)(Piece(left, top, right, bottom, ""))
                comment = notes.comment(found.author, [Block(found.text)])
                comments.append(replace(comment, boxes=(box,)))
        return comments

    def _blocks(self, page: Any, pieces: Pieces, whole: str) -> list[Block]:
        blocks = []
        for way in sorted(pieces, key=lambda way: -len(pieces[way])):
            display, large = _display(page, way), large_lines(pieces[way])
            for part in arrange(pieces[way]):
                text = part.text
                if not text.isascii():  # characters beyond the first plane come as two halves
                    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
                    text = _SWAPPED_LIGATURE.sub(
                        lambda m: m[0].encode("utf-16-be")[::2].decode(), text
                    )
                if HYPHEN in text:
                    text = mend_hyphens(text, whole, hyphenated=self._hyphenated)
                marks = (Mark("title"),) if part in large else ()
                section = self._sections.placed(text)
                blocks.append(Block(text, section, (display(part),), marks=marks))
        return blocks


def _text_share(page: Any, pieces: Pieces) -> float:
    width, height = page.get_size()
    area = sum((p.right - p.left) * (p.bottom - p.top) for way in pieces.values() for p in way)
    return float(area / (width * height))


def _display(page: Any, way: int) -> Callable[[Piece], Box]:
    """Maps a piece that runs `way` quarter turns clockwise to fractions of the displayed page."""
    left, bottom, right, top = page.get_bbox()
    x, y, far_x, far_y = turn([(left, top, right, bottom)], way)[0]
    width, height = far_x - x or 1.0, far_y - y or 1.0
    turns = (way + page.get_rotation() // 90) % 4

    def display(piece: Piece) -> Box:
        box = (
            (piece.left - x) / width,
            (piece.top - y) / height,
            (piece.right - x) / width,
            (piece.bottom - y) / height,
        )
        for _ in range(turns):
            box = 1 - box[3], box[0], 1 - box[1], box[2]
        return on_page(box)

    return display
