"""Installs and removes models, each in its own thread, so that chatting goes on meanwhile."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, Signal

from earmark.chat.controller import Controller
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.state.tasks import Task
from earmark.gui.state.workspace import Workspace
from earmark.host.placement import Placement
from earmark.library import catalog, search_models
from earmark.library.bundle import Bundle
from earmark.library.installed import HubRefused
from earmark.library.sources import resolve
from earmark.progress import Progress

_BEGUN, _RUNNING = "begun_installs", "running_installs"


@dataclass
class Install:
    """Running while it has a `task`. Without one it has failed with `error`, or is paused."""

    source: str
    progress: Progress | None = field(default=None, compare=False)
    task: Task | None = None
    error: EarmarkError | None = None

    @property
    def is_bundle(self) -> bool:
        """A catalogue model comes in one download with the search models."""
        return catalog.find(self.source) is not None


class Installs(QObject):
    changed = Signal()
    moved = Signal(str)
    finished = Signal(str)
    noted = Signal(str)
    """The model is there, but a search model is not."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace, library, remembered = workspace, workspace.library, workspace.remembered
        # A download that has got no further than the search models has no folder of its own yet.
        here = {*library.damaged(), *(model.name for model in library.installed())}
        begun = [n for n in remembered.value(_BEGUN).split() if catalog.find(n) and n not in here]
        self.by_name: dict[str, Install] = {}
        for name in dict.fromkeys([*begun, *library.unfinished()]):
            install = self.by_name[name] = Install(remembered.value(f"installs/{name}", name))
            install.progress = self._at_rest(install, "Paused at")

    @property
    def refused(self) -> set[str]:
        return {name for name, each in self.by_name.items() if isinstance(each.error, HubRefused)}

    @property
    def running(self) -> list[str]:
        return [name for name, install in self.by_name.items() if install.task]

    @property
    def foremost(self) -> str | None:
        """The one to show where there is room for only one: the latest, running if any is."""
        return next(reversed(self.running or self.by_name), None)

    def resume(self) -> None:
        """Go on with what was running when the window last closed, or crashed."""
        for name in self._workspace.remembered.value(_RUNNING).split():
            if install := self.by_name.get(name):
                with self._workspace.tasks.reporting():
                    self.start(install.source)

    def start(self, source: str, variant: str | None = None) -> None:
        """Raises `EarmarkError` if `source` is no catalogue name, repository or folder.

        With no `variant`, it is that of the device that would be used.
        """
        workspace, entry = self._workspace, catalog.find(source)
        name = resolve(source)[1]
        variant = variant or str(workspace.remembered.value(f"variants/{name}", ""))

        def install_model(task: Task) -> Sequence[str]:
            def arrived() -> None:
                workspace.tasks.post(lambda _: workspace.models_changed.emit(), None)

            placement, device = Placement(workspace.paths.probes), workspace.settings.device
            wanted = variant or placement.variant_for(device, task.stopped)
            if entry:
                return Bundle(workspace.library, entry).install(wanted, task.report, arrived)
            model = workspace.library.add(source, variant=wanted, report=task.report)
            kept = workspace.library.builds(name)
            return [note for note in model.notes if all(note not in each.notes for each in kept)]

        if name in self.running:
            return
        self.by_name.pop(name, None)  # so that it becomes the latest
        install = self.by_name[name] = Install(source)
        install.progress = self._at_rest(install, "Downloading:") or Progress("Starting")
        self._workspace.remembered.setValue(f"installs/{name}", source)
        self._workspace.remembered.setValue(f"variants/{name}", variant)
        install.task = self._workspace.tasks.start(
            install_model,
            partial(self._installed, name),
            heard=partial(self._move, name),
            failed=partial(self._failed, name),
        )
        self._change()

    def pause(self, name: str) -> None:
        if (install := self.by_name.get(name)) and install.task:
            install.task.stop()

    def remove(self, name: str) -> None:
        """The worker does it, as the model may be the one that is loaded."""
        library, discarding = self._workspace.library, name in self.by_name

        def remove(controller: Controller, _: Task) -> None:
            if name == loaded and not discarding:
                controller.host.unload()
            library.remove(name, download_only=discarding)

        def removed(_: object) -> None:
            self._forget(name)
            if self._workspace.settings.model == name and not library.find(name):
                with self._workspace.tasks.reporting():
                    self._workspace.change_settings(model=None)
            self._workspace.models_changed.emit()

        loaded = self._workspace.model_name()
        if list(self.by_name) == [name]:  # no other install will go on from the search models
            self._workspace.tasks.start(lambda _: search_models.discard_unfinished(library.folder))
        if discarding and name not in library.unfinished():
            self._forget(name)
        else:
            self._workspace.worker.submit(remove, removed)

    def _forget(self, name: str) -> None:
        self.by_name.pop(name, None)
        self._workspace.remembered.remove(f"installs/{name}")
        self._workspace.remembered.remove(f"variants/{name}")
        self._change()

    def _change(self) -> None:
        remembered = self._workspace.remembered
        remembered.setValue(_BEGUN, " ".join(self.by_name))
        remembered.setValue(_RUNNING, " ".join(self.running))
        remembered.sync()
        self.changed.emit()

    def _at_rest(self, install: Install, state: str) -> Progress | None:
        """How far it is by what is on the disk, where its whole size is known."""
        if not (entry := catalog.find(install.source)):
            return None
        bundle = Bundle(self._workspace.library, entry)
        return bundle.progress(f"{state} {bundle.describe_fetched()}")

    def _move(self, name: str, progress: Progress) -> None:
        self.by_name[name].progress = progress
        self.moved.emit(name)

    def _failed(self, name: str, error: EarmarkError | Cancelled) -> None:
        install = self.by_name[name]
        install.task, install.error = None, error if isinstance(error, EarmarkError) else None
        install.progress = self._at_rest(install, "Stopped at" if install.error else "Paused at")
        self._change()

    def _installed(self, name: str, notes: Sequence[str]) -> None:
        self._forget(name)
        for note in notes:
            self.noted.emit(note)
        self.finished.emit(name)
        self._workspace.models_changed.emit()
