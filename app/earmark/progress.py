"""How a long job reports its progress, and anything that the user should know."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

NoticeKind = Literal["not found", "unsure", "withheld", "lack of room"]


@dataclass(frozen=True)
class Progress:
    """One step of a job. `label` is shown as it is, such as "Reading lease.pdf"."""

    label: str
    done: int = 0
    total: int | None = None
    unit: Literal["bytes", "files", "pages", "steps", "tokens"] = "steps"
    seconds_left: float | None = None


@dataclass(frozen=True)
class Notice:
    """Something was adapted, left out or fallen back from."""

    text: str
    kind: NoticeKind | None = None
    """Set where it is about one answer, which a review shows in that cell and not for the run."""


Report = Callable[[Progress], None]
"""Called at least twice a second while a job runs. It may raise `Cancelled` to stop the job."""


def ignore(progress: Progress) -> None:
    """The report of a job that nobody watches."""


def harmless(text: str) -> str:
    """Escape sequences in a document or a reply must not reach a terminal as commands."""
    return _CONTROL.sub(lambda found: "" if found[0] == "\r" else f"\\x{ord(found[0]):02x}", text)


def format_bytes(count: int) -> str:
    """A size as people say it, in powers of ten: "724 MB", "1.4 GB"."""
    if count >= 999_500_000:
        return f"{count / 1e9:.1f} GB"
    if count >= 999_500:
        return f"{count / 1e6:.0f} MB"
    return f"{count / 1e3:.0f} kB" if count >= 1000 else f"{count} bytes"


def format_seconds(seconds: float) -> str:
    """A rough length of time: "8 s", "3 min"."""
    return f"{max(1, round(seconds))} s" if seconds < 90 else f"{round(seconds / 60)} min"
