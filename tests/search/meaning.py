"""Search models for tests: a hand-made one that knows a few synonyms, and the real one."""

import functools

import numpy as np
import onnx_ir as ir
from tests.library.real import FOLDER
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from earmark.library import embedder

SYNONYMS = [("dog", "puppy", "pets"), ("rent", "price"), ("roof", "ceiling")]


def write_embedder(folder, synonyms=SYNONYMS):
    """Each group of synonyms is one direction. Any other word is a short step in another."""
    vocabulary = {"[UNK]": 0} | {w: i + 1 for i, w in enumerate(sum(synonyms, ()))}
    table = np.zeros((len(vocabulary), len(synonyms) + 1), np.float32)
    table[0, -1] = 0.01
    for direction, words in enumerate(synonyms):
        table[[vocabulary[word] for word in words], direction] = 1
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    names = ("input_ids", "attention_mask", "token_type_ids")
    inputs = [ir.val(name, ir.DataType.INT64, [1, "length"]) for name in names]
    weights = ir.val("table", const_value=ir.tensor(table, name="table"))
    output = ir.val("hidden", ir.DataType.FLOAT, [1, "length", table.shape[1]])
    node = ir.node("Gather", [weights, inputs[0]], outputs=[output])
    graph = ir.Graph(
        inputs, [output], nodes=[node], initializers=[weights], opset_imports={"": 17}, name="g"
    )
    (folder / embedder.GRAPH).parent.mkdir(parents=True, exist_ok=True)
    ir.save(ir.Model(graph, ir_version=9), folder / embedder.GRAPH)
    (folder / embedder.TOKENIZER).write_text(tokenizer.to_str(), encoding="utf-8")
    return folder


@functools.cache
def real_models():
    if not embedder.is_installed(FOLDER):
        embedder.add(FOLDER)
    return FOLDER
