"""Installs and removes models, each in its own thread, so that chatting goes on meanwhile."""

from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QObject, Signal

from earmark.chat.controller import Controller
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.state.tasks import Task
from earmark.gui.state.workspace import Workspace
from earmark.host.placement import Placement
from earmark.library.installed import HubRefused, InstalledModel
from earmark.library.sources import resolve
from earmark.progress import Progress


@dataclass
class Install:
    """Running while it has a `task`. Without one it has failed with `error`, or is paused."""

    source: str
    progress: Progress | None = field(default=None, compare=False)
    task: Task | None = None
    error: EarmarkError | None = None


class Installs(QObject):
    changed = Signal()
    moved = Signal(str)
    finished = Signal(str)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self.by_name = {name: Install(name) for name in workspace.library.unfinished()}
        for name, install in self.by_name.items():
            install.source = str(workspace.remembered.value(f"installs/{name}", name))

    @property
    def refused(self) -> set[str]:
        return {name for name, each in self.by_name.items() if isinstance(each.error, HubRefused)}

    def start(self, source: str, variant: str | None = None) -> None:
        """Raises `EarmarkError` if `source` is no catalogue name, repository or folder.

        With no `variant`, it is that of the device that would be used.
        """
        workspace = self._workspace
        name = resolve(source)[1]
        variant = variant or str(workspace.remembered.value(f"variants/{name}", ""))

        def install_model(task: Task) -> InstalledModel:
            placement, device = Placement(workspace.paths.probes), workspace.settings.device
            wanted = variant or placement.variant_for(device, task.stopped)
            return workspace.library.add(source, variant=wanted, report=task.report)

        before = self.by_name.get(name)
        if before and before.task:
            return
        install = self.by_name[name] = Install(source, Progress("Starting"))
        self._workspace.remembered.setValue(f"installs/{name}", source)
        self._workspace.remembered.setValue(f"variants/{name}", variant)
        install.task = self._workspace.tasks.start(
            install_model,
            partial(self._installed, name),
            heard=partial(self._move, name),
            failed=partial(self._failed, name),
        )
        self.changed.emit()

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
        if discarding and name not in library.unfinished():
            self._forget(name)
        else:
            self._workspace.worker.submit(remove, removed)

    def _forget(self, name: str) -> None:
        self.by_name.pop(name, None)
        self._workspace.remembered.remove(f"installs/{name}")
        self._workspace.remembered.remove(f"variants/{name}")
        self.changed.emit()

    def _move(self, name: str, progress: Progress) -> None:
        self.by_name[name].progress = progress
        self.moved.emit(name)

    def _failed(self, name: str, error: EarmarkError | Cancelled) -> None:
        install = self.by_name[name]
        install.task, install.error = None, error if isinstance(error, EarmarkError) else None
        self.changed.emit()

    def _installed(self, name: str, _: InstalledModel) -> None:
        self._forget(name)
        self.finished.emit(name)
        self._workspace.models_changed.emit()
