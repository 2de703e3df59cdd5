"""The Models page's section for the small models that search by meaning."""

from PySide6.QtWidgets import QFrame

from earmark.errors import Cancelled, EarmarkError
from earmark.gui.state.installs import Installs
from earmark.gui.state.workspace import Workspace
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import button, column, describe_progress, label, row
from earmark.library import search_models
from earmark.progress import Progress, format_bytes


class SearchModel(QFrame):
    def __init__(self, workspace: Workspace, installs: Installs) -> None:
        super().__init__()
        self._workspace, self._installs, self._installing = workspace, installs, False
        self._words, self._problems = label("", "quiet", wrap=True), Banners()
        self._install = button("Install the search models", self._start)
        self.setLayout(column(row(self._words, self._install, grow=0), self._problems))
        workspace.models_changed.connect(self._show_state)
        installs.changed.connect(self._show_state)

    def _show_state(self) -> None:
        missing = search_models.missing(self._workspace.paths.models)
        size = format_bytes(sum(model.download_bytes for model in missing))
        self._install.setVisible(bool(missing) and not (self._installing or self._installs.running))
        self._words.setText(
            f"A {size} download finds passages in other words or languages, and checks answers."
            if missing
            else "Installed. Passages are found by their words and meaning, in many languages."
        )

    def _start(self) -> None:
        models, self._installing = self._workspace.paths.models, True
        self._problems.clear()
        self._install.hide()
        self._workspace.tasks.start(
            lambda task: search_models.add_missing(models, task.report),
            self._end,
            heard=self._move,
            failed=self._end,
        )

    def _move(self, progress: Progress) -> None:
        self._words.setText(describe_progress(progress))

    def _end(self, error: EarmarkError | Cancelled | None) -> None:
        self._installing = False
        self._problems.say("install", str(error or ""), "error")
        self._workspace.models_changed.emit()
