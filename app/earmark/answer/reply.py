"""A finished reply. Its fields are the JSON of `earmark ask`, and part of the public API."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from earmark.engine.messages import Finish

Read = Literal["whole", "partly", "passages", "none"]
Status = Literal["answered", "not found"]
UNSUPPORTED = "Not supported by the documents"
_MOST_NAMED = 25
_NEAREST = 3


@dataclass(frozen=True)
class Tokens:
    """`prompt` is `reused` from memory + `restored` from disk + `computed` now.

    A turn that was stopped while reading counts only as far as it got.
    """

    prompt: int = 0
    reused: int = 0
    restored: int = 0
    computed: int = 0
    generated: int = 0


@dataclass(frozen=True)
class Seconds:
    """`first_token` and `total` leave out `load`. `first_token` is None if there was none."""

    load: float = 0
    first_token: float | None = None
    total: float = 0


@dataclass(frozen=True)
class DocumentCoverage:
    """`parts` and `parts_read` are of a job that goes through a document part by part."""

    name: str
    read: Read
    note: str | None = None
    parts: int | None = None
    parts_read: int | None = None


@dataclass(frozen=True)
class Coverage:
    """What the model was given: each document, and all but the first `dropped_turns` turns."""

    documents: list[DocumentCoverage] = field(default_factory=list)
    dropped_turns: int = 0


@dataclass(frozen=True)
class Source:
    """A passage of a document, word for word. `start` is its offset in the text of its page."""

    document: str
    page: int | None
    section: str | None
    text: str
    start: int = 0


@dataclass(frozen=True)
class Citation:
    """The claim `text[start:end]` of a reply, and the numbers of its sources, counted from 1."""

    start: int
    end: int
    sources: list[int]


@dataclass(frozen=True)
class Calculation:
    """What code worked out for the answer, and from how many rows of a table."""

    query: str
    result: str | int | float | list[list[str | int | float | None]] | None
    rows: int = 0


@dataclass(frozen=True)
class Item:
    """One instance of what was to be listed, word for word, with each place where it stands."""

    text: str
    sources: list[Source]


@dataclass(frozen=True)
class Reply:
    """`value` and `unit` are those of a typed answer. `passages` stood beside the question.

    `job` names the job that wrote it, and is None for a plain answer. `items` are an extraction's.
    """

    chat: str
    turn: int
    text: str
    finish: Finish
    model: str
    device: str
    tokens: Tokens = Tokens()
    seconds: Seconds = Seconds()
    coverage: Coverage = field(default_factory=Coverage)
    sources: list[Source] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    thinking: str = ""
    status: Status = "answered"
    unsure: bool = False
    value: str | int | float | None = None
    unit: str | None = None
    passages: list[Source] = field(default_factory=list)
    citations: list[Citation] = field(default_factory=list)
    calculation: Calculation | None = None
    job: str | None = None
    items: list[Item] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        fields = dataclasses.asdict(self)
        for document in fields["coverage"]["documents"]:
            if document["parts"] is None:
                del document["parts"], document["parts_read"]
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Reply":
        """Fields that a later release has added are ignored."""
        return msgspec.convert(fields, cls)


def with_citations(reply: Reply, mark: Callable[[int], str] = "[{}]".format) -> str:
    """The text, with the marks of its sources after each claim."""
    text = reply.text
    for citation in reversed(reply.citations):
        marks = "".join(map(mark, citation.sources))
        text = f"{text[: citation.end]} {marks}{text[citation.end :]}"
    return text


def nearest_passages(reply: Reply) -> list[Source]:
    """What a reply shows in place of sources, if it found nothing or none bears it out."""
    is_uncited = not (reply.sources or reply.job) and reply.finish == "stop"
    return reply.passages[:_NEAREST] if reply.status == "not found" or is_uncited else []


def describe_work(reply: Reply) -> str:
    """The cost of a reply in one line: "4,101 tokens reused · 29 new · first word 0.3 s"."""
    tokens = reply.tokens
    parts = [f"{tokens.reused + tokens.restored:,} tokens reused", f"{tokens.computed:,} new"]
    if tokens.restored:
        parts[0] += f" ({tokens.restored:,} from disk)"
    if reply.seconds.first_token is not None:
        parts.append(f"first word {reply.seconds.first_token:.1f} s")
    return " · ".join(parts)


def describe_job(reply: Reply) -> str | None:
    """Which job wrote the reply, and how much it went through."""
    documents = reply.coverage.documents
    parts, read = sum(d.parts or 0 for d in documents), sum(d.parts_read or 0 for d in documents)
    rows = reply.calculation.rows if reply.calculation else 0
    return {
        "summarise": f"Summarised part by part: {read:,} of {parts:,} read",
        "extract": f"Listed part by part: {read:,} of {parts:,} read",
        "compare": "Compared by code, word by word",
        "calculate": "Worked out by code" + f", from {rows:,} row{'s' * (rows > 1)}" * bool(rows),
    }.get(reply.job or "")


def describe_coverage(coverage: Coverage) -> list[str]:
    """A line for each note, with the documents that it is true of."""
    names: dict[str, list[str]] = {}
    for document in coverage.documents:
        if document.note:
            names.setdefault(document.note, []).append(document.name)
    lines = []
    for note, all_of in names.items():
        more = f" and {len(all_of) - _MOST_NAMED:,} more" if all_of[_MOST_NAMED:] else ""
        lines.append(f"{', '.join(all_of[:_MOST_NAMED])}{more}: {note}")
    return lines


def describe_place(source: Source) -> str:
    """Where a source is: "lease.pdf, page 3, §12.3"."""
    return ", ".join(filter(None, (source.document, *page_and_section(source))))


def page_and_section(source: Source) -> list[str]:
    """Whichever of the two a source has, as they are shown."""
    page = f"page {source.page}" if source.page else None
    section = source.section or ""
    numbered = section[:1].isdigit() and " " not in section
    return list(filter(None, (page, "§" * numbered + section)))
