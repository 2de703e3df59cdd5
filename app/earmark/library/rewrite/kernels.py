"""Writes a converted model on Earmark's own operators, which kernels/README.md specifies.

The new graph names the same places in the same weights file as the model's own graph does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from earmark import graph_names
from earmark.library.rewrite import transfer
from earmark.library.rewrite.layers import Decoder, Layer, Linear, Norm, read_decoder
from earmark.library.rewrite.nodes import Nodes, Unsuitable

_DOMAIN = "earmark"


def rewrite_for_kernels(model: ir.Model, config: dict[str, Any]) -> None:
    """`config` is the "model" part of genai_config.json."""
    original, shape = model.graph, config["decoder"]
    decoder = read_decoder(model, shape["head_size"])
    if len(decoder.layers) != shape["num_hidden_layers"]:
        raise Unsuitable("its graph and its configuration differ in their number of layers")
    ids, mask, *pasts = original.inputs
    logits, *presents = original.outputs
    width = shape["head_size"] + graph_names.SCALE_BYTES
    for past in pasts:
        past.type = ir.TensorType(ir.DataType.INT8)
        past.shape = ir.Shape([1, shape["num_key_value_heads"], "past_sequence_length", width])

    add, first_kept = Nodes("kernels"), transfer.first_kept_input()
    computed = _decode(add, decoder, mask, pasts, first_kept)
    last = add("Gather", computed[0], add.integers(-1), axis=1)
    computed[0].type = logits.type
    for new, old in zip(computed, (logits, *presents), strict=True):
        new.name = old.name
    original.extend(add.nodes)
    original.outputs.clear()
    original.outputs.extend([last, *computed])
    RemoveUnusedNodesPass()(model)
    original.opset_imports[_DOMAIN] = 1
    cache = transfer.Cache(ids, mask, pasts, width, _write, _read)
    transfer.add_transfers(model, cache, computed, last, first_kept, config["vocab_size"])


def _decode(
    add: Nodes, decoder: Decoder, mask: ir.Value, pasts: Sequence[ir.Value], first_kept: ir.Value
) -> list[ir.Value]:
    """The logits of the kept rows, and then each layer's keys and values."""
    length = add("Shape", mask, start=1)
    hidden, presents = decoder.embedded, []
    for index, layer in enumerate(decoder.layers):
        qkv = _product(add, hidden, layer.qkv, layer.attention_norm)
        attended, *cache = _attention(add, qkv, layer, pasts[2 * index : 2 * index + 2], length)
        presents += cache
        if layer is decoder.layers[-1]:
            # The cache is now complete, so what follows serves only the rows that need logits.
            kept = first_kept, add.integers(np.iinfo(np.int64).max), add.integers(1)
            attended, hidden = add("Slice", attended, *kept), add("Slice", hidden, *kept)
        hidden = _product(add, attended, layer.output, residual=hidden)
        gate, up, norm = layer.gate, layer.up, layer.mlp_norm
        weights = gate.codes, gate.scales, up.codes, up.scales, gate.bias, up.bias, norm.gains
        gated = add(f"{_DOMAIN}.GatedProduct", hidden, *weights, epsilon=norm.epsilon)
        hidden = _product(add, gated, layer.down, residual=hidden)
    return [_product(add, hidden, decoder.head, decoder.final_norm), *presents]


def _product(
    add: Nodes,
    hidden: ir.Value,
    linear: Linear,
    norm: Norm | None = None,
    residual: ir.Value | None = None,
) -> ir.Value:
    inputs = hidden, linear.codes, linear.scales, linear.bias, norm.gains if norm else None
    epsilon = {"epsilon": norm.epsilon} if norm else {}
    return add(f"{_DOMAIN}.Product", *inputs, residual, **epsilon)


def _attention(
    add: Nodes, qkv: ir.Value, layer: Layer, pasts: Sequence[ir.Value], length: ir.Value
) -> list[ir.Value]:
    inputs, attributes = [qkv, *pasts, length, *layer.rotary_tables], {"scale": layer.score_scale}
    if layer.head_norms:
        inputs += [norm.gains for norm in layer.head_norms]
        attributes["epsilon"] = layer.head_norms[0].epsilon
    return add.several(3, f"{_DOMAIN}.Attention", inputs, attributes)


def _write(add: Nodes, index: int, past: ir.Value, entries: ir.Value, start: ir.Value) -> ir.Value:
    return add(f"{_DOMAIN}.WriteCache", past, entries, start, kind=index % 2)


def _read(add: Nodes, index: int, past: ir.Value, span: ir.Value) -> ir.Value:
    return add(f"{_DOMAIN}.ReadCache", past, span, kind=index % 2)
