"""A short way to write the nodes that are added to a model's graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir


class Unsuitable(Exception):
    """A graph cannot be rewritten. The message is the reason, worded to follow "because"."""


class Nodes:
    """Collects new nodes, naming their outputs apart from the model's own."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[ir.Node] = []

    def __call__(self, operator: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        return self.several(1, operator, inputs, attributes)[0]

    def several(
        self,
        outputs: int,
        operator: str,
        inputs: Sequence[ir.Value | None],
        attributes: dict[str, Any],
    ) -> list[ir.Value]:
        """`operator` may begin with its domain, as in "com.microsoft.RotaryEmbedding"."""
        name = f"{self._prefix}/{len(self.nodes)}"
        domain, _, kind = operator.rpartition(".")
        values = [ir.Value(name=f"{name}/{index}") for index in range(outputs)]
        self.nodes.append(
            ir.node(kind, inputs, attributes, domain=domain, outputs=values, name=name)
        )
        return values

    def constant(self, array: np.ndarray[Any, Any]) -> ir.Value:
        return self("Constant", value=ir.tensor(array))

    def integers(self, *values: int) -> ir.Value:
        return self.constant(np.array(values, np.int64))

    def inner(self, name: str) -> "Nodes":
        return Nodes(f"{self._prefix}/{name}")

    def either(self, condition: ir.Value, then: ir.Graph, otherwise: ir.Graph) -> list[ir.Value]:
        branches = {"then_branch": then, "else_branch": otherwise}
        return self.several(len(then.outputs), "If", [condition], branches)

    def branch(self, outputs: Sequence[ir.Value]) -> ir.Graph:
        """The nodes as one branch of an `If`."""
        return ir.Graph([], outputs, nodes=self.nodes, name=self._prefix)
