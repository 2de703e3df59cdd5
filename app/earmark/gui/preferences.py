"""The Settings dialog."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QRegularExpression, Qt
from PySide6.QtGui import QRegularExpressionValidator
from PySide6.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QDialog,
    QDoubleSpinBox,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QTabWidget,
    QWidget,
)

from earmark.engine.blocks import BlockStore
from earmark.engine.spec import in_pages
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.lock.panel import LockPanel
from earmark.gui.state.tasks import while_alive
from earmark.gui.state.workspace import Workspace
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import button, column, frame, label, row
from earmark.gui.widgets.theme import restyle
from earmark.progress import format_bytes
from earmark.settings import COMPACTIONS, DEVICES, GROUNDINGS, KEY_PATTERN, THEMES, Settings

_LARGEST = 2**31 - 1
_STEP = 0.05
_MODELS_OWN = "The model's default"
_NAMES = {
    "auto": "Automatic",
    "whole": "Whole documents only",
    "passages": "Matching passages only",
    "always": "Always",
    "never": "Never",
    "system": "Follow the system",
    "light": "Light",
    "dark": "Dark",
    "dml": "DirectML",
    "openvino": "OpenVINO",
    "vitisai": "Vitis AI",
    "ryzenai": "Ryzen AI",
    "tensorrt": "TensorRT",
    "webgpu": "WebGPU",
}


class Preferences(QDialog):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self._readers: dict[str, Callable[[], Any]] = {}
        self._writers: dict[str, Callable[[Any], object]] = {}
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Settings")
        self.setMinimumWidth(580)
        self._tabs, self._problems = QTabWidget(), Banners()
        self._tabs.setAccessibleName("Sections")
        self._add_general()
        self._add_sampling()
        self._add_computer()
        self._add_cache()
        self._add_lock()
        self._add_server()
        save = button("Save", self._save, "primary")
        save.setDefault(True)
        defaults = button("Restore defaults", lambda: self._load(Settings()), "link")
        foot = row(defaults, None, button("Cancel", self.reject), save)
        self.setLayout(column(self._tabs, self._problems, foot, gap=12, margins=(22, 14, 22, 18)))
        self._load(workspace.settings)
        self._as_opened = self._values()
        self._show_address()
        self._measure_cache()

    def _add_general(self) -> None:
        self._tab("General")
        self._choice("theme", "Theme", THEMES)
        hint = "Automatic reads whole what fits, and searches the rest."
        self._choice("grounding", "Documents", GROUNDINGS, hint)
        prompt = QPlainTextEdit(tabChangesFocus=True)
        prompt.setFixedHeight(96)
        self._readers["system_prompt"] = prompt.toPlainText
        self._writers["system_prompt"] = prompt.setPlainText
        self._row("System prompt", prompt, "After a change, documents are read again.")
        hint = "A token is about three quarters of a word."
        self._whole("max_tokens", "Longest reply", 1, hint, step=128).setSuffix(" tokens")
        self._switch("thinking", "Thinking", "Think before answering, where the model can (slower)")
        thinking = self._whole("thinking_tokens", "Longest thought", 1, step=128, unset=_MODELS_OWN)
        thinking.setSuffix(" tokens")

    def _add_sampling(self) -> None:
        self._tab("Sampling")
        self._decimal("temperature", "Temperature", 100, "0 always takes the likeliest word.")
        self._decimal("top_p", "Top-p", 1, "Choose among the likeliest words that add up to this.")
        self._whole(
            "top_k", "Top-k", 0, "Choose among this many words; 0 for all.", unset=_MODELS_OWN
        )
        self._whole("seed", "Seed", 0, "A fixed seed makes replies repeatable.", unset="Random")

    def _add_computer(self) -> None:
        self._tab("Computer")
        self._choice("device", "Device", DEVICES)
        context = self._whole("context", "Context", 128, step=1024, unset="As much as fits")
        context.setSuffix(" tokens")
        pages = label("", "small")
        self._form.addRow("", pages)

        def in_words() -> None:
            tokens = self._readers["context"]()
            pages.setText(f"That is {in_pages(tokens)}." if tokens else "Set by free memory.")

        context.valueChanged.connect(in_words)
        in_words()
        hint = "Holds four times the pages. Automatic: when documents would not fit otherwise."
        self._choice("compact_cache", "Compact cache", COMPACTIONS, hint)
        hint = f"This computer can run {os.cpu_count()} at once."
        self._whole("threads", "Threads", 1, hint, unset="Every core").setMaximum(1024)
        hint = "Otherwise, on battery, the model reads documents only when it is asked."
        self._switch("read_ahead_on_battery", "Reading ahead", "Also on battery power", hint)

    def _add_cache(self) -> None:
        self._tab("Cache")
        text = "Save what the model has read, so that it is read only once"
        self._switch("saved_cache", "Saved cache", text)
        limit = QDoubleSpinBox(decimals=1, minimum=0, maximum=100_000, suffix=" GB")
        limit.setSpecialValueText("Automatic")
        self._readers["cache_limit_bytes"] = lambda: round(limit.value() * 1e9) or None
        self._writers["cache_limit_bytes"] = lambda size: limit.setValue((size or 0) / 1e9)
        self._row("Limit", limit, "What was used longest ago makes way first.")
        self._cache_size = label("Measuring…")
        clear = button("Clear the cache", self._clear_cache)
        line = frame(row(self._cache_size, None, clear))
        self._row("In use", line, "Clearing never touches a chat.")

    def _add_lock(self) -> None:
        self._tab("Lock")
        self._row("Encryption", LockPanel(self._workspace))
        hint = "While the lock is on. Locking ends temporary chats, and stops the server."
        idle = self._whole("lock_minutes", "Lock when idle", 0, hint, step=5)
        idle.setSuffix(" minutes")
        idle.setSpecialValueText("Never")

    def _add_server(self) -> None:
        self._tab("Server")
        hint = "For editors and scripts that speak OpenAI's API. They see no chat or document."
        text = "Let other programs on this computer use the model"
        switch = self._switch("serve", "Server", text, hint)
        port = self._whole("server_port", "Port", 0)
        port.setMaximum(65535)
        port.setSpecialValueText("Any that is free")
        key = QLineEdit(placeholderText="None", echoMode=QLineEdit.EchoMode.PasswordEchoOnEdit)
        key.setValidator(QRegularExpressionValidator(QRegularExpression(KEY_PATTERN), key))
        self._readers["server_key"] = lambda: key.text() or None
        self._writers["server_key"] = lambda value: key.setText(value or "")
        self._row("Key", key, "Without a key, any program or user of this computer may ask.")
        self._address = label(wrap=True)
        self._copy = button("Copy", lambda: QApplication.clipboard().setText(self._address.text()))
        self._address.setMinimumHeight(self._copy.sizeHint().height())
        self._row("Address", frame(row(self._address, self._copy, grow=0)))
        switch.toggled.connect(self._show_address)
        port.valueChanged.connect(self._show_address)

    def _show_address(self) -> None:
        serving, settings = self._workspace.serving, self._workspace.settings
        wanted, port = self._readers["serve"](), self._readers["server_port"]()
        saved = wanted and settings.serve and port == settings.server_port
        text = "The server is off."
        if wanted:
            text = f"http://127.0.0.1:{port}/v1, once you save" if port else "Chosen when you save"
        self._address.setText((serving.error or serving.url or text) if saved else text)
        restyle(self._address, "role", ("error" if serving.error else "") if saved else "quiet")
        self._copy.setVisible(bool(saved and serving.url))

    def _tab(self, title: str) -> None:
        self._form = QFormLayout(horizontalSpacing=18, verticalSpacing=12)
        self._form.setContentsMargins(4, 18, 4, 4)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self._tabs.addTab(frame(self._form), title)

    def _row(self, title: str, field: QWidget, hint: str = "") -> None:
        field.setAccessibleName(title)
        field.setAccessibleDescription(hint)
        name = label(title)
        name.setMinimumWidth(110)
        name.setFixedHeight(
            name.fontMetrics().height() + (4 if isinstance(field, QCheckBox) else 16)
        )
        self._form.addRow(name, column(field, *([label(hint, "small")] if hint else []), gap=4))

    def _choice(self, name: str, title: str, values: tuple[str, ...], hint: str = "") -> None:
        field = QComboBox()
        field.addItems([_NAMES.get(value, value.upper()) for value in values])
        self._readers[name] = lambda: values[field.currentIndex()]
        self._writers[name] = lambda value: field.setCurrentIndex(values.index(value))
        self._row(title, field, hint)

    def _switch(self, name: str, title: str, text: str, hint: str = "") -> QCheckBox:
        field = QCheckBox(text)
        self._readers[name], self._writers[name] = field.isChecked, field.setChecked
        self._row(title, field, hint)
        return field

    def _decimal(self, name: str, title: str, most: float, hint: str) -> None:
        """One step below zero stands for None."""
        field = QDoubleSpinBox(minimum=-_STEP, maximum=most, singleStep=_STEP)
        field.setSpecialValueText(_MODELS_OWN)
        self._readers[name] = lambda: field.value() if field.value() >= 0 else None
        self._writers[name] = lambda value: field.setValue(-_STEP if value is None else value)
        self._row(title, field, hint)

    def _whole(
        self, name: str, title: str, least: int, hint: str = "", *, step: int = 1, unset: str = ""
    ) -> QSpinBox:
        """With `unset`, the value below the least stands for None, and is shown as that text."""
        field = QSpinBox(minimum=least - bool(unset), maximum=_LARGEST, singleStep=step)
        field.setSpecialValueText(unset)
        self._readers[name] = lambda: field.value() if field.value() >= least else None
        self._writers[name] = lambda v: field.setValue(least - 1 if v is None else min(v, _LARGEST))
        self._row(title, field, hint)
        return field

    def _load(self, settings: Settings) -> None:
        for name, write in self._writers.items():
            write(getattr(settings, name))

    def _values(self) -> Mapping[str, Any]:
        return {name: read() for name, read in self._readers.items()}

    def _save(self) -> None:
        # Only what was touched is written: a field may show a stored value rounded.
        changes = {k: v for k, v in self._values().items() if v != self._as_opened[k]}
        try:
            self._workspace.change_settings(**changes)
        except EarmarkError as error:
            self._problems.say("save", str(error), "error")
            return
        if "cache_limit_bytes" in changes:
            self._workspace.worker.submit(lambda controller, _: controller.host.blocks.trim())
        serving = self._workspace.serving
        if serving.error and changes.keys() & {"serve", "server_port", "server_key"}:
            self._as_opened = self._values()
            self._tabs.setCurrentIndex(self._tabs.count() - 1)
            self._show_address()
            return
        self.accept()

    def _measure_cache(self, _: object = None) -> None:
        blocks = BlockStore(
            self._workspace.paths.blocks, self._workspace.settings.cache_limit_bytes
        )
        self._workspace.tasks.start(
            lambda _: f"{format_bytes(blocks.size())} of {format_bytes(blocks.limit())}",
            while_alive(self, self._cache_size.setText),
        )

    def _clear_cache(self) -> None:
        def failed(error: EarmarkError | Cancelled) -> None:
            self._problems.say("clear", str(error), "error")

        self._cache_size.setText("Clearing…")
        self._workspace.worker.submit(
            lambda controller, _: controller.host.clear_blocks(),
            while_alive(self, self._measure_cache),
            failed=while_alive(self, failed),
        )
