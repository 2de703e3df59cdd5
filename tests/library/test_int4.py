import platform

import numpy as np
import onnx_ir as ir
import pytest
from tests import tiny
from tests.engine.real import Watched, official_build
from tests.library.real import smollm2_checkpoint
from tests.library.reference import PROSE, mean_kl, transformers_logits

from earmark.engine.messages import TemplateText
from earmark.engine.tokenizer import Tokenizer
from earmark.errors import EarmarkError
from earmark.library.convert.architecture import FAMILIES, read_architecture
from earmark.library.convert.calibration import Calibration
from earmark.library.convert.checkpoint import convert
from earmark.library.convert.four_bits import FourBitRounder
from earmark.library.convert.safetensors import list_tensors
from earmark.library.installed import ModelLibrary


def rounded(rows, inputs):
    packed, scales = FourBitRounder(inputs, 32)(rows)
    codes = np.stack([packed & 15, packed >> 4], axis=-1).reshape(len(rows), -1, 32) - 8.0
    return (codes * scales[..., None]).reshape(rows.shape)


def test_the_search_beats_plain_rounding_and_survives_zeros():
    rows = np.random.default_rng(0).standard_normal((50, 64), np.float32)
    rows[0] = 0
    blocks = rows.reshape(50, 2, 32)
    step = np.abs(blocks[1:]).max(axis=2, keepdims=True) / 7
    plain = np.square(np.rint(blocks[1:] / step) * step - blocks[1:]).sum()
    assert np.square(rounded(rows, np.zeros((9, 64), np.float32)) - rows).sum() < 0.8 * plain


def test_errors_cancel_on_new_inputs_that_are_like_the_calibration():
    random = np.random.default_rng(0)
    rows, directions = (random.standard_normal((n, 512), np.float32) for n in (50, 8))
    seen, new = random.standard_normal((2, 100, 8), np.float32) @ directions
    informed, blind = (np.square(new @ (rounded(rows, x) - rows).T).sum() for x in (seen, 0 * seen))
    assert informed < blind / 4


@pytest.mark.parametrize("family", FAMILIES)
def test_calibration_sees_the_inputs_that_transformers_computes(tmp_path, family):
    import torch
    import transformers

    checkpoint = tiny.write_checkpoint(tmp_path, family, attention_bias=family == "llama")
    tokens, name, seen = list(b"The lease ends in March."), "model.layers.1.mlp.down_proj", []
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint)
    model.get_submodule(name).register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    model(torch.tensor([tokens]))
    calibration = Calibration(read_architecture(checkpoint), list_tensors(checkpoint), tokens)
    inputs = calibration.inputs_of(f"{name}.weight")
    assert inputs.dtype == np.float32
    assert np.abs(inputs - seen[0][0].detach().numpy()).max() < 1e-3


def test_attention_and_the_ends_of_a_deep_model_keep_eight_bits(tmp_path):
    checkpoint = tiny.write_checkpoint(tmp_path / "in", num_hidden_layers=16)
    convert(checkpoint, tmp_path / "out", precision="int4")
    graph = ir.load(tmp_path / "out" / "model.onnx").graph
    bits = "".join(str(n.attributes["bits"].value) for n in graph if n.op_type == "MatMulNBits")
    assert bits == "88448" + "88444" * 14 + "88888" + "8"  # QKV, output, gate, up, down; the head


def test_a_tensor_of_the_wrong_shape_is_named_before_calibration_meets_it(tmp_path):
    checkpoint = tiny.write_checkpoint(tmp_path / "in")
    tensors = {name: tensor.read() for name, tensor in list_tensors(checkpoint).items()}
    tensors["model.layers.1.mlp.up_proj.weight"] = np.zeros((3, 3))
    tiny.write_tensors(checkpoint / "model.safetensors", tensors)
    with pytest.raises(EarmarkError, match=r"up_proj.weight has the shape \[3, 3\]"):
        convert(checkpoint, tmp_path / "out", precision="int4")


def test_it_is_installed_beside_the_usual_one_smaller_and_says_so(tmp_path):
    checkpoint, library = (
        tiny.write_checkpoint(tmp_path / "tiny"),
        ModelLibrary(tmp_path / "models"),
    )
    usual, small = library.add(str(checkpoint)), library.add(str(checkpoint), int4=True)
    assert small.name == "tiny-int4" and small.size_bytes < usual.size_bytes
    assert "4 bits" in small.notes[-1]
    with pytest.raises(EarmarkError, match="ready-made"):
        library.add(str(official_build(checkpoint, tmp_path / "built")), int4=True)


def test_on_real_weights_the_loss_is_bounded_and_decoding_equals_a_prefill(tmp_path):
    folder = ModelLibrary(tmp_path / "models").add(str(smollm2_checkpoint()), int4=True).folder
    runtime, tokens = Watched(folder), Tokenizer(folder).encode([TemplateText(PROSE)])
    runtime.start(len(tokens) + 1)
    runtime.check(tokens)
    logits = np.stack([runtime.logits(back) for back in reversed(range(len(tokens)))])
    assert mean_kl(transformers_logits(smollm2_checkpoint(), tokens, 16), logits[15:]) < 0.2
    runtime.rewind(len(tokens) - 3)
    for token in tokens[-3:]:
        runtime.step(token)
    if platform.machine().lower() in ("x86_64", "amd64"):  # only there was it measured
        assert np.array_equal(runtime.logits(), logits[-1])
