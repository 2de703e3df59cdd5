"""Rewrites a graph's attention for the CPU: exact for a lone token, and over an int8 cache.

For a single token, GroupQueryAttention multiplies by another routine, which rounds differently.
Int8 activations then magnify the last bit, so a reply's cache would differ from that of the same
text read afresh. Here a lone token's query heads are stacked as rows, one for each head of a
group. That takes the prefill's routine, and passes over the cache once instead of once a head.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from earmark.library.rewrite.nodes import Nodes

Array = np.ndarray[Any, Any]

_ATTENTION = "com.microsoft.GroupQueryAttention"
_ROTARY = "com.microsoft.RotaryEmbedding"
_PLAIN_INPUTS = 9  # query, key, value, two pasts, two lengths, cosines, sines


def plain_layers(graph: ir.Graph) -> list[ir.Node]:
    """Attention with a window, a bias or other extras is not among them, and is left as it is."""
    return [
        node
        for node in graph
        if f"{node.domain}.{node.op_type}" == _ATTENTION
        and len(node.outputs) == 3
        and not any(node.inputs[_PLAIN_INPUTS:])
        and node.attributes.get_int("local_window_size", -1) == -1
    ]


def rotary_partners(node: ir.Node, size: int) -> Array:
    """For each channel of a layer's keys, the one that it is rotated with, or itself."""
    partners = np.arange(size)
    key = node.inputs[1]
    before = key.producer() if key else None
    if node.attributes.get_int("do_rotary", 0):
        pairs, interleaved = _pairs(node.inputs[7]), node.attributes.get_int("rotary_interleaved")
    elif before and f"{before.domain}.{before.op_type}" == _ROTARY:
        pairs, interleaved = _pairs(before.inputs[2]), before.attributes.get_int("interleaved")
    else:
        pairs, interleaved = size // 2, 0
    turned = partners[: 2 * pairs]
    turned[:] = turned ^ 1 if interleaved else np.roll(turned, pairs)
    return partners


def _pairs(cosines: ir.Value | None) -> int:
    assert cosines is not None and cosines.shape is not None
    return int(str(cosines.shape[1]))


def rewrite_attention(
    graph: ir.Graph, ids: ir.Value, mask: ir.Value, head_size: int, scales: Array | None = None
) -> None:
    """`scales` is [layers, 2, KV heads, head size], and makes the cache int8 in those steps."""
    nodes = plain_layers(graph)
    if not nodes:
        return
    add = Nodes("lone")
    count, total = add("Shape", ids, start=1), add("Shape", mask, start=1)
    position = add("Sub", total, count)
    layers = [_Layer(node, position, head_size) for node in nodes]
    # The kernel takes as many rows as there are positions for a first prompt, so stay clear of it.
    deep = add("Greater", total, add.integers(max(layer.rows for layer in layers)))
    lone = add("And", add("Equal", count, add.integers(1)), deep)
    graph.insert_before(nodes[0], add.nodes)

    for index, (node, layer) in enumerate(zip(nodes, layers, strict=True)):
        add = Nodes(f"attention/{index}")
        if scales is None:
            outputs = layer.over_floats(add, lone)
        else:
            outputs = layer.over_bytes(add, lone, total, *scales[index])
        ir.convenience.replace_nodes_and_values(
            graph, node, [node], add.nodes, node.outputs, outputs
        )


