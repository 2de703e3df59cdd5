"""Reads a safetensors checkpoint a few rows at a time.

The `safetensors` package maps the whole file, so every page that is read stays in the process's
memory. Plain reads keep a conversion's memory the same for a model of any size.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark.errors import EarmarkError
from earmark.library.filenames import inside
from earmark.library.jsonfile import read_object
from earmark.library.model_files import SHARD_INDEX, SINGLE_SHARD
from earmark.progress import format_bytes

Floats = NDArray[np.float32]

# numpy has no bfloat16, so it is read as the upper half of a float32's bits.
_STORED_AS: dict[str, np.dtype[Any]] = {
    "BF16": np.dtype("<u2"),
    "F16": np.dtype("<f2"),
    "F32": np.dtype("<f4"),
}
_NOT_WEIGHTS = ("__metadata__", ".position_ids")  # BERT saves the numbers from 0 to 511
_LONGEST_HEADER = 100_000_000  # the format's own limit
_VALUES_A_READ = 1 << 18  # small enough to be quantised inside the processor's cache


@dataclass(frozen=True)
class Tensor:
    """Where one tensor lies on disk."""

    name: str
    file: Path
    dtype: str
    shape: tuple[int, ...]
    offset: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def rows(self, step: int | None = None) -> Iterator[Floats]:
        """The tensor as float32, in runs of `step` whole rows, or of about a megabyte."""
        stored, row = _STORED_AS[self.dtype], math.prod(self.shape[1:])
        step = step or max(1, _VALUES_A_READ // row)
        with self.file.open("rb") as stream:
            stream.seek(self.offset)
            for first in range(0, self.shape[0], step):
                wanted = min(step, self.shape[0] - first) * row * stored.itemsize
                content = stream.read(wanted)
                if len(content) < wanted:
                    raise EarmarkError(f"{self.file.name} was cut off while it was being read.")
                raw = np.frombuffer(content, stored).reshape(-1, *self.shape[1:])
                if self.dtype == "BF16":
                    values = (raw.astype(np.uint32) << 16).view(np.float32)
                else:
                    values = raw.astype(np.float32)
                if not np.isfinite(values).all():
                    raise EarmarkError(
                        f"{self.file.name} is damaged: {self.name} holds values that are not "
                        "finite numbers."
                    )
                yield values

    def read(self) -> Floats:
        return np.concatenate(list(self.rows()))


def list_tensors(folder: Path) -> dict[str, Tensor]:
    """Every tensor of the checkpoint, after checking that each file is there and whole."""
    if (folder / SINGLE_SHARD).is_file():
        return _read_header(folder / SINGLE_SHARD)
    if not (folder / SHARD_INDEX).is_file():
        raise EarmarkError(f"The model has neither {SINGLE_SHARD} nor {SHARD_INDEX}.")
    shard_of = read_object(folder / SHARD_INDEX).get("weight_map")
    if not isinstance(shard_of, dict):
        raise EarmarkError(f"{SHARD_INDEX} has no weight_map.")
    headers: dict[Path, dict[str, Tensor]] = {}
    tensors = {}
    for name, shard in shard_of.items():
        file = inside(folder, shard, SHARD_INDEX)
        if file not in headers:
            if not file.is_file():
                raise EarmarkError(f"The shard {shard} is missing. Fetch the model again.")
            headers[file] = _read_header(file)
        if name not in headers[file]:
            raise EarmarkError(f"{SHARD_INDEX} places {name} in {shard}, which does not hold it.")
        tensors[name] = headers[file][name]
    return tensors


def _read_header(file: Path) -> dict[str, Tensor]:
    size = file.stat().st_size
    with file.open("rb") as stream:
        start = stream.read(8)
        if start == b"version ":
            raise EarmarkError(
                f"{file.name} is a Git LFS pointer, not the weights. Run `git lfs pull` there."
            )
        length = int.from_bytes(start, "little")
        if length > _LONGEST_HEADER:
            raise EarmarkError(f"{file.name} is not a safetensors file.")
        if 8 + length > size:
            raise EarmarkError(f"{file.name} is cut off inside its header. Fetch it again.")
        header = stream.read(length)
    try:
        entries = {k: v for k, v in json.loads(header).items() if not k.endswith(_NOT_WEIGHTS)}
        tensors = {name: _locate(name, entry, file, 8 + length) for name, entry in entries.items()}
        end = 8 + length + max((entry["data_offsets"][1] for entry in entries.values()), default=0)
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise EarmarkError(f"{file.name} has a damaged header ({error}).") from error
    if end > size:
        raise EarmarkError(
            f"{file.name} is cut off: its last {format_bytes(end - size)} are missing. "
            "Fetch it again."
        )
    return tensors


def _locate(name: str, entry: dict[str, Any], file: Path, data_start: int) -> Tensor:
    dtype, shape, (begin, end) = entry["dtype"], tuple(entry["shape"]), entry["data_offsets"]
    if dtype not in _STORED_AS:
        raise EarmarkError(
            f"{name} is stored as {dtype}. Earmark converts {', '.join(_STORED_AS)} weights."
        )
    if not all(type(number) is int and number >= 0 for number in (*shape, begin, end)):
        raise ValueError(f"{name} has an impossible shape or place")
    if end - begin != math.prod(shape) * _STORED_AS[dtype].itemsize:
        raise ValueError(f"the length of {name} does not fit its shape")
    return Tensor(name, file, dtype, shape, data_start + begin)
