"""The files that make up a model, and which of a repository's or a folder's to take."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from earmark.devices import PROVIDERS
from earmark.errors import EarmarkError
from earmark.graph_names import DEVICE_PREFIX

GENAI_CONFIG = "genai_config.json"
GRAPH = "model.onnx"
WEIGHTS = "model.onnx.data"
MANIFEST = "earmark.json"

CHECKPOINT_CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
SINGLE_SHARD = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"

TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
TOKENIZER_FILES = (TOKENIZER, TOKENIZER_CONFIG, "special_tokens_map.json", "chat_template.jinja")
LICENCE_FILES = ("LICENSE", "LICENSE.md", "LICENSE.txt", "NOTICE")

DESCRIPTIONS = (GENAI_CONFIG, CHECKPOINT_CONFIG, GENERATION_CONFIG, SHARD_INDEX, *TOKENIZER_FILES)
"""The small files that tell whether a model is usable, before its weights are fetched."""

_OTHER_DEVICES = {"npu", *PROVIDERS, *(w for p in PROVIDERS.values() for w in p.folder_words)}
_OTHER_FORMATS = (".safetensors", ".gguf", ".pt", ".pth", ".h5", ".msgpack")


@dataclass(frozen=True)
class Selection:
    """The files to take, as paths within `folder`, which is a path within the source."""

    folder: str
    files: tuple[str, ...]
    ready_made: bool
    notes: tuple[str, ...] = ()
    variant: str = "cpu"

    def path_in_source(self, file: str) -> str:
        return str(PurePosixPath(self.folder, file))


def select(
    paths: Collection[str], source: str, folder: str = "", variant: str = "cpu"
) -> Selection:
    """Pick under `folder` the ready-made `variant`, or else the CPU's, or else the checkpoint."""
    files = _under(folder, paths)
    variants = sorted(
        file.removesuffix(GENAI_CONFIG).rstrip("/")
        for file in files
        if PurePosixPath(file).name == GENAI_CONFIG
    )
    suitable = [v for v in variants if _is_for(f"{folder}/{v}", variant)]
    if not suitable:
        suitable, variant = [v for v in variants if _suits_cpu(v)], "cpu"
    if suitable:
        chosen, *others = sorted(suitable, key=_preference)
        nested = tuple(f"{v}/" for v in _under(chosen, variants) if v)
        wanted = tuple(
            file
            for file in _under(chosen, files)
            if file != MANIFEST
            and not file.startswith((*nested, DEVICE_PREFIX))
            and not file.endswith(_OTHER_FORMATS)
        )
        note = (
            f"Of its {variant.upper()} variants, {chosen or 'the top folder'} was taken, "
            f"not {', '.join(others)}."
        )
        place = "/".join(part for part in (folder, chosen) if part)
        return Selection(place, wanted, True, (note,) if others else (), variant)

    shards = [file for file in files if re.fullmatch(r"[^/]+\.safetensors", file)]
    if CHECKPOINT_CONFIG in files and (SINGLE_SHARD in files or SHARD_INDEX in files):
        # Mistral's and Meta's repositories hold the weights again as consolidated.safetensors.
        shards = [SINGLE_SHARD] if SINGLE_SHARD in files else shards
        shards = [shard for shard in shards if not shard.startswith("consolidated")]
        small = [name for name in (*DESCRIPTIONS, *LICENCE_FILES) if name in files]
        return Selection(folder, (*small, *shards), False)

    if variants:
        raise EarmarkError(
            f"{source} has no variant for the CPU, only {', '.join(variants)}. "
            "Name one of those folders, or its device."
        )
    if shards:
        lacking = SHARD_INDEX if CHECKPOINT_CONFIG in files else CHECKPOINT_CONFIG
        raise EarmarkError(f"{source} has safetensors files but no {lacking}.")
    suffixes = {PurePosixPath(file).suffix for file in files} & {".bin", ".gguf", ".onnx", ".pth"}
    raise EarmarkError(
        f"{source} holds no model that Earmark can use: it needs {GENAI_CONFIG}, or "
        f"{CHECKPOINT_CONFIG} with safetensors weights."
        + (f" Its {' and '.join(sorted(suffixes))} files are not enough." if suffixes else "")
    )


def _under(folder: str, paths: Collection[str]) -> list[str]:
    prefix = f"{folder}/" if folder else ""
    within = (path.removeprefix(prefix) for path in paths if path.startswith(prefix))
    return sorted(path for path in within if not path.startswith(".") and "/." not in path)


def _words(variant: str) -> set[str]:
    return set(re.split(r"[^a-z0-9]+", variant.lower()))


def _is_for(folder: str, variant: str) -> bool:
    """A word such as "gpu" counts only where the folder names no other provider."""
    words = _words(folder)
    if variant not in PROVIDERS or variant in words:
        return variant != "cpu" and variant in words
    return not words & set(PROVIDERS) and bool(words & set(PROVIDERS[variant].folder_words))


def _suits_cpu(variant: str) -> bool:
    return not _words(variant) & _OTHER_DEVICES


def _preference(variant: str) -> tuple[bool, bool, bool]:
    # Accuracy level 4 computes in int8, which is the fast path on a CPU.
    return variant != "", "cpu" not in _words(variant), "acc-level-4" not in variant
