"""The search models, and a table of vectors. Only their child process imports this."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tokenizers
import xxhash
from numpy.typing import NDArray

from earmark.library.model_files import TOKENIZER
from earmark.library.search_models import SearchModel
from earmark.search.limits import MOST_TOKENS
from earmark.telemetry import onnxruntime

_MOST_TOKENS_IN_A_PAIR = 384
_ROWS_A_STEP = 8192
_MOST_TOKENS_IN_AN_ANSWER = 40
_ENGLISH_FROM = 0.5
"""The share of a text's letters that stand in words which the span finder knows whole."""


class _Network:
    """Texts are run one by one, since in a batch each text's result would depend on the others."""

    def __init__(
        self, model: SearchModel, models: Path, threads: int | None, most_tokens: int
    ) -> None:
        folder = model.folder(models)
        self._tokenizer = tokenizers.Tokenizer.from_buffer((folder / TOKENIZER).read_bytes())
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(most_tokens)
        self._tokenizer.encode_special_tokens = True
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        # Threads that spin between calls would take cores from the chat model.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            folder / model.graph, options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, text: str, pair: str | None = None) -> tokenizers.Encoding:
        return self._tokenizer.encode(text, pair)

    def run(self, text: str, pair: str | None = None) -> NDArray[np.float32]:
        encoded = self.encode(text, pair)
        given = {
            "input_ids": encoded.ids,
            "attention_mask": encoded.attention_mask,
            "token_type_ids": encoded.type_ids,
        }
        inputs = {name: np.array([given[name]], np.int64) for name in self._inputs}
        output: NDArray[np.float32] = self._session.run(None, inputs)[0][0]
        return output


class Reranker:
    def __init__(self, model: SearchModel, models: Path, threads: int | None) -> None:
        self._network = _Network(model, models, threads, _MOST_TOKENS_IN_A_PAIR)

    def score(self, question: str, texts: Sequence[str]) -> list[float]:
        """The log-odds that each text answers the question."""
        return [self._network.run(question, text).item() for text in texts]


class SpanFinder:
    def __init__(self, model: SearchModel, models: Path, threads: int | None) -> None:
        self._network = _Network(model, models, threads, _MOST_TOKENS_IN_A_PAIR)

    def states(self, question: str, texts: Sequence[str]) -> float | None:
        """By how much the likeliest answer leads no answer at all. It can judge only English."""
        if not all(map(self._is_english, (question, *texts))):
            return None
        return max(self._lead(question, text) for text in texts)

    def _is_english(self, text: str) -> bool:
        words, frame = re.findall(r"[^\W\d_]+", text.lower()), len(self._network.encode(""))
        known = (word for word in words if len(self._network.encode(f" {word}")) == frame + 1)
        return sum(map(len, known)) > _ENGLISH_FROM * sum(map(len, words))

    def _lead(self, question: str, text: str) -> float:
        inside = [part == 1 for part in self._network.encode(question, text).sequence_ids]
        scores = self._network.run(question, text)
        starts, ends = scores[inside].T
        spans = np.add.outer(starts, ends)
        first, last = np.indices(spans.shape)
        possible = (first <= last) & (last < first + _MOST_TOKENS_IN_AN_ANSWER)
        return float(spans[possible].max() - scores[0].sum())


class Embedder:
    def __init__(self, model: SearchModel, models: Path, threads: int | None) -> None:
        self._network = _Network(model, models, threads, MOST_TOKENS)
        # Two installs may share a graph and differ in their weights, which show in a vector.
        graph = (model.folder(models) / model.graph).read_bytes()
        self._fingerprint = xxhash.xxh3_128_hexdigest(graph + self.embed(["earmark"])[0])
        self.forget()

    def fingerprint(self) -> str:
        return self._fingerprint

    def embed(self, texts: Sequence[str]) -> list[bytes]:
        """A signed byte a dimension. Only the direction counts, so each uses the full range."""
        vectors = map(self._vector, texts)
        return [np.round(v * 127 / np.abs(v).max()).astype(np.int8).tobytes() for v in vectors]

    def count(self, texts: Sequence[str]) -> list[int | None]:
        """The tokens of each text, or None for one that is too long to be read whole."""
        return [
            None if each.overflowing else len(each) for each in map(self._network.encode, texts)
        ]

    def vectors(self, texts: Sequence[str]) -> list[bytes]:
        """Each of length 1, as little-endian 32-bit floats."""
        return [self._vector(text).astype("<f4").tobytes() for text in texts]

    def likeness(self, text: str, others: Sequence[str]) -> float:
        """The cosine of the text and the nearest of the others."""
        vector = self._vector(text)
        return max(float(vector @ self._vector(other)) for other in others)

    def forget(self) -> None:
        self._ids: list[int] = []
        self._parts: list[NDArray[np.int8]] = []
        self._lengths = np.zeros(0, np.float32)

    def hold(self, rows: Sequence[tuple[int, bytes]]) -> None:
        if not rows:
            return
        part = np.frombuffer(b"".join(v for _, v in rows), np.int8).reshape(len(rows), -1)
        self._ids += [number for number, _ in rows]
        self._lengths = np.append(self._lengths, np.linalg.norm(part.astype(np.float32), axis=1))
        if self._parts and len(self._parts[-1]) < _ROWS_A_STEP:
            part = np.concatenate([self._parts.pop(), part])
        self._parts.append(part)

    def compare(self, text: str, wanted: Sequence[int], nearest: int) -> dict[int, float]:
        """The cosine to `text` of the nearest held vectors, and of the `wanted` ones."""
        if not self._ids:
            return {}
        query, ids = self._vector(text), np.array(self._ids)
        cosines = np.concatenate([part @ query for part in self._parts]) / self._lengths
        chosen = np.isin(ids, wanted)
        chosen[np.argpartition(-cosines, min(nearest, len(ids)) - 1)[:nearest]] = True
        return dict(zip(ids[chosen].tolist(), cosines[chosen].tolist(), strict=True))

    def _vector(self, text: str) -> NDArray[np.float32]:
        mean: NDArray[np.float32] = self._network.run(text).mean(axis=0)
        return mean / np.linalg.norm(mean)
