"""Choosing a device, and the limits of providers that cannot run here, on the scripted runtime."""

import numpy as np
import pytest
from tests.devices.computer import GPU, NPU, TEXT, Computer, crash_after
from tests.engine.real import Watched, exact_tiny

from earmark.devices import PROVIDERS, Device
from earmark.engine.messages import Ability
from earmark.engine.probe import probe
from earmark.errors import EarmarkError

SOFTWARE = [Device("webgpu", "cpu"), Device("openvino", "cpu")]


@pytest.mark.parametrize(
    ("devices", "variants", "used"),
    [
        ([GPU, NPU], ["cpu", "qnn"], "qnn"),
        ([GPU, NPU], ["cpu"], "cuda"),
        ([GPU, Device("openvino", "npu")], ["cpu"], "openvino"),
        ([NPU, *SOFTWARE], ["cpu"], "cpu"),
    ],
)
def test_auto_takes_the_best_device_that_has_a_variant(devices, variants, used):
    computer = Computer(dict.fromkeys(devices, "rewind"), variants=variants)
    reply = computer.ask()
    assert (reply.device, reply.notices) == (used, [])
    assert not set(computer.probes) & set(SOFTWARE)


@pytest.mark.parametrize("name", PROVIDERS)
def test_every_provider_loads_its_own_variant_as_shipped(name):
    device = Device(name, PROVIDERS[name].kind)
    computer = Computer({device: "replay"}, variants=["cpu", name], wanted=name)
    assert computer.ask().device == name
    (launch,) = computer.launches
    assert (launch.folder.name, launch.target.as_shipped) == (f"tiny@{name}", True)


def test_only_the_variant_of_the_best_device_is_wanted():
    computer = Computer(dict.fromkeys([GPU, *SOFTWARE], "rewind"))
    variants = [computer.host.placement.variant_for(name, bool) for name in ("auto", "cpu", "qnn")]
    assert variants == ["cuda", "cpu", "cpu"]


def test_a_device_that_fails_its_probe_is_passed_over_with_the_reason():
    computer = Computer({NPU: EarmarkError("Old driver"), GPU: "rewind"}, variants=["cpu", "qnn"])
    reply = computer.ask()
    assert reply.device == "cuda"
    assert "Qualcomm QNN on the NPU cannot be used" in reply.notices[0]
    assert "Old driver" in reply.notices[0]


def test_a_probe_is_remembered_until_the_version_changes_or_it_is_forgotten():
    computer = Computer({GPU: "rewind"})
    newer = Device("cuda", "gpu", version="2")
    for devices in (GPU, GPU, newer, newer):
        computer.devices = {devices: "rewind"}
        computer.launch()
        computer.ask()
    assert computer.probes == [GPU, newer]
    computer.host.placement.forget()
    computer.launch()
    computer.ask()
    assert computer.probes == [GPU, newer, newer]


@pytest.mark.parametrize(
    ("mode", "reuses"),
    [("rewind", [True, True]), ("replay", [True, False]), ("fresh", [False, False])],
)
def test_a_chat_is_the_same_in_every_mode_and_the_counts_are_true(mode, reuses):
    computer = Computer({GPU: mode}, replies=["One", "Two", "Three"])
    replies = [computer.ask("a"), computer.ask("b")]
    computer.store.rewind(computer.chat, 1)
    replies.append(computer.ask("c"))
    assert [reply.text for reply in replies] == ["One", "Two", "Three"]
    assert [reply.tokens.reused > 0 for reply in replies[1:]] == reuses
    assert [reply.tokens.prompt for reply in replies] == list(map(len, computer.script.prompts))
    assert sum(reply.tokens.computed for reply in replies) == computer.script.prefilled


def test_a_crash_in_mid_reply_goes_on_from_the_same_tokens_on_the_cpu():
    computer = Computer({GPU: "rewind"}, replies=["In March", "arch"])
    computer.sabotage = crash_after(4)
    reply = computer.ask()
    first, resumed = computer.script.prompts
    assert resumed == [*first, *b"In M"]
    assert (reply.text, reply.device, reply.finish) == ("In March", "cpu", "stop")
    assert (reply.tokens.prompt, reply.tokens.generated) == (len(first), 8)
    assert "The driver was reset. The model runs on the CPU instead." in reply.notices[0]
    later = computer.ask()
    assert (later.device, later.tokens.reused, len(computer.launches)) == ("cpu", len(first) + 8, 2)


def test_a_failure_at_load_falls_back():
    def refuse(engine):
        raise EarmarkError("Out of video memory.")

    computer = Computer({GPU: "rewind"})
    computer.sabotage = refuse
    reply = computer.ask()
    assert (reply.device, "Out of video memory" in reply.notices[0]) == ("cpu", True)


def test_without_a_cpu_variant_it_is_offered_and_the_partial_reply_is_kept():
    computer = Computer({NPU: "replay"}, variants=["qnn"], replies=["In March"] * 2)
    computer.sabotage = crash_after(2)
    with pytest.raises(EarmarkError, match=r"driver was reset.*models add .* --device cpu"):
        computer.ask()
    assert computer.store.chat(computer.chat).branch[0].text == "In"
    computer.install("cpu")
    assert computer.ask().device == "cpu"


class Limited(Watched):
    """The real runtime, with a fault that some provider is known to have."""

    def __init__(self, fault):
        super().__init__(exact_tiny(), prepared=False)
        self.fault = fault

    def append(self, tokens):
        if self._generator.token_count() and self.fault == "refuses a second append":
            raise RuntimeError("Continuous decoding is not supported")
        if self._generator.token_count() and self.fault == "forgets on a second append":
            self.start(256)
        garbled = self.fault == "garbles long appends" and len(tokens) >= 32
        super().append([0] * (len(tokens) - 1) + tokens[-1:] if garbled else tokens)

    def rewind(self, length):
        if self.fault == "refuses to rewind":
            raise RuntimeError("RewindTo is currently not supported")
        if self.fault != "pretends to rewind":
            super().rewind(length)

    def logits(self, back=0):
        return super().logits() * (np.nan if self.fault == "overflows" else 1)


@pytest.mark.parametrize(
    ("fault", "ability"),
    [
        (None, Ability("rewind")),
        ("garbles long appends", Ability("rewind", 24)),
        ("refuses to rewind", Ability("replay")),
        ("pretends to rewind", Ability("replay")),
        ("refuses a second append", Ability("fresh")),
        ("forgets on a second append", Ability("fresh")),
    ],
)
def test_the_probe_picks_the_best_mode_that_predicts_rightly(fault, ability):
    assert probe(Limited(fault), TEXT, list(b" brown fox jumps")) == ability


def test_the_probe_refuses_logits_that_are_not_numbers():
    with pytest.raises(EarmarkError, match="not sensible"):
        probe(Limited("overflows"), TEXT, list(b"fox"))
