"""The search model's files: where they are, and how they get there.

It is no chat model, so it has a folder of its own, which the list of models passes over.
"""

from pathlib import Path

from earmark.library.sources import Repository

NAME = "all-minilm-l6-v2"
REPOSITORY = Repository("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
GRAPH, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"


def folder(models: Path) -> Path:
    return models / ".search" / NAME


def is_installed(models: Path) -> bool:
    return _is_whole(folder(models))


def _is_whole(place: Path) -> bool:
    return all((place / name).is_file() for name in (GRAPH, TOKENIZER))
