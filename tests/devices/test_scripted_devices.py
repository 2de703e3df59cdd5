"""Choosing a device, and the limits of providers that cannot run here, on the scripted runtime."""

import shutil

import numpy as np
import pytest
from tests.engine.real import Watched, exact_tiny
from tests.library.folders import edit_json
from tests.scripted import Script, install_tiny

from earmark.chat.controller import Controller
from earmark.devices import HALF_GRAPH, PROVIDERS, Device
from earmark.engine import trials
from earmark.engine.messages import Ability, Generated
from earmark.engine.probe import probe
from earmark.errors import EarmarkError
from earmark.host.model import ModelHost
from earmark.paths import Paths
from earmark.settings import Settings
from earmark.storage.store import Store

NPU, GPU = Device("qnn", "npu"), Device("cuda", "gpu")
SOFTWARE = [Device("webgpu", "cpu"), Device("openvino", "cpu")]


TEXT = list(b"The lease of the harbour office begins in April, and it ends in March")


@pytest.fixture(autouse=True)
def trials_are_put_back(monkeypatch):
    for name in ("find_devices", "probe", "probe_saving"):
        monkeypatch.setattr(trials, name, getattr(trials, name))


class Computer:
    """`devices` maps each device to its probe's outcome: a mode, or an error."""

    def __init__(self, devices, *, variants=("cpu",), replies=(), wanted="auto"):
        self.devices, self.probes, self.launches = devices, [], []
        self.paths, self.script = Paths.locate(), Script(replies)
        self.settings = Settings(device=wanted, grounding="whole")
        self.sabotage = lambda engine: engine
        for variant in variants:
            self.install(variant)
        trials.find_devices, trials.probe = self._find, self._probe
        self.obstacles, self.layouts_tried = {}, []
        """For each layout, what its trial of saving gives or raises."""
        trials.probe_saving = self._probe_saving
        self.store = Store(None)
        self.chat = self.store.create()
        self.launch()

    def install(self, variant):
        folder = install_tiny(self.paths, "new").folder
        edit_json(
            folder / "earmark.json", lambda m: m.update(variants={variant: m["variants"]["cpu"]})
        )
        if variant != "cpu":
            (folder / HALF_GRAPH).unlink()
        shutil.move(folder, folder.with_name("tiny" if variant == "cpu" else f"tiny@{variant}"))

    def launch(self):
        self.host = ModelHost(self.paths, self.settings, self._start)
        self.controller = Controller(self.store, self.host)

    def ask(self, question="Where?"):
        *_, reply = self.controller.ask(self.chat, question)
        return reply

    def _find(self, provider, stop):
        return [device for device in self.devices if device.provider == provider] or None

    def _probe(self, launch, stop):
        self.probes.append(launch.target.device)
        if isinstance(outcome := self.devices[launch.target.device], Exception):
            raise outcome
        return Ability(outcome)

    def _probe_saving(self, launch, stop):
        self.layouts_tried.append(launch.target.ability.layout)
        if isinstance(outcome := self.obstacles.get(self.layouts_tried[-1]), Exception):
            raise outcome
        return outcome

    def _start(self, launch, stop):
        self.launches.append(launch)
        engine = self.script.start_engine(launch, stop)
        return self.sabotage(engine) if launch.target else engine


def crash_after(words):
    def sabotage(engine):
        run = engine.run

        def crashing(job, stop):
            left = words
            for event in run(job, stop):
                if isinstance(event, Generated) and (left := left - 1) < 0:
                    raise EarmarkError("The driver was reset.")
                yield event

        engine.run = crashing
        return engine

    return sabotage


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
