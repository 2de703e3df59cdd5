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

    `write` and `read` add the nodes that move the entries of the past with a given index, and
    `opset` is the oldest operator set that has them.
    """

    ids: ir.Value
    mask: ir.Value
    pasts: Sequence[ir.Value]
    width: int
    write: Callable[[Nodes, int, ir.Value, ir.Value, ir.Value], ir.Value] = _scatter
    read: Callable[[Nodes, int, ir.Value, ir.Value], ir.Value] = _slice
    opset: int = _SCATTER_OPSET

    def shape(self, tokens: int | str) -> list[int | str]:
        """That of the entries of so many tokens, in all the pasts."""
        assert self.pasts[0].shape is not None
        return [len(self.pasts), 1, int(str(self.pasts[0].shape[1])), tokens, self.width]


def extra_inputs(cache: Cache) -> tuple[ir.Value, ir.Value, ir.Value]:
    """The flag, the span to copy out and the entries to copy in."""
    return (
        ir.val(graph_names.FLAG, ir.DataType.BOOL, [1]),
        ir.val(graph_names.SPAN, ir.DataType.INT64, [2]),
        ir.val(graph_names.INCOMING, cache.pasts[0].dtype, cache.shape("kv_n")),
    )


def appended(add: Nodes, cache: Cache) -> tuple[ir.Value, ir.Value]:
    """The position of the first token of this append, and how many it has."""
    count = add("Shape", cache.ids, start=1)
    return add("Sub", add("Shape", cache.mask, start=1), count), count


def incoming_entries(add: Nodes, incoming: ir.Value, index: int, count: ir.Value) -> ir.Value:
    """Those for one past. It is cut on its own, while it is in the processor's cache."""
    entries = add("Gather", incoming, add.constant(np.array(index, np.int64)))
    return add("Slice", entries, add.integers(0), count, add.integers(2))


def outgoing_entries(add: Nodes, cache: Cache, span: ir.Value) -> ir.Value:
    read = (cache.read(add, index, past, span) for index, past in enumerate(cache.pasts))
    zero = add.integers(0)
    return add("Concat", *[add("Unsqueeze", entries, zero) for entries in read], axis=0)


def no_entries(add: Nodes, cache: Cache) -> ir.Value:
    assert cache.pasts[0].dtype is not None
    return add.constant(np.zeros(list(map(int, cache.shape(0))), cache.pasts[0].dtype.numpy()))


def first_kept_input() -> ir.Value:
    return ir.val(graph_names.FIRST_KEPT, ir.DataType.INT64, [1])


def add_transfers(
    model: ir.Model,
    cache: Cache,
    results: Sequence[ir.Value],
    last: ir.Value,
    first_kept: ir.Value | None,
    vocabulary: int,
) -> None:
    """`results` are the kept rows' logits and the presents. `last` is the last row's logits.

    With no `first_kept`, the graph gives only the last row.
    """
    original, drafting = model.graph, [first_kept] if first_kept else []
    flag, span, incoming = extra_inputs(cache)

    final = [ir.Value(name=results[0].name, type=results[0].type)]
    final[0].shape = ir.Shape(["batch_size", 1, vocabulary])
    for present, past in zip(results[1:], cache.pasts, strict=True):
        assert past.shape is not None
        shape = ir.Shape([past.shape[0], past.shape[1], "total_sequence_length", cache.width])
        final.append(ir.Value(name=present.name, type=past.type, shape=shape))
    final.append(ir.val(graph_names.OUTGOING, incoming.dtype))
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
    unused = no_entries(nothing, cache)
    original.extend(nothing.nodes)
    for value in results:
        value.name = f"computed/{value.name}"
    original.outputs.clear()
    original.outputs.extend([last, *results[1:], unused])
    if first_kept:
        final.append(ir.Value(name=graph_names.KEPT_LOGITS, type=final[0].type))
        original.outputs.append(results[0])
        again = Nodes("kv_kept")
        copying.outputs.append(again("Identity", copying.outputs[0]))
        copying.extend(again.nodes)

    choice = ir.node("If", [flag], {"then_branch": copying, "else_branch": original}, outputs=final)
    opsets = {**original.opset_imports, "": max(original.opset_imports[""], cache.opset)}
    model.graph = ir.Graph(
        [*own_inputs, flag, span, incoming, *drafting],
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
    position, count = appended(add, cache)
    presents = [
        cache.write(add, index, past, incoming_entries(add, incoming, index, count), position)
        for index, past in enumerate(cache.pasts)
    ]
    assert logits.dtype is not None
    no_logits = add("Identity", add.constant(np.zeros((1, 1, vocabulary), logits.dtype.numpy())))
    return add.branch([no_logits, *presents, outgoing_entries(add, cache, span)])
