import json
import subprocess
import sys
import tracemalloc

import numpy as np
import onnx_ir as ir
import pytest
from tests import tiny
from tests.library import real
from tests.library.folders import contents, cut, edit_json
from tests.library.reference import PROSE, mean_kl, runtime_logits, transformers_logits
from tokenizers import Tokenizer

from earmark.errors import Cancelled, EarmarkError
from earmark.library.convert.checkpoint import convert
from earmark.library.convert.quantize import quantize
from earmark.library.convert.safetensors import list_tensors

TOKENS = np.random.default_rng(0).integers(0, 256, 300).tolist()
PREFILL = 280
FAMILIES = ["llama", "qwen2", "qwen3", "granite", "smollm3"]
ORIGINAL = {"original_max_position_embeddings": 256}
SCALINGS = {
    "linear": {"type": "linear", "factor": 4.0},
    "llama3": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        **ORIGINAL,
    },
    "yarn": {"rope_type": "yarn", "factor": 8.0, **ORIGINAL},
    "yarn tuned": {
        "rope_type": "yarn",
        "factor": 8.0,
        "beta_fast": 8,
        "beta_slow": 2,
        "truncate": False,
        "mscale": 2.0,
        "mscale_all_dim": 0.5,
        **ORIGINAL,
    },
    "yarn with its own gain": {
        "rope_type": "yarn",
        "factor": 8.0,
        "attention_factor": 0.9,
        **ORIGINAL,
    },
}


@pytest.fixture
def checkpoint(tmp_path):
    return tiny.write_checkpoint(tmp_path / "checkpoint")


@pytest.fixture
def out(home):
    return home / "out"


def fp32_error(checkpoint, out):
    convert(checkpoint, out, precision="fp32")
    expected = transformers_logits(checkpoint, TOKENS, PREFILL)
    return np.abs(runtime_logits(out, TOKENS, PREFILL) - expected).max()


def read_tensors(checkpoint):
    return {name: tensor.read() for name, tensor in list_tensors(checkpoint).items()}


def shard(checkpoint):
    tensors = read_tensors(checkpoint)
    (checkpoint / "model.safetensors").unlink()
    places = {name: f"part-{index % 3}.safetensors" for index, name in enumerate(tensors)}
    for file in set(places.values()):
        tiny.write_tensors(checkpoint / file, {n: tensors[n] for n in tensors if places[n] == file})
    index = checkpoint / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": places}))
    return index


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_the_logits_of_transformers(tmp_path, out, family):
    assert fp32_error(tiny.write_checkpoint(tmp_path / "in", family), out) < 1e-3


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_stays_close_in_int8(tmp_path, out, family):
    checkpoint = tiny.write_checkpoint(tmp_path / "in", family, tie_word_embeddings=True)
    convert(checkpoint, out)
    expected = transformers_logits(checkpoint, TOKENS, PREFILL)
    assert mean_kl(expected, runtime_logits(out, TOKENS, PREFILL)) < 0.01


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("llama", {"torch_dtype": "bfloat16", "tie_word_embeddings": True}),
        ("llama", {"torch_dtype": "float16", "num_key_value_heads": 4}),
        ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 48}),
        ("qwen3", {"attention_bias": True, "num_key_value_heads": 1}),
        ("smollm3", {"no_rope_layers": [0, 1], "attention_bias": True, "mlp_bias": True}),
        ("smollm3", {"no_rope_layers": None, "num_hidden_layers": 5}),
        ("granite", {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}),
    ],
    ids=str,
)
def test_variations_give_the_logits_of_transformers(tmp_path, out, family, config):
    assert fp32_error(tiny.write_checkpoint(tmp_path / "in", family, **config), out) < 1e-3


@pytest.mark.parametrize("spelling", ["rope_scaling", "rope_parameters"])
@pytest.mark.parametrize("scaling", SCALINGS)
def test_scaled_rotary_tables_give_the_logits_of_transformers(checkpoint, out, spelling, scaling):
    def scale(config):
        del config["rope_theta"]
        config[spelling] = dict(SCALINGS[scaling])
        (config if spelling == "rope_scaling" else config[spelling])["rope_theta"] = 5000.0

    edit_json(checkpoint / "config.json", scale)
    assert fp32_error(checkpoint, out) < 1e-3


