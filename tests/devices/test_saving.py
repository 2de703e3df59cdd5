"""The saved cache on GPUs and NPUs: real plugins, the fp16 graph and scripted faults."""

import contextlib
import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import psutil
import pytest
from tests.devices.computer import GPU, NPU, TEXT, Computer, apart, crash_after
from tests.engine.real import Watched, exact_tiny, int8_tiny
from tests.library.folders import edit_json
from tests.scripted import install_tiny

import earmark
from earmark import graph_names
from earmark.cli.main import main
from earmark.devices import HALF_GRAPH, Device
from earmark.engine import loading, process, saving_probe, trials
from earmark.engine.messages import Ability, Generation, Launch, Prefill, Sampling, Target
from earmark.errors import EarmarkError
from earmark.host import placement
from earmark.library import model_files
from earmark.library.rewrite.prepare import prepare_for_device
from earmark.lock.key import HIDDEN
from earmark.paths import Paths
from earmark.storage.lock import Lock

LEASE = "The lease ends on 31 March. " * 12
TOKENS = [n * 7 % 250 for n in range(300)]
DETOUR = list(b" brown fox jumps")


@pytest.fixture
def gpu_on_the_cpu(monkeypatch):
    """Whatever a GPU would load is run by the CPU's provider."""
    monkeypatch.setattr("earmark.engine.runtime._select", lambda *_: None)


@pytest.fixture
def lease(tmp_path):
    (tmp_path / "lease.txt").write_text(LEASE)
    return tmp_path / "lease.txt"


def saving_target(folder, layout, graph=None, device=GPU, longest_slice=None):
    prepare_for_device(folder, graph, layout)
    return Target(device, graph, ability=Ability("rewind", longest_slice, layout))


def launched(launch, *prompts):
    """Loads the model as its process does. For each prompt, the counts and every token's chance."""
    session, _, loaded = loading.load(launch)
    results = []
    for tokens in prompts:
        job = Generation(tokens, sampling=Sampling(max_tokens=0, weigh=tuple(range(256))))
        events = list(session.run(job, bool))
        session.settle(bool)
        reading = [event for event in events if isinstance(event, Prefill)][-1]
        chances = next(event.chances for event in events if hasattr(event, "chances"))
        results.append((reading, chances, loaded))
    return results


def read_then_restore(launch, tokens):
    """The prompt is asked twice at first, so that its last token is computed alone both times."""
    *_, (_, live, _) = launched(launch, tokens, tokens)
    ((reading, restored, _),) = launched(launch, tokens)
    assert (reading.restored, reading.computed) == (len(tokens) - 1, 1)
    assert restored == live
    return restored


def ask(document, device, **options):
    with earmark.Assistant(device=device, threads=1, **options) as assistant:
        chat = assistant.new_chat([document], grounding="whole")
        return chat.ask("When?", max_tokens=4, temperature=0)


@pytest.mark.usefixtures("gpu_on_the_cpu")
@pytest.mark.parametrize("layout", ["whole", "layers"])
def test_the_fp16_graph_restores_exactly_and_in_half_the_bytes(tmp_path, layout):
    target = saving_target(int8_tiny(), layout, HALF_GRAPH)
    launch = Launch(int8_tiny(), "tiny", threads=1, blocks=tmp_path / "blocks", target=target)
    assert saving_probe.probe_launch(launch) is None
    restored = read_then_restore(launch, TOKENS)
    *_, (_, unsaved, _) = launched(replace(launch, blocks=None), TOKENS, TOKENS)
    assert restored == pytest.approx(unsaved, abs=1e-3)
    (first,) = launch.blocks.glob("*-0-256.kv")
    assert first.stat().st_size == 16 + 256 * (4 * 2 * 16) * 2


@pytest.mark.usefixtures("gpu_on_the_cpu")
def test_blocks_never_pass_to_another_device_driver_or_precision(tmp_path):
    folder = int8_tiny()
    others = [Device("webgpu", "gpu"), replace(GPU, hardware="new"), replace(GPU, version="2")]
    targets = [None, saving_target(folder, "whole", HALF_GRAPH)]
    targets += [saving_target(folder, "whole", device=device) for device in (GPU, *others)]
    launches = [Launch(folder, "tiny", threads=1, blocks=tmp_path, target=t) for t in targets]
    for restored in (0, 39):
        counts = [launched(launch, TOKENS[:40])[0][0].restored for launch in launches]
        assert counts == [restored] * len(launches)


