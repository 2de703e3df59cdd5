"""Draws one page of a PDF, in a child process, as PDFium may crash or hang on a bad file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from earmark.documents import limits
from earmark.errors import EarmarkError
from earmark.processes import call_in_child
from earmark.progress import Progress, Report, ignore

_SECONDS = 30
_MOST_PIXELS = 8_000_000


@dataclass(frozen=True)
class Picture:
    """Rows of red, green and blue bytes, each `stride` long."""

    width: int
    height: int
    stride: int
    pixels: bytes


def render_page(
    path: Path, digest: str, number: int, width: int, report: Report = ignore
) -> Picture:
    """The page, counted from 1, if the file still has the bytes that `digest` was made from."""
    return call_in_child(
        _draw_original,
        *(path, digest, number, width),
        seconds=_SECONDS,
        failure="The page could not be drawn",
        tick=lambda: report(Progress(f"Drawing page {number}")),
    )


def is_pdf(path: Path) -> bool:
    """By its content where the file is still there, and by its name where it is not."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                return b"%PDF-" in file.read(1024)
    except OSError:
        pass
    return path.suffix.lower() == ".pdf"


def _draw_original(path: Path, digest: str, number: int, width: int) -> Picture:
    return _draw(_original(path, digest), number, width)


def _original(path: Path, digest: str) -> bytes:
    try:
        if not path.is_file():
            raise EarmarkError("The original has been moved or deleted.")
        data = path.read_bytes() if path.stat().st_size <= limits.FILE_BYTES else b""
    except OSError as error:
        raise EarmarkError(f"The original cannot be opened: {error.strerror}.") from error
    if hashlib.sha256(data).hexdigest() != digest:
        raise EarmarkError("The original has changed since it was read.")
    return data


def _draw(data: bytes, number: int, width: int) -> Picture:
    import pypdfium2 as pdfium  # only the child loads it

    try:
        pdf = pdfium.PdfDocument(data)
        pdf.init_forms()  # or what was typed into a form would not show
        page = pdf[number - 1]
        across, down = page.get_size()
        scale = min(width / across, (_MOST_PIXELS / (across * down)) ** 0.5)
        bitmap = page.render(
            scale=scale, rev_byteorder=True, force_bitmap_format=pdfium.raw.FPDFBitmap_BGR
        )
    except pdfium.PdfiumError as error:
        if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
            raise EarmarkError("The original is locked, and its password is not kept.") from error
        raise EarmarkError(f"The page could not be drawn: {error}") from error
    return Picture(bitmap.width, bitmap.height, bitmap.stride, bytes(bitmap.buffer))
