"""Draws one page of a PDF, in a child process, as PDFium may crash or hang on a bad file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from earmark.documents import limits
from earmark.errors import EarmarkError
from earmark.processes import Channel, Child, Disconnected
from earmark.progress import Progress, Report, ignore

_TICK = 0.1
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
    child = Child(_serve)
    try:
        child.send((path, digest, number, width))
        for _ in range(round(_SECONDS / _TICK)):
            report(Progress(f"Drawing page {number}"))
            try:
                answer: Picture | EarmarkError = child.receive(_TICK)
            except TimeoutError:
                continue
            if isinstance(answer, EarmarkError):
                raise answer
            return answer
        raise EarmarkError(f"The page was not drawn within {_SECONDS} seconds.")
    except Disconnected:
        raise EarmarkError(f"The page could not be drawn ({child.cause_of_death()}).") from None
    finally:
        child.close()


def is_pdf(path: Path) -> bool:
    """By its content where the file is still there, and by its name where it is not."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                return b"%PDF-" in file.read(1024)
    except OSError:
        pass
    return path.suffix.lower() == ".pdf"


def _serve(channel: Channel) -> None:
    path, digest, number, width = channel.receive()
    try:
        channel.send(_draw(_original(path, digest), number, width))
    except EarmarkError as error:
        channel.send(error)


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
