"""The names that the library, which prepares a graph, shares with the engine, which runs it."""

import json
from pathlib import Path

VERSION = 2
"""Raised whenever the prepared graph changes, so that installed models are prepared again."""

RECORD = "transfer.json"
GRAPH = "transfer.onnx"
FLAG = "kv_transfer"
"""Input, bool [1]. While true, an append moves cache entries and does not run the model."""
INCOMING = "kv_in"
"""Input, [2 × layers, 1, heads, n, head size]: the entries of the appended tokens come first."""
SPAN = "kv_span"
"""Input, int64 [2]: the first position to copy out, and the one after the last."""
OUTGOING = "kv_out"
"""Output, shaped like `INCOMING`: the entries in `SPAN`."""
FIRST_KEPT = "first_kept"
"""Input, int64 [1]: minus the number of last positions to compute logits for."""
KEPT_LOGITS = "kept_logits"
"""Output, [1, positions, vocabulary]: those logits. The usual output has only the last."""


def is_current(folder: Path) -> bool:
    """Whether this release has already tried to prepare the model in `folder`."""
    record = _record(folder)
    return record.get("version") == VERSION and ("obstacle" in record or (folder / GRAPH).exists())


def obstacle(folder: Path) -> str | None:
    """Why the model's cache cannot be saved, or None where it can."""
    if not is_current(folder):
        return "its graph has not been prepared"
    reason = _record(folder).get("obstacle")
    return str(reason) if reason else None


def _record(folder: Path) -> dict[str, object]:
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
