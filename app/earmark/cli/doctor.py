"""`earmark doctor`: what this installation has, and what stands in its way."""

import argparse
import dataclasses
import platform
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import psutil

from earmark import graph_names
from earmark.cli.options import Commands, add_command
from earmark.cli.terminal import Terminal, table, write_out
from earmark.engine import kernels
from earmark.engine.spec import Spec, free_memory, in_pages
from earmark.engine.trials import download_providers
from earmark.errors import EarmarkError
from earmark.host.model import chosen_model
from earmark.host.placement import Placement, Verdict
from earmark.library import search_models
from earmark.library.installed import InstalledModel, ModelLibrary
from earmark.paths import Paths
from earmark.progress import Progress, format_bytes
from earmark.settings import load_settings

_PACKAGES = ("earmark", "onnxruntime", "onnxruntime-genai", "PySide6-Essentials", "rapidocr")


class PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        write_out(f"earmark {_version('earmark')}\n")
        parser.exit()


def register(commands: Commands) -> None:
    summary = "show versions, folders, memory, devices and models"
    parser = add_command(commands, "doctor", summary, _doctor)
    parser.add_argument("--model", metavar="NAME", help="try the devices on this model")
    parser.add_argument("--again", action="store_true", help="forget what earlier trials found")
    parser.add_argument(
        "--get-providers", action="store_true", help="have Windows ML download its providers"
    )


def _doctor(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = Paths.locate()
    versions = {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES}
    folders = {name: str(folder) for name, folder in dataclasses.asdict(paths).items()}
    memory = {"total_bytes": psutil.virtual_memory().total, "free_bytes": free_memory()}
    devices, model, verdicts = _devices(args, paths, terminal)
    choice = _kernels(model)
    search = search_models.describe(paths.models)
    models = [_model(each, verdicts) for each in ModelLibrary(paths.models).installed()]
    sections: dict[str, Sequence[tuple[str, ...]]] = {
        "Versions": [(name, version or "not installed") for name, version in versions.items()],
        "Folders": list(folders.items()),
        "Memory": [(key.removesuffix("_bytes"), format_bytes(n)) for key, n in memory.items()],
        "Search": [(search,)],
        "Devices": [(device["name"], _status(device), device["reason"]) for device in devices],
        "Kernels": [(choice.reason,)],
        "Models": [(each["name"], each["reason"]) for each in models] or [("none installed", "")],
    }
    terminal.result(
        {
            "versions": versions,
            "folders": folders,
            "memory": memory,
            "search": search,
            "devices": devices,
            "kernels": {"used": choice.used, "reason": choice.reason},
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


def _devices(
    args: argparse.Namespace, paths: Paths, terminal: Terminal
) -> tuple[list[dict[str, Any]], InstalledModel | None, list[Verdict]]:
    """A verdict on each device, and the model that they were tried with."""
    settings = load_settings(paths.settings, private=False).overridden(model=args.model)
    library, placement = ModelLibrary(paths.models), Placement(paths.probes)

    def waiting() -> bool:
        terminal.progress(Progress("Trying devices"))
        return False

    if args.get_providers:
        terminal.notice(f"Windows ML has: {', '.join(download_providers(waiting)) or 'none'}.")
    if args.again or args.get_providers:
        placement.forget()
    damaged = library.damaged()
    for reason in damaged.values():
        terminal.notice(reason)
    model = None if settings.model in damaged else chosen_model(library, settings)
    if args.model and not model:
        raise EarmarkError(f"The model {args.model} is not installed.")
    builds = library.builds(model.name) if model else []
    used, _ = placement.choose(builds, settings.device, waiting)
    verdicts = list(placement.verdicts(builds, waiting))
    devices = [
        {
            "name": verdict.name,
            "usable": verdict.usable,
            "used": verdict.usable and verdict.name == (used.name if used else "cpu"),
            "reason": verdict.reason,
        }
        for verdict in verdicts
    ]
    return devices, model, verdicts


def _kernels(model: InstalledModel | None) -> kernels.Choice:
    """Whether the model runs on them when it is on the CPU. With no model, whether they load."""
    try:
        if not model:
            return kernels.for_computer()
        if model.variant != "cpu":
            return kernels.unused(f"the model is built for {model.variant}")
        if not graph_names.is_prepared(model.folder):  # an earlier release installed it
            from earmark.library.rewrite.prepare import prepare  # slow to import

            prepare(model.folder)
        return kernels.for_model(model.folder)
    except EarmarkError as error:
        return kernels.Choice(None, str(error))


def _status(device: dict[str, Any]) -> str:
    return "in use" if device["used"] else "usable" if device["usable"] else "no"


def _model(model: InstalledModel, verdicts: Sequence[Verdict]) -> dict[str, Any]:
    choice = _kernels(model)
    found: dict[str, Any] = {
        "name": model.name,
        "kernels": {"used": choice.used, "reason": choice.reason},
    }
    try:
        spec = dataclasses.replace(Spec.read(model.folder), kernels=bool(choice.used))
    except EarmarkError as error:
        return found | {"context": 0, "saved_cache": False, "reason": str(error)}
    context = min(spec.context, spec.tokens_in(free_memory() - model.size_bytes))
    obstacle = None if choice.used else graph_names.obstacle(model.folder)
    if model.variant != "cpu":
        obstacle = f"it is built for {model.variant}, and has not run there"
        for target in (v.target for v in verdicts if v.build == model and v.target):
            obstacle = None if target.ability.layout else target.ability.obstacle
    saving = (
        f"Its cache cannot be saved, because {obstacle}." if obstacle else "Its cache is saved."
    )
    reason = f"Holds {in_pages(context)} here ({context:,} tokens). {saving}"
    if unfit := model.variant == "cpu" and graph_names.obstacle(model.folder, graph_names.KERNELS):
        reason += f" Earmark's kernels cannot run it, because {unfit}."
    return found | {"context": context, "saved_cache": not obstacle, "reason": reason}
