"""all-MiniLM-L6-v2 and a table of its vectors. Only the embedder's child process imports this."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers
import xxhash
from numpy.typing import NDArray

from earmark.library.embedder import GRAPH, TOKENIZER

_MOST_TOKENS = 256
_ROWS_A_STEP = 8192


class MiniLM:
    def __init__(self, folder: Path, threads: int | None) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_str((folder / TOKENIZER).read_text("utf-8"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        # Threads that spin between calls would take cores from the chat model.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            graph := (folder / GRAPH).read_bytes(), options, providers=["CPUExecutionProvider"]
        )
        self._fingerprint = xxhash.xxh3_128_hexdigest(graph)
        self.forget()

    def fingerprint(self) -> str:
        return self._fingerprint

    def embed(self, texts: Sequence[str]) -> list[bytes]:
        """A signed byte a dimension. Only the direction counts, so each uses the full range."""
        vectors = map(self._vector, texts)
        return [np.round(v * 127 / np.abs(v).max()).astype(np.int8).tobytes() for v in vectors]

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
        # Texts are run one by one. The graph scales its activations over a whole batch, so in a
        # batch each text's vector would depend on the others.
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        mean: NDArray[np.float32] = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)
