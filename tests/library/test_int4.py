import platform

import numpy as np
import pytest
from tests import tiny
from tests.engine.real import Watched, official_build
from tests.library.real import smollm2_checkpoint
from tests.library.reference import PROSE, mean_kl, transformers_logits

from earmark.engine.messages import TemplateText
from earmark.engine.tokenizer import Tokenizer
from earmark.errors import EarmarkError
from earmark.library.convert.quantize import quantize_to_nibbles
from earmark.library.installed import ModelLibrary


def test_the_search_beats_plain_rounding_and_survives_zeros():
    rows = np.random.default_rng(0).standard_normal((50, 64), np.float32)
    rows[0] = 0
    packed, scales = quantize_to_nibbles(rows, 32)
    codes = np.stack([packed & 15, packed >> 4], axis=-1).reshape(50, 2, 32) - 8.0
    blocks = rows.reshape(50, 2, 32)
    step = np.abs(blocks[1:]).max(axis=2, keepdims=True) / 7
    plain = np.square(np.rint(blocks[1:] / step) * step - blocks[1:]).sum()
    assert np.square(codes * scales[..., None] - blocks).sum() < 0.8 * plain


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
