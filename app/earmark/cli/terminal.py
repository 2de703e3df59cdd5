"""Results go to standard output; progress and notices go to standard error."""

import errno
import io
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Sequence
from typing import TextIO

from earmark.errors import EarmarkError
from earmark.progress import Progress, format_bytes, format_seconds, harmless

_RAW_IN_JSON = re.compile(r"[\x7f-\x9f]")
_BAR_WIDTH = 20


def prepare_streams() -> None:
    """Make them UTF-8, and stand in for any that the shell has closed."""
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_RDONLY))
    # This one refuses what is written to it, so that a result is not lost without a word.
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def write_out(text: str) -> None:
    """Raises `BrokenPipeError` if the reader has left, and else `EarmarkError`."""
    try:
        print(text, end="", flush=True)
    except OSError as error:
        _discard(sys.stdout)
        if isinstance(error, BrokenPipeError):
            raise
        if sys.platform == "win32" and error.errno == errno.EINVAL:  # its word for the same
            raise BrokenPipeError from error
        cause = "it is closed" if error.errno == errno.EBADF else error.strerror
        raise EarmarkError(f"Cannot write to standard output: {cause}.") from error


def _remark(text: str) -> None:
    """A log that cannot be written stops no work."""
    try:
        print(text, end="", file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    """Otherwise Python would try again as it ends, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class Terminal:
    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self._live = sys.stderr.isatty()
        self._shown = ""
        self._shown_at = time.monotonic()

    def result(self, value: object, text: str) -> None:
        """Print whichever form was asked for."""
        if self.as_json:
            self._clear()
            written = json.dumps(value, ensure_ascii=False, indent=2)
            write_out(_RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", written) + "\n")
        elif text:
            self.stream(text + "\n")

    def stream(self, text: str) -> None:
        if not self.as_json:
            self._clear()
            write_out(harmless(text) if sys.stdout.isatty() else text)

    def notice(self, text: str) -> None:
        self._clear()
        _remark(harmless(text) + "\n")

    def progress(self, progress: Progress) -> None:
        """A bar on a terminal, and a line every few seconds in a log."""
        now = time.monotonic()
        if now - self._shown_at < (0.1 if self._live else 5):
            return
        self._shown_at = now
        line = harmless(_describe(progress, bar=self._live)).replace("\n", " ")
        if self._live:
            self._clear()
            self._shown = line[: shutil.get_terminal_size().columns - 1]
            _remark(self._shown)
        else:
            _remark(line + "\n")

    def _clear(self) -> None:
        if self._shown:
            _remark("\r" + " " * len(self._shown) + "\r")
            self._shown = ""


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _describe(progress: Progress, *, bar: bool) -> str:
    parts = [progress.label]
    if total := progress.total:
        done = min(progress.done, total)
        if bar:
            parts.append("[" + ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, ".") + "]")
        if progress.unit == "bytes":
            parts.append(f"{format_bytes(done)} of {format_bytes(total)}")
        else:
            parts.append(f"{done:,} of {total:,} {progress.unit}")
    if progress.seconds_left:
        parts.append(f"{format_seconds(progress.seconds_left)} left")
    return "  ".join(parts)
