"""Reads the JSON that the database holds."""

import json
from typing import Any, TypeVar

import msgspec

from earmark.errors import EarmarkError

T = TypeVar("T")


def decode(text: str, kind: type[T], /, **more_fields: Any) -> T:
    """Fields that a later release has added are ignored, and missing ones take their defaults.

    SQLite has no checksums, so damage inside a value shows only here.
    """
    try:
        value = json.loads(text)
        return msgspec.convert(value | more_fields if more_fields else value, kind)
    except (ValueError, TypeError, msgspec.ValidationError):
        raise EarmarkError(
            "A part of the stored chats is damaged, and has been left as it is. "
            "Put back a backup of chats.sqlite, or delete this chat."
        ) from None
