"""A matter's documents as a table, in which some can be ticked."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QTableView

from earmark.answer.length import describe_length
from earmark.gui.widgets.controls import plain_tip
from earmark.gui.widgets.theme import colours
from earmark.matters.matters import File

Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_HEADINGS = ("Document", "Pages", "State", "Warnings")
_TOP = QModelIndex()


class FileModel(QAbstractTableModel):
    ticks_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.files: list[File] = []
        self.ticked = set[int]()
        """The ids of attachments."""
        self._order = 0, False

    def show(self, files: list[File]) -> None:
        column, is_reversed = self._order
        keys = (
            lambda file: file.attachment.name.casefold(),
            lambda file: (file.attachment.pages, file.attachment.characters),
            lambda file: (file.state == "read", file.state),
            lambda file: -len(file.warnings),
        )
        self.beginResetModel()
        self.files = sorted(files, key=keys[column], reverse=is_reversed)
        self.ticked &= {file.attachment.id for file in files}
        self.endResetModel()
        self.ticks_changed.emit()

    def tick(self, rows: list[int], ticked: bool) -> None:
        ids = {self.files[row].attachment.id for row in rows}
        self.ticked = self.ticked | ids if ticked else self.ticked - ids
        self.dataChanged.emit(self.index(0, 0), self.index(len(self.files) - 1, 0))
        self.ticks_changed.emit()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._order = column, order == Qt.SortOrder.DescendingOrder
        self.show(self.files)

    def rowCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.files)

    def columnCount(self, parent: Index = _TOP) -> int:
        return 0 if parent.isValid() else len(_HEADINGS)

    def headerData(self, section: int, way: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        is_heading = role == _Role.DisplayRole and way == Qt.Orientation.Horizontal
        return _HEADINGS[section] if is_heading else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        usual = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return usual if index.column() else usual | Qt.ItemFlag.ItemIsUserCheckable

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        file, column = self.files[index.row()], index.column()
        a = file.attachment
        if role == _Role.DisplayRole:
            pages = "" if a.failure else describe_length(a.pages, a.characters)
            return (a.name, pages, file.state.capitalize(), " ".join(file.warnings))[column]
        if role == _Role.ToolTipRole:
            return plain_tip("\n".join((a.name, *file.warnings)))
        if role == _Role.CheckStateRole and not column:
            return Qt.CheckState.Checked if a.id in self.ticked else Qt.CheckState.Unchecked
        if role == _Role.ForegroundRole and column:
            is_amiss = column == 2 and file.state not in ("read", "imported")
            return QColor(colours().warning if is_amiss else colours().quiet)
        return None

    def setData(self, index: Index, value: Any, role: int = _Role.EditRole) -> bool:
        self.tick([index.row()], Qt.CheckState(value) == Qt.CheckState.Checked)
        return True


class FileTable(QTableView):
    """Space ticks the selected rows. Enter, or a double click, opens one."""

    opened = Signal(object)

    def __init__(self) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setTabKeyNavigation(False)
        self.files = FileModel()
        self.setModel(self.files)
        self.setObjectName("files")
        self.setAccessibleName("The matter's documents")
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().lineSpacing() + 18)
        header, width = self.horizontalHeader(), self.fontMetrics().horizontalAdvance
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.setHighlightSections(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # names often begin with one folder
        header.setSectionResizeMode(3, QHeaderView.ResizeMode.Fixed)
        for column, widest in ((1, "about 100 pages"), (2, "Read in part")):
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.Fixed)
            header.resizeSection(column, width(widest) + 24)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.doubleClicked.connect(lambda index: self.opened.emit(self.files.files[index.row()]))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """The names get more of the room than the warnings, whose tips hold them whole."""
        super().resizeEvent(event)
        header = self.horizontalHeader()
        shared = self.viewport().width() - header.sectionSize(1) - header.sectionSize(2)
        header.resizeSection(3, max(header.sectionSizeHint(3), shared // 3))

    def show_files(self, files: list[File]) -> None:
        """The cursor stays with its document."""
        row, scrolled = self.currentIndex().row(), self.verticalScrollBar().value()
        current = self.files.files[row].attachment.id if row >= 0 else None
        self.files.show(files)
        for place, file in enumerate(self.files.files):
            if file.attachment.id == current:
                self.selectRow(place)
        self.verticalScrollBar().setValue(scrolled)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row = self.currentIndex().row()
        if row >= 0 and event.key() == Qt.Key.Key_Space:
            rows = [index.row() for index in self.selectionModel().selectedRows()]
            is_ticked = self.files.files[row].attachment.id in self.files.ticked
            self.files.tick(rows or [row], not is_ticked)
        elif row >= 0 and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.opened.emit(self.files.files[row])
        else:
            super().keyPressEvent(event)
