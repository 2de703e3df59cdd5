"""The models that Earmark offers by name."""

import functools
import tomllib
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

DEFAULT = "smollm3-3b"
CONVERTED_SHARE = 0.55
"""A converted weight takes a byte and a share of a scale, against two or more in a checkpoint."""
SPARE_BYTES = 100_000_000
"""The disk space that an install also needs, for the rotary tables and the graphs."""


@dataclass(frozen=True)
class Entry:
    """A model on Hugging Face. `folder` is its place in the repository; "" is the top."""

    name: str
    title: str
    repository: str
    revision: str
    folder: str
    download_bytes: int
    licence: str
    context: int
    cache_bytes_per_token: int
    summary: str
    device_folders: dict[str, str] = field(default_factory=dict, hash=False)
    """The places of its variants for other devices."""
    sampling: dict[str, Any] = field(default_factory=dict, hash=False)
    """Its maker's advice, as fields of `SamplingDefaults`."""
    thinking_sampling: dict[str, Any] = field(default_factory=dict, hash=False)
    """What differs from `sampling` while it thinks."""
    not_found_above: float | None = None
    """The chance of a typed answer's "NOT FOUND" at which it counts, where that was measured."""
    judges_itself: bool = False
    """Whether it was found able to tell that a reply of its own declined to answer."""
    chooses_jobs: bool = False
    """Whether it is trusted to tell from a question which job is wanted."""

    @property
    def installed_bytes(self) -> int:
        """A ready-made folder is kept as it comes, and a checkpoint is converted."""
        return self.download_bytes if self.folder else int(self.download_bytes * CONVERTED_SHARE)

    @property
    def disk_bytes(self) -> int:
        """The most that an install holds: a checkpoint is deleted only once it is converted."""
        return self.download_bytes + (0 if self.folder else self.installed_bytes) + SPARE_BYTES


@functools.cache
def entries() -> tuple[Entry, ...]:
    """The catalogue, in order of preference."""
    text = resources.files("earmark.models").joinpath("catalog.toml").read_text(encoding="utf-8")
    return tuple(Entry(**table) for table in tomllib.loads(text)["model"])


def find(name: str) -> Entry | None:
    return next((entry for entry in entries() if entry.name == name), None)


def entry_of(name: str, source: str) -> Entry | None:
    """The entry that an installed model is a copy of, whatever its precision.

    A download is known by its repository, and a model from a folder by how its name begins.
    """
    downloaded = (e for e in entries() if f"{source}/".startswith(f"{e.repository}/"))
    named = (e for e in entries() if f"{name}-".startswith(f"{e.name}-"))
    return next(downloaded, None) or next(named, None)


def after(name: str) -> Entry | None:
    """The model to offer when this one cannot be had."""
    pairs = zip(entries(), entries()[1:], strict=False)
    return next((following for entry, following in pairs if entry.name == name), None)
