"""Asks questions about devices in a child with a time limit, as a driver may hang or crash."""

import importlib
import importlib.util
from importlib import metadata
from typing import Any

from earmark.devices import PROVIDERS, Device
from earmark.engine.messages import Ability, Launch, Stop
from earmark.errors import EarmarkError, ticker
from earmark.processes import call_in_child

PROBE_SECONDS = 600
"""An NPU compiles the model when it first loads it, which can take minutes."""
_SURVEY_SECONDS = 60
_DOWNLOAD_SECONDS = 3600


def find_devices(provider: str, stop: Stop) -> list[Device] | None:
    """The hardware that a provider can use, or None if it is not installed."""
    plugin = PROVIDERS[provider].plugin
    packages = (plugin, "windowsml") if plugin else ("windowsml",)
    if _is_cpu_build() and not any(map(importlib.util.find_spec, packages)):
        return None  # the usual case costs no process
    devices: list[Device] | None = _ask("plugins.find_devices", [provider], _SURVEY_SECONDS, stop)
    return devices


def probe(launch: Launch, stop: Stop) -> Ability:
    ability: Ability = _ask("probe.probe_launch", [launch], PROBE_SECONDS, stop)
    return ability


def probe_saving(launch: Launch, stop: Stop) -> str | None:
    """Why the cache cannot be saved in the target's layout. A crash here costs only the saving."""
    obstacle: str | None = _ask("saving_probe.probe_launch", [launch], 2 * PROBE_SECONDS, stop)
    return obstacle


def download_providers(stop: Stop) -> list[str]:
    if not importlib.util.find_spec("windowsml"):
        raise EarmarkError(
            'This needs Windows ML: on Windows 11, pip install "windowsml[with-ort]".'
        )
    return list(_ask("plugins.download_from_windows_ml", [], _DOWNLOAD_SECONDS, stop))


def _is_cpu_build() -> bool:
    try:
        return all(map(metadata.version, ("onnxruntime", "onnxruntime-genai")))
    except metadata.PackageNotFoundError:
        return False


def _ask(function: str, arguments: list[Any], seconds: float, stop: Stop) -> Any:
    failure, tick = "Its process failed", ticker(stop)
    return call_in_child(_run, function, arguments, seconds=seconds, failure=failure, tick=tick)


def _run(function: str, arguments: list[Any]) -> Any:
    """The function is sent by name, because importing it loads the runtime."""
    module, _, name = function.partition(".")
    try:
        return getattr(importlib.import_module(f"earmark.engine.{module}"), name)(*arguments)
    except Exception as error:  # a provider may raise anything, at any length
        raise EarmarkError(str(error).strip().partition("\n")[0] or repr(error)) from None
