import importlib.util
from pathlib import Path

import pytest

from earmark.engine import trials

ADAPTER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")


@pytest.fixture(autouse=True)
def trials_are_put_back(monkeypatch):
    for name in ("find_devices", "probe", "probe_saving"):
        monkeypatch.setattr(trials, name, getattr(trials, name))


@pytest.fixture(scope="session")
def intel():
    if not trials.find_devices("openvino", bool):
        pytest.skip("OpenVINO is not installed, or this is not an Intel computer")


@pytest.fixture
def software_adapter(monkeypatch):
    if not importlib.util.find_spec("onnxruntime_ep_webgpu") or not ADAPTER.exists():
        pytest.skip("needs the webgpu extra, libvulkan1 and chromium-common")
    monkeypatch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(ADAPTER))
    (device,) = trials.find_devices("webgpu", bool)
    return device
