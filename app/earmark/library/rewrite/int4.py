"""Rewrites a graph's 4-bit products, so that a lone token's are rounded as a prefill's are.

For a single row the runtime has a routine that adds in another order, and int8 activations magnify
that last bit. Here a lone row is given twice. The 8-bit product needs no such help.
"""

import onnx_ir as ir

from earmark.library.rewrite.nodes import Nodes


def double_lone_rows(graph: ir.Graph, ids: ir.Value, vocabulary: int) -> None:
    """The output layer is left alone: nothing that follows it could magnify a difference."""
    products = [
        node
        for node in graph
        if node.op_type == "MatMulNBits"
        and node.attributes.get_int("bits", 4) == 4
        and node.attributes.get_int("N") != vocabulary
    ]
    if not products:
        return
    add = Nodes("rows")
    zero, one, count = add.integers(0), add.integers(1), add("Shape", ids, start=1)
    shape = add("Concat", one, add("Max", count, add.integers(2)), one, axis=0)
    graph.insert_before(products[0], add.nodes)
    for index, node in enumerate(products):
        add = Nodes(f"rows/{index}")
        rows = add("Expand", node.inputs[0], shape)
        product = add("com.microsoft.MatMulNBits", rows, *node.inputs[1:], **node.attributes)
        kept = add("Slice", product, zero, count, one)
        ir.convenience.replace_nodes_and_values(
            graph, node, [node], add.nodes, node.outputs, [kept]
        )
