"""Seeded two-layer checkpoints, small enough to convert and run in a blink."""

import json
from pathlib import Path

import numpy as np
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

END_OF_TEXT, IM_START, IM_END, THINK, END_THINK = range(256, 261)

TEMPLATE = (
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)

# It has the habits of SmolLM3's: a date and a mode before the system message, flags that are read
# from that message, no end to it without the override, no place for a later one, and thinking
# unless told otherwise.
FLAGGED_TEMPLATE = (
    "{% set given = messages[0].content if messages[0].role == 'system' else '' %}"
    "{% set thinks = '/no_think' not in given"
    " and ('/think' in given or enable_thinking | default(true)) %}"
    "{% set start = '<|im_start|>assistant\\n' + ('' if thinks else '<think>\\n\\n</think>\\n') %}"
    "{{ '<|im_start|>system\\n' }}"
    "{% if '/system_override' in given %}"
    "{{ given.replace('/system_override', '') + '<|im_end|>\\n' }}"
    "{% else %}"
    "{{ strftime_now('%d %B %Y') + (' /think ' if thinks else ' /no_think ') + given }}"
    "{% endif %}"
    "{% for message in messages if message.role != 'system' %}"
    "{{ '<|im_start|>user\\n' if message.role == 'user' else start }}"
    "{% generation %}{{ message.content + '<|im_end|>\\n' }}{% endgeneration %}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ start }}{% endif %}"
)

_FAMILIES = {
    "llama": {},
    "qwen2": {},
    "qwen3": {"head_dim": 32},
    "smollm3": {"architectures": ["SmolLM3ForCausalLM"], "no_rope_layers": [1, 0]},
    "granite": {
        "attention_multiplier": 0.2,
        "embedding_multiplier": 3.0,
        "residual_multiplier": 0.6,
        "logits_scaling": 2.0,
    },
}


def write_checkpoint(folder, family="llama", *, seed=0, **config_overrides) -> Path:
    """Write a checkpoint as transformers would. `torch_dtype` sets how the weights are stored."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "architectures": [f"{family.capitalize()}ForCausalLM"],
        "model_type": family,
        "vocab_size": END_THINK + 1,
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 2048,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
        "tie_word_embeddings": False,
        "torch_dtype": "float32",
        "bos_token_id": END_OF_TEXT,
        "eos_token_id": IM_END,
        "pad_token_id": END_OF_TEXT,
        **_FAMILIES.get(family, {}),
        **config_overrides,
    }
    tokens = {key: value for key, value in config.items() if key.endswith("_token_id")}
    _write_json(folder / "config.json", config)
    _write_json(folder / "generation_config.json", tokens)
    write_tensors(folder / "model.safetensors", _tensors(config, seed), config["torch_dtype"])
    _write_tokenizer(folder, FLAGGED_TEMPLATE if family == "smollm3" else TEMPLATE)
    return folder


def write_tensors(path, tensors, dtype="float32"):
    header, content = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        values = np.asarray(values, np.float32)
        kind, stored = {
            "float32": ("F32", values),
            "float16": ("F16", values.astype(np.float16)),
            "bfloat16": ("BF16", (values.view(np.uint32) >> 16).astype(np.uint16)),
        }[dtype]
        place = [len(content), len(content) + stored.nbytes]
        header[name] = {"dtype": kind, "shape": values.shape, "data_offsets": place}
        content += stored.tobytes()
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + content)


def _tensors(config, seed):
    random = np.random.default_rng(seed)
    family, hidden, mlp = config["model_type"], config["hidden_size"], config["intermediate_size"]
    head = config.get("head_dim") or hidden // config["num_attention_heads"]
    wide, narrow = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    tensors = {}

    def linear(name, rows, width, bias=False, gain=1.0):
        tensors[f"{name}.weight"] = random.normal(0, gain / width**0.5, (rows, width))
        if bias:
            tensors[f"{name}.bias"] = random.normal(0, 0.3, rows)

    def norm(name, size, gain=1.0):
        tensors[f"{name}.weight"] = gain * random.uniform(0.7, 1.3, size)

    linear("model.embed_tokens", config["vocab_size"], hidden, gain=2)
    for layer in range(config["num_hidden_layers"]):
        prefix, biased = f"model.layers.{layer}", config.get("attention_bias")
        norm(f"{prefix}.input_layernorm", hidden)
        norm(f"{prefix}.post_attention_layernorm", hidden)
        # Large queries and keys make attention sharp, so single distant tokens move the logits.
        for name, rows in {"q": wide, "k": narrow, "v": narrow}.items():
            linear(
                f"{prefix}.self_attn.{name}_proj", rows, hidden, biased or family == "qwen2", 1.5
            )
        linear(f"{prefix}.self_attn.o_proj", hidden, wide, biased)
        if family == "qwen3":
            norm(f"{prefix}.self_attn.q_norm", head, 1.5)
            norm(f"{prefix}.self_attn.k_norm", head, 1.5)
        linear(f"{prefix}.mlp.gate_proj", mlp, hidden, config.get("mlp_bias"))
        linear(f"{prefix}.mlp.up_proj", mlp, hidden, config.get("mlp_bias"))
        linear(f"{prefix}.mlp.down_proj", hidden, mlp, config.get("mlp_bias"))
    norm("model.norm", hidden)
    if not config["tie_word_embeddings"]:
        linear("lm_head", config["vocab_size"], hidden, gain=2)
    return tensors


def _write_tokenizer(folder, template):
    """A byte's id is its value."""
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    stand_ins = iter(sorted(letter for letter in alphabet if ord(letter) > 255))
    vocabulary = {chr(b) if chr(b) in alphabet else next(stand_ins): b for b in range(256)}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("<think>", "</think>")])
    (folder / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")
    config = {
        "tokenizer_class": "GPT2Tokenizer",
        "bos_token": "<|endoftext|>",
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "unk_token": "<|endoftext|>",
        "chat_template": template,
    }
    _write_json(folder / "tokenizer_config.json", config)


def _write_json(path, value):
    path.write_text(json.dumps(value, indent=2), encoding="utf-8")
