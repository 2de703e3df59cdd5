"""`earmark models`: the catalogue and the installed models."""

import argparse
from typing import Any

from earmark.cli.options import Commands, add_command, add_group
from earmark.cli.terminal import Terminal, table
from earmark.devices import PROVIDERS
from earmark.engine.spec import free_memory, tokens_that_fit
from earmark.errors import EarmarkError
from earmark.host.model import announce, chosen_model
from earmark.host.placement import Placement
from earmark.library import catalog, search_models
from earmark.library.installed import ModelLibrary
from earmark.library.recommend import recommended
from earmark.paths import Paths
from earmark.progress import format_bytes
from earmark.settings import DEVICES, change_settings, load_settings


def register(commands: Commands) -> None:
    actions = add_group(commands, "models", "list, add or remove models, or choose the default")
    add_command(actions, "list", "list the installed models and the catalogue", _list)
    add = add_command(actions, "add", "install a model", _add)
    add.add_argument("source", metavar="SOURCE", help="a catalogue name, repository or folder")
    add.add_argument("--device", choices=DEVICES, help="take the variant for this device")
    add.add_argument("--name", help="what to call it")
    add.add_argument(
        "--allow-native-code", action="store_true", help="let it load a library of its own"
    )
    add.add_argument(
        "--int4", action="store_true", help="convert to a smaller, less exact model, NAME-int4"
    )
    remove = add_command(actions, "remove", "remove an installed model", _remove)
    default = add_command(actions, "default", "choose the model to use", _default)
    for parser in (remove, default):
        parser.add_argument("name", metavar="NAME")


def _describe(paths: Paths) -> dict[str, dict[str, Any]]:
    library, settings = ModelLibrary(paths.models), load_settings(paths.settings, private=False)
    chosen = None if settings.model else chosen_model(library, settings)
    best = chosen or recommended(free_memory(), tokens_that_fit)
    default = settings.model or (best and best.name)
    installed = {model.name: model for model in library.installed()}
    listed = {entry.name: entry for entry in catalog.entries()}
    return {
        name: {
            "name": name,
            "installed": name in installed,
            "variants": [build.variant for build in library.builds(name)]
            if name in installed
            else [],
            "default": name == default,
            "bytes": installed[name].size_bytes
            if name in installed
            else listed[name].download_bytes,
            "context": known.context,
            "licence": listed[name].licence if name in listed else None,
            "notes": installed[name].notes if name in installed else [],
        }
        for name, known in (listed | installed).items()
    }


def _list(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = Paths.locate()
    models = list(_describe(paths).values())
    for reason in ModelLibrary(paths.models).damaged().values():
        terminal.notice(reason)
    rows = [
        (
            model["name"] + (" (default)" if model["default"] else ""),
            format_bytes(model["bytes"]) + (" installed" if model["installed"] else " to download"),
            f"{model['context']:,}",
            model["licence"] or "",
        )
        for model in models
    ]
    terminal.result(models, table([("NAME", "SIZE", "CONTEXT", "LICENCE"), *rows]))


def _add(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = Paths.locate()
    if sources := search_models.sources_of(args.source):
        for search_model, source in sources.items():
            search_models.add(paths.models, search_model, source, terminal.progress)
        name = search_models.NAME if len(sources) > 1 else next(iter(sources)).name
        terminal.result({"name": name, "installed": True}, f"{name} is installed.")
        return
    library, variant = ModelLibrary(paths.models), args.device
    if variant in (None, "auto"):
        wanted = variant or load_settings(paths.settings, private=False).device
        variant = Placement(paths.probes).variant_for(wanted, stop=lambda: False)
    if (entry := catalog.find(args.source)) and (
        args.int4 or not library.find(args.name or entry.name)
    ):
        terminal.notice(announce(entry, paths.models))
    model = library.add(
        args.source,
        name=args.name,
        variant=variant,
        report=terminal.progress,
        allow_native_code=args.allow_native_code,
        int4=args.int4,
    )
    if args.device in PROVIDERS and model.variant != args.device:
        terminal.notice(
            f"It has no build of its own for {args.device}, so {model.variant}'s was taken."
        )
    for note in model.notes:
        terminal.notice(note)
    terminal.result(_describe(paths)[model.name], f"{model.name} is installed.")


def _remove(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = Paths.locate()
    if search_models.named(args.name):
        search_models.remove(paths.models, args.name)
    else:
        ModelLibrary(paths.models).remove(args.name)
    if load_settings(paths.settings, private=False).model == args.name:
        change_settings(paths.settings, model=None)
    terminal.result({"name": args.name, "removed": True}, f"Removed {args.name}.")


def _default(args: argparse.Namespace, terminal: Terminal) -> None:
    paths = Paths.locate()
    if args.name not in _describe(paths):
        raise EarmarkError(
            f"There is no model {args.name}. `earmark models list` shows the choice."
        )
    change_settings(paths.settings, model=args.name)
    terminal.result(_describe(paths)[args.name], f"{args.name} is now the default.")
