"""The Models page's section on devices: which can run the model, and why the others cannot."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QFrame

from earmark.devices import PROVIDERS
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.state.tasks import Task
from earmark.gui.state.workspace import Workspace, model_title
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import button, column, empty, frame, glyph, label, row
from earmark.host.placement import Placement, Verdict, cpu_build
from earmark.library import catalog

_ABOUT = "Earmark takes an NPU, then a GPU, then the CPU, after trying the model on each."


class DeviceList(QFrame):
    """`install` is given a source and a variant."""

    def __init__(self, workspace: Workspace, install: Callable[[str, str], object]) -> None:
        super().__init__()
        self._workspace, self._install = workspace, install
        self._words, self._banners = label(_ABOUT, "quiet", wrap=True), Banners()
        # A trial loads the model a second time, so it waits to be asked for.
        self._check = button("Check devices", self._start)
        self._list, self._checked = column(gap=10), False
        top = row(self._words, self._check, grow=0)
        self.setLayout(column(top, self._banners, frame(self._list), gap=10))
        workspace.models_changed.connect(self._offer_cpu_variant)
        workspace.settings_changed.connect(self._offer_cpu_variant)

    def _offer_cpu_variant(self) -> None:
        library, name = self._workspace.library, self._workspace.model_name()
        builds = library.builds(name) if name and name not in library.damaged() else []
        if not builds or cpu_build(builds):
            self._banners.drop("cpu")
            return
        name = builds[0].name
        source = name if catalog.find(name) else builds[0].source
        text = f"{model_title(name)} has no variant for the CPU to fall back on."
        step = {"Install it": partial(self._install, source, "cpu")}
        self._banners.say("cpu", text, "warning", step, closable=False)

    def _start(self) -> None:
        workspace, name, again = self._workspace, self._workspace.model_name(), self._checked

        def check(task: Task) -> None:
            placement = Placement(workspace.paths.probes)
            if again:
                placement.forget()
            builds = workspace.library.builds(name) if name else []
            used, _ = placement.choose(builds, workspace.settings.device, task.stopped)
            for verdict in placement.verdicts(builds, task.stopped):
                task.tell((verdict, verdict.name == (used.name if used else "cpu")))

        empty(self._list)
        self._check.setEnabled(False)
        self._words.setText("Trying each device. An NPU can take some minutes the first time.")
        workspace.tasks.start(
            check, self._end, heard=lambda told: self._add(*told), failed=self._end
        )

    def _add(self, verdict: Verdict, chosen: bool) -> None:
        title = PROVIDERS[verdict.name].title if verdict.name in PROVIDERS else "CPU"
        badge = [label("Chosen", "badge")] if chosen and verdict.usable else []
        sign = glyph("check", "accent") if verdict.usable else glyph("close")
        reason = column(label(verdict.reason, "small", wrap=True), margins=(24, 0, 0, 0))
        self._list.addWidget(
            frame(column(row(sign, label(title, "strong"), *badge, None), reason, gap=2))
        )

    def _end(self, error: EarmarkError | Cancelled | None) -> None:
        self._checked = True
        self._banners.say("check", str(error or ""), "error")
        self._words.setText(_ABOUT)
        self._check.setText("Try them again")
        self._check.setEnabled(True)
