"""Turns a safetensors checkpoint into an ONNX Runtime GenAI folder, without PyTorch."""

import json
import shutil
from pathlib import Path
from typing import Any

import onnx_ir as ir
from tokenizers import Tokenizer

from earmark.devices import HALF_GRAPH
from earmark.errors import EarmarkError
from earmark.library import model_files
from earmark.library.convert.architecture import Architecture, read_architecture
from earmark.library.convert.calibration import Calibration, calibration_tokens
from earmark.library.convert.fp16 import halve
from earmark.library.convert.graph import build_graph
from earmark.library.convert.safetensors import Floats, list_tensors
from earmark.library.convert.weights import Precision, Weights, four_bit_matrices
from earmark.library.jsonfile import read_object, read_tokenizer
from earmark.progress import Report, ignore


def convert(
    checkpoint: Path, out: Path, *, precision: Precision = "int8", report: Report = ignore
) -> None:
    """Write the graph, its weights, genai_config.json and the tokenizer's files into `out`."""
    try:
        architecture = read_architecture(checkpoint)
        tensors = list_tensors(checkpoint)
        tokenizer = read_tokenizer(checkpoint)
        special_tokens = _special_tokens(checkpoint, tokenizer, architecture.vocabulary)
        config = _genai_config(architecture, special_tokens)
        small = four_bit_matrices(architecture.layers) if precision == "int4" else set()
        calibration = Calibration(architecture, tensors, calibration_tokens(tokenizer))

        def four_bit_inputs(name: str) -> Floats | None:
            return calibration.inputs_of(name) if name in small else None

        out.mkdir(parents=True, exist_ok=True)
        with (out / model_files.WEIGHTS).open("wb") as file:
            weights = Weights(tensors, file, precision, report, four_bit_inputs)
            model = build_graph(architecture, weights)
            weights.finish()
        ir.save(model, out / model_files.GRAPH)
        halve(model)
        ir.save(model, out / HALF_GRAPH)
        for name in (*model_files.TOKENIZER_FILES, *model_files.LICENCE_FILES):
            if (checkpoint / name).is_file():
                shutil.copyfile(checkpoint / name, out / name)
        # Last, because it is what makes a folder look like a model.
        (out / model_files.GENAI_CONFIG).write_text(json.dumps(config, indent=2), encoding="utf-8")
    except OSError as error:
        raise EarmarkError(f"Cannot convert the model: {error}.") from error


def _special_tokens(checkpoint: Path, tokenizer: Tokenizer, vocabulary: int) -> dict[str, Any]:
    """Publishers name the end-of-turn token in any one of three files, so all three count."""
    if (highest := max(tokenizer.get_vocab().values(), default=0)) >= vocabulary:
        raise EarmarkError(
            f"The tokenizer has ids up to {highest}, but the model knows only {vocabulary} tokens."
        )
    configs = [
        read_object(checkpoint / model_files.GENERATION_CONFIG, optional=True),
        read_object(checkpoint / model_files.CHECKPOINT_CONFIG),
    ]
    texts = read_object(checkpoint / model_files.TOKENIZER_CONFIG, optional=True)

    def ids(role: str) -> list[int]:
        found: list[object] = []
        for config in configs:
            value = config.get(f"{role}_token_id")
            found += value if isinstance(value, list) else [value]
        text = texts.get(f"{role}_token")
        text = text.get("content") if isinstance(text, dict) else text
        if isinstance(text, str):
            found.append(tokenizer.token_to_id(text))
        # Configs say "none" with null or -1.
        return list(dict.fromkeys(i for i in found if type(i) is int and 0 <= i < vocabulary))

    ends = ids("eos")
    if not ends:
        raise EarmarkError("The model names no end token, so its replies would never stop.")
    return {
        "bos_token_id": (ids("bos") or ends)[0],
        "eos_token_id": ends,
        "pad_token_id": (ids("pad") or ends)[0],
    }


def _genai_config(model: Architecture, special_tokens: dict[str, Any]) -> dict[str, Any]:
    return {
        "model": {
            "type": model.family,
            "context_length": model.context,
            "vocab_size": model.vocabulary,
            **special_tokens,
            "decoder": {
                "filename": model_files.GRAPH,
                "session_options": {"provider_options": []},
                "hidden_size": model.hidden_size,
                "head_size": model.head_size,
                "num_attention_heads": model.heads,
                "num_key_value_heads": model.kv_heads,
                "num_hidden_layers": model.layers,
                "inputs": {
                    "input_ids": "input_ids",
                    "attention_mask": "attention_mask",
                    "past_key_names": "past_key_values.%d.key",
                    "past_value_names": "past_key_values.%d.value",
                },
                "outputs": {
                    "logits": "logits",
                    "present_key_names": "present.%d.key",
                    "present_value_names": "present.%d.value",
                },
            },
        },
        "search": {
            "do_sample": False,
            "max_length": model.context,
            "past_present_share_buffer": True,
        },
    }
