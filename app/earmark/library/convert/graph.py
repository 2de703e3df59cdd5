"""Builds the ONNX graph of a decoder, with the inputs and outputs that the generator expects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from earmark.library.convert.architecture import Architecture
from earmark.library.convert.quantize import ZERO_POINT
from earmark.library.convert.weights import Matrix, Weights

_CONTRIB = "com.microsoft"
_INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy_level
_FLOAT, _INT32, _INT64 = ir.DataType.FLOAT, ir.DataType.INT32, ir.DataType.INT64


def build_graph(architecture: Architecture, weights: Weights) -> ir.Model:
    """Writes each tensor through `weights` as the graph comes to need it."""
    return _Decoder(architecture, weights).build()


class _Decoder:
    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        self._model, self._weights = architecture, weights
        self._nodes: list[ir.Node] = []
        self._constants: dict[str, ir.Value] = {}
        self._pasts: list[ir.Value] = []
        self._presents: list[ir.Value] = []

    def build(self) -> ir.Model:
        model = self._model
        ids = ir.val("input_ids", _INT64, ["batch_size", "sequence_length"])
        mask = ir.val("attention_mask", _INT64, ["batch_size", "total_sequence_length"])
        embeddings, head = self._vocabulary_matrices()
        positions = self._positions(mask)

        residual = self._embed(ids, embeddings)
        update = None
        for layer in range(model.layers):
            prefix = f"model.layers.{layer}"
            normed, residual = self._add_and_norm(residual, update, f"{prefix}.input_layernorm")
            update = self._attention(normed, layer, positions)
            normed, residual = self._add_and_norm(
                residual, update, f"{prefix}.post_attention_layernorm"
            )
            update = self._mlp(normed, f"{prefix}.mlp")
        normed, _ = self._add_and_norm(residual, update, "model.norm", model.logit_scale)

        # Logits for every position would cost a prefill tokens × vocabulary floats.
        logits = self._multiply(self._op("Gather", normed, self._integers([-1]), axis=1), head)
        _declare(logits, "logits", ["batch_size", 1, model.vocabulary])
        graph = ir.Graph(
            [ids, mask, *self._pasts],
            [logits, *self._presents],
            nodes=self._nodes,
            initializers=[*self._weights.initializers, *self._constants.values()],
            opset_imports={"": 22, _CONTRIB: 1},
            name=model.family,
        )
        return ir.Model(graph, ir_version=10, producer_name="earmark")

    def _vocabulary_matrices(self) -> tuple[Matrix, Matrix]:
        """The embeddings and the head, which are one matrix where the model ties them."""
        weights, shape = self._weights, (self._model.vocabulary, self._model.hidden_size)
        table = weights.take("model.embed_tokens.weight", *shape)
        embeddings = weights.matrix(table.name, [table])
        if self._model.tied and "lm_head.weight" not in weights:
            return embeddings, embeddings
        head = weights.take("lm_head.weight", *shape)
        # Some tied checkpoints store the matrix twice; fine-tuning may have parted the two.
        if self._model.tied and weights.same(head, table):
            return embeddings, embeddings
        return embeddings, weights.matrix(head.name, [head])

    def _positions(self, mask: ir.Value) -> list[ir.Value]:
        """Attention's inputs after the cache: last position, total length, cosines, sines."""
        count = self._op("ReduceSum", mask, self._integers([1]), keepdims=0)
        last = self._op("Sub", count, self._integers([1]))
        total = self._op("Gather", self._op("Shape", mask), self._integers(1), axis=0)
        cosines, sines = self._model.rotary.tables(self._model.context)
        return [
            self._op("Cast", last, to=_INT32),
            self._op("Cast", total, to=_INT32),
            self._weights.array("cos_cache", cosines),
            self._weights.array("sin_cache", sines),
        ]

    def _embed(self, ids: ir.Value, table: Matrix) -> ir.Value:
        rows = self._op("Gather", table.values, ids, axis=0)
        if table.scales is not None:
            # GatherBlockQuantized wants the table in another shape than the head does, and the
            # runtime would fold that Reshape into a second copy of the largest tensor.
            codes = self._op("Sub", self._op("Cast", rows, to=_FLOAT), self._number(ZERO_POINT))
            scales = self._op("Gather", table.scales, ids, axis=0)
            blocks = self._op("Mul", codes, self._op("Unsqueeze", scales, self._integers([-1])))
            rows = self._reshape(blocks, 0, 0, table.width)
        if self._model.embedding_scale != 1:
            rows = self._op("Mul", rows, self._number(self._model.embedding_scale))
        return rows

    def _attention(self, hidden: ir.Value, layer: int, positions: list[ir.Value]) -> ir.Value:
        model, prefix = self._model, f"model.layers.{layer}.self_attn"
        wide, narrow = model.heads * model.head_size, model.kv_heads * model.head_size
        parts = {"q_proj": wide, "k_proj": narrow, "v_proj": narrow}
        packed = self._project(hidden, prefix, parts, model.hidden_size, model.qkv_bias)
        qkv: list[ir.Value | None] = [packed, None, None]
        if model.head_norms:
            sizes = self._integers(list(parts.values()))
            query, key, value = self._node("Split", [packed, sizes], 3, axis=-1)
            qkv = [
                self._norm_heads(query, f"{prefix}.q_norm", wide),
                self._norm_heads(key, f"{prefix}.k_norm", narrow),
                value,
            ]

        def cache(length: str) -> list[int | str]:
            return ["batch_size", model.kv_heads, length, model.head_size]

        pasts = [
            ir.val(f"past_key_values.{layer}.{kind}", _FLOAT, cache("past_sequence_length"))
            for kind in ("key", "value")
        ]
        attended, *presents = self._node(
            "GroupQueryAttention",
            [*qkv, *pasts, *positions],
            3,
            _CONTRIB,
            num_heads=model.heads,
            kv_num_heads=model.kv_heads,
            scale=model.attention_scale,
            do_rotary=int(layer not in model.unrotated_layers),
        )
        for kind, present in zip(("key", "value"), presents, strict=True):
            _declare(present, f"present.{layer}.{kind}", cache("total_sequence_length"))
        self._pasts += pasts
        self._presents += presents
        output = {"o_proj": model.hidden_size}
        return self._project(
            attended, prefix, output, wide, model.output_bias, model.residual_scale
        )

    def _mlp(self, hidden: ir.Value, prefix: str) -> ir.Value:
        model = self._model
        gate, up = (
            self._project(hidden, prefix, {part: model.mlp_size}, model.hidden_size, model.mlp_bias)
            for part in ("gate_proj", "up_proj")
        )
        gated = self._op("Mul", self._op("Mul", gate, self._op("Sigmoid", gate)), up)
        down = {"down_proj": model.hidden_size}
        return self._project(
            gated, prefix, down, model.mlp_size, model.mlp_bias, model.residual_scale
        )

    def _project(
        self,
        hidden: ir.Value,
        prefix: str,
        parts: dict[str, int],
        width: int,
        biased: bool,
        scale: float = 1,
    ) -> ir.Value:
        """One product for all the `parts`, which map a linear layer's name to its outputs."""
        weights, name = self._weights, f"{prefix}.{'+'.join(parts)}"
        tensors = [weights.take(f"{prefix}.{p}.weight", rows, width) for p, rows in parts.items()]
        product = self._multiply(hidden, weights.matrix(f"{name}.weight", tensors, scale))
        if not biased:
            return product
        biases = [weights.take(f"{prefix}.{p}.bias", rows).read() for p, rows in parts.items()]
        bias = weights.array(f"{name}.bias", np.concatenate(biases) * np.float32(scale))
        return self._op("Add", product, bias)

    def _multiply(self, hidden: ir.Value, matrix: Matrix) -> ir.Value:
        if matrix.scales is None:
            return self._op("MatMul", hidden, self._op("Transpose", matrix.values, perm=[1, 0]))
        return self._node(
            "MatMulNBits",
            [hidden, matrix.values, matrix.scales],
            1,
            _CONTRIB,
            K=matrix.width,
            N=matrix.rows,
            bits=matrix.bits,
            block_size=matrix.block,
            accuracy_level=_INT8_ACTIVATIONS,
        )[0]

    def _add_and_norm(
        self, residual: ir.Value, update: ir.Value | None, name: str, scale: float = 1
    ) -> tuple[ir.Value, ir.Value]:
        """The normalised sum, and the sum."""
        gains = self._gains(name, self._model.hidden_size, scale)
        if update is None:
            return self._norm(residual, gains), residual
        normed, mean, deviation, total = self._node(
            "SkipSimplifiedLayerNormalization",
            [residual, update, gains],
            4,
            _CONTRIB,
            epsilon=self._model.epsilon,
        )
        mean.name = deviation.name = ""  # how ONNX leaves out an optional output
        return normed, total

    def _norm_heads(self, heads: ir.Value, name: str, width: int) -> ir.Value:
        size = self._model.head_size
        normed = self._norm(self._reshape(heads, 0, -1, size), self._gains(name, size))
        return self._reshape(normed, 0, -1, width)

    def _norm(self, hidden: ir.Value, gains: ir.Value) -> ir.Value:
        epsilon = self._model.epsilon
        return self._op("SimplifiedLayerNormalization", hidden, gains, axis=-1, epsilon=epsilon)

    def _gains(self, name: str, size: int, scale: float = 1) -> ir.Value:
        tensor = self._weights.take(f"{name}.weight", size)
        return self._weights.array(tensor.name, tensor.read() * np.float32(scale))

    def _reshape(self, value: ir.Value, *shape: int) -> ir.Value:
        return self._op("Reshape", value, self._integers(list(shape)))

    def _integers(self, value: int | list[int]) -> ir.Value:
        return self._constant(value, _INT64)

    def _number(self, value: float) -> ir.Value:
        return self._constant(value, _FLOAT)

    def _constant(self, value: float | list[int], dtype: ir.DataType) -> ir.Value:
        name = f"constant/{dtype.name}/{value}"
        if name not in self._constants:
            tensor = ir.tensor(np.array(value, dtype.numpy()), name=name)
            self._constants[name] = ir.val(name, dtype, np.shape(value), const_value=tensor)
        return self._constants[name]

    def _op(self, kind: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
        return self._node(kind, inputs, 1, "", **attributes)[0]

    def _node(
        self,
        kind: str,
        inputs: Sequence[ir.Value | None],
        outputs: int,
        domain: str = "",
        **attributes: Any,
    ) -> Sequence[ir.Value]:
        name = f"{kind}_{len(self._nodes)}"
        values = [ir.Value(name=f"{name}/{index}") for index in range(outputs)]
        self._nodes.append(
            ir.node(kind, inputs, attributes, domain=domain, outputs=values, name=name)
        )
        return values


def _declare(output: ir.Value, name: str, shape: Sequence[int | str]) -> None:
    output.name, output.type, output.shape = name, ir.TensorType(_FLOAT), ir.Shape(shape)