@pytest.mark.usefixtures("gpu_on_the_cpu")
def test_a_prepared_graph_that_no_longer_loads_costs_only_the_saving(tmp_path):
    folder = shutil.copytree(int8_tiny(), tmp_path / "model")
    target = saving_target(folder, "whole")
    (folder / graph_names.device_form(None, "whole").graph).write_bytes(b"damaged")
    launch = Launch(folder, "tiny", threads=1, blocks=tmp_path / "blocks", target=target)
    ((reading, _, loaded),) = launched(launch, TOKENS[:40])
    assert (loaded.device, reading.computed) == ("cuda", 40)
    assert "cannot be saved, because its prepared graph does not load" in loaded.notices[0]


@pytest.mark.usefixtures("intel")
def test_openvino_restores_after_a_restart_a_switch_of_chat_and_the_lock(lease):
    model = install_tiny(Paths.locate())
    manifest = (model.folder / "earmark.json").read_bytes()
    first = ask(lease, "openvino")
    assert (first.device, first.tokens.restored, first.notices) == ("openvino", 0, [])
    assert (model.folder / "earmark.json").read_bytes() == manifest

    Lock().on("correct horse battery")
    with earmark.Assistant(device="openvino", passphrase="correct horse battery") as assistant:
        chat = assistant.new_chat([lease], grounding="whole")
        again = chat.ask("When?", max_tokens=4, temperature=0)
        assistant.new_chat(system="Be brief.").ask("Something else", max_tokens=1)
        back = chat.ask("Who?", max_tokens=1).tokens
    assert (again.text, again.tokens.restored) == (first.text, first.tokens.prompt - 1)
    assert back.restored > len(LEASE) and back.computed <= len("E\nSuser\nWho?E\nSassistant\n")
    assert all(block.name.startswith(HIDDEN) for block in Paths.locate().blocks.iterdir())


@pytest.mark.usefixtures("intel")
def test_after_a_failure_in_mid_reply_the_cpu_takes_none_of_the_device_s_blocks(lease, monkeypatch):
    ability = saving_target(install_tiny(Paths.locate()).folder, "layers").ability
    monkeypatch.setattr(placement.Placement, "_outcome", lambda *_: ability)
    monkeypatch.setenv("EARMARK_KERNELS", "off")  # so that the CPU's blocks are of the same size
    with earmark.Assistant(device="openvino", threads=1) as assistant:
        chat = assistant.new_chat([lease], grounding="whole")
        crash_after(1)(assistant._host.load(bool).engine._engine)
        reply = chat.ask("When?", max_tokens=12, temperature=0)
    one, other = Paths.locate().blocks.glob("*-0-256.kv")
    assert one.stat().st_size == other.stat().st_size
    assert (reply.device, reply.tokens.restored) == ("cpu", 0)


@pytest.mark.usefixtures("intel")
def test_a_device_that_hangs_with_blocks_to_save_does_not_keep_the_app_open(tmp_path):
    target = saving_target(int8_tiny(), "layers", device=Device("openvino", "cpu"))
    engine = process.EngineProcess(Launch(int8_tiny(), "", blocks=tmp_path, target=target), bool)
    psutil.Process(engine.pid).suspend()
    engine._patience = 0.2
    engine.close()
    assert not engine.alive


@pytest.mark.usefixtures("intel")
def test_the_probe_sees_that_openvino_leaves_a_whole_branched_model_to_the_cpu():
    target = saving_target(int8_tiny(), "whole", device=Device("openvino", "cpu"))
    assert "work to the CPU" in trials.probe_saving(Launch(int8_tiny(), "", target=target), bool)


def probe_and_restore(launch):
    assert saving_probe.probe_launch(launch) is None
    read_then_restore(launch, TOKENS[:25])


def test_webgpu_passes_the_probe_and_restores_exactly(tmp_path, software_adapter):
    target = saving_target(exact_tiny(), "whole", device=software_adapter, longest_slice=24)
    apart(probe_and_restore, Launch(exact_tiny(), "", 64, blocks=tmp_path, target=target))


class Faulty(Watched):
    """The real runtime, with a fault in the graph that saves."""

    def __init__(self, prepared, fault):
        super().__init__(
            exact_tiny(), prepared=prepared, target=saving_target(exact_tiny(), "whole")
        )
        self.fault = fault if prepared else None

    def logits(self, back=0):
        return super().logits() * (1.01 if self.fault == "rounds differently" else 1)

    def copy_out(self, start, end):
        entries = super().copy_out(start, end)
        if self.fault == "damages the cache when it saves":
            self.rewind(46)
            self.append([0, 0])
        return np.roll(entries, 1, axis=0) if self.fault == "mixes up layers" else entries

    def copy_in(self, tokens, entries):
        if self.fault == "only seems to restore":  # as when the old generator's memory is reused
            self.append(tokens)
            return
        lost = {"loses a lone token": len(tokens) == 1, "loses a long block": len(tokens) > 64}
        super().copy_in(tokens, entries * (not lost.get(self.fault)))

    @contextlib.contextmanager
    def counting_cpu_operators(self):
        with super().counting_cpu_operators() as counts:
            yield counts
        assert counts["GroupQueryAttention"] == 2
        if self.fault == "branches on the CPU":
            del counts["GroupQueryAttention"]


