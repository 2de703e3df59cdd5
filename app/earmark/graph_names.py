"""The names that the library, which prepares a graph, shares with the engine, which runs it."""

import json
from dataclasses import dataclass
from pathlib import Path

VERSION = 4
"""Raised whenever a prepared graph changes, so that installed models are prepared again."""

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
SCALE_BYTES = 4
"""In the kernels' cache, a head's entry for a token is its int8 codes and then a float32 scale."""


@dataclass(frozen=True)
class Form:
    """One of a model's prepared graphs, with the record of how preparing it went."""

    graph: str
    record: str


KERNELS = Form("kernels.onnx", "kernels.json")
"""On Earmark's own operators. The other two are on the runtime's."""
FULL = Form("transfer.onnx", "transfer.json")
COMPACT = Form("compact.onnx", "compact.json")
"""Its cache is int8."""


DEVICE_PREFIX = "earmark-device"


def device_form(source: str | None, layout: str) -> Form:
    """For a GPU or NPU, from the graph named `source` or else the model's own."""
    name = f"{DEVICE_PREFIX}.{layout}" + (f".{Path(source).stem}" if source else "")
    return Form(f"{name}.onnx", f"{name}.json")


def is_prepared(folder: Path) -> bool:
    """Whether the model needs no preparing. The compact graph is made only when it is wanted."""
    return is_current(folder, KERNELS) and is_current(folder, FULL)


def is_current(folder: Path, form: Form) -> bool:
    """Whether this release has already tried to write this graph of the model in `folder`."""
    record = _record(folder, form)
    tried = "obstacle" in record or (folder / form.graph).exists()
    return tried and record.get("version") == VERSION


def obstacle(folder: Path, form: Form = FULL) -> str | None:
    """Why the graph cannot be used, or None where it can."""
    if not is_current(folder, form):
        return "its graph has not been prepared"
    reason = _record(folder, form).get("obstacle")
    return str(reason) if reason else None


def has_half_cache(folder: Path, form: Form) -> bool:
    """Whether the cache of a device's graph is made of 16-bit floats."""
    return bool(_record(folder, form).get("half"))


def _record(folder: Path, form: Form) -> dict[str, object]:
    try:
        return dict(json.loads((folder / form.record).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
