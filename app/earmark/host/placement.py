"""Decides where a model runs, and can say for each device why or why not."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from earmark import graph_names
from earmark.devices import HALF, HALF_GRAPH, KINDS, PROVIDERS, Device
from earmark.engine import trials
from earmark.engine.messages import Ability, Launch, Mode, Stop, Target
from earmark.errors import EarmarkError
from earmark.library import catalog
from earmark.library.installed import InstalledModel
from earmark.paths import make_private, write_atomically

_MODES: dict[Mode, str] = {
    "rewind": "It keeps the chat in memory and can rewind.",
    "replay": "It keeps the chat in memory, but reads it again after a rewind.",
    "fresh": "It reads the whole chat again for each turn.",
}
_PROBES_VERSION = 2
"""Raised when a probe asks more than it did, so that what is remembered is tried again."""


@dataclass(frozen=True)
class Verdict:
    """On one `--device` name. A usable one has the variant to load and, off the CPU, a target."""

    name: str
    usable: bool
    reason: str
    build: InstalledModel | None = None
    target: Target | None = None


class Placement:
    """`record` is the file that remembers probes. `builds` are one model's installed variants."""

    def __init__(self, record: Path) -> None:
        self._record = record
        self._found: dict[str, list[Device] | str] = {}

    def variant_for(self, wanted: str, stop: Stop) -> str:
        """The variant to fetch, where the model's source has it."""
        return next((device.provider for device in self._candidates(wanted, stop)), "cpu")

    def choose(
        self, builds: Sequence[InstalledModel], wanted: str, stop: Stop
    ) -> tuple[Verdict | None, list[str]]:
        """The device to use, or None for the CPU, and why each better one was passed over."""
        passed: list[str] = []
        for device in self._candidates(wanted, stop):
            verdict = self._judge(device, builds, stop)
            if verdict.usable:
                return verdict, passed
            if wanted != "auto" or any(_ways(device, builds)):
                passed.append(f"{device} cannot be used. {verdict.reason}")
        if wanted in PROVIDERS and isinstance(reason := self._devices(wanted, stop), str):
            passed.append(f"{PROVIDERS[wanted].title} cannot be used. {reason}")
        return None, passed

    def verdicts(self, builds: Sequence[InstalledModel], stop: Stop) -> Iterator[Verdict]:
        """One for the CPU and one for each provider, probing those that have not been."""
        cpu = cpu_build(builds)
        if builds and not cpu:
            yield Verdict("cpu", False, lacks_cpu_variant(builds[0]))
        else:
            yield Verdict("cpu", True, f"{_MODES['rewind']} What it reads is saved.", cpu)
        for name in PROVIDERS:
            devices = self._devices(name, stop)
            if isinstance(devices, str):
                yield Verdict(name, False, devices)
                continue
            for device in devices:
                verdict = self._judge(device, builds, stop)
                if verdict.usable:
                    break
            yield verdict

    def forget(self) -> None:
        """Look and probe afresh, as after a new driver."""
        self._found.clear()
        self._record.unlink(missing_ok=True)

    def _candidates(self, wanted: str, stop: Stop) -> list[Device]:
        names = PROVIDERS if wanted == "auto" else [name for name in PROVIDERS if name == wanted]
        found = (self._devices(name, stop) for name in names)
        devices = [device for each in found if not isinstance(each, str) for device in each]
        # A software adapter, or a plugin's CPU device, only ever runs when it is asked for.
        fit = (device for device in devices if device.kind != "cpu" or wanted != "auto")
        return sorted(fit, key=lambda device: KINDS.index(device.kind))

    def _devices(self, name: str, stop: Stop) -> list[Device] | str:
        if name not in self._found:
            try:
                devices = trials.find_devices(name, stop)
            except EarmarkError as error:
                self._found[name] = f"It did not load: {error}"
            else:
                missing = f"It is not installed. To add it: {PROVIDERS[name].install}."
                idle = "It is installed, but found no hardware that it can use."
                self._found[name] = devices or (missing if devices is None else idle)
        return self._found[name]

    def _judge(self, device: Device, builds: Sequence[InstalledModel], stop: Stop) -> Verdict:
        if not builds:
            return Verdict(device.provider, False, "It is present, with no model to try it on.")
        name = builds[0].name
        reason = (
            f"{name} has no variant for it. Add one with "
            f"`earmark models add SOURCE --name {name} --device {device.provider}`."
        )
        for build, target in _ways(device, builds):
            outcome = self._outcome(build, target, stop)
            if isinstance(outcome, Ability):
                saved = "saved" if outcome.layout else f"not saved, because {outcome.obstacle}"
                reason = (
                    f"{device} ({device.hardware or 'unnamed'}). {_MODES[outcome.mode]} "
                    f"What it reads is {saved}."
                )
                if device.kind == "cpu":
                    reason += " It is used only when chosen by name."
                proven = replace(target, ability=outcome)
                return Verdict(device.provider, True, reason, build, proven)
            reason = f"It failed a trial of {name}: {outcome} `earmark doctor --again` retries."
        return Verdict(device.provider, False, reason)

    def _outcome(self, build: InstalledModel, target: Target, stop: Stop) -> Ability | str:
        """What works, or why nothing does."""

        def probe() -> list[object] | str:
            try:
                return list(astuple(trials.probe(_launch(build, target), stop)))
            except EarmarkError as error:
                return str(error).rstrip(".") + "."

        found = self._remembered(build, target, probe)
        if not isinstance(found, list):
            return str(found)
        ability = Ability(*found)
        if ability.mode != "rewind":  # blocks are copied out by an append that is taken back
            return replace(ability, obstacle="it cannot rewind")
        obstacles = []
        for layout in PROVIDERS[target.device.provider].layouts:
            saving = replace(ability, layout=layout)
            if not (obstacle := self._obstacle(build, replace(target, ability=saving), stop)):
                return saving
            obstacles.append(obstacle)
        return replace(ability, obstacle=obstacles[0])

    def _obstacle(self, build: InstalledModel, target: Target, stop: Stop) -> str | None:
        """Why the cache cannot be saved in the target's layout. Writes that graph if need be."""
        assert target.ability.layout
        form = graph_names.device_form(target.graph, target.ability.layout)
        if not graph_names.is_current(build.folder, form):
            from earmark.library.rewrite.prepare import prepare_for_device  # slow to import

            try:
                prepare_for_device(build.folder, target.graph, target.ability.layout)
            except EarmarkError as error:  # such as a full disk, so it is tried at the next load
                cause = error.__cause__ or error
                return f"its graph could not be prepared ({str(cause).rstrip('.') or 'no memory'})"

        def probe() -> str | None:
            try:
                return trials.probe_saving(_launch(build, target), stop)
            except EarmarkError as error:
                return f"a trial of saving failed ({str(error).rstrip('.')})"

        return graph_names.obstacle(build.folder, form) or self._remembered(build, target, probe)

    def _remembered(self, build: InstalledModel, target: Target, probe: Callable[[], Any]) -> Any:
        """What `probe` gave for this build and target, now or at an earlier launch."""
        versions = f"{_generator_version()} | {_PROBES_VERSION} | {graph_names.VERSION}"
        key = " | ".join((build.fingerprint, repr(target), versions))
        try:
            known = dict(json.loads(self._record.read_bytes()))
        except (OSError, ValueError, TypeError):
            known = {}
        if key not in known:
            known[key] = probe()
            with contextlib.suppress(EarmarkError):  # it is only probed again next time
                make_private(self._record.parent)
                write_atomically(self._record, json.dumps(known, indent=2).encode())
        return known[key]


