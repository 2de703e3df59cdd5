"""What every reader takes, gives back and raises."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from earmark.documents import limits
from earmark.documents.document import Page
from earmark.errors import EarmarkError

DAMAGED = "The file is damaged or cut off: get a new copy, or open it and save it again."
PROTECTED = "The file is protected by a password: save a copy without one."
TRACKED_CHANGES = "The file has tracked changes pending: it was read as if all were accepted."
HIDDEN_TEXT = "Text that is formatted as hidden was left out."
TOO_MUCH_TEXT = (
    f"The file holds more than {limits.CHARACTERS:,} characters: split it into smaller files."
)


class Unreadable(EarmarkError):
    """A file gives no text. The message is one sentence, with the cause and the way out."""

    def as_phrase(self) -> str:
        """The sentence as it reads in brackets, after the name of a part."""
        sentence = str(self)
        return sentence[0].lower() + sentence[1:].removesuffix(".")


class Locked(Unreadable):
    """The right password would open the file."""


@dataclass(frozen=True)
class Content:
    """The part of a `Document` that comes from the bytes alone."""

    pages: tuple[Page, ...]
    warnings: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()


@dataclass(frozen=True)
class RawFile:
    """The bytes of a file or an attachment."""

    data: bytes
    suffix: str = ""
    """In lower case. It only chooses among the kinds of plain text, which have no signature."""
    password: str | None = None
    on_page: Callable[[int, int], None] = lambda done, total: None
    depth: int = 0
    """How many files it is wrapped in."""
    read_any: Callable[["RawFile"], Content] | None = field(default=None, repr=False)
    """Reads a file of any format. `formats.read` sets it, so that no reader imports `formats`."""

    def read_inner(self, data: bytes, suffix: str) -> Content:
        """Reads a file that came inside this one."""
        assert self.read_any, "a reader is called through formats.read"
        if self.depth >= limits.ATTACHMENT_DEPTH:
            raise Unreadable("It is nested too deeply: save it as a file of its own.")
        inner = replace(self, data=data, suffix=suffix.lower(), depth=self.depth + 1)
        try:
            return self.read_any(inner)
        except Locked as error:
            raise Unreadable("It is locked: save it as a file, and add that.") from error


def check_page_count(count: int) -> None:
    if count > limits.PAGES:
        raise Unreadable(
            f"The file has {count:,} pages, and the limit is {limits.PAGES:,}: "
            "split it into smaller files."
        )


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}" + ("" if count == 1 else "s")


def skipped_pictures(count: int) -> tuple[str, ...]:
    """The warning for a document whose pictures were passed over, if it has any."""
    advice = "to read the text in a picture, add it as a file of its own"
    return (f"Not read: {counted(count, 'picture')}; {advice}.",) if count else ()
