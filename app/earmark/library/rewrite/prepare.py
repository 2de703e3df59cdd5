"""Gives a model a second graph through which its KV cache can be read and written.

The runtime has no call for either. So the model becomes one branch of an `If`, and the other
branch copies entries between the cache and two extra tensors (see `earmark.graph_names`). The
original graph stays usable, and both use the same weights file.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from earmark import graph_names
from earmark.errors import EarmarkError
from earmark.library.rewrite.attention import Array, rewrite_attention
from earmark.library.rewrite.int4 import double_lone_rows
from earmark.library.rewrite.nodes import Nodes
from earmark.paths import write_atomically

_SCATTER_OPSET = 24
_SMALL_BYTES = 1024
_PRUNING = {"Gather", "Slice", "Unsqueeze"}
_PER_POSITION = {"Add", "Cast", "Div", "Identity", "Mul", "Tanh"}


class _Unsuitable(Exception):
    """The message completes "The cache cannot be saved, because …"."""


def prepare(folder: Path) -> None:
    """Write the second graph, or a record of why there is none."""
    record: dict[str, object] = {"version": graph_names.VERSION}
    try:
        write_graph(folder)
    except _Unsuitable as reason:
        record["obstacle"] = str(reason)
    except (EarmarkError, MemoryError, OSError) as error:  # may pass, so is not put on record
        cause = str(error) or "Memory ran out."
        raise EarmarkError(f"The model could not be prepared for saving. {cause}") from error
    except Exception as error:  # graphs come from anywhere, and the model works without this
        record["obstacle"] = f"its graph could not be rewritten ({error!r})"
    write_atomically(folder / graph_names.FULL.record, json.dumps(record).encode())


def write_graph(folder: Path, scales: Array | None = None) -> None:
    """With `scales`, the graph whose cache is int8."""
    config = json.loads((folder / "genai_config.json").read_bytes())
    _check_config(config)
    model = _load_with_weights_apart(folder / config["model"]["decoder"]["filename"])
    _rewrite(model, config["model"], scales)
    form = graph_names.FULL if scales is None else graph_names.COMPACT
    write_atomically(folder / form.graph, ir.to_proto(model).SerializeToString())


def _load_with_weights_apart(path: Path) -> ir.Model:
    """Move weights that are inside the graph's file out of it, so that both graphs share them."""
    model = ir.load(path)
    inside = {
        value: tensor
        for value in model.graph.initializers.values()
        if (tensor := value.const_value) is not None
        and not isinstance(tensor, ir.ExternalTensor)
        and tensor.nbytes > _SMALL_BYTES
    }
    if inside:
        name = f"{path.name}.moved"
        moved = ir.external_data.convert_tensors_to_external(
            list(inside.values()), path.parent, name
        )
        for value, tensor in zip(inside, moved, strict=True):
            value.const_value = tensor
        write_atomically(path, ir.to_proto(model).SerializeToString())
    return model


def _check_config(config: dict[str, Any]) -> None:
    decoder = config["model"]["decoder"]
    if "pipeline" in decoder:
        raise _Unsuitable("it runs as a pipeline of graphs")
    if "sliding_window" in decoder:
        raise _Unsuitable("it keeps only a sliding window of its cache")
    if not config.get("search", {}).get("past_present_share_buffer"):
        raise _Unsuitable("it does not keep its cache in one fixed buffer")
    if Path(decoder["filename"]).name != decoder["filename"]:
        raise _Unsuitable("its graph is in a folder of its own")


