"""Moves a checkpoint's tensors into a graph's external data file, without holding any matrix."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, Literal

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from earmark.errors import EarmarkError
from earmark.library.convert.four_bits import FourBitRounder
from earmark.library.convert.quantize import block_size_for, quantize
from earmark.library.convert.safetensors import Floats, Tensor
from earmark.library.model_files import WEIGHTS
from earmark.progress import Progress, Report

Precision = Literal["int4", "int8", "fp32"]
"""With int4, the matrices that `four_bit_matrices` names have 4 bits, and the others 8."""

_ROWS_A_ROUNDING = 1024

# The runtime maps tensors straight from the file. Large ones start on Windows' 64 kB mapping
# boundary, and the rest on a cache line.
_LARGE, _LARGE_ALIGNMENT, _ALIGNMENT = 1 << 20, 1 << 16, 64


def four_bit_matrices(layers: int) -> set[str]:
    """The MLPs hold most of the weights and suffer least, except at the two ends of the model."""
    edge = layers // 16
    return {
        f"model.layers.{layer}.mlp.{part}_proj.weight"
        for layer in range(layers - edge)
        for part in ("gate", "up", "down")
        if part != "down" or layer >= edge
    }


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
    """Hands out the checkpoint's tensors, and writes the graph's initialisers.

    `four_bit_inputs` gives the typical inputs of a matrix that is to have 4 bits, or else None.
    """

    def __init__(
        self,
        tensors: dict[str, Tensor],
        file: BinaryIO,
        precision: Precision,
        report: Report,
        four_bit_inputs: Callable[[str], Floats | None],
    ) -> None:
        self._four_bit_inputs = four_bit_inputs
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
        inputs = self._four_bit_inputs(name)
        bits, step = (8, None) if inputs is None else (4, _ROWS_A_ROUNDING)
        runs = (run * np.float32(scale) for run in self._rows(parts, step))
        if self._precision == "fp32":
            values = self._write(name, runs, ir.DataType.FLOAT, (rows, width))
            return Matrix(values, None, rows, width)
        block = block_size_for(width, bits)
        rounded = (
            partial(quantize, block=block) if inputs is None else FourBitRounder(inputs, block)
        )
        scales: list[Floats] = []

        def codes() -> Iterator[NDArray[np.uint8]]:
            for run in runs:
                run_codes, run_scales = rounded(run)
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

    def _rows(self, parts: Sequence[Tensor], step: int | None = None) -> Iterator[Floats]:
        for part in parts:
            for run in part.rows(step):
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
