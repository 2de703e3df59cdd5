"""A review's rows on the screen. The answers can be edited, and the sources opened."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from earmark.answer.reply import UNSUPPORTED, describe_place
from earmark.gui.widgets.controls import plain_tip
from earmark.gui.widgets.theme import colours
from earmark.review.rows import Row

FILE, QUESTION, ANSWER, STATUS, SOURCE = range(5)
_HEADINGS = ("File", "Question", "Answer", "Status", "Source")
_SHARES = {FILE: 0.16, QUESTION: 0.18, STATUS: 0.14, SOURCE: 0.22}  # the answer has the rest
_LINES = 3
_TOP = QModelIndex()
Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole


class Rows(QAbstractTableModel):
    edited = Signal(int, str)

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []

    def show(self, rows: list[Row]) -> None:
        self.beginResetModel()
        self.rows = rows
        self.endResetModel()

    def update(self, changed: Row) -> None:
        for place, row in enumerate(self.rows):
            if row.id == changed.id:
                self.rows[place] = changed
                self.dataChanged.emit(self.index(place, FILE), self.index(place, SOURCE))

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(_HEADINGS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        wanted = role == Role.DisplayRole and orientation == Qt.Orientation.Horizontal
        return _HEADINGS[section] if wanted else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() == ANSWER else flags

    def data(self, index: Index, role: int = 0) -> Any:
        row, column = self.rows[index.row()], index.column()
        if role == Role.DisplayRole:  # Qt does not elide a cell that has line breaks
            return " ".join(_cell(row, column).split())
        if role == Role.EditRole:
            return _cell(row, column)
        if role == Role.ToolTipRole:
            return plain_tip(_cell(row, column))
        if role == Role.ForegroundRole and column == SOURCE and row.sources:
            return QColor(colours().accent)
        if role == Role.ForegroundRole and column == STATUS:
            doubtful = row.status in ("not found", "not read") or row.unsupported
            return QColor(colours().warning if doubtful else colours().quiet)
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop
        return None

    def setData(self, index: Index, value: Any, role: int = 0) -> bool:
        row = self.rows[index.row()]
        if value != row.answer:
            self.edited.emit(row.id, value)
        return True


class ReviewTable(QTableView):
    source_wanted = Signal(object)

    def __init__(self, rows: Rows) -> None:
        super().__init__()
        self._rows = rows
        self.setModel(rows)
        self.setAccessibleName("Review table")
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        edit = QTableView.EditTrigger
        self.setEditTriggers(edit.DoubleClicked | edit.EditKeyPressed)
        self.verticalHeader().hide()
        # One height for all: measuring thousands of rows would stall the window.
        self.verticalHeader().setDefaultSectionSize(_LINES * self.fontMetrics().lineSpacing() + 12)
        header = self.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setMinimumSectionSize(64)
        header.setSectionResizeMode(ANSWER, QHeaderView.ResizeMode.Stretch)
        self.clicked.connect(self._open)
        self.activated.connect(self._open)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            for column, share in _SHARES.items():
                self.setColumnWidth(column, int(share * event.size().width()))

    def _open(self, index: QModelIndex) -> None:
        if index.column() == SOURCE and (row := self._rows.rows[index.row()]).sources:
            self.source_wanted.emit(row)


def _cell(row: Row, column: int) -> str:
    if column == STATUS:
        lines = [row.status.capitalize() + (", edited" if row.edited else "")]
        if row.unsupported:
            lines.append(f"{UNSUPPORTED}: {'; '.join(row.unsupported)}")
        return ". ".join(lines)
    if column == SOURCE:
        cited = [f"{describe_place(source)}: “{source.text}”" for source in row.sources]
        return "\n".join([*cited, *filter(None, [row.note])])
    return (row.document or "All files", row.question, row.answer)[column]
