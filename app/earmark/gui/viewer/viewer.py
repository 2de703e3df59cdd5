"""Shows one document: its text and how reading it went, or the passage that a reply cites."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QAbstractSpinBox, QCheckBox, QFrame, QSpinBox, QStackedWidget

from earmark.answer.reply import Source, page_and_section
from earmark.documents.document import Box, Page
from earmark.documents.pdf.render import Picture, is_pdf, render_page
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.state.tasks import Task
from earmark.gui.state.workspace import Workspace
from earmark.gui.viewer.page_view import (
    PagePart,
    PicturePageView,
    Span,
    TextPageView,
    boxes_of,
    cut_into_parts,
    locate,
)
from earmark.gui.viewer.read_status import ReadStatus
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import button, column, frame, label, row, set_tip
from earmark.gui.widgets.wording import first_few
from earmark.storage.document_sets import Attachment

_PICTURE_WIDTH = 1300
_Loaded = tuple[list[PagePart], tuple[Page, Span] | None, bool]


class Viewer(QFrame):
    read_again_wanted = Signal(object)
    removal_wanted = Signal(object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.store = workspace.task_store
        """The store that holds the text of the attachments that it shows."""
        self.attachment: Attachment | None = None
        self._parts: list[PagePart] = []
        self._passage: tuple[Page, Span] | None = None
        self._task: Task | None = None
        self._request = 0

        self._facts, self._notes = label("", "quiet", wrap=True), Banners()
        self._again = button("Read again", lambda: self.read_again_wanted.emit(self.attachment))
        remove = button("Remove", lambda: self.removal_wanted.emit(self.attachment))
        self._actions = frame(row(self._again, remove, None))
        self.text, self.picture = TextPageView(), PicturePageView()
        self._body = QStackedWidget()
        self._body.addWidget(self.text)
        self._body.addWidget(self.picture)
        self._paging = self._make_paging()
        self._reading = frame(column(self._body, self._paging, grow=0))
        stack = column(self._facts, self._notes, self._actions, self._reading, None, gap=10)
        stack.setStretch(3, 1000)
        self.setLayout(stack)

    def show_receipt(self, attachment: Attachment, read_status: ReadStatus) -> None:
        self._open(attachment, None)
        self._actions.show()
        name = "Enter the password" if attachment.locked else "Read again"
        self._again.setText(name)
        self._again.setAccessibleName(name)
        size = [] if attachment.failure else [f"{attachment.characters:,} characters"]
        self._facts.setText(" · ".join([read_status.summary, *size]))
        notes = first_few(read_status.notes, "\n", 8)
        self._notes.say("receipt", notes, "warning", closable=False)
        set_tip(self._notes, "\n".join(read_status.notes))

    def show_source(self, attachment: Attachment, source: Source) -> None:
        self._open(attachment, source)
        self._actions.hide()
        self._facts.setText(" · ".join(["Found in the document", *page_and_section(source)]))

    def _make_paging(self) -> QFrame:
        self._number = QSpinBox(minimum=1)
        self._number.setKeyboardTracking(False)
        self._number.setAccessibleName("Page")
        self._number.setButtonSymbols(QAbstractSpinBox.ButtonSymbols.NoButtons)
        self._number.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._number.valueChanged.connect(self._turn_to)
        self._back = button("", self._number.stepDown, "flat", "left", "Previous page")
        self._on = button("", self._number.stepUp, "flat", "right", "Next page")
        self._as_page = QCheckBox("Original page")
        self._as_page.clicked.connect(self._turn_to)
        return frame(row(self._back, self._number, self._on, None, self._as_page, gap=2))

    def _open(self, attachment: Attachment, source: Source | None) -> None:
        store = self.store

        def load(_: Task) -> _Loaded:
            document = store.document_sets.document(attachment)
            passage = locate(document, source) if source else None
            drawable = bool(attachment.pages) and is_pdf(attachment.path)
            return list(cut_into_parts(document, passage)), passage, drawable

        self.attachment, self._parts, request = attachment, [], self._next_request()
        self._notes.clear()
        self._reading.hide()
        if not attachment.failure:
            loaded = partial(self._loaded, request, source)
            self._task = self._workspace.tasks.start(load, loaded)

    def _next_request(self) -> int:
        if self._task:
            self._task.stop()
        self._request += 1
        return self._request

    def _loaded(self, request: int, source: Source | None, loaded: _Loaded) -> None:
        if request != self._request or not loaded[0]:
            return
        self._parts, self._passage, drawable = loaded
        if source and not self._passage:
            self._notes.say("lost", "This passage is no longer in the stored text.", "warning")
        place = next((n for n, part in enumerate(self._parts) if self._span_in(part)), 0)
        paged = len(self._parts) == self._parts[-1].page.number
        self._number.blockSignals(True)
        self._number.setPrefix("Page " if paged else "Part ")
        self._number.setSuffix(f" of {len(self._parts):,}")
        self._number.setMaximum(len(self._parts))
        self._number.setValue(place + 1)
        self._number.blockSignals(False)
        self._as_page.setVisible(drawable)
        self._as_page.setChecked(drawable and source is not None)
        self._paging.setVisible(drawable or len(self._parts) > 1)
        self._body.setCurrentWidget(self.text)
        self._reading.show()
        self._turn_to()

    def _span_in(self, part: PagePart) -> Span | None:
        if self._passage and self._passage[0] is part.page:
            span = self._passage[1]
            return span if part.start <= span[0] < part.end else None
        return None

    def _turn_to(self) -> None:
        if not self._parts or not (attachment := self.attachment):
            return
        place, request = self._number.value(), self._next_request()
        part = self._parts[place - 1]
        span, number = self._span_in(part), part.page.number
        boxes = boxes_of(part.page, span) if span else []
        self._back.setEnabled(place > 1)
        self._on.setEnabled(place < len(self._parts))
        self.text.show_part(part, span)
        self._notes.say("page", "This page was read by OCR." if part.page.ocr else "")
        if not self._as_page.isChecked() or not number:
            self._body.setCurrentWidget(self.text)
        elif span and not boxes:
            self._undrawn(request, EarmarkError("The passage's place on the page is not known."))
        else:
            self._task = self._workspace.tasks.start(
                lambda task: render_page(
                    attachment.path, attachment.digest, number, _PICTURE_WIDTH, task.report
                ),
                partial(self._drawn, request, boxes),
                failed=partial(self._undrawn, request),
            )

    def _drawn(self, request: int, boxes: list[Box], picture: Picture) -> None:
        if request == self._request:
            self._body.setCurrentWidget(self.picture)
            self.picture.show_picture(picture, boxes)

    def _undrawn(self, request: int, error: EarmarkError | Cancelled) -> None:
        if request == self._request and isinstance(error, EarmarkError):
            self._body.setCurrentWidget(self.text)
            self._as_page.setChecked(False)
            self._notes.say("page", f"{error} This is the text as it was read.")
