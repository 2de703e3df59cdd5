import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own Earmark folders, under a name that is hard on path handling."""
    folder = tmp_path / "Tëst 用户 ø"
    monkeypatch.setenv("EARMARK_HOME", str(folder))
    monkeypatch.delenv("EARMARK_MODELS", raising=False)
    return folder


@pytest.fixture(autouse=True)
def no_accelerators(request, monkeypatch):
    """Only the tests of devices see this computer's, so that the others run alike everywhere."""
    if request.path.parent.name != "devices":
        monkeypatch.setattr("earmark.engine.trials.find_devices", lambda *_: None)
