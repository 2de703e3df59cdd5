"""Where a model comes from, and what it is called once it is here."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.library import catalog

_HUB_PAGE = "https://huggingface.co/"
_PART = r"[A-Za-z0-9_][A-Za-z0-9._-]*"
_REPOSITORY = re.compile(rf"({_PART}/{_PART})(?:/tree/({_PART}))?((?:/{_PART})*)/?")
_LONGEST_NAME = 64
_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


class HubRefused(EarmarkError):
    """The hub does not have this model, or will not hand it over. Another model may work."""


class ConnectionFailed(EarmarkError):
    """The hub cannot be reached, so no other model would arrive either."""


@dataclass(frozen=True)
class Repository:
    id: str
    revision: str = "main"
    folder: str = ""

    def __str__(self) -> str:
        return f"{self.id}/{self.folder}" if self.folder else self.id


Origin = Repository | Path


def resolve(text: str, variant: str = "cpu") -> tuple[Origin, str]:
    """What the user means by `text`, and the name that suits it."""
    if entry := catalog.find(text):
        folder = entry.device_folders.get(variant, entry.folder)
        return Repository(entry.repository, entry.revision, folder), entry.name
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for an unknown user)
    # os.path answers False for a name that is too long or not permitted, where Path raises.
    if text and os.path.isdir(path):  # noqa: PTH112
        return path.resolve(), _name_from(path.resolve().name)
    if os.path.isfile(path):  # noqa: PTH113
        raise EarmarkError(f"{text} is a file. Give the folder that holds the model.")
    match = _REPOSITORY.fullmatch(text.removeprefix(_HUB_PAGE))
    if not match:
        raise EarmarkError(
            f"{text!r} is not a folder, a Hugging Face repository (owner/name) or one of "
            f"{', '.join(entry.name for entry in catalog.entries())}."
        )
    # A mistyped path must not be sent to the hub as the name of a repository.
    if not text.startswith(_HUB_PAGE) and os.path.isdir(path.parts[0]):  # noqa: PTH112
        raise EarmarkError(
            f"There is no folder {text}. If you mean the repository, give {_HUB_PAGE}{text}."
        )
    repository = Repository(match[1], match[2] or "main", match[3].strip("/"))
    for entry in catalog.entries():
        if repository == Repository(entry.repository):
            return resolve(entry.name, variant)
    return repository, _name_from(repository.id.partition("/")[2])


def is_valid_name(name: str) -> bool:
    """Whether the name makes one plain folder on every platform."""
    plain = _NAME.fullmatch(name) and not _WINDOWS_DEVICE.fullmatch(name)
    return bool(plain) and len(name) <= _LONGEST_NAME


def _name_from(title: str) -> str:
    name = re.sub(r"[^a-z0-9._]+", "-", title.lower())[:_LONGEST_NAME].strip("._-")
    return name if is_valid_name(name) else "model"
