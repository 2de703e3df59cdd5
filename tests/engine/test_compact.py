"""The int8 cache: a quarter of the memory, and as exact under reuse as the full one."""

import json
import shutil

import numpy as np
import pytest
from tests import tiny
from tests.engine.real import Watched, compact_tiny, fresh_logits, official_build
from tests.library.real import smollm2, smollm2_checkpoint
from tests.library.reference import PROSE, mean_kl, transformers_logits
from tests.scripted import LocalEngine

from earmark import graph_names
from earmark.engine.loading import load, prove
from earmark.engine.messages import Generation, Launch, Prefill, Sampling, TemplateText
from earmark.engine.tokenizer import Tokenizer
from earmark.library.rewrite import compact
from earmark.library.rewrite.compact import prepare_compact

TOKENS = [n * 7 % 250 for n in range(300)]
ONE = Sampling(max_tokens=1)


def reading(events):
    return [event for event in events if isinstance(event, Prefill)][-1]


def test_a_token_takes_a_quarter_of_the_bytes():
    sizes = []
    for small in (False, True):
        runtime = Watched(compact_tiny(), compact=small)
        runtime.start(64)
        sizes.append(runtime._generator.get_input("past_key_values.0.key").nbytes)
        runtime.append(TOKENS[:10])
        assert runtime.copy_out(0, 10).nbytes == 10 * runtime.spec.bytes_per_token
    assert sizes[0] == 4 * sizes[1]


def test_its_blocks_are_kept_apart_from_the_full_caches(tmp_path):
    def restored(small):
        launch = Launch(compact_tiny(), "tiny", threads=1, blocks=tmp_path, compact=small)
        session, _, loaded = load(launch)
        assert not loaded.notices
        events = list(session.run(Generation(TOKENS, sampling=ONE), bool))
        session.settle(bool)
        return reading(events).restored

    assert [restored(small) for small in (False, True, True, False)] == [0, 0, 299, 299]


@pytest.mark.parametrize(("family", "precision"), [("llama", "fp32"), ("qwen3", "int4")])
def test_an_official_build_takes_it(tmp_path, family, precision):
    checkpoint = tiny.write_checkpoint(tmp_path / "in", family)
    folder = official_build(checkpoint, tmp_path / "out", precision)
    prepare_compact(folder)
    assert graph_names.obstacle(folder, graph_names.COMPACT) is None
    launch = Launch(folder, family, blocks=tmp_path / "blocks")
    first, second = (LocalEngine(Watched(folder, compact=True), launch) for _ in range(2))
    list(first.run(Generation(TOKENS, sampling=ONE), bool))
    assert reading(second.run(Generation(TOKENS, sampling=ONE), bool)).restored == 299
    restored = second.runtime.seen[-1]
    assert np.abs(restored - first.runtime.seen[-1]).max() < 1e-3
    assert mean_kl(fresh_logits(folder, TOKENS)[None], restored[None]) < 0.01
    prove(second.runtime)
    assert second.runtime.drafts and second.runtime.transfers


def test_a_model_that_it_harms_is_refused(tmp_path, monkeypatch):
    folder = shutil.copytree(compact_tiny(), tmp_path / "model")
    monkeypatch.setattr(compact, "_HEADROOM", 0.01)
    prepare_compact(folder)
    assert "predictions too much" in graph_names.obstacle(folder, graph_names.COMPACT)
    assert json.loads((folder / graph_names.FULL.record).read_text()).get("obstacle") is None


def test_on_real_weights_it_stays_close_to_fp32():
    folder = smollm2().folder
    prepare_compact(folder)
    tokens = Tokenizer(folder).encode([TemplateText(PROSE)])
    runtime = Watched(folder, compact=True)
    runtime.start(len(tokens) + 1)
    runtime.check(tokens)
    logits = np.stack([runtime.logits(back) for back in reversed(range(len(tokens)))])
    assert mean_kl(transformers_logits(smollm2_checkpoint(), tokens, 16), logits[15:]) < 0.01