@pytest.mark.usefixtures("gpu_on_the_cpu")
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("rounds differently", "gave other results in a trial"),
        ("damages the cache when it saves", "gave other results in a trial"),
        ("mixes up layers", "a trial restore"),
        ("only seems to restore", "a trial restore"),
        ("loses a lone token", "a trial restore"),
        ("loses a long block", "a trial restore"),
        ("branches on the CPU", "work to the CPU"),
    ],
)
def test_the_probe_refuses_saving_that_changes_anything(fault, words):
    assert words in saving_probe.obstacle_to_saving(lambda p: Faulty(p, fault), TEXT, DETOUR)


def verdict_on(computer, name):
    builds = computer.host.library.builds("tiny")
    return next(v for v in computer.host.placement.verdicts(builds, bool) if v.name == name)


def test_the_second_layout_is_taken_where_the_first_fails_and_both_trials_are_remembered():
    computer = Computer({GPU: "rewind"}, stored=True)
    computer.obstacles["whole"] = EarmarkError("Its process failed.")
    computer.ask(LEASE)
    computer.launch()
    assert computer.ask().tokens.restored > len(LEASE)
    assert computer.layouts_tried == ["whole", "layers"]
    assert verdict_on(computer, "cuda").reason.endswith("What it reads is saved.")


def test_a_device_that_cannot_save_is_used_all_the_same_and_says_why():
    computer = Computer({GPU: "rewind"}, stored=True)
    computer.obstacles = dict.fromkeys(["whole", "layers"], EarmarkError("The driver crashed."))
    assert computer.ask(LEASE).device == "cuda"
    assert not list(computer.paths.blocks.glob("*"))
    why = "not saved, because a trial of saving failed (The driver crashed)."
    assert verdict_on(computer, "cuda").reason.endswith(why)


def compile_graph(folder):
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    model.graph.node[-1].op_type = "EPContext"
    (folder / "model.onnx").write_bytes(model.SerializeToString())


def make_stateful(folder):
    options = {"provider_options": [{"QNN": {"genie_model": "True"}}]}
    edit_json(
        folder / "genai_config.json",
        lambda config: config["model"]["decoder"].update(session_options=options),
    )


@pytest.mark.parametrize(
    ("mode", "change", "why"),
    [
        ("replay", None, "it cannot rewind"),
        ("rewind", compile_graph, "its vendor compiled it for the device"),
        ("rewind", make_stateful, "its provider keeps the cache to itself"),
        ("rewind", None, None),
    ],
)
def test_doctor_says_whether_a_vendor_s_build_saves(capsys, mode, change, why):
    computer = Computer({NPU: mode}, variants=["qnn"])
    if change:
        change(computer.paths.models / "tiny@qnn")
    assert computer.ask().device == "qnn"
    main(["doctor", "--json"])
    report = json.loads(capsys.readouterr().out)
    (device,) = (device for device in report["devices"] if device["used"])
    assert device["reason"].endswith(f"not saved, because {why}." if why else "is saved.")
    assert report["models"][0]["saved_cache"] == (not why)
    assert computer.layouts_tried == ([] if why else ["whole"])


def test_a_probe_that_an_earlier_release_remembered_is_run_again():
    computer = Computer({GPU: "rewind"})
    target = (
        f"Target(device={GPU!r}, graph='model.fp16.onnx', as_shipped=False, "
        "ability=Ability(mode='rewind', longest_slice=None))"
    )
    key = [computer.host.library.find("tiny").fingerprint, target, placement._generator_version()]
    computer.paths.probes.parent.mkdir(parents=True, exist_ok=True)
    computer.paths.probes.write_text(json.dumps({" | ".join(key): ["replay", None]}))
    assert verdict_on(computer, "cuda").target.ability == Ability("rewind", layout="whole")


def test_a_graph_that_could_not_be_written_is_tried_at_the_next_load(monkeypatch):
    def refuse(*_):
        raise EarmarkError("The disk is full.")

    computer = Computer({GPU: "rewind"})
    with monkeypatch.context() as full:
        full.setattr("earmark.library.rewrite.prepare.write_atomically", refuse)
        assert "could not be prepared (The disk is full)" in verdict_on(computer, "cuda").reason
    assert verdict_on(computer, "cuda").target.ability.layout == "whole"


def test_a_source_cannot_bring_a_prepared_graph_of_its_own():
    form = graph_names.device_form(None, "whole")
    files = ("genai_config.json", "model.onnx")
    assert model_files.select([*files, form.graph, form.record], "source").files == files
