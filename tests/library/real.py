"""SmolLM2-135M, for the tests that need real weights. It is fetched once, and git ignores it."""

import functools
from pathlib import Path

from earmark import graph_names
from earmark.library import catalog
from earmark.library.installed import InstalledModel, ModelLibrary
from earmark.library.rewrite.prepare import prepare

FOLDER = Path(__file__).parents[2] / ".test-models"
NAME = "smollm2-135m"


@functools.cache
def smollm2() -> InstalledModel:
    model = ModelLibrary(FOLDER).add(NAME)
    if not graph_names.is_prepared(model.folder):  # it was installed by an earlier checkout
        prepare(model.folder)
    return model


@functools.cache
def smollm2_checkpoint() -> Path:
    """The publisher's safetensors, which an install deletes after converting them."""
    from huggingface_hub import snapshot_download

    entry, folder = catalog.find(NAME), FOLDER / ".checkpoint"
    if not (folder / ".whole").exists():
        wanted = ["*config.json", "tokenizer.json", "special_tokens_map.json", "model.safetensors"]
        snapshot_download(
            entry.repository,
            revision=entry.revision,
            allow_patterns=wanted,
            ignore_patterns="*/*",
            local_dir=folder,
        )
        (folder / ".whole").touch()
    return folder