def test_the_tiny_model_depends_on_its_distant_context(checkpoint, out):
    convert(checkpoint, out, precision="fp32")
    other = [*reversed(TOKENS[:10]), *TOKENS[10:]]
    difference = runtime_logits(out, TOKENS, PREFILL) - runtime_logits(out, other, PREFILL)
    assert np.abs(difference).max() > 0.5


def test_smollm2_in_int8_is_within_a_hundredth_of_a_nat():
    model = real.smollm2()
    tokens = Tokenizer.from_file(str(model.folder / "tokenizer.json")).encode(PROSE).ids
    expected = transformers_logits(real.smollm2_checkpoint(), tokens, 16)
    assert mean_kl(expected, runtime_logits(model.folder, tokens, 16)) < 0.01


def test_the_graph_is_the_fast_path(tmp_path, out):
    convert(tiny.write_checkpoint(tmp_path / "in", tie_word_embeddings=True), out)
    graph = ir.load(out / "model.onnx").graph
    kinds = [node.op_type for node in graph]
    products = [node for node in graph if node.op_type == "MatMulNBits"]
    assert "MatMul" not in kinds
    assert kinds.count("GroupQueryAttention") == 2
    assert len(products) == 2 * 5 + 1  # packed QKV, output, gate, up, down; then the head
    settings = {
        (n.attributes["bits"].value, n.attributes["accuracy_level"].value) for n in products
    }
    assert settings == {(8, 4)}
    assert {node.op_type for node in products[-1].inputs[1].consumers()} == {
        "Gather",
        "MatMulNBits",
    }
    assert list(graph.outputs[0].shape)[1:] == [1, 261]
    config = json.loads((out / "genai_config.json").read_bytes())
    assert config["search"]["past_present_share_buffer"] is True
    assert config["model"]["decoder"]["session_options"] == {"provider_options": []}


@pytest.mark.parametrize(("width", "block"), [(256, 128), (192, 64), (96, 32), (80, 16)])
def test_a_block_is_the_largest_that_divides_the_width(tmp_path, out, width, block):
    convert(tiny.write_checkpoint(tmp_path / "in", intermediate_size=width), out)
    products = [n.attributes for n in ir.load(out / "model.onnx").graph if "K" in n.attributes]
    assert {p["block_size"].value for p in products if p["K"].value == width} == {block}


def test_shards_convert_to_the_same_files(checkpoint, tmp_path):
    convert(checkpoint, tmp_path / "whole")
    shard(checkpoint)
    convert(checkpoint, tmp_path / "sharded")
    assert contents(tmp_path / "sharded") == contents(tmp_path / "whole")


@pytest.mark.parametrize(("shift", "stored_twice"), [(0, False), (0.1, True)])
def test_a_tied_head_in_the_checkpoint_is_kept_only_if_it_differs(
    tmp_path, out, shift, stored_twice
):
    checkpoint = tiny.write_checkpoint(tmp_path / "in", tie_word_embeddings=True)
    tensors = read_tensors(checkpoint)
    tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"] + shift
    tiny.write_tensors(checkpoint / "model.safetensors", tensors)
    assert fp32_error(checkpoint, out) < 1e-3
    assert ("lm_head.weight" in ir.load(out / "model.onnx").graph.initializers) == stored_twice


def test_every_end_token_is_listed(checkpoint, out):
    edit_json(checkpoint / "config.json", lambda c: c.update(eos_token_id=7))
    edit_json(checkpoint / "generation_config.json", lambda c: c.update(eos_token_id=[7, 256]))
    convert(checkpoint, out)
    ends = json.loads((out / "genai_config.json").read_bytes())["model"]["eos_token_id"]
    assert sorted(ends) == [7, 256, tiny.IM_END]


def test_memory_stays_far_below_the_size_of_one_large_tensor(tmp_path, out):
    checkpoint = tiny.write_checkpoint(
        tmp_path / "in", vocab_size=200_000, tie_word_embeddings=True
    )
    tracemalloc.start()
    try:
        convert(checkpoint, out)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (checkpoint / "model.safetensors").stat().st_size / 4


def test_quantising_is_off_by_at_most_half_a_step_and_keeps_zeros():
    rows = np.random.default_rng(0).normal(size=(4, 64)).astype(np.float32)
    rows[1], rows[2, 5] = 0, 1e4
    codes, scales = quantize(rows, 32)
    error = (codes - 128.0) * scales[:, :, None] - rows.reshape(4, 2, 32)
    assert (np.abs(error) <= 0.501 * scales[:, :, None]).all()


