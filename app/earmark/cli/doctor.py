"""`earmark doctor`: what this installation has, and what stands in its way."""

import argparse
import dataclasses
import platform
from importlib import metadata
from typing import Any

import psutil

from earmark import transfer
from earmark.cli.options import Commands, add_command
from earmark.cli.terminal import Terminal, table
from earmark.engine.spec import Spec, free_memory, in_pages, tokens_that_fit
from earmark.errors import EarmarkError
from earmark.library.shelf import InstalledModel, Shelf
from earmark.paths import Paths
from earmark.progress import format_bytes
from earmark.settings import DEVICES

_PACKAGES = ("earmark", "onnxruntime", "onnxruntime-genai", "PySide6-Essentials", "rapidocr")


class PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print("earmark", _version("earmark"))
        parser.exit()


def register(commands: Commands) -> None:
    add_command(commands, "doctor", "show versions, folders, memory, devices and models", _doctor)


def _doctor(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = Paths.locate()
    versions = {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES}
    folders = {name: str(folder) for name, folder in dataclasses.asdict(paths).items()}
    memory = {"total_bytes": psutil.virtual_memory().total, "free_bytes": free_memory()}
    devices = [_device(name) for name in DEVICES if name != "auto"]
    models = [_model(model) for model in Shelf(paths.models).installed()]
    sections = {
        "Versions": [(name, version or "not installed") for name, version in versions.items()],
        "Folders": list(folders.items()),
        "Memory": [(key.removesuffix("_bytes"), format_bytes(n)) for key, n in memory.items()],
        "Devices": [(device["name"], device["reason"]) for device in devices],
        "Models": [(model["name"], model["reason"]) for model in models]
        or [("none installed", "")],
    }
    terminal.result(
        {
            "versions": versions,
            "folders": folders,
            "memory": memory,
            "devices": devices,
            "models": models,
        },
        "\n\n".join(
            f"{title}\n" + table([("", *row) for row in rows]) for title, rows in sections.items()
        ),
    )


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _device(name: str) -> dict[str, Any]:
    usable = name == "cpu"
    reason = "Models run here." if usable else "This release runs models on the CPU only."
    return {"name": name, "usable": usable, "reason": reason}


def _model(model: InstalledModel) -> dict[str, Any]:
    try:
        spec = Spec.read(model.folder)
    except EarmarkError as error:
        return {"name": model.name, "context": 0, "saved_cache": False, "reason": str(error)}
    fitting = tokens_that_fit(free_memory() - model.size_bytes, spec.bytes_per_token)
    context = min(spec.context, fitting)
    obstacle = transfer.obstacle(model.folder)
    saving = (
        f"Its cache cannot be saved, because {obstacle}." if obstacle else "Its cache is saved."
    )
    reason = f"Holds {in_pages(context)} here ({context:,} tokens). {saving}"
    return {"name": model.name, "context": context, "saved_cache": not obstacle, "reason": reason}
