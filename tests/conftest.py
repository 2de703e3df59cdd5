import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["PYTHON_KEYRING_BACKEND"] = "keyring.backends.fail.Keyring"  # never the user's own
os.environ.pop("EARMARK_PASSPHRASE", None)
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from pathlib import Path
from types import SimpleNamespace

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


@pytest.fixture(scope="session")
def dist():
    if not (folder := os.environ.get("EARMARK_DIST")):
        pytest.skip("build the app with packaging/build.py, and set EARMARK_DIST=dist")
    return Path(folder).absolute()


@pytest.fixture
def quick_passphrases(monkeypatch):
    """Stretching one takes a seventh of a second. This holds in the test's own process only."""
    monkeypatch.setattr("earmark.lock.sealed._MEMORY_KIB", 8)


@pytest.fixture
def system_keyring(monkeypatch):
    """One that lives in the dictionary that this gives."""
    entries = {}
    backend = SimpleNamespace(
        priority=5,
        get_password=lambda *name: entries.get(name),
        set_password=lambda service, entry, secret: entries.update({(service, entry): secret}),
        delete_password=lambda *name: entries.pop(name),
    )
    monkeypatch.setattr("keyring.get_keyring", lambda: backend)
    return entries


@pytest.fixture(autouse=True)
def no_accelerators(request, monkeypatch):
    """Only the tests of devices see this computer's, so that the others run alike everywhere."""
    if request.path.parent.name != "devices":
        monkeypatch.setattr("earmark.engine.trials.find_devices", lambda *_: None)
