"""Makes a decoding step attend exactly as a prefill does, and read each KV head only once.

For a single token, GroupQueryAttention multiplies by another routine, which rounds differently.
Int8 activations then magnify the last bit, so a reply's cache would differ from that of the same
text read afresh. Here a lone token's query heads are stacked as rows, one for each head of a
group. That takes the prefill's routine, and passes over the cache once instead of once a head.
"""

import numpy as np
import onnx_ir as ir

from earmark.library.nodes import Nodes

_ATTENTION = "com.microsoft.GroupQueryAttention"
_PLAIN_INPUTS = 9  # query, key, value, two pasts, two lengths, cosines, sines


def stack_lone_queries(graph: ir.Graph, ids: ir.Value, mask: ir.Value, head_size: int) -> None:
    """Attention with a window, a bias or other extras is left as it is."""
    layers = [node for node in graph if _is_plain_attention(node)]
    if not layers:
        return
    # The kernel takes as many rows as there are positions for a first prompt, so stay clear of it.
    add = Nodes("lone")
    single = add("Equal", add("Shape", ids, start=1), add.integers(1))
    deep = add("Greater", add("Shape", mask, start=1), add.integers(max(map(_rows, layers))))
    lone = add("And", single, deep)
    position = add("Sub", add("Shape", mask, start=1), add.integers(1))
    graph.insert_before(layers[0], add.nodes)

    for index, node in enumerate(layers):
        usual = Nodes(f"many/{index}")
        outputs = usual.several(3, _ATTENTION, node.inputs, dict(node.attributes))
        branches = {
            "then_branch": _stacked(node, position, head_size, Nodes(f"lone/{index}/step")),
            "else_branch": usual.branch(outputs),
        }
        choice = ir.node("If", [lone], branches, num_outputs=3, name=f"attention/{index}")
        ir.convenience.replace_nodes_and_values(
            graph, node, [node], [choice], node.outputs, choice.outputs
        )


def _is_plain_attention(node: ir.Node) -> bool:
    return (
        f"{node.domain}.{node.op_type}" == _ATTENTION
        and len(node.outputs) == 3
        and not any(node.inputs[_PLAIN_INPUTS:])
        and node.attributes.get_int("local_window_size", -1) == -1
    )


def _heads(node: ir.Node) -> tuple[int, int]:
    return node.attributes["num_heads"].as_int(), node.attributes["kv_num_heads"].as_int()


def _rows(node: ir.Node) -> int:
    """A head with a KV head to itself is given twice, as one row would take the other routine."""
    heads, kv_heads = _heads(node)
    return max(2, heads // kv_heads)


def _stacked(node: ir.Node, position: ir.Value, size: int, add: Nodes) -> ir.Graph:
    heads, kv_heads = _heads(node)
    group, rows, attributes = heads // kv_heads, _rows(node), node.attributes
    query, key, value, past_keys, past_values, *lengths = node.inputs[:7]
    if key is None:
        widths = add.integers(heads * size, kv_heads * size, kv_heads * size)
        query, key, value = add.several(3, "Split", [query, widths], {"axis": -1})
    if attributes.get_int("do_rotary", 0):
        cosines, sines = node.inputs[7:9]
        assert cosines is not None and cosines.shape is not None
        rotary = {
            "interleaved": attributes.get_int("rotary_interleaved", 0),
            "rotary_embedding_dim": 2 * int(str(cosines.shape[1])),
        }
        query, key = (
            add(
                "com.microsoft.RotaryEmbedding",
                part,
                position,
                cosines,
                sines,
                num_heads=n,
                **rotary,
            )
            for part, n in ((query, heads), (key, kv_heads))
        )
    entry = add.integers(1, kv_heads, 1, size)
    keys, values = (
        add("TensorScatter", past, add("Reshape", new, entry), position, axis=2)
        for past, new in ((past_keys, key), (past_values, value))
    )

    # Row r holds the r-th query head of every group.
    order = np.array([[kv * group + row % group for kv in range(kv_heads)] for row in range(rows)])
    by_head = add.integers(-1, size)
    stack = add("Gather", add("Reshape", query, by_head), add.constant(order.ravel()))
    stack = add("Reshape", stack, add.integers(1, rows, kv_heads * size))
    # With no new keys, the kernel reads the cache in place and appends nothing.
    nothing = add.constant(np.zeros((1, 0, kv_heads * size), np.float32))
    kept = {
        name: attributes[name]
        for name in ("scale", "softcap", "smooth_softmax")
        if name in attributes
    }
    attended = add(
        _ATTENTION, stack, nothing, nothing, keys, values, *lengths,
        num_heads=kv_heads, kv_num_heads=kv_heads, causal=0, **kept,
    )  # fmt: skip
    _, first_places = np.unique(order, return_index=True)
    unstacked = add("Gather", add("Reshape", attended, by_head), add.constant(first_places))
    return add.branch([add("Reshape", unstacked, add.integers(1, 1, heads * size)), keys, values])
