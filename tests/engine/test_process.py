"""The real engine, in its own process."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from tests.engine.real import Watched, exact_tiny
from tests.library.folders import edit_json
from tests.scripted import install_tiny

from earmark import graph_names
from earmark.engine import child, loading, processor
from earmark.engine.messages import Finished, Generated, Generation, Launch, Prefill, Sampling
from earmark.engine.process import EngineProcess
from earmark.engine.spec import Spec
from earmark.errors import Cancelled, EarmarkError
from earmark.paths import Paths

TOKENS = [n % 120 for n in range(700)]


def never():
    return False


@pytest.fixture
def launch():
    paths = Paths.locate()
    return Launch(install_tiny(paths).folder, "tiny", threads=1, blocks=paths.blocks)


def answer(launch):
    engine = EngineProcess(launch, never)
    events = list(engine.run(Generation(TOKENS, sampling=Sampling(max_tokens=8)), never))
    engine.close()
    reading = [event for event in events if isinstance(event, Prefill)][-1]
    return engine.loaded, reading, [event for event in events if isinstance(event, Generated)]


def test_two_processes_share_one_store_and_a_third_restores_from_it(launch):
    with ThreadPoolExecutor() as pool:
        one, two = pool.map(answer, [launch, launch])
    _, reading, words = answer(launch)
    assert one[2] == two[2] == words
    assert (reading.restored, reading.computed) == (699, 1)


def test_a_prepared_graph_that_does_not_load_is_named_and_done_without(launch, monkeypatch):
    monkeypatch.setenv("EARMARK_KERNELS", "off")
    expected = answer(launch)[2]
    (launch.folder / graph_names.FULL.graph).write_bytes(b"junk")
    loaded, reading, words = answer(launch)
    assert "prepared graph does not run" in loaded.notices[0]
    assert (reading.computed, words) == (700, expected)


def test_blocks_from_another_processor_are_not_restored(launch, monkeypatch):
    def restored():
        session, _, _ = loading.load(launch)
        events = list(session.run(Generation(TOKENS), never))
        session.settle(never)
        return [event for event in events if isinstance(event, Prefill)][-1].restored

    assert [restored(), restored()] == [0, 700]
    here = processor.features()
    monkeypatch.setattr(processor, "features", lambda: f"{here} one_more_extension")
    assert restored() == 0


def test_a_killed_process_is_explained(launch):
    engine = EngineProcess(launch, never)
    psutil.Process(engine.pid).kill()
    with pytest.raises(EarmarkError, match="The model stopped"):
        list(engine.run(Generation(TOKENS), never))
    assert not engine.alive


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_running_out_of_memory_is_explained(launch):
    edit_json(
        launch.folder / "genai_config.json", lambda c: c["model"].update(context_length=10**6)
    )
    engine = EngineProcess(launch, never)
    child = psutil.Process(engine.pid)
    child.rlimit(psutil.RLIMIT_AS, (child.memory_info().vms + 100_000_000,) * 2)
    with pytest.raises(EarmarkError, match="Memory ran out"):
        list(engine.run(Generation([1] * 900_000, save=False), never))


def test_loading_can_be_stopped(launch):
    before = psutil.Process().children()
    with pytest.raises(Cancelled):
        EngineProcess(launch, lambda: True)
    assert psutil.Process().children() == before


def test_the_process_dies_with_its_parent(launch):
    script = (
        "import sys, time; from pathlib import Path; from earmark.engine.process import *;"
        "print(EngineProcess(Launch(Path(sys.argv[1]), ''), bool).pid, flush=True); time.sleep(60)"
    )
    command = [sys.executable, "-c", script, launch.folder]
    unset = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=unset) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        assert child.environ()["ORT_DISABLE_TELEMETRY"] == "1"
        parent.kill()
    _, alive = psutil.wait_procs([child], timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


def test_a_rewind_that_only_pretends_is_found_out():
    class Pretender(Watched):
        def rewind(self, length):
            pass

    honest, pretender = Watched(exact_tiny()), Pretender(exact_tiny())
    loading.prove(honest)
    loading.prove(pretender)
    assert (honest.rewinds, honest.transfers) == (True, True)
    assert (pretender.rewinds, pretender.transfers) == (False, False)


def test_free_memory_caps_the_context_and_the_cap_is_told_in_pages(monkeypatch):
    qwen = Spec(28, 8, 128, 16, context=40960, end_tokens=frozenset())
    monkeypatch.setattr(loading, "free_memory", lambda: 4 << 30)
    assert loading.fit_context(qwen, None) == (
        12288,
        ["Free memory limits a chat to about 19 pages (12,288 tokens)."],
    )
    monkeypatch.setattr(loading, "free_memory", lambda: 400 << 20)
    with pytest.raises(EarmarkError, match="too little free memory"):
        loading.fit_context(qwen, None)


def test_quick_words_travel_together_but_the_first_never_waits(monkeypatch):
    monkeypatch.setattr(child, "_GATHER_SECONDS", 1000)
    events = [Generated("a", (1,)), Generated("b", (2,)), Generated("c", (3, 4)), Finished("stop")]
    assert list(child.gathered(events)) == [events[0], Generated("bc", (2, 3, 4)), events[-1]]
