"""Results go to standard output; progress and notices go to standard error."""

import json
import re
import shutil
import sys
import time
from collections.abc import Sequence

from earmark.progress import Progress, format_bytes, format_seconds

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BAR_WIDTH = 20


def harmless(text: str) -> str:
    """Escape sequences in a document or a reply must not reach a terminal as commands."""
    return _CONTROL.sub(lambda found: "" if found[0] == "\r" else f"\\x{ord(found[0]):02x}", text)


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
            print(json.dumps(value, ensure_ascii=False, indent=2))
        elif text:
            self.stream(text + "\n")

    def stream(self, text: str) -> None:
        if not self.as_json:
            self._clear()
            print(harmless(text) if sys.stdout.isatty() else text, end="", flush=True)

    def notice(self, text: str) -> None:
        self._clear()
        print(harmless(text), file=sys.stderr, flush=True)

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
            print(self._shown, end="", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)

    def _clear(self) -> None:
        if self._shown:
            print("\r" + " " * len(self._shown), end="\r", file=sys.stderr, flush=True)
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