def _launch(build: InstalledModel, target: Target) -> Launch:
    return Launch(build.folder, build.fingerprint, target=target)


def cpu_build(builds: Sequence[InstalledModel]) -> InstalledModel | None:
    return next((build for build in builds if build.variant == "cpu"), None)


def lacks_cpu_variant(model: InstalledModel) -> str:
    source = model.name if catalog.find(model.name) else f"SOURCE --name {model.name}"
    return (
        f"{model.name} has no variant for the CPU installed. Add it on the Models page, "
        f"or with `earmark models add {source} --device cpu`."
    )


def _ways(
    device: Device, builds: Sequence[InstalledModel]
) -> Iterator[tuple[InstalledModel, Target]]:
    """What the device could load, best first."""
    for variant in (device.provider, *PROVIDERS[device.provider].also_runs):
        for build in builds:
            if build.variant == variant:
                yield build, Target(device, as_shipped=variant == device.provider)
            elif variant == HALF and (build.folder / HALF_GRAPH).exists():
                yield build, Target(device, HALF_GRAPH)


def _generator_version() -> str:
    builds = ("", "-cuda", "-directml", "-directml-ryzenai", "-winml")
    found = (metadata.distributions(name=f"onnxruntime-genai{build}") for build in builds)
    return " ".join(package.version for each in found for package in each)
