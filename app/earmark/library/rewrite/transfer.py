"""Adds to a graph a way to read and write its KV cache, for which the runtime has no call.

The model becomes one branch of an `If`. The other branch copies entries between the cache and two
extra tensors (see `earmark.graph_names`).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from earmark import graph_names
from earmark.library.rewrite.nodes import Nodes

_SCATTER_OPSET = 24


def _scatter(add: Nodes, _: int, past: ir.Value, entries: ir.Value, start: ir.Value) -> ir.Value:
    return add("TensorScatter", past, entries, start, axis=2)


def _slice(add: Nodes, _: int, past: ir.Value, span: ir.Value) -> ir.Value:
    first, last = (add("Gather", span, add.integers(n)) for n in range(2))
    return add("Slice", past, first, last, add.integers(2))


@dataclass(frozen=True)
class Cache:
    """`pasts` are each layer's keys and then its values. `width` is one head's entry for a token.

    `write` and `read` add the nodes that move the entries of the past with a given index.
    """

    ids: ir.Value
    mask: ir.Value
    pasts: Sequence[ir.Value]
    width: int
    write: Callable[[Nodes, int, ir.Value, ir.Value, ir.Value], ir.Value] = _scatter
    read: Callable[[Nodes, int, ir.Value, ir.Value], ir.Value] = _slice


def first_kept_input() -> ir.Value:
    return ir.val(graph_names.FIRST_KEPT, ir.DataType.INT64, [1])


def add_transfers(
    model: ir.Model,
    cache: Cache,
    results: Sequence[ir.Value],
    last: ir.Value,
    first_kept: ir.Value,
    vocabulary: int,
) -> None:
    """`results` are the kept rows' logits and the presents. `last` is the last row's logits."""
    original, entry = model.graph, cache.pasts[0].dtype
    assert entry is not None and cache.pasts[0].shape is not None
    outer = [len(cache.pasts), 1, int(str(cache.pasts[0].shape[1]))]
    flag = ir.val(graph_names.FLAG, ir.DataType.BOOL, [1])
    span = ir.val(graph_names.SPAN, ir.DataType.INT64, [2])
    incoming = ir.val(graph_names.INCOMING, entry, [*outer, "kv_n", cache.width])

    final = [ir.Value(name=results[0].name, type=results[0].type)]
    final[0].shape = ir.Shape(["batch_size", 1, vocabulary])
    for present, past in zip(results[1:], cache.pasts, strict=True):
        assert past.shape is not None
        shape = ir.Shape([past.shape[0], past.shape[1], "total_sequence_length", cache.width])
        final.append(ir.Value(name=present.name, type=past.type, shape=shape))
    final.append(ir.val(graph_names.OUTGOING, entry))
    final.append(ir.Value(name=graph_names.KEPT_LOGITS, type=final[0].type))
    copying = _copying_branch(cache, incoming, span, results[0], vocabulary)

    # The original graph becomes the other branch, and takes its inputs from outside.
    own_inputs = [value for value in original.inputs if not value.is_initializer()]
    original.inputs.clear()
    # The runtime unmaps weights once it has packed them only if they are the outer graph's.
    weights = [
        v for v in original.initializers.values() if isinstance(v.const_value, ir.ExternalTensor)
    ]
    for value in weights:
        del original.initializers[str(value.name)]
    nothing = Nodes("kv_nothing")
    unused = nothing.constant(np.zeros((*outer, 0, cache.width), entry.numpy()))
    original.extend(nothing.nodes)
    for value in results:
        value.name = f"computed/{value.name}"
    original.outputs.clear()
    original.outputs.extend([last, *results[1:], unused, results[0]])

    choice = ir.node("If", [flag], {"then_branch": copying, "else_branch": original}, outputs=final)
    opsets = {**original.opset_imports, "": max(original.opset_imports[""], _SCATTER_OPSET)}
    model.graph = ir.Graph(
        [*own_inputs, flag, span, incoming, first_kept],
        final,
        nodes=[choice],
        initializers=weights,
        opset_imports=opsets,
        name="transfer",
    )


def _copying_branch(
    cache: Cache, incoming: ir.Value, span: ir.Value, logits: ir.Value, vocabulary: int
) -> ir.Graph:
    add = Nodes("kv_copy")
    zero, count = add.integers(0), add("Shape", cache.ids, start=1)
    position = add("Sub", add("Shape", cache.mask, start=1), count)
    presents, copied = [], []
    for index, past in enumerate(cache.pasts):
        # Cut one layer at a time, while it is in the processor's cache.
        entries = add("Gather", incoming, add.constant(np.array(index, np.int64)))
        update = add("Slice", entries, zero, count, add.integers(2))
        presents.append(cache.write(add, index, past, update, position))
        copied.append(add("Unsqueeze", cache.read(add, index, past, span), zero))
    assert logits.dtype is not None
    no_logits = add.constant(np.zeros((1, 1, vocabulary), logits.dtype.numpy()))
    last, kept = add("Identity", no_logits), add("Identity", no_logits)
    return add.branch([last, *presents, add("Concat", *copied, axis=0), kept])