def test_converting_needs_neither_torch_nor_transformers(checkpoint, out):
    script = (
        "import sys; from pathlib import Path;"
        "from earmark.library.convert.checkpoint import convert;"
        "convert(*map(Path, sys.argv[1:]));"
        "print({'torch', 'transformers', 'huggingface_hub'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, checkpoint, out], text=True)
    assert printed.strip() == "set()"


def test_a_stopped_conversion_does_not_look_like_a_model(checkpoint, out):
    def stop(progress):
        if progress.done > 50:
            raise Cancelled

    with pytest.raises(Cancelled):
        convert(checkpoint, out, report=stop)
    assert not (out / "genai_config.json").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "mamba"}, "architecture 'mamba'"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "scaling 'dynamic'"),
        ({"rope_parameters": {"rope_type": "longrope"}}, "scaling 'longrope'"),
        ({"rope_scaling": {"type": "linear"}}, "lacks 'factor'"),
        ({"rope_scaling": {"type": "linear", "factor": 0}}, "rotary settings"),
        ({"rope_parameters": {"full_attention": {}}}, "differ by layer"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"use_sliding_window": True}, "sliding-window"),
        ({"model_type": "smollm3", "no_rope_layers": [1]}, "no_rope_layers needs"),
        ({"hidden_act": "gelu"}, "activation 'gelu'"),
        ({"quantization_config": {"bits": 4}}, "already quantised"),
        ({"hidden_size": "wide"}, "hidden_size, not 'wide'"),
        ({"rms_norm_eps": -1}, "rms_norm_eps"),
        ({"num_key_value_heads": 3}, "unevenly"),
        ({"head_dim": 24}, "head size is 24"),
        ({"vocab_size": 200}, "ids up to 260"),
        ({"intermediate_size": 256}, r"gate_proj.weight has the shape \[128, 64\]"),
        ({"num_hidden_layers": 3}, "lacks the tensor model.layers.2"),
        ({"num_hidden_layers": 1}, "does not account for, such as model.layers.1"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_an_unusable_config_is_refused_by_name(checkpoint, out, change, cause):
    edit_json(checkpoint / "config.json", lambda config: config.update(change))
    with pytest.raises(EarmarkError, match=cause):
        convert(checkpoint, out)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("model.safetensors", lambda b: b[:-100], "cut off: its last 100 bytes"),
        ("model.safetensors", lambda b: b[:50], "cut off inside its header"),
        ("model.safetensors", lambda b: b"", "cut off inside its header"),
        ("model.safetensors", lambda b: b"<!DOCTYPE html>", "not a safetensors file"),
        ("model.safetensors", lambda b: b"version https://git-lfs", "Git LFS pointer"),
        ("model.safetensors", lambda b: b.replace(b"shape", b"shope"), "damaged header"),
        ("model.safetensors", lambda b: b.replace(b"[261,", b"[262,"), "does not fit its shape"),
        ("model.safetensors", lambda b: b.replace(b"F32", b"I32"), "stored as I32"),
        ("model.safetensors", lambda b: b[:-4] + b"\xff" * 4, "lm_head.weight holds values"),
        ("config.json", lambda b: b[:-5], "config.json is not valid JSON"),
        ("config.json", lambda b: b"[]", "does not hold a JSON object"),
        ("tokenizer.json", lambda b: b[:-5], "tokenizer.json is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named(checkpoint, out, file, damage, cause):
    (checkpoint / file).write_bytes(damage((checkpoint / file).read_bytes()))
    with pytest.raises(EarmarkError, match=cause):
        convert(checkpoint, out)


def test_a_missing_or_cut_shard_is_named(checkpoint, out):
    shard(checkpoint)
    cut(checkpoint / "part-1.safetensors", -1)
    with pytest.raises(EarmarkError, match=r"part-1\.safetensors is cut off"):
        convert(checkpoint, out)
    (checkpoint / "part-1.safetensors").unlink()
    with pytest.raises(EarmarkError, match=r"shard part-1\.safetensors is missing"):
        convert(checkpoint, out)


@pytest.mark.parametrize("name", ["../other.safetensors", "..\\other", "/other", "C:other", 7])
def test_a_shard_outside_the_folder_is_refused(checkpoint, out, name):
    edit_json(shard(checkpoint), lambda index: index["weight_map"].update({"lm_head.weight": name}))
    with pytest.raises(EarmarkError, match="not a file inside the model's folder"):
        convert(checkpoint, out)
