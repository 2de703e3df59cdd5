"""The Models page: the catalogue, other sources of models, and devices."""

import copy
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from earmark.engine.spec import free_memory, tokens_that_fit
from earmark.errors import EarmarkError
from earmark.gui.models.device_list import DeviceList
from earmark.gui.models.model_card import CardActions, ModelCard, Offer
from earmark.gui.models.search_model import SearchModel
from earmark.gui.state.installs import Installs
from earmark.gui.state.workspace import Workspace, model_title
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import (
    Scroller,
    button,
    column,
    discard,
    frame,
    label,
    readable,
    row,
)
from earmark.gui.widgets.dialogs import confirm, file_dialog
from earmark.library import catalog, search_models
from earmark.library.bundle import Bundle
from earmark.library.recommend import recommended


class ModelsPage(Scroller):
    first_model_begun = Signal()
    first_model_ready = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._sections = column(gap=10)
        super().__init__(readable(column(self._sections, None), (32, 32, 32, 32)), "Models")
        self._workspace, self.installs = workspace, Installs(workspace)
        # Measured before any model is loaded, as that memory comes back when another is chosen.
        self.free_bytes = free_memory()
        self.cards: dict[str, ModelCard] = {}
        self._actions = CardActions(self.install, self.installs.pause, self._remove, self._use)

        self._words = label("", "quiet", wrap=True)
        self._list = column(gap=10, margins=(0, 12, 0, 0))
        for part in (label("Models", "title"), self._words, frame(self._list)):
            self._sections.addWidget(part)
        self.add_section("Another model", self._make_other())
        self.add_section("Search by meaning", SearchModel(workspace, self.installs))
        self.add_section("Devices", DeviceList(workspace, self.install))
        self.installs.changed.connect(self._fill)
        self.installs.moved.connect(self._move)
        self.installs.finished.connect(self._finished)
        workspace.models_changed.connect(self._fill)
        workspace.settings_changed.connect(self._fill)
        self._fill()

    def add_section(self, title: str, content: QWidget) -> None:
        heading = label(title, "heading")
        heading.setContentsMargins(0, 20, 0, 0)
        self._sections.addWidget(heading)
        self._sections.addWidget(content)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._workspace.models_changed.emit()  # the command line may have added or removed one

    def _make_other(self) -> QWidget:
        source = QLineEdit(placeholderText="A Hugging Face repository, as owner/name")
        source.setAccessibleName("Repository")
        self._problems = Banners()

        def add() -> None:
            if source.text().strip() and self.install(source.text().strip()):
                source.clear()

        source.returnPressed.connect(add)
        folder = button("From a folder", self._choose_folder, "", "folder")
        text = "ONNX Runtime GenAI models and safetensors checkpoints. A folder needs no network."
        line = row(source, button("Add", add), folder, grow=0)
        return frame(column(label(text, "quiet", wrap=True), line, self._problems))

    def _fill(self) -> None:
        default = self._workspace.model_name()
        library, installs = self._workspace.library, self.installs.by_name
        installed = {model.name: model for model in library.installed()}
        damaged = library.damaged()
        best = recommended(self.free_bytes, tokens_that_fit, self.installs.refused)
        self._words.setText(
            "A model runs on this computer: after the download, Earmark needs no network."
            + " The sizes include the search models." * bool(search_models.missing(library.folder))
        )
        listed = [entry.name for entry in catalog.entries()]
        own = [name for name in (*installs, *damaged) if name not in listed]
        # A model that the hub has refused keeps its place in the list, and shows why.
        leading = [name for name in listed if name in self.installs.refused]
        names = [*own, *installed, *leading, *([best.name] if best else []), *listed]
        before, self.cards = self.cards, {}
        for place, name in enumerate(dict.fromkeys(names)):
            entry = catalog.find(name)
            bundle = Bundle(library, entry) if entry and name not in installed else None
            offer = Offer(
                name,
                installed.get(name),
                damaged.get(name),
                copy.copy(installs.get(name)),
                default=name == default,
                recommended=best is not None and name == best.name,
                free_bytes=self.free_bytes,
                download_bytes=bundle.bytes_to_fetch if bundle else 0,
                disk_bytes=bundle.disk_bytes if bundle else 0,
            )
            unchanged = name in before and before[name].offer == offer
            card = self.cards[name] = (
                before.pop(name) if unchanged else ModelCard(offer, self._actions)
            )
            self._list.removeWidget(card)
            self._list.insertWidget(place, card)
        for stale in before.values():
            discard(stale)

    def _move(self, name: str) -> None:
        if card := self.cards.get(name):
            card.show_progress(self.installs.by_name[name].progress)

    def _finished(self, name: str) -> None:
        if not self._workspace.settings.model or not self._workspace.model_name():
            self._use(name)
            self.first_model_ready.emit()

    def install(self, source: str, variant: str | None = None) -> bool:
        if not self._workspace.settings.model and (current := self._workspace.model_name()):
            self._use(current)  # or a better model would take over in mid-chat, unasked
        try:
            self.installs.start(source, variant)
        except EarmarkError as error:
            self._problems.say("source", str(error), "error")
            return False
        self._problems.clear()
        if not catalog.find(source):
            self.verticalScrollBar().setValue(0)
        elif not self._workspace.model_name():
            self.first_model_begun.emit()
        return True

    def _use(self, name: str) -> None:
        with self._workspace.tasks.reporting():
            self._workspace.change_settings(model=name)

    def _remove(self, name: str) -> None:
        remove, install = partial(self.installs.remove, name), self.installs.by_name.get(name)
        if install and name not in self._workspace.library.unfinished():
            remove()
        else:
            text = "Its files are deleted from this computer. Your chats are kept."
            confirm(self, f"Remove {model_title(name)}?", text, "Remove", remove)

    def _choose_folder(self) -> None:
        dialog = file_dialog(self, "The folder of a model", QFileDialog.FileMode.Directory)
        dialog.fileSelected.connect(self.install)
        dialog.open()
