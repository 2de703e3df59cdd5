"""The child process's side of reading: one file in, one document or failure out."""

import gc
import hashlib
import stat
import sys
import time
from collections.abc import Callable
from pathlib import Path

from earmark.documents import formats, limits
from earmark.documents.document import Document, Failure
from earmark.documents.folders import Entry, explain
from earmark.documents.source import Locked, RawFile, Unreadable
from earmark.processes import Channel
from earmark.progress import format_bytes

_SECONDS_BETWEEN_REPORTS = 0.05


def serve(channel: Channel) -> None:
    sys.setrecursionlimit(10_000)  # old web pages nest by never closing their tags
    gc.set_threshold(50_000)  # readers make small objects by the million, and few cycles
    due = 0.0

    def on_page(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            channel.send((done, total))

    while True:
        entry, password = channel.receive()
        channel.send(_read_file(entry, password, on_page))


def _read_file(
    entry: Entry, password: str | None, on_page: Callable[[int, int], None]
) -> Document | Failure:
    try:
        data, stamp = _load(entry.path)
        content = formats.read(RawFile(data, entry.path.suffix.lower(), password, on_page))
    except Unreadable as error:
        return Failure(entry.name, entry.path, str(error), locked=isinstance(error, Locked))
    digest = hashlib.sha256(data).hexdigest()
    return Document(
        entry.name, entry.path, digest, content.pages, content.warnings, content.unread, stamp=stamp
    )


def _load(path: Path) -> tuple[bytes, tuple[int, int]]:
    """The bytes, and the stamp from before they were read, so that a later write is noticed."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("This is a device or a pipe: save its contents as a file.")
        if status.st_size > limits.FILE_BYTES:
            raise Unreadable(
                f"The file is {format_bytes(status.st_size)}, and the limit is "
                f"{format_bytes(limits.FILE_BYTES)}: split it into smaller files."
            )
        return path.read_bytes(), (status.st_size, status.st_mtime_ns)
    except OSError as error:
        raise Unreadable(explain(error)) from error
    except ValueError as error:  # a NUL in the path
        raise Unreadable(explain(FileNotFoundError())) from error