def _rewrite(model: ir.Model, config: dict[str, Any], scales: Array | None) -> None:
    original, decoder = model.graph, config["decoder"]
    inputs = {value.name: value for value in original.inputs}
    slots = [
        (layer, kind) for layer in range(decoder["num_hidden_layers"]) for kind in ("key", "value")
    ]
    past_names = [decoder["inputs"][f"past_{kind}_names"] % layer for layer, kind in slots]
    result_names = [decoder["outputs"]["logits"]]
    result_names += [decoder["outputs"][f"present_{kind}_names"] % layer for layer, kind in slots]
    if set(result_names) != {value.name for value in original.outputs}:
        raise _Unsuitable("it keeps state besides attention keys and values")
    pasts = [inputs[name] for name in past_names]
    if any(past.dtype != ir.DataType.FLOAT for past in pasts):
        raise _Unsuitable("its cache is not made of 32-bit floats")
    if original.opset_imports[""] < 18:
        raise _Unsuitable("its graph uses an old operator set")

    heads, head_size = decoder["num_key_value_heads"], decoder["head_size"]
    ids, mask = (inputs[decoder["inputs"][name]] for name in ("input_ids", "attention_mask"))
    rewrite_attention(original, ids, mask, head_size, scales)
    double_lone_rows(original, ids, config["vocab_size"])
    outputs = {value.name: value for value in original.outputs}
    results = [outputs[name] for name in result_names]
    entry = ir.DataType.FLOAT if scales is None else ir.DataType.INT8
    for value in (*pasts, *results[1:]):
        value.type = ir.TensorType(entry)
    first_kept = ir.val(graph_names.FIRST_KEPT, ir.DataType.INT64, [1])
    last = _keep_last_logits(original, results[0], first_kept)
    flag = ir.val(graph_names.FLAG, ir.DataType.BOOL, [1])
    span = ir.val(graph_names.SPAN, ir.DataType.INT64, [2])
    incoming = ir.val(graph_names.INCOMING, entry, [len(pasts), 1, heads, "kv_n", head_size])

    final = [ir.Value(name=v.name, type=v.type, shape=v.shape) for v in results]
    final[0].shape = ir.Shape(["batch_size", 1, config["vocab_size"]])
    final.append(ir.val(graph_names.OUTGOING, entry))
    final.append(ir.Value(name=graph_names.KEPT_LOGITS, type=final[0].type))
    copying = _copying_branch(ids, mask, pasts, incoming, span, results[0], config["vocab_size"])

    # The original graph becomes the other branch, and takes its inputs from outside.
    outer_inputs = [
        *(v for v in original.inputs if not v.is_initializer()),
        flag,
        span,
        incoming,
        first_kept,
    ]
    original.inputs.clear()
    # The runtime unmaps weights once it has packed them only if they are the outer graph's.
    weights = [
        v for v in original.initializers.values() if isinstance(v.const_value, ir.ExternalTensor)
    ]
    for value in weights:
        del original.initializers[str(value.name)]
    nothing = Nodes("kv_nothing")
    unused = nothing.constant(np.zeros((len(pasts), 1, heads, 0, head_size), entry.numpy()))
    original.extend(nothing.nodes)
    for value in results:
        value.name = f"computed/{value.name}"
    original.outputs.clear()
    original.outputs.extend([last, *results[1:], unused, results[0]])

    choice = ir.node("If", [flag], {"then_branch": copying, "else_branch": original}, outputs=final)
    opsets = {**original.opset_imports, "": max(original.opset_imports[""], _SCATTER_OPSET)}
    model.graph = ir.Graph(
        outer_inputs,
        final,
        nodes=[choice],
        initializers=weights,
        opset_imports=opsets,
        name="transfer",
    )


def _keep_last_logits(graph: ir.Graph, logits: ir.Value, first_kept: ir.Value) -> ir.Value:
    """Make `logits` those of the positions from `first_kept` on, and give the last one's."""
    pruned = logits.shape is not None and logits.shape[1] == 1
    value = logits
    while (head := value.producer()) and head.op_type in _PER_POSITION and head.inputs[0]:
        value.shape = None
        value = head.inputs[0]
    value.shape = None
    if head and head.op_type in ("MatMul", "MatMulNBits") and (hidden := head.inputs[0]):
        # Look behind the steps with which the graph picked the last position itself.
        while (
            pruned and (step := hidden.producer()) and step.op_type in _PRUNING and step.inputs[0]
        ):
            hidden = step.inputs[0]
        add = Nodes("kept")
        end, axis = add.integers(np.iinfo(np.int64).max), add.integers(1)
        head.replace_input_with(0, add("Slice", hidden, first_kept, end, axis))
        graph.insert_before(head, add.nodes)
    elif not pruned:
        raise _Unsuitable("its output layer was not recognised")
    add = Nodes("last")
    last = add("Gather", logits, add.integers(-1), axis=1)
    graph.extend(add.nodes)
    return last


def _copying_branch(
    ids: ir.Value,
    mask: ir.Value,
    pasts: Sequence[ir.Value],
    incoming: ir.Value,
    span: ir.Value,
    logits: ir.Value,
    vocabulary: int,
) -> ir.Graph:
    add = Nodes("kv_copy")
    zero, one, two, three = (add.integers(n) for n in range(4))
    count = add("Shape", ids, start=1)
    position = add("Sub", add("Shape", mask, start=1), count)
    first, last = add("Slice", span, zero, one), add("Slice", span, one, two)
    entries = add("Slice", incoming, zero, count, three)
    presents, copied = [], []
    for index, past in enumerate(pasts):
        update = add("Gather", entries, add.constant(np.array(index, np.int64)))
        presents.append(add("TensorScatter", past, update, position, axis=2))
        copied.append(add("Unsqueeze", add("Slice", past, first, last, two), zero))
    assert logits.dtype is not None
    no_logits = add.constant(np.zeros((1, 1, vocabulary), logits.dtype.numpy()))
    last, kept = add("Identity", no_logits), add("Identity", no_logits)
    return add.branch([last, *presents, add("Concat", *copied, axis=0), kept])
