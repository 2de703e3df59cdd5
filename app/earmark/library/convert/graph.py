"""Builds the ONNX graph of a decoder, with the inputs and outputs that the generator expects."""

import numpy as np
import onnx_ir as ir

from earmark.library.convert.architecture import Architecture
from earmark.library.convert.builder import CONTRIB, FLOAT, INT32, INT64, GraphBuilder, declare
from earmark.library.convert.weights import Matrix, Weights


def build_graph(architecture: Architecture, weights: Weights) -> ir.Model:
    return _Decoder(architecture, weights).build()


class _Decoder(GraphBuilder):
    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        super().__init__(weights)
        self._model = architecture
        self._pasts: list[ir.Value] = []
        self._presents: list[ir.Value] = []

    def build(self) -> ir.Model:
        model = self._model
        ids = ir.val("input_ids", INT64, ["batch_size", "sequence_length"])
        mask = ir.val("attention_mask", INT64, ["batch_size", "total_sequence_length"])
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
        declare(logits, "logits", ["batch_size", 1, model.vocabulary])
        return self._finish(model.family, [ids, mask, *self._pasts], [logits, *self._presents])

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
            self._op("Cast", last, to=INT32),
            self._op("Cast", total, to=INT32),
            self._weights.array("cos_cache", cosines),
            self._weights.array("sin_cache", sines),
        ]

    def _embed(self, ids: ir.Value, table: Matrix) -> ir.Value:
        rows = self._look_up(ids, table)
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
            ir.val(f"past_key_values.{layer}.{kind}", FLOAT, cache("past_sequence_length"))
            for kind in ("key", "value")
        ]
        attended, *presents = self._node(
            "GroupQueryAttention",
            [*qkv, *pasts, *positions],
            3,
            CONTRIB,
            num_heads=model.heads,
            kv_num_heads=model.kv_heads,
            scale=model.attention_scale,
            do_rotary=int(layer not in model.unrotated_layers),
        )
        for kind, present in zip(("key", "value"), presents, strict=True):
            declare(present, f"present.{layer}.{kind}", cache("total_sequence_length"))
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
            CONTRIB,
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
