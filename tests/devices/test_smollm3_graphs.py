"""SmolLM3's graphs for GPUs, whose attention has no rotary embedding in some layers."""

import pytest
from tests import tiny
from tests.devices.computer import apart
from tests.devices.test_real_providers import divergence
from tests.engine.real import fresh_logits

from earmark.devices import HALF_GRAPH, Device
from earmark.engine.messages import Target
from earmark.engine.runtime import OnnxRuntime
from earmark.library.convert.checkpoint import convert

TOKENS = list(b"The lease ends in May")


@pytest.fixture
def folder(tmp_path):
    """It has matrices of 4 bits and of 8."""
    convert(tiny.write_checkpoint(tmp_path / "in", "smollm3"), tmp_path / "out", precision="int4")
    return tmp_path / "out"


def read_step_and_rewind(folder, target):
    runtime = OnnxRuntime(folder, 1, prepared=False, target=target)
    runtime.start(64)
    runtime.append(TOKENS[:13])
    runtime.step(TOKENS[13])
    runtime.append(TOKENS[:4])
    runtime.rewind(14)
    runtime.append(TOKENS[14:])
    return runtime.logits()


def test_the_fp16_graph_is_the_same_network(folder, monkeypatch):
    monkeypatch.setattr("earmark.engine.runtime._select", lambda *_: None)  # stay on the CPU
    logits = read_step_and_rewind(folder, Target(Device("cuda", "gpu"), HALF_GRAPH))
    assert divergence(fresh_logits(folder, TOKENS), logits) < 0.01


@pytest.mark.usefixtures("software_adapter")
def test_webgpu_predicts_what_the_cpu_does(folder):
    """The software adapter has no fp16, so this is the fp32 graph."""
    logits = apart(read_step_and_rewind, folder, Target(Device("webgpu", "gpu")))
    assert divergence(fresh_logits(folder, TOKENS), logits) < 0.01
