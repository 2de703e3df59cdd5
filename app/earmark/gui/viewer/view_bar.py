"""The controls under a document: its page, its size, and whether its stored text is shown."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QAbstractSpinBox, QFrame, QSpinBox

from earmark.gui.widgets.controls import button, label, row, toggle

_ZOOMS = (0.25, 0.33, 0.5, 0.67, 0.8, 1.0, 1.25, 1.5, 2.0, 3.0, 4.0)


def next_zoom(scale: float, way: int) -> float:
    """The next step up or down. One that would hardly show is passed over."""
    if way > 0:
        return next((zoom for zoom in _ZOOMS if zoom > scale * 1.05), max(scale, _ZOOMS[-1]))
    return next((zoom for zoom in _ZOOMS[::-1] if zoom < scale / 1.05), min(scale, _ZOOMS[0]))


class ViewBar(QFrame):
    page_wanted = Signal(int)
    zoom_wanted = Signal(int)
    """1 is larger, -1 is smaller, and 0 fits the width."""
    text_wanted = Signal(bool)

    def __init__(self) -> None:
        super().__init__()
        self._number = QSpinBox(minimum=1)
        self._number.setKeyboardTracking(False)
        self._number.setAccessibleName("Page")
        self._number.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self._number.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._number.valueChanged.connect(lambda number: self.page_wanted.emit(number - 1))
        self._count, self._scale = label("", "small"), label("", "small")
        self._scale.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._scale.setMinimumWidth(self._scale.fontMetrics().horizontalAdvance("400%"))
        smaller = button("", lambda: self.zoom_wanted.emit(-1), "flat", "minus", "Zoom out")
        larger = button("", lambda: self.zoom_wanted.emit(1), "flat", "plus", "Zoom in")
        self._fit = toggle("fit", "Fit to width", lambda: self.zoom_wanted.emit(0))
        self._as_text = toggle(
            "text",
            "Show the text as it was read",
            lambda: self.text_wanted.emit(self._as_text.isChecked()),
        )
        self._as_text.hide()  # until a document is up, which would undo an earlier click
        page = row(self._number, self._count, gap=6)
        zoom = (smaller, self._scale, larger, self._fit)
        self.setLayout(row(page, None, *zoom, self._as_text, gap=1))

    def show_page(self, index: int, count: int) -> None:
        self._number.blockSignals(True)
        if self._number.maximum() != max(1, count):
            self._number.setMaximum(max(1, count))
        if self._number.value() != index + 1:  # or what is being typed would be lost
            self._number.setValue(index + 1)
        self._number.blockSignals(False)
        self._count.setText(f"of {count:,}")
        for part in (self._number, self._count):
            part.setVisible(count > 1)

    def show_zoom(self, scale: float, *, is_fitted: bool, has_pages: bool) -> None:
        """Text is always as wide as the pane, so only pages can be fitted to it."""
        self._scale.setText(f"{scale:.0%}")
        self._fit.setChecked(is_fitted)
        self._fit.setVisible(has_pages)

    def offer_text(self, *, offered: bool, chosen: bool) -> None:
        self._as_text.setVisible(offered)
        self._as_text.setChecked(chosen)
