"""What a checkpoint's config.json says about the network, and whether Earmark can build it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earmark.errors import EarmarkError
from earmark.library.convert.rotary import Rotary
from earmark.library.jsonfile import read_object
from earmark.library.model_files import CHECKPOINT_CONFIG

FAMILIES = ("llama", "qwen2", "qwen3", "granite", "smollm3")
_LONGEST_CONTEXT = 1 << 24  # float32 cannot tell later positions apart
_SMOLLM3_DEFAULTS = {"tie_word_embeddings": True, "rope_theta": 2e6, "num_key_value_heads": 4}


@dataclass(frozen=True)
class Architecture:
    """A decoder of the Llama kind. The families differ only in the values here."""

    family: str
    layers: int
    hidden_size: int
    mlp_size: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int
    epsilon: float
    rotary: Rotary
    unrotated_layers: frozenset[int]
    """The layers that have no rotary embedding, counted from 0."""
    tied: bool
    qkv_bias: bool
    output_bias: bool
    mlp_bias: bool
    head_norms: bool
    attention_scale: float
    embedding_scale: float
    residual_scale: float
    logit_scale: float


def read_architecture(checkpoint: Path) -> Architecture:
    """Needs config.json only, so a model can be refused before its weights are fetched."""
    config = read_object(checkpoint / CHECKPOINT_CONFIG)
    _refuse_unsupported(config)
    family = config["model_type"]
    if family == "smollm3":
        config = _SMOLLM3_DEFAULTS | config
    hidden_size, heads = _count(config, "hidden_size"), _count(config, "num_attention_heads")
    kv_heads = _count(config, "num_key_value_heads", heads)
    head_size = _count(config, "head_dim", 128 if family == "qwen3" else hidden_size // heads)
    context = _count(config, "max_position_embeddings")
    if heads % kv_heads:
        raise EarmarkError(f"config.json shares {kv_heads} key heads unevenly among {heads} heads.")
    if head_size % 16:
        raise EarmarkError(
            f"The model's head size is {head_size}. The runtime needs a multiple of 16."
        )
    if context > _LONGEST_CONTEXT:
        raise EarmarkError(f"config.json's max_position_embeddings, {context}, is too large.")
    layers = _count(config, "num_hidden_layers")
    attention_bias = family != "qwen2" and bool(config.get("attention_bias"))
    granite = config if family == "granite" else {"attention_multiplier": head_size**-0.5}
    return Architecture(
        family=family,
        layers=layers,
        hidden_size=hidden_size,
        mlp_size=_count(config, "intermediate_size"),
        heads=heads,
        kv_heads=kv_heads,
        head_size=head_size,
        vocabulary=_count(config, "vocab_size"),
        context=context,
        epsilon=_amount(config, "rms_norm_eps", 1e-6),
        rotary=Rotary.from_config(config, head_size, context),
        unrotated_layers=_unrotated_layers(config, layers),
        tied=bool(config.get("tie_word_embeddings")),
        qkv_bias=attention_bias or family == "qwen2",
        output_bias=attention_bias,
        mlp_bias=family not in ("qwen2", "qwen3") and bool(config.get("mlp_bias")),
        head_norms=family == "qwen3",
        attention_scale=_amount(granite, "attention_multiplier", 1),
        embedding_scale=_amount(granite, "embedding_multiplier", 1),
        residual_scale=_amount(granite, "residual_multiplier", 1),
        logit_scale=1 / _amount(granite, "logits_scaling", 1),
    )


def _unrotated_layers(config: dict[str, Any], layers: int) -> frozenset[int]:
    """Despite its name, SmolLM3's `no_rope_layers` has a 1 for each layer that is rotated."""
    if config["model_type"] != "smollm3":
        return frozenset()
    marks = config.get("no_rope_layers")
    if marks is None:
        interval = _count(config, "no_rope_layer_interval", 4)
        return frozenset(range(interval - 1, layers, interval))
    if not isinstance(marks, list) or len(marks) < layers or any(m not in (0, 1) for m in marks):
        raise EarmarkError(
            f"config.json's no_rope_layers needs a 0 or a 1 for each of the {layers} layers."
        )
    return frozenset(layer for layer in range(layers) if not marks[layer])


def _refuse_unsupported(config: dict[str, Any]) -> None:
    family = config.get("model_type")
    if family not in FAMILIES:
        raise EarmarkError(
            f"Earmark cannot convert the architecture {family!r}. It converts "
            f"{', '.join(FAMILIES)}; for others, add a ready-made ONNX Runtime GenAI folder."
        )
    classes = config.get("architectures")
    if classes and "ForCausalLM" not in str(classes):
        raise EarmarkError(f"The model is a {classes}, which does not write text.")
    if config.get("quantization_config"):
        raise EarmarkError(
            "The checkpoint is already quantised (it has a quantization_config). "
            "Add the model's original weights."
        )
    if (activation := config.get("hidden_act", "silu")) not in ("silu", "swish"):
        raise EarmarkError(f"Earmark cannot convert the activation {activation!r}, only silu.")
    if config.get("use_sliding_window") or "sliding" in str(config.get("layer_types")):
        raise EarmarkError("Earmark cannot convert a model with sliding-window attention.")


def _count(config: dict[str, Any], key: str, default: int | None = None) -> int:
    value = default if config.get(key) is None else config[key]
    if type(value) is not int or value < 1:
        raise EarmarkError(f"config.json needs a positive whole number for {key}, not {value!r}.")
    return value


def _amount(config: dict[str, Any], key: str, default: float) -> float:
    value = default if config.get(key) is None else config[key]
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise EarmarkError(f"config.json needs a positive number for {key}, not {value!r}.")
    return float(value)
