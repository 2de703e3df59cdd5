"""Reads a converted model's graph back into its layers: which tensor plays which part.

The checkpoint is deleted after an install, so the graph is the only description that there is.
The walk goes from the logits back to the embeddings, and refuses any node that it does not expect.
"""

from dataclasses import dataclass

import onnx_ir as ir

from earmark.library.rewrite.nodes import Unsuitable

_LARGEST_HEAD = 256


@dataclass(frozen=True)
class Linear:
    codes: ir.Value
    scales: ir.Value
    bias: ir.Value | None


@dataclass(frozen=True)
class Norm:
    gains: ir.Value
    epsilon: float


@dataclass(frozen=True)
class Layer:
    attention_norm: Norm
    qkv: Linear
    head_norms: tuple[Norm, Norm] | None
    rotary_tables: tuple[ir.Value | None, ...]
    """The cosines and the sines. Both are None in a layer that has no rotary embedding."""
    score_scale: float
    output: Linear
    mlp_norm: Norm
    gate: Linear
    up: Linear
    down: Linear


@dataclass(frozen=True)
class Decoder:
    embedded: ir.Value
    """The tokens' embeddings, as the first layer takes them."""
    layers: list[Layer]
    final_norm: Norm
    head: Linear


def read_decoder(model: ir.Model, head_size: int) -> Decoder:
    if model.producer_name != "earmark":
        raise Unsuitable("it is a ready-made model, and they take only those that Earmark converts")
    if head_size > _LARGEST_HEAD:
        raise Unsuitable(f"its heads have more than {_LARGEST_HEAD} dimensions")
    head, last_row = _linear(model.graph.outputs[0])
    final_norm, residual, update = _norm(_made_by("Gather", last_row).inputs[0])
    layers: list[Layer] = []
    while update is not None:
        layer, residual, update = _layer(residual, update)
        layers.insert(0, layer)
    return Decoder(residual, layers, final_norm, head)


def _layer(residual: ir.Value, update: ir.Value) -> tuple[Layer, ir.Value, ir.Value | None]:
    """Given the two terms whose sum a layer gives: the layer, and the two whose sum it takes."""
    down, gated = _linear(update)
    activated, up_output = _made_by("Mul", gated).inputs
    gate_output, sigmoid = _made_by("Mul", activated).inputs
    (gate, normed), (up, up_input) = _linear(gate_output), _linear(up_output)
    _require(_made_by("Sigmoid", sigmoid).inputs[0] is gate_output and up_input is normed)
    _require(_sum_beside(normed) is residual)
    if gate.codes.shape != up.codes.shape:
        raise Unsuitable("its gate and up matrices are quantised differently")
    mlp_norm, residual, attention_update = _norm(normed)

    output, attended = _linear(attention_update)
    attention = _made_by("GroupQueryAttention", attended)
    packed, key, value = attention.inputs[:3]
    head_norms = None
    if key is not None:
        head_norms = _head_norm(packed), _head_norm(key)
        packed = _made_by("Split", value).inputs[0]
    qkv, normed = _linear(packed)
    _require(_sum_beside(normed) is residual)
    _require(set(attention.attributes) <= {"num_heads", "kv_num_heads", "scale", "do_rotary"})
    tables = attention.inputs[7:9] if attention.attributes.get_int("do_rotary") else (None, None)
    attention_norm, residual, earlier_update = _norm(normed)
    layer = Layer(
        attention_norm=attention_norm,
        qkv=qkv,
        head_norms=head_norms,
        rotary_tables=tuple(tables),
        score_scale=attention.attributes["scale"].as_float(),
        output=output,
        mlp_norm=mlp_norm,
        gate=gate,
        up=up,
        down=down,
    )
    return layer, residual, earlier_update


def _linear(output: ir.Value | None) -> tuple[Linear, ir.Value]:
    """The product that gives `output`, and what it multiplies."""
    bias = None
    if _kind(output) == "Add":
        output, bias = _made_by("Add", output).inputs
    if _kind(output) == "MatMul":
        raise Unsuitable("its weights are not quantised")
    hidden, codes, scales, *zero_points = _made_by("MatMulNBits", output).inputs
    _require(not zero_points)
    assert hidden and codes and scales
    return Linear(codes, scales, bias), hidden


def _norm(normed: ir.Value | None) -> tuple[Norm, ir.Value, ir.Value | None]:
    """The norm, and the two terms that it adds up first. The first layer's has only one."""
    if _kind(normed) == "SimplifiedLayerNormalization":
        node = _made_by("SimplifiedLayerNormalization", normed)
        (residual, gains), update = node.inputs, None
    else:
        node = _made_by("SkipSimplifiedLayerNormalization", normed)
        residual, update, gains = node.inputs
    assert residual and gains
    return Norm(gains, node.attributes["epsilon"].as_float()), residual, update


def _head_norm(heads: ir.Value | None) -> Norm:
    return _norm(_made_by("Reshape", heads).inputs[0])[0]


def _sum_beside(normed: ir.Value) -> ir.Value | None:
    """What a norm passes on as the residual: the same values, before it normalises them."""
    node = normed.producer()
    assert node
    return node.outputs[3] if len(node.outputs) == 4 else node.inputs[0]


def _kind(value: ir.Value | None) -> str | None:
    node = value.producer() if value else None
    return node.op_type if node is not None else None


def _made_by(kind: str, value: ir.Value | None) -> ir.Node:
    node = value.producer() if value else None
    if node is None or node.op_type != kind:
        raise Unsuitable(f"its graph has {_kind(value) or 'no node'} where they expect {kind}")
    return node


def _require(condition: bool) -> None:
    if not condition:
        raise Unsuitable("its layers are not joined as they expect")
