"""Moves a checkpoint's tensors into a graph's external data file, without holding any matrix."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from earmark.errors import EarmarkError
from earmark.library.convert.quantize import block_size_for, quantize, quantize_to_nibbles
from earmark.library.convert.safetensors import Floats, Tensor
from earmark.library.model_files import WEIGHTS
from earmark.progress import Progress, Report

Precision = Literal["int4", "int8", "fp32"]
"""With int4, only the MLPs are: they hold most of the weights, and suffer least."""

# The runtime maps tensors straight from the file. Large ones start on Windows' 64 kB mapping
# boundary, and the rest on a cache line.
_LARGE, _LARGE_ALIGNMENT, _ALIGNMENT = 1 << 20, 1 << 16, 64


@dataclass(frozen=True)
class Matrix:
    """A stored matrix of one row for each output. `scales` is None when it is not quantised."""

    values: ir.Value
    scales: ir.Value | None
    rows: int
    width: int
    bits: int = 8
    block: int = 0


class Weights:
    """Hands out the checkpoint's tensors, and writes the graph's initialisers."""

    def __init__(
        self, tensors: dict[str, Tensor], file: BinaryIO, precision: Precision, report: Report
    ) -> None:
        self.initializers: list[ir.Value] = []
        # Old checkpoints saved the rotary frequencies, which follow from the config.
        self._unused = {k: v for k, v in tensors.items() if not k.endswith("rotary_emb.inv_freq")}
        self._file, self._precision, self._report = file, precision, report
        self._done, self._total = 0, sum(tensor.size for tensor in self._unused.values())

    def __contains__(self, name: str) -> bool:
        return name in self._unused

    def take(self, name: str, *shape: int) -> Tensor:
        tensor = self._unused.pop(name, None)
        if tensor is None:
            raise EarmarkError(f"The checkpoint lacks the tensor {name}.")
        if tensor.shape != shape:
            raise EarmarkError(
                f"{name} has the shape {list(tensor.shape)}, but config.json implies {list(shape)}."
            )
        return tensor

    def same(self, one: Tensor, other: Tensor) -> bool:
        return all(map(np.array_equal, self._rows([one]), other.rows()))

    def array(self, name: str, values: Floats) -> ir.Value:
        return self._write(name, [values], ir.DataType.FLOAT, values.shape)

    def matrix(self, name: str, parts: Sequence[Tensor], scale: float = 1) -> Matrix:
        """Stores the parts, one under the other and multiplied by `scale`, as one matrix."""
        rows, width = sum(part.shape[0] for part in parts), parts[0].shape[1]
        runs = (run * np.float32(scale) for run in self._rows(parts))
        if self._precision == "fp32":
            values = self._write(name, runs, ir.DataType.FLOAT, (rows, width))
            return Matrix(values, None, rows, width)
        bits = 4 if self._precision == "int4" and ".mlp." in name else 8
        block = block_size_for(width, bits)
        scales: list[Floats] = []

        def codes() -> Iterator[NDArray[np.uint8]]:
            for run in runs:
                run_codes, run_scales = (quantize if bits == 8 else quantize_to_nibbles)(run, block)
                scales.append(run_scales)
                yield run_codes

        shape = (rows, width // block, block * bits // 8)
        values = self._write(name, codes(), ir.DataType.UINT8, shape)
        stored_scales = self._write(f"{name}.scales", scales, ir.DataType.FLOAT, shape[:2])
        return Matrix(values, stored_scales, rows, width, bits, block)

    def finish(self) -> None:
        """A tensor that the graph has no place for means that the graph is not this model's."""
        if self._unused:
            raise EarmarkError(
                f"The checkpoint holds tensors that its config.json does not account for, such as "
                f"{min(self._unused)}."
            )
        self._report(Progress("Converting", 100, 100))

    def _rows(self, parts: Sequence[Tensor]) -> Iterator[Floats]:
        for part in parts:
            for run in part.rows():
                self._report(Progress("Converting", 100 * self._done // self._total, 100))
                self._done += run.size
                yield run

    def _write(
        self, name: str, runs: Iterable[NDArray[Any]], dtype: ir.DataType, shape: Sequence[int]
    ) -> ir.Value:
        length = int(np.prod(shape) * dtype.itemsize)
        alignment = _LARGE_ALIGNMENT if length >= _LARGE else _ALIGNMENT
        self._file.write(bytes(-self._file.tell() % alignment))
        offset = self._file.tell()
        for run in runs:
            self._file.write(run.tobytes())
        tensor = ir.ExternalTensor(WEIGHTS, offset, length, dtype, shape=ir.Shape(shape), name=name)
        self.initializers.append(ir.val(name, dtype, tensor.shape, const_value=tensor))
        return self.initializers[-1]
