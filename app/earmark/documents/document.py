"""The text of a file, with where each part of it came from."""

from dataclasses import dataclass
from pathlib import Path

READER_VERSION = 2
"""The version of the readers. Text that was stored without a version counts as 1.

Raise it when a file that could be read before now gives other text, passages or structure. A stored
document of a lower version is then read again, if its file is still there.
"""

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the page as it is displayed."""


@dataclass(frozen=True)
class Passage:
    """A paragraph, clause or table row: `page.text[start:end]`.

    `section` is its place apart from the page: a clause number, a heading, or a sheet and row.
    """

    start: int
    end: int
    section: str | None = None
    boxes: tuple[Box, ...] = ()


@dataclass(frozen=True)
class Page:
    """A page or slide, counted from 1. A format without pages has one, with no number."""

    number: int | None
    text: str
    ocr: bool = False
    passages: tuple[Passage, ...] = ()


@dataclass(frozen=True)
class Document:
    """A file as it was read. `digest` is the SHA-256 of its bytes, in hex."""

    name: str
    path: Path
    digest: str
    pages: tuple[Page, ...]
    warnings: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    """Each part whose text is missing, with why: "page 2 (a scan, and OCR is not installed)"."""
    reader_version: int = READER_VERSION
    stamp: tuple[int, int] | None = None
    """The file's size and `st_mtime_ns`, taken before its bytes were read."""

    @property
    def text(self) -> str:
        """What the model is given."""
        return "\n\n".join(page.text for page in self.pages if page.text)


@dataclass(frozen=True)
class Failure:
    """A file that could not be read. `reason` is one sentence, which does not name the file."""

    name: str
    path: Path
    reason: str
    locked: bool = False
    """True where a password would open it."""


@dataclass(frozen=True)
class Batch:
    """The outcome of reading some files and folders."""

    documents: tuple[Document, ...] = ()
    failures: tuple[Failure, ...] = ()

    @property
    def summary(self) -> str:
        read = len(self.documents)
        return f"{read:,} of {read + len(self.failures):,} read"
