"""The fp16 twin of a converted graph. CUDA's attention takes no fp32, and GPUs are faster in fp16.

It reads the same weights file: the int8 matrices as they are, and the few floats through casts
that the runtime folds away when it loads.
"""

import onnx_ir as ir

from earmark.library.rewrite.nodes import Nodes

_FULL, _HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16


def halve(model: ir.Model) -> None:
    graph, add = model.graph, Nodes("half")
    for node in graph:
        if node.op_type == "Cast" and node.attributes.get_int("to") == _FULL:
            node.attributes["to"] = ir.AttrInt64("to", _HALF)
    for value in graph.initializers.values():
        if value.dtype == _FULL:
            uses = list(value.uses())
            cast = add("Cast", value, to=_HALF)
            for node, index in uses:
                node.replace_input_with(index, cast)
    graph.insert_before(graph[0], add.nodes)
    for value in (*graph.inputs, *graph.outputs):
        if value.dtype == _FULL and not value.is_initializer():
            value.type = ir.TensorType(_HALF)
