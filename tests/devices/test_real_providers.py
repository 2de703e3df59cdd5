"""OpenVINO on its CPU device and WebGPU on a software adapter, and fallbacks that really happen."""

import importlib.util

import numpy as np
import psutil
import pytest
from tests.devices.computer import apart
from tests.engine.real import Watched, exact_tiny, fresh_logits
from tests.library.real import smollm2
from tests.scripted import LocalEngine, install_tiny

import earmark
from earmark.devices import HALF_GRAPH, Device
from earmark.engine import trials
from earmark.engine.messages import (
    Ability,
    Generated,
    Generation,
    Launch,
    Prefill,
    Sampling,
    Target,
    TemplateText,
)
from earmark.engine.runtime import OnnxRuntime
from earmark.errors import EarmarkError
from earmark.host.placement import Placement
from earmark.paths import Paths

OPENVINO = Target(Device("openvino", "cpu"))


def needs(plugin):
    missing = not importlib.util.find_spec(f"onnxruntime_ep_{plugin}")
    return pytest.mark.skipif(missing, reason=f"the {plugin} extra is not installed")


def divergence(expected, actual):
    p, q = (v - np.logaddexp.reduce(v) for v in (expected.astype(float), actual.astype(float)))
    return np.exp(p) @ (p - q)


def chat_with_rewind(folder, target):
    """Two turns, a rewind and a third: each prompt, the logits after it, and the tokens reused."""
    engine = LocalEngine(Watched(folder, prepared=False, target=target), Launch(folder, "", 256))

    def turn(before, question):
        frame = (
            TemplateText("<|im_start|>user\n"),
            TemplateText("<|im_end|>\n<|im_start|>assistant\n"),
        )
        tokens = [*before, *engine.encode([frame[0], question, frame[1]])]
        engine.runtime.seen.clear()
        events = list(engine.run(Generation(tokens, sampling=Sampling(max_tokens=3)), bool))
        reading = [event for event in events if isinstance(event, Prefill)][-1]
        turns.append((tokens, engine.runtime.seen[0], reading.reused))
        spoken = [
            token for event in events if isinstance(event, Generated) for token in event.tokens
        ]
        return [*tokens, *spoken, *engine.encode([TemplateText("<|im_end|>\n")])]

    turns = []
    first = turn([], "The lease ends in March. When does it end?")
    turn(first, "The code word is heron.")
    turn(first, "Who pays?")
    return turns


@pytest.mark.usefixtures("intel")
def test_openvino_chats_and_rewinds_as_the_cpu_does():
    folder = smollm2().folder
    turns = apart(chat_with_rewind, folder, OPENVINO)
    assert all(reused > len(turns[0][0]) for *_, reused in turns[1:])
    # OpenVINO keeps activations in floats where the CPU path rounds them to int8.
    assert max(divergence(fresh_logits(folder, tokens), seen) for tokens, seen, _ in turns) < 0.02


def test_webgpu_chats_and_rewinds_as_the_cpu_does(software_adapter):
    device = software_adapter
    ability = trials.probe(Launch(exact_tiny(), "", target=Target(device)), bool)
    turns = apart(chat_with_rewind, exact_tiny(), Target(device, ability=ability))
    assert all(reused > len(turns[0][0]) for *_, reused in turns[1:])
    assert max(np.abs(fresh_logits(exact_tiny(), t) - seen).max() for t, seen, _ in turns) < 1e-3
    assert Placement(Paths.locate().probes).variant_for("auto", bool) == "cpu"


def test_the_fp16_graph_is_the_same_network(monkeypatch):
    folder, tokens = install_tiny(Paths.locate()).folder, list(b"The lease ends in March.")
    monkeypatch.setattr("earmark.engine.runtime._select", lambda *_: None)  # stay on the CPU
    half = OnnxRuntime(folder, 1, prepared=False, target=Target(Device("cuda", "gpu"), HALF_GRAPH))
    half.start(64)
    half.append(tokens)
    assert half._generator.get_output("present.0.key").dtype == np.float16
    assert divergence(fresh_logits(folder, tokens), half.logits()) < 0.01


@pytest.mark.parametrize(
    ("device", "cause"),
    [
        ("qnn", "pip install onnxruntime-qnn"),
        pytest.param("webgpu", "found no hardware", marks=needs("webgpu")),
        pytest.param("openvino", "found no hardware", marks=needs("openvino")),
    ],
)
def test_a_device_that_is_not_there_falls_back_to_the_cpu(device, cause):
    if trials.find_devices(device, bool):
        pytest.skip(f"this computer has {device}")
    install_tiny(Paths.locate())
    with earmark.Assistant(device=device, threads=1) as assistant:
        reply = assistant.new_chat().ask("Hello", max_tokens=2, temperature=0)
    assert (reply.device, reply.tokens.generated) == ("cpu", 2)
    assert cause in reply.notices[0]


@pytest.mark.usefixtures("intel")
@pytest.mark.parametrize(("mishap", "cause"), [("kill", "stopped"), ("suspend", "no answer")])
def test_a_generator_that_dies_or_hangs_in_mid_reply_goes_on_on_the_cpu(monkeypatch, mishap, cause):
    monkeypatch.setenv("EARMARK_MODELS", str(smollm2().folder.parent))
    monkeypatch.setattr(Placement, "_outcome", lambda *_: Ability())
    question = {
        "question": "Write a long story about a harbour.",
        "temperature": 0,
        "max_tokens": 12,
    }
    with earmark.Assistant(smollm2().name, device="openvino", context=256) as assistant:
        chat = assistant.new_chat()
        stream = chat.stream(**question)
        begun = next(stream)
        engine = assistant._host.running.engine._engine
        getattr(psutil.Process(engine.pid), mishap)()
        engine._patience = 0.5
        text = begun + "".join(stream)
        reply = chat.last_reply
    assert (reply.text, reply.device, reply.tokens.generated) == (text, "cpu", 12)
    assert cause in reply.notices[-1]


@pytest.mark.usefixtures("intel")
def test_a_real_probe_finds_the_mode_and_is_given_only_so_long(monkeypatch):
    model = install_tiny(Paths.locate())
    verdicts = {v.name: v for v in Placement(Paths.locate().probes).verdicts([model], bool)}
    assert (verdicts["openvino"].usable, verdicts["openvino"].target.ability.mode) == (
        True,
        "rewind",
    )
    monkeypatch.setattr(trials, "PROBE_SECONDS", 0.05)
    with pytest.raises(EarmarkError, match="no answer in"):
        trials.probe(Launch(model.folder, "", target=OPENVINO), bool)


def test_a_gpu_build_that_names_no_provider_never_passes_for_the_gpu_on_the_cpu():
    if trials.find_devices("cuda", bool):
        pytest.skip("this computer has cuda")
    target = Target(Device("cuda", "gpu"), as_shipped=True)
    with pytest.raises(EarmarkError, match=r"(?i)cuda"):
        trials.probe(Launch(exact_tiny(), "", target=target), bool)
