"""Makes the cache of a GPU's or NPU's graph copyable, and leaves its arithmetic as it is.

There are two layouts. `branch_whole` makes the model one branch of an `If`, as on the CPU, so a
transfer runs none of it. OpenVINO leaves all of such an `If` to the CPU, so `branch_attention` puts
only each layer's attention in one. A transfer then runs the rest of the model, on a single token.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from earmark import graph_names
from earmark.library.rewrite import transfer
from earmark.library.rewrite.nodes import Nodes, Unsuitable
from earmark.library.rewrite.transfer import Cache

_PASTS, _PRESENTS = slice(3, 5), slice(1, 3)
"""Among the inputs and the outputs of GroupQueryAttention."""
_HOST_OPERATOR = "OptionalHasElement"
"""It costs nothing and only the CPU has it, so it serves to keep things there."""


def branch_whole(
    model: ir.Model, cache: Cache, results: Sequence[ir.Value], vocabulary: int
) -> None:
    """`results` are the logits and the presents."""
    places = functools.cache(lambda add, start: _places(add, cache, start))

    def write(add: Nodes, _: int, past: ir.Value, entries: ir.Value, start: ir.Value) -> ir.Value:
        return _scatter(add, past, places(add, start), entries)

    last = _last_row(model.graph, results[0])
    # A newer operator set could take from a provider the operators that it has only for older ones.
    own = replace(cache, write=write, opset=model.graph.opset_imports[""])
    transfer.add_transfers(model, own, results, last, None, vocabulary)
    _keep_incoming_on_host(model.graph)


def branch_attention(
    model: ir.Model,
    cache: Cache,
    results: Sequence[ir.Value],
    vocabulary: int,
    positions: ir.Value | None,
) -> None:
    """`positions` is the graph's input of position ids, if it has one."""
    graph = model.graph
    flag, span, incoming = transfer.extra_inputs(cache)
    attentions = [_attention_of(cache.pasts[n : n + 2]) for n in range(0, len(cache.pasts), 2)]
    rows = [cache.ids, *([positions] if positions else [])]
    uses = [list(value.uses()) for value in rows]

    add = Nodes("kv")
    copying, computing = add.inner("copy"), add.inner("compute")
    count = copying("Shape", cache.ids, start=1)
    # OpenVINO takes an `If` if it knows every operator in it, and would be sent the whole cache.
    # This must not take `incoming`: WebGPU aborts if one branch uses that on both devices.
    copying(_HOST_OPERATOR, count)
    bounds = [copying.integers(n) for n in (0, 1, 1)]
    copied = [copying("Slice", value, *bounds) for value in rows]
    copied.append(transfer.outgoing_entries(copying, cache, span))
    # Cut here, the entries reach the device once, and not once for each layer.
    copied.append(copying("Slice", incoming, bounds[0], count, copying.integers(3)))
    computed = [computing("Identity", value) for value in rows]
    computed += [transfer.no_entries(computing, cache) for _ in range(2)]
    *shortened, outgoing, entries = add.either(
        flag, copying.branch(copied), computing.branch(computed)
    )
    for value, short, its_uses in zip(rows, shortened, uses, strict=True):
        assert value.shape is not None
        # The graph's own name for its number of rows now belongs to the shortened input.
        short.type, short.shape = value.type, value.shape
        value.shape = ir.Shape([value.shape[0], "appended"])
        for node, index in its_uses:
            node.replace_input_with(index, short)
    graph.insert_before(graph[0], add.nodes)

    entries.type = incoming.type
    for layer, attention in enumerate(attentions):
        _branch_layer(graph, attention, layer, cache, flag, entries)

    logits, name = results[0], results[0].name
    last = _last_row(graph, logits)
    logits.name = f"computed/{name}"
    last.name, last.shape = name, ir.Shape(["batch_size", 1, vocabulary])
    graph.outputs[graph.outputs.index(logits)] = last
    outgoing.name, outgoing.type = graph_names.OUTGOING, incoming.type
    graph.inputs.extend([flag, span, incoming])
    graph.outputs.append(outgoing)
    _keep_incoming_on_host(graph)


def _attention_of(pasts: Sequence[ir.Value]) -> ir.Node:
    """The one node that keeps this layer's keys and values."""
    users = pasts[0].consumers()
    if [user.op_type for user in users] == ["GroupQueryAttention"]:
        (node,) = users
        presents = node.outputs[_PRESENTS]
        if list(node.inputs[_PASTS]) == list(pasts) and all(v.is_graph_output() for v in presents):
            return node
    raise Unsuitable("its attention was not recognised")


def _branch_layer(
    graph: ir.Graph,
    attention: ir.Node,
    layer: int,
    cache: Cache,
    flag: ir.Value,
    incoming: ir.Value,
) -> None:
    add = Nodes(f"kv_{layer}")
    copying, computing = add.inner("copy"), add.inner("compute")
    width = attention.attributes["num_heads"].as_int() * cache.width
    assert incoming.dtype is not None
    copied = [
        copying("Identity", copying.constant(np.zeros((1, 1, width), incoming.dtype.numpy())))
    ]
    start, count = transfer.appended(copying, cache)
    places = _places(copying, cache, start)
    for index in (2 * layer, 2 * layer + 1):
        entries = transfer.incoming_entries(copying, incoming, index, count)
        copied.append(_scatter(copying, cache.pasts[index], places, entries))
    operator = f"{attention.domain}.{attention.op_type}"
    computed = computing.several(3, operator, attention.inputs, dict(attention.attributes))
    outputs = add.either(flag, copying.branch(copied), computing.branch(computed))
    outputs[0].type, outputs[0].shape = incoming.type, ir.Shape(["batch_size", None, width])
    ir.convenience.replace_nodes_and_values(
        graph, attention, [attention], add.nodes, attention.outputs[:3], outputs
    )


def _places(add: Nodes, cache: Cache, start: ir.Value) -> ir.Value:
    """For each element of the appended tokens' entries in one past, its token's position."""
    *_, heads, _, width = cache.shape(0)
    count = add("Shape", cache.ids, start=1)
    first, end = add("Squeeze", start), add("Squeeze", add("Add", start, count))
    each = add(
        "Cast", add("Range", first, end, add.constant(np.array(1, np.int64))), to=ir.DataType.INT32
    )
    column = add("Reshape", each, add.integers(1, 1, -1, 1))
    return add("Expand", column, add.integers(1, int(heads), 1, int(width)))


def _scatter(add: Nodes, past: ir.Value, places: ir.Value, entries: ir.Value) -> ir.Value:
    """WebGPU has no TensorScatter. This too writes in place, as past and present are one buffer."""
    return add("ScatterElements", past, places, entries, axis=2)


def _last_row(graph: ir.Graph, logits: ir.Value) -> ir.Value:
    add = Nodes("last")
    last = add("Gather", logits, add.integers(-1), axis=1)
    last.type = logits.type
    graph.extend(add.nodes)
    return last


def _keep_incoming_on_host(graph: ir.Graph) -> None:
    """Without this, a block's worth of memory would be sent to the GPU for every token.

    The runtime copies an input to the device of the `If` that uses it, whichever branch is taken,
    unless a node beside the `If` needs it elsewhere.
    """
    (incoming,) = (value for value in graph.inputs if value.name == graph_names.INCOMING)
    add = Nodes("kv_host")
    add(_HOST_OPERATOR, incoming)
    graph.extend(add.nodes)
