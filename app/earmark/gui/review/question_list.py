"""The columns of a review that is about to start, and the sets that they come from and go to."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFrame,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QPlainTextEdit,
    QWidget,
)

from earmark.errors import EarmarkError
from earmark.gui.review.cell_dialogs import Form, ask_column
from earmark.gui.review.grid_model import describe_column
from earmark.gui.review.naming import named
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import button, column, frame, plain_tip, row
from earmark.gui.widgets.dialogs import confirm, file_dialog, save_dialog
from earmark.review.columns import Column, columns_of
from earmark.review.question_sets import QuestionSets, read_questions, write_questions

T = TypeVar("T")

_MOST_ROWS = 8


class QuestionList(QFrame):
    changed = Signal()

    def __init__(self, sets: QuestionSets) -> None:
        super().__init__()
        self._sets, self._typed, self._banners = sets, list[Column](), Banners()
        self._saved: list[str] = []
        self._from_set: Sequence[Column] = ()
        self.set = named(QComboBox(), "Question set")
        self.list = named(QListWidget(), "Columns", styled_as="questions")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.editor = named(QPlainTextEdit(), "Questions, one a line")
        self.editor.setPlaceholderText("Or type questions here, one a line, for answers in prose.")
        self.editor.setTabChangesFocus(True)
        self.editor.setAcceptDrops(False)
        self.editor.setFixedHeight(72)
        more, menu = button("", None, "", "more", "Import, export or save a set"), QMenu(self)
        more.setMenu(menu)
        menu.addAction("&Import a set…", self._choose_file)
        self._needing_columns = [
            menu.addAction("&Save as a set…", self._save),
            menu.addAction("&Export as a file…", self._choose_destination),
        ]
        self._delete = menu.addAction("&Delete this set…", self._offer_deletion)
        edit, remove = button("Edit", self._edit, "link"), button("Remove", self._remove, "link")
        self._tools = frame(row(edit, remove, None, gap=2))
        add = button("Add a column", lambda: ask_column(self, None, self._add), "", "plus")
        top = row(self.set, add, more, grow=0)
        self.setLayout(column(top, self._banners, self.list, self._tools, self.editor, gap=6))
        self.set.activated.connect(self._take_set)
        self.list.itemActivated.connect(self._edit)
        self.editor.textChanged.connect(self._show_state)
        self._show([])

    @property
    def columns(self) -> list[Column]:
        return [*self._typed, *columns_of(self.editor.toPlainText().splitlines())]

    def list_sets(self, chosen: str | None = None) -> None:
        chosen = self.set.currentData() if chosen is None else chosen
        self.set.clear()
        self.set.addItem("Choose a set of questions", "")
        sets = self._sets.all()
        self._saved = [each.name for each in sets if not each.built_in]
        for each in sets:
            self.set.addItem(each.name, each.name)
        self.set.setCurrentIndex(max(0, self.set.findData(chosen)))
        self._show_state()

    def _take_set(self) -> None:
        """What the user has added or edited stays, and only the last set's own columns go."""
        own = [each for each in self._typed if each not in self._from_set]
        found = self._sets.find(self.set.currentData())
        self._from_set = found.columns if found else ()
        self._show([*self._from_set, *(each for each in own if each not in self._from_set)])

    def _show(self, columns: Sequence[Column], current: int = 0) -> None:
        self._typed = list(columns)
        self.list.clear()
        for each in columns:
            name = f"{each.name}: " * bool(each.name)
            item = QListWidgetItem(f"{name}{each.question}  ·  {describe_column(each)}", self.list)
            item.setToolTip(plain_tip(item.text()))
        self.list.setCurrentRow(min(current, len(columns) - 1))
        self.list.setVisible(bool(columns))
        self.list.ensurePolished()
        self.list.setFixedHeight(min(len(columns), _MOST_ROWS) * self.list.sizeHintForRow(0) + 10)
        self._tools.setVisible(bool(columns))
        self._show_state()

    def _show_state(self) -> None:
        for action in self._needing_columns:
            action.setEnabled(bool(self.columns))
        self._delete.setEnabled(self.set.currentData() in self._saved)
        self.changed.emit()

    def _add(self, added: Column) -> None:
        self._show([*self._typed, added], len(self._typed))

    def _edit(self) -> None:
        def keep(edited: Column) -> None:
            self._show([*self._typed[:place], edited, *self._typed[place + 1 :]], place)

        place = self.list.currentRow()
        ask_column(self, self._typed[place], keep)

    def _remove(self) -> None:
        place = self.list.currentRow()
        self._show([*self._typed[:place], *self._typed[place + 1 :]], place)

    def _save(self) -> None:
        def saved(name: str) -> None:
            self._typed = []
            self.editor.clear()
            self._choose(name)

        name = self.set.currentData() if self._delete.isEnabled() else ""
        offer_saving(self, self._sets, self.columns, name, saved)

    def _choose(self, name: str) -> None:
        self.list_sets(name)
        self._take_set()

    def _choose_file(self) -> None:
        dialog = file_dialog(self, "Import a set of questions", QFileDialog.FileMode.ExistingFile)
        dialog.setNameFilters(["Questions (*.json *.txt)", "All files (*)"])
        dialog.fileSelected.connect(lambda name: self._trying(self._import, Path(name)))
        dialog.open()

    def _import(self, file: Path) -> None:
        columns = read_questions(file, lambda text: self._banners.say("set", text, "warning"))
        offer_saving(self, self._sets, columns, file.stem, self._choose)

    def _choose_destination(self) -> None:
        def export(out: Path) -> None:
            write_questions(self.columns, out)
            self._banners.say("set", f"Exported to {out.name}.")

        name, formats = self.set.currentData() or "Questions", {"JSON (*.json)": "json"}
        save_dialog(self, "Export the questions", formats, name, partial(self._trying, export))

    def _offer_deletion(self) -> None:
        def delete(name: str) -> None:
            self._sets.delete(name)
            self._choose("")

        name = self.set.currentData()
        text = f"The set {name} is erased for good. Reviews that were made with it stay."
        confirm(self, "Delete this set?", text, "Delete", partial(self._trying, delete, name))

    def _trying(self, act: Callable[[T], object], argument: T) -> None:
        self._banners.clear()
        try:
            act(argument)
        except EarmarkError as error:
            self._banners.say("set", str(error), "error")


def offer_saving(
    parent: QWidget,
    sets: QuestionSets,
    columns: Sequence[Column],
    name: str,
    saved: Callable[[str], object],
) -> None:
    field = named(QLineEdit(name), "Name of the set")
    replace = QCheckBox("Replace my set of this name, if there is one")

    def save() -> None:
        saved(sets.save(field.text(), columns, replace=replace.isChecked()).name)

    fields = frame(column(field, replace))
    fields.setFocusProxy(field)
    about = "The set can then be chosen for any review, here and on the command line."
    Form(parent, "Save as a set", about, "Save", fields, save).open()