class _Layer:
    """`position` is that of the first new token."""

    def __init__(self, node: ir.Node, position: ir.Value, size: int) -> None:
        self._node, self._position, self._size = node, position, size
        self._heads = node.attributes["num_heads"].as_int()
        self._kv_heads = node.attributes["kv_num_heads"].as_int()
        self._group = self._heads // self._kv_heads
        # A head with a KV head to itself is given twice, as one row would take the other routine.
        self.rows = max(2, self._group)

    def over_floats(self, add: Nodes, lone: ir.Value) -> Sequence[ir.Value]:
        one, many = add.inner("one"), add.inner("many")
        query, *new = self._rotated(one)
        cache = self._scattered(one, new)
        usual = many.several(3, _ATTENTION, self._node.inputs, dict(self._node.attributes))
        stacked = self._stacked(one, query, cache)
        return add.either(lone, one.branch([stacked, *cache]), many.branch(usual))

    def over_bytes(
        self, add: Nodes, lone: ir.Value, total: ir.Value, key_scales: Array, value_scales: Array
    ) -> Sequence[ir.Value]:
        """Widens one layer's cache at a time, as the kernel for int8 is far slower at a prefill.

        The scales are applied to the query and the result, which are much smaller than the cache.
        """
        query, *new = self._rotated(add)
        zeros = add.constant(np.zeros(key_scales.size, np.int8))
        codes = [
            add("QuantizeLinear", part, add.constant(s.ravel()), zeros, axis=2)
            for part, s in zip(new, (key_scales, value_scales), strict=True)
        ]
        cache = self._scattered(add, codes)
        used = (add("Slice", part, add.integers(0), total, add.integers(2)) for part in cache)
        wide = [add("Cast", part, to=ir.DataType.FLOAT) for part in used]
        before, after = (
            add.constant(s.repeat(self._group, axis=0).ravel()) for s in (key_scales, value_scales)
        )
        query = add("Mul", query, before)
        one, many = add.inner("one"), add.inner("many")
        stacked = one.branch([self._stacked(one, query, wide)])
        usual = many.branch([self._attended(many, query, wide, num_heads=self._heads)])
        return [add("Mul", *add.either(lone, stacked, usual), after), *cache]

    def _rotated(self, add: Nodes) -> list[ir.Value | None]:
        """The new tokens' queries, keys and values."""
        attributes, (query, key, value) = self._node.attributes, self._node.inputs[:3]
        if key is None:
            widths = (n * self._size for n in (self._heads, self._kv_heads, self._kv_heads))
            query, key, value = add.several(
                3, "Split", [query, add.integers(*widths)], {"axis": -1}
            )
        if attributes.get_int("do_rotary", 0):
            tables = self._node.inputs[7:9]
            rotary = {
                "interleaved": attributes.get_int("rotary_interleaved", 0),
                "rotary_embedding_dim": 2 * _pairs(tables[0]),
            }
            query, key = (
                add(_ROTARY, part, self._position, *tables, num_heads=n, **rotary)
                for part, n in ((query, self._heads), (key, self._kv_heads))
            )
        return [query, key, value]

    def _scattered(self, add: Nodes, new: Sequence[ir.Value | None]) -> list[ir.Value]:
        """The cached keys and values, with the new ones written in place."""
        by_head = add.integers(1, -1, self._kv_heads, self._size)
        entries = (add("Transpose", add("Reshape", n, by_head), perm=[0, 2, 1, 3]) for n in new)
        return [
            add("TensorScatter", past, entry, self._position, axis=2)
            for past, entry in zip(self._node.inputs[3:5], entries, strict=True)
        ]

    def _stacked(self, add: Nodes, query: ir.Value | None, cache: Sequence[ir.Value]) -> ir.Value:
        # Row r holds the r-th query head of every group.
        groups = np.arange(self._kv_heads) * self._group
        order = (np.arange(self.rows)[:, None] % self._group + groups).ravel()
        by_head = add.integers(-1, self._size)
        stack = add("Gather", add("Reshape", query, by_head), add.constant(order))
        stack = add("Reshape", stack, add.integers(1, self.rows, -1))
        attended = self._attended(add, stack, cache, num_heads=self._kv_heads, causal=0)
        _, first_places = np.unique(order, return_index=True)
        unstacked = add("Gather", add("Reshape", attended, by_head), add.constant(first_places))
        return add("Reshape", unstacked, add.integers(1, 1, -1))

    def _attended(
        self, add: Nodes, query: ir.Value, cache: Sequence[ir.Value], **attributes: int
    ) -> ir.Value:
        # With no new keys, the kernel reads the cache in place and appends nothing.
        nothing = add.constant(np.zeros((1, 0, self._kv_heads * self._size), np.float32))
        kept = {
            name: attribute
            for name, attribute in self._node.attributes.items()
            if name in ("kv_num_heads", "scale", "softcap", "smooth_softmax")
        }
        lengths = self._node.inputs[5:7]
        return add(_ATTENTION, query, nothing, nothing, *cache, *lengths, **kept, **attributes)
