"""The parts that the graphs of chat models and of search models are both built from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from earmark.library.convert.quantize import ZERO_POINT
from earmark.library.convert.weights import Matrix, Weights

CONTRIB = "com.microsoft"
FLOAT, INT32, INT64 = ir.DataType.FLOAT, ir.DataType.INT32, ir.DataType.INT64
_INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy_level


class GraphBuilder:
    """Writes each tensor through `weights` as the graph comes to need it."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._nodes: list[ir.Node] = []
        self._constants: dict[str, ir.Value] = {}

    def _finish(self, name: str, inputs: list[ir.Value], outputs: list[ir.Value]) -> ir.Model:
        graph = ir.Graph(
            inputs,
            outputs,
            nodes=self._nodes,
            initializers=[*self._weights.initializers, *self._constants.values()],
            opset_imports={"": 22, CONTRIB: 1},
            name=name,
        )
        return ir.Model(graph, ir_version=10, producer_name="earmark")

    def _look_up(self, ids: ir.Value, table: Matrix) -> ir.Value:
        rows = self._op("Gather", table.values, ids, axis=0)
        if table.scales is not None:
            # GatherBlockQuantized wants the table in another shape than the head does, and the
            # runtime would fold that Reshape into a second copy of the largest tensor.
            codes = self._op("Sub", self._op("Cast", rows, to=FLOAT), self._number(ZERO_POINT))
            scales = self._op("Gather", table.scales, ids, axis=0)
            blocks = self._op("Mul", codes, self._op("Unsqueeze", scales, self._integers([-1])))
            rows = self._reshape(blocks, 0, 0, table.width)
        return rows

    def _project(
        self,
        hidden: ir.Value,
        prefix: str,
        parts: dict[str, int],
        width: int,
        biased: bool,
        scale: float = 1,
    ) -> ir.Value:
        """One product for all the `parts`, which map a linear layer's name to its outputs."""
        weights, name = self._weights, f"{prefix}.{'+'.join(parts)}"
        tensors = [weights.take(f"{prefix}.{p}.weight", rows, width) for p, rows in parts.items()]
        product = self._multiply(hidden, weights.matrix(f"{name}.weight", tensors, scale))
        if not biased:
            return product
        biases = [weights.take(f"{prefix}.{p}.bias", rows).read() for p, rows in parts.items()]
        bias = weights.array(f"{name}.bias", np.concatenate(biases) * np.float32(scale))
        return self._op("Add", product, bias)

    def _multiply(self, hidden: ir.Value, matrix: Matrix) -> ir.Value:
        if matrix.scales is None:
            return self._op("MatMul", hidden, self._op("Transpose", matrix.values, perm=[1, 0]))
        return self._node(
            "MatMulNBits",
            [hidden, matrix.values, matrix.scales],
            1,
            CONTRIB,
            K=matrix.width,
            N=matrix.rows,
            bits=matrix.bits,
            block_size=matrix.block,
            accuracy_level=_INT8_ACTIVATIONS,
        )[0]

    def _reshape(self, value: ir.Value, *shape: int) -> ir.Value:
        return self._op("Reshape", value, self._integers(list(shape)))

    def _integers(self, value: int | list[int]) -> ir.Value:
        return self._constant(value, INT64)

    def _number(self, value: float) -> ir.Value:
        return self._constant(value, FLOAT)

    def _constant(self, value: float | list[int], dtype: ir.DataType) -> ir.Value:
        name = f"constant/{dtype.name}/{value}"
        if name not in self._constants:
            tensor = ir.tensor(np.array(value, dtype.numpy()), name=name)
            self._constants[name] = ir.val(name, dtype, np.shape(value), const_value=tensor)
        return self._constants[name]

    def _op(self, kind: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
        return self._node(kind, inputs, 1, "", **attributes)[0]

    def _node(
        self,
        kind: str,
        inputs: Sequence[ir.Value | None],
        outputs: int,
        domain: str = "",
        **attributes: Any,
    ) -> Sequence[ir.Value]:
        name = f"{kind}_{len(self._nodes)}"
        values = [ir.Value(name=f"{name}/{index}") for index in range(outputs)]
        self._nodes.append(
            ir.node(kind, inputs, attributes, domain=domain, outputs=values, name=name)
        )
        return values


def declare(output: ir.Value, name: str, shape: Sequence[int | str]) -> None:
    output.name, output.type, output.shape = name, ir.TensorType(FLOAT), ir.Shape(shape)
