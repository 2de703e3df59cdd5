from pathlib import Path

import pytest
from tests.cli.conftest import earmark as earmark
from tests.scripted import Script, install_tiny

from earmark import Assistant
from earmark.documents import batch, worker
from earmark.host.model import ModelHost
from earmark.matters import sync
from earmark.paths import Paths
from earmark.settings import change_settings


@pytest.fixture
def script(monkeypatch):
    """The model of every command and assistant in this process. `read` are the files opened."""
    made = Script()
    made.insists, made.read = False, []

    def read(reader, entry, password, progress):
        made.read.append(entry.path.name)
        return worker._read_file(entry, password, lambda *_: None)

    install_tiny(Paths.locate())
    change_settings(Paths.locate().settings, device="cpu", context=2048)
    monkeypatch.setattr(ModelHost.__init__, "__defaults__", (made.start_engine,))
    monkeypatch.setattr(batch._Reader, "read", read)
    monkeypatch.setattr(sync, "SETTLE_SECONDS", 0)
    return made


@pytest.fixture
def scripted(script):
    with Assistant() as assistant:
        yield assistant


@pytest.fixture
def lease(tmp_path) -> Path:
    (path := tmp_path / "acme" / "lease.txt").parent.mkdir()
    path.write_text("The rent is $900. The code word is zqaaaaa.", encoding="utf-8")
    return path
