"""Derives graphs whose KV cache can be read and written.

The CPU has two: one on Earmark's kernels, one on the runtime's operators. Other devices get theirs
when they first need it. The original graph is left as it is, and all of them use the same weights.
"""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from earmark import graph_names
from earmark.devices import Layout
from earmark.errors import EarmarkError
from earmark.library.graph_file import load_graph
from earmark.library.rewrite import device, transfer
from earmark.library.rewrite.attention import Array, rewrite_attention
from earmark.library.rewrite.kernels import rewrite_for_kernels
from earmark.library.rewrite.lone_rows import double_lone_rows
from earmark.library.rewrite.nodes import Nodes, Unsuitable
from earmark.paths import write_atomically

_PRUNING = {"Gather", "Slice", "Unsqueeze"}
_PER_POSITION = {"Add", "Cast", "Div", "Identity", "Mul", "Tanh"}
_STATEFUL_OPTIONS = {"enable_causallm", "genie_model"}
"""With these, OpenVINO and QNN hold the cache themselves, and the graph never sees it."""


def prepare(folder: Path) -> None:
    """Write each of the two graphs, or a record of why there is none."""
    for form, write in (
        (graph_names.KERNELS, _write_kernel_graph),
        (graph_names.FULL, write_graph),
    ):
        _attempt(folder, form, partial(write, folder))


def prepare_for_device(folder: Path, source: str | None, layout: Layout) -> None:
    """Write the graph that `graph_names.device_form` names, or a record of why there is none."""
    form, facts = graph_names.device_form(source, layout), {}

    def rewrite(model: ir.Model, config: dict[str, Any]) -> None:
        facts["half"] = _rewrite_for_device(model, config, layout) == ir.DataType.FLOAT16

    _attempt(folder, form, lambda: _write(folder, form, rewrite, source), facts)


def _attempt(
    folder: Path,
    form: graph_names.Form,
    write: Callable[[], None],
    facts: Mapping[str, object] | None = None,
) -> None:
    """`facts` are what `write` finds out about the graph, for the record."""
    record: dict[str, object] = {"version": graph_names.VERSION}
    try:
        write()
        record.update(facts or {})
    except Unsuitable as reason:
        record["obstacle"] = str(reason)
    except (EarmarkError, MemoryError, OSError) as error:  # may pass, so is not put on record
        cause = str(error) or "Memory ran out."
        raise EarmarkError(f"The model could not be prepared for saving. {cause}") from error
    except Exception as error:  # graphs come from anywhere, and the model works without this
        record["obstacle"] = f"its graph could not be rewritten ({error!r})"
    write_atomically(folder / form.record, json.dumps(record).encode())


def write_graph(folder: Path, scales: Array | None = None) -> None:
    """The graph on the runtime's operators. With `scales`, the one whose cache is int8."""
    form = graph_names.FULL if scales is None else graph_names.COMPACT
    _write(folder, form, lambda model, config: _rewrite(model, config, scales))


def _write_kernel_graph(folder: Path) -> None:
    _write(folder, graph_names.KERNELS, rewrite_for_kernels)


def _write(
    folder: Path,
    form: graph_names.Form,
    rewrite: Callable[[ir.Model, dict[str, Any]], None],
    source: str | None = None,
) -> None:
    config = json.loads((folder / "genai_config.json").read_bytes())
    _check_config(config)
    model = load_graph(folder / (source or config["model"]["decoder"]["filename"]))
    rewrite(model, config["model"])
    write_atomically(folder / form.graph, ir.to_proto(model).SerializeToString())


def _check_config(config: dict[str, Any]) -> None:
    decoder = config["model"]["decoder"]
    if "pipeline" in decoder:
        raise Unsuitable("it runs as a pipeline of graphs")
    for providers in decoder.get("session_options", {}).get("provider_options", []):
        options = {k: str(v).lower() for each in providers.values() for k, v in each.items()}
        if any(options.get(name) == "true" for name in _STATEFUL_OPTIONS):
            raise Unsuitable("its provider keeps the cache to itself")
    if "sliding_window" in decoder:
        raise Unsuitable("it keeps only a sliding window of its cache")
    if not config.get("search", {}).get("past_present_share_buffer"):
        raise Unsuitable("it does not keep its cache in one fixed buffer")
    if Path(decoder["filename"]).name != decoder["filename"]:
        raise Unsuitable("its graph is in a folder of its own")


def _find_cache(graph: ir.Graph, decoder: dict[str, Any]) -> tuple[transfer.Cache, list[str]]:
    """The cache, and the names of the logits and the presents."""
    if any(node.op_type == "EPContext" for node in graph):
        raise Unsuitable("its vendor compiled it for the device")
    inputs = {value.name: value for value in graph.inputs}
    slots = [
        (layer, kind) for layer in range(decoder["num_hidden_layers"]) for kind in ("key", "value")
    ]
    past_names = [decoder["inputs"][f"past_{kind}_names"] % layer for layer, kind in slots]
    result_names = [decoder["outputs"]["logits"]]
    result_names += [decoder["outputs"][f"present_{kind}_names"] % layer for layer, kind in slots]
    if set(result_names) != {value.name for value in graph.outputs}:
        raise Unsuitable("it keeps state besides attention keys and values")
    if graph.opset_imports[""] < 18:
        raise Unsuitable("its graph uses an old operator set")
    ids, mask = (inputs[decoder["inputs"][name]] for name in ("input_ids", "attention_mask"))
    pasts = [inputs[name] for name in past_names]
    return transfer.Cache(ids, mask, pasts, decoder["head_size"]), result_names


def _outputs(graph: ir.Graph, names: list[str]) -> list[ir.Value]:
    outputs = {value.name: value for value in graph.outputs}
    return [outputs[name] for name in names]


def _rewrite_for_device(model: ir.Model, config: dict[str, Any], layout: Layout) -> ir.DataType:
    """Returns the type of the cache's elements."""
    cache, result_names = _find_cache(model.graph, config["decoder"])
    entry, *others = {past.dtype for past in cache.pasts}
    if others or entry not in (ir.DataType.FLOAT, ir.DataType.FLOAT16):
        raise Unsuitable("its cache is not made of 16-bit or 32-bit floats")
    results, vocabulary = _outputs(model.graph, result_names), config["vocab_size"]
    if layout == "layers":
        name = config["decoder"]["inputs"].get("position_ids", "position_ids")
        positions = next((value for value in model.graph.inputs if value.name == name), None)
        device.branch_attention(model, cache, results, vocabulary, positions)
    else:
        device.branch_whole(model, cache, results, vocabulary)
    return entry


def _rewrite(model: ir.Model, config: dict[str, Any], scales: Array | None) -> None:
    original = model.graph
    cache, result_names = _find_cache(original, config["decoder"])
    if any(past.dtype != ir.DataType.FLOAT for past in cache.pasts):
        raise Unsuitable("its cache is not made of 32-bit floats")
    rewrite_attention(original, cache.ids, cache.mask, cache.width, scales)
    double_lone_rows(original, cache.ids, config["vocab_size"])
    results = _outputs(original, result_names)
    entry = ir.DataType.FLOAT if scales is None else ir.DataType.INT8
    for value in (*cache.pasts, *results[1:]):
        value.type = ir.TensorType(entry)
    first_kept = transfer.first_kept_input()
    last = _keep_last_logits(original, results[0], first_kept)
    transfer.add_transfers(model, cache, results, last, first_kept, config["vocab_size"])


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
        raise Unsuitable("its output layer was not recognised")
    add = Nodes("last")
    last = add("Gather", logits, add.integers(-1), axis=1)
    graph.extend(add.nodes)
    return last
