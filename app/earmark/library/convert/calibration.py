"""Runs a checkpoint once over a page of text, to learn what its MLP matrices are multiplied by.

It computes in numpy, and goes only as far as it is asked to. So it follows the conversion layer by
layer, and reads no tensor whose shape the conversion has not yet checked.
"""

from collections.abc import Iterator, Mapping, Sequence
from importlib import resources

import numpy as np
from tokenizers import Tokenizer

from earmark.library.convert.architecture import Architecture
from earmark.library.convert.safetensors import Floats, Tensor

_MOST_TOKENS = 768
_ROWS_A_PRODUCT = 512


def calibration_tokens(tokenizer: Tokenizer) -> list[int]:
    """A short chat about a contract, with a table, several languages and some code."""
    text = resources.files("earmark.models").joinpath("calibration.txt").read_text("utf-8")
    return list(tokenizer.encode(text).ids[:_MOST_TOKENS])


class Calibration:
    def __init__(
        self, model: Architecture, tensors: Mapping[str, Tensor], tokens: Sequence[int]
    ) -> None:
        self._model, self._tensors, self._tokens = model, tensors, np.array(tokens)
        self._cosines, self._sines = model.rotary.tables(len(tokens))
        self._inputs = self._run()

    def inputs_of(self, matrix: str) -> Floats:
        """One row for each token. Matrices must be asked for in the model's own order."""
        return next(inputs for name, inputs in self._inputs if f"{name}.weight" == matrix)

    def _run(self) -> Iterator[tuple[str, Floats]]:
        model = self._model
        hidden = self._embed() * model.embedding_scale
        for layer in range(model.layers):
            prefix = f"model.layers.{layer}"
            normed = self._norm(hidden, f"{prefix}.input_layernorm")
            hidden += self._attend(normed, layer) * model.residual_scale
            normed = self._norm(hidden, f"{prefix}.post_attention_layernorm")
            gate, up, down = (f"{prefix}.mlp.{part}_proj" for part in ("gate", "up", "down"))
            yield gate, normed
            yield up, normed
            gated = self._project(normed, gate)
            gated *= (1 + np.tanh(gated / 2)) / 2  # the sigmoid, in a form that cannot overflow
            gated *= self._project(normed, up)
            yield down, gated
            hidden += self._project(gated, down) * model.residual_scale

    def _embed(self) -> Floats:
        hidden, first = np.empty((len(self._tokens), self._model.hidden_size), np.float32), 0
        for run in self._tensors["model.embed_tokens.weight"].rows():
            here = (first <= self._tokens) & (self._tokens < first + len(run))
            hidden[here] = run[self._tokens[here] - first]
            first += len(run)
        return hidden

    def _attend(self, hidden: Floats, layer: int) -> Floats:
        model, prefix, count = self._model, f"model.layers.{layer}.self_attn", len(hidden)

        def heads(part: str) -> Floats:
            """[heads, tokens, head size]"""
            packed = self._project(hidden, f"{prefix}.{part}_proj")
            split = packed.reshape(count, -1, model.head_size).swapaxes(0, 1)
            if part != "v" and model.head_norms:
                split = self._norm(split, f"{prefix}.{part}_norm")
            return split if part == "v" or layer in model.unrotated_layers else self._rotate(split)

        queries, keys, values = heads("q") * model.attention_scale, heads("k"), heads("v")
        future = np.triu(np.full((count, count), -np.inf, np.float32), 1)
        attended = []
        for head, query in enumerate(queries):
            shared = head * model.kv_heads // model.heads
            scores = query @ keys[shared].T + future
            shares = np.exp(scores - scores.max(axis=1, keepdims=True))
            attended.append(shares @ values[shared] / shares.sum(axis=1, keepdims=True))
        return self._project(np.hstack(attended), f"{prefix}.o_proj")

    def _rotate(self, heads: Floats) -> Floats:
        (first, second), cosines, sines = np.split(heads, 2, axis=2), self._cosines, self._sines
        return np.dstack([first * cosines - second * sines, second * cosines + first * sines])

    def _project(self, hidden: Floats, name: str) -> Floats:
        runs = self._tensors[f"{name}.weight"].rows(_ROWS_A_PRODUCT)
        product: Floats = np.hstack([hidden @ run.T for run in runs])
        bias = self._tensors.get(f"{name}.bias")
        return product + bias.read() if bias else product

    def _norm(self, hidden: Floats, name: str) -> Floats:
        size = np.sqrt(np.square(hidden).mean(axis=-1, keepdims=True) + self._model.epsilon)
        normed: Floats = hidden / size * self._tensors[f"{name}.weight"].read()
        return normed
