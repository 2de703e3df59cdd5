import shutil
from itertools import pairwise
from types import SimpleNamespace

import pytest

from earmark.errors import EarmarkError
from earmark.library import catalog, search_models
from earmark.library.bundle import Bundle, NoRoom
from earmark.library.installed import HubRefused, ModelLibrary
from earmark.library.search_models import EMBEDDER, RERANKER, USUAL
from earmark.library.sources import ConnectionFailed
from earmark.progress import Progress

ENTRY = catalog.find(catalog.DEFAULT)


class Computer:
    """Installs at steady speeds, by a clock of its own."""

    def __init__(self, library):
        self.library, self.now, self.free = library, 0.0, 10**12
        self.fetching, self.converting = 5e6, 50e6
        self.installed, self.reports, self.failures = [], [], {}

    def install(self):
        def report(progress):
            self.reports.append((self.now, progress))

        return Bundle(self.library, ENTRY, lambda: self.now).install("cpu", report, lambda: None)

    def add(self, name, size, report):
        if name in self.failures:
            raise self.failures[name]()
        for step in range(101):
            report(Progress("Downloading", size * step // 100, size, "bytes"))
            self.now += size / 100 / self.fetching * (step < 100)
        for step in range(101):
            report(Progress("Converting", step, 100))
            self.now += size / 100 / self.converting
        self.installed.append(name)


@pytest.fixture
def computer(home, monkeypatch):
    def add_search(models, model, *, report):
        computer.add(model.name, model.download_bytes, report)
        model.folder(models).mkdir(parents=True)
        for name in ("tokenizer.json", model.graph):
            (model.folder(models) / name).touch()

    def add_chat(_, name, *, report, **__):
        computer.add(name, ENTRY.download_bytes, report)

    computer = Computer(ModelLibrary(home / "models"))
    monkeypatch.setattr(search_models, "add", add_search)
    monkeypatch.setattr(ModelLibrary, "add", add_chat)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=computer.free))
    return computer


@pytest.mark.parametrize("speeds", [(2e6, 50e6), (12e6, 20e6), (12e6, 150e6)])
def test_one_bar_goes_forward_and_the_time_left_includes_the_conversion(computer, speeds):
    computer.fetching, computer.converting = speeds
    assert computer.install() == []
    assert computer.installed == [*(model.name for model in USUAL), ENTRY.name]
    steps = [progress for _, progress in computer.reports]
    assert all(a.done <= b.done and a.total == b.total for a, b in pairwise(steps))
    assert steps[0].done == 0 and steps[-1].done > 0.95 * steps[-1].total
    assert all(step.label.endswith("of 7.6 GB") for step in steps if "Down" in step.label)
    for when, progress in computer.reports[20:]:
        assert abs(progress.seconds_left - (computer.now - when)) < 0.25 * computer.now
    assert steps[-50].label == "Preparing the model" and steps[-50].seconds_left > 10


def test_what_has_arrived_is_counted_after_a_restart(computer):
    computer.failures[RERANKER.name] = ConnectionFailed
    with pytest.raises(ConnectionFailed):
        computer.install()
    (folder := RERANKER.work_folder(computer.library.folder) / "download").mkdir(parents=True)
    (folder / "model.safetensors.part").write_bytes(bytes(1000))
    bundle = Bundle(computer.library, ENTRY)
    assert bundle.download_bytes - bundle.bytes_to_fetch == EMBEDDER.download_bytes + 1000
    assert bundle.describe_fetched() == "480 MB of 7.6 GB"


def test_a_refused_search_model_costs_only_a_note(computer):
    computer.failures[RERANKER.name] = lambda: HubRefused("It was refused.")
    assert computer.install() == ["Search is by words and meaning. It was refused."]
    assert computer.installed[-1] == ENTRY.name


def test_space_is_checked_for_all_of_it_before_anything_is_fetched(computer):
    computer.free = ENTRY.disk_bytes
    with pytest.raises(NoRoom, match=r"needs 10\.1 GB"):
        computer.install()
    assert computer.reports == []


def test_a_disk_that_fills_meanwhile_is_named_as_the_cause(computer):
    def fill():
        computer.free = 0
        return EarmarkError("Cannot install it: [Errno 28].")

    computer.failures[EMBEDDER.name] = fill
    with pytest.raises(NoRoom, match="Make room"):
        computer.install()
    assert computer.installed == []
