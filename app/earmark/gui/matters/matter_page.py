"""The page of one matter: its documents, chats and reviews, folders and instructions."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QHideEvent, QShowEvent
from PySide6.QtWidgets import (
    QFileDialog,
    QFrame,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QPlainTextEdit,
    QStackedWidget,
    QTabBar,
    QWidget,
)

from earmark.documents.folders import printable
from earmark.errors import Cancelled, EarmarkError
from earmark.gui.matters.documents import Documents
from earmark.gui.matters.matter_actions import MatterActions
from earmark.gui.state.matter_watch import MatterWatch
from earmark.gui.state.tasks import Task
from earmark.gui.state.workspace import Workspace
from earmark.gui.widgets.banners import Banners
from earmark.gui.widgets.controls import (
    Elided,
    Meter,
    button,
    column,
    counted,
    describe_progress,
    frame,
    label,
    row,
)
from earmark.gui.widgets.dropping import take_files
from earmark.gui.widgets.theme import icon
from earmark.gui.widgets.wording import first_few
from earmark.matters.matters import File, Matter, Matters
from earmark.progress import Progress
from earmark.storage.attach import unavailable_notices
from earmark.storage.tree import Summary

_WATCH_MS = 1000
_OPENS = Qt.ItemDataRole.UserRole


@dataclass(frozen=True)
class _Loaded:
    matter: Matter
    files: list[File]
    chats: list[Summary]
    reviews: dict[str, str]
    watched: list[Path]
    unavailable: list[str]


class MatterPage(QFrame):
    chat_wanted = Signal(str)
    review_wanted = Signal(str)
    new_review_wanted = Signal(object, object)
    """With the `Matter`, and the ids of the attachments to review."""
    vanished = Signal()

    def __init__(self, workspace: Workspace, watch: MatterWatch) -> None:
        super().__init__()
        self._workspace, self._watch, self._matters = workspace, watch, Matters(workspace.store)
        self.matter: Matter | None = None
        self._loaded: _Loaded | None = None
        self._revision, self._round, self._is_loading = 0, 0, False
        self._transfer: Progress | None = None
        self.setAccessibleName("Matter")
        self.setAcceptDrops(True)
        self.documents, self.banners = Documents(workspace), Banners()
        self.commands = MatterActions(self, workspace, watch, self.documents)
        self._fill_menu()
        self._lay_out()
        self._connect()

    def open(self, matter: str) -> None:
        """Raises `EarmarkError` if it has been deleted."""
        if not self.matter or matter != self.matter.id:
            self.forget()
            self.matter = self._matters.matter(matter)
            self._name.setText(self.matter.name)
            self.instructions.setPlainText(self.matter.instructions)
        if matter not in self._watch.paused:
            self._watch.look_at(matter)
        self._load()
        self._show_state()

    def forget(self) -> None:
        self.save_instructions()
        self.matter = self._loaded = None
        self._round += 1
        self.documents.start_afresh()
        for part in (self.banners, self.work, self.places, self.instructions):
            part.clear()
        self.tabs.setCurrentIndex(0)

    def save_instructions(self) -> None:
        text = self.instructions.toPlainText().strip()
        if (matter := self.matter) and text != matter.instructions:
            with self._workspace.tasks.reporting():
                self._matters.instruct(matter.id, text)
                self.matter = self._matters.matter(matter.id)
                self.commands.changed.emit(matter.id)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._timer.start()
        self._show_state()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._timer.stop()
        self.documents.stop()
        self._show_state()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        take_files(event)

    def dropEvent(self, event: QDropEvent) -> None:
        self._on(self.commands.add)(list(map(str, take_files(event))))

    def _on(self, act: Callable[..., object]) -> Callable[..., None]:
        """`act`, with the open matter as its first argument."""

        def run(*arguments: object) -> None:
            if self.matter:
                act(self.matter, *arguments)

        return run

    def _fill_menu(self) -> None:
        act, modes = self.commands, QFileDialog.FileMode
        self._add_folder = self._on(lambda matter: act.choose(matter, modes.Directory))
        self._add_files = self._on(lambda matter: act.choose(matter, modes.ExistingFiles))
        self.menu, self._own = QMenu("&Matter", self), QMenu(self)
        self.menu.addAction("&New matter…", "Ctrl+Alt+N", act.create)
        self.menu.addAction("&Import a matter…", act.choose_import)
        self.menu.addSeparator()
        for text, run in (
            ("Add a &folder to the matter…", self._add_folder),
            ("&Add files to the matter…", self._add_files),
            ("&Sync now", self._on(lambda matter: self._watch.look_at(matter.id))),
            ("&Rename the matter…", self._on(act.rename)),
            ("E&xport the matter…", self._on(act.export)),
            ("&Delete the matter…", self._on(act.delete)),
        ):
            self._own.addAction(text).triggered.connect(lambda _=False, run=run: run())
        self.menu.addActions(self._own.actions())

    def _lay_out(self) -> None:
        self._name, self._words = Elided("", "heading"), Elided("", "quiet")
        self._meter, self._stop = Meter("Reading"), button("Stop", self.stop_work, "", "stop")
        self._new_chat = button("New chat here", self._on(self._begin_chat), "primary", "plus")
        self._new_review = button("New review", self._on(self._begin_review), "", "table")
        more = button("", None, "flat", "more", "More for this matter")
        more.setMenu(self._own)
        self.work, self.places = QListWidget(), QListWidget()
        self.work.setIconSize(QSize(16, 16))
        self.instructions = QPlainTextEdit(tabChangesFocus=True)
        self.instructions.setPlaceholderText("For example: We act for the tenant.")
        self._remove = button("Remove", self._on(self._remove_place))
        # A QTabWidget would keep the Tab key going round inside it.
        self.tabs, self._parts = QTabBar(expanding=False, drawBase=False), QStackedWidget()
        self.tabs.currentChanged.connect(self._parts.setCurrentIndex)
        self.tabs.setAccessibleName("Parts of the matter")
        self._parts.addWidget(self.documents)
        self.tabs.addTab("Documents")
        self._add_tab("Chats and reviews", "All that was asked in this matter.", self.work)
        about = "These folders and files are watched. Removing one touches no file."
        self._add_tab("Folders", about, self.places, self._remove)
        about = (
            "The model is told this in each chat and review here. A change is saved as you type."
        )
        self._add_tab("Instructions", about, self.instructions)
        head = row(self._name, self._new_review, self._new_chat, more, grow=0)
        self._busy = frame(column(row(self._words, self._stop, grow=0), self._meter, gap=4))
        tabs = column(row(self.tabs, None), frame(name="rule"), self._parts, gap=0, grow=2)
        parts = (head, self._busy, self.banners, tabs)
        self.setLayout(column(*parts, margins=(20, 14, 16, 12), grow=3))

    def _add_tab(self, title: str, about: str, content: QWidget, *buttons: QWidget) -> None:
        content.setAccessibleName(title)
        head = row(label(about, "quiet", wrap=True), *buttons, grow=0)
        self._parts.addWidget(frame(column(head, content, margins=(0, 12, 0, 0), grow=1)))
        self.tabs.addTab(title)

    def _connect(self) -> None:
        act, viewer = self.commands, self.documents.viewer
        self._timer = QTimer(self, interval=_WATCH_MS)
        self._timer.timeout.connect(self._catch_up)
        self._typed = QTimer(self, singleShot=True, interval=_WATCH_MS)
        self._typed.timeout.connect(self.save_instructions)
        self.instructions.textChanged.connect(lambda: self._typed.start())
        self._watch.moved.connect(self._show_state)
        self._watch.changed.connect(self._load)
        act.changed.connect(self._load)
        act.told.connect(lambda text, tone: self.banners.say("outcome", text, tone))
        act.moved.connect(self._show_transfer)
        self.documents.folder_wanted.connect(self._add_folder)
        self.documents.files_wanted.connect(self._add_files)
        self.documents.table.files.ticks_changed.connect(self._show_state)
        self.places.currentRowChanged.connect(lambda: self._show_state())
        viewer.read_again_wanted.connect(self._on(act.read_again))
        viewer.removal_wanted.connect(self._on(lambda matter, file: act.remove(matter, file.name)))
        for signal in (self.work.itemClicked, self.work.itemActivated):
            signal.connect(self._open_work)

    def _catch_up(self) -> None:
        """Show what a sync, the command line or a script has done meanwhile."""
        with contextlib.suppress(EarmarkError):
            revision = self._workspace.store.database.revision()
            if revision != self._revision and not self._is_loading:
                self._revision = revision
                self._load()

    def _load(self, _: str = "") -> None:
        def read(matter: str, _: Task) -> _Loaded | None:
            store = self._workspace.task_store
            matters = Matters(store)
            if not (found := next((each for each in matters.all() if each.id == matter), None)):
                return None
            chats, reviews = store.summaries(matter=matter), matters.reviews(matter)
            places = matters.watched(matter), unavailable_notices(store, matter)
            return _Loaded(found, matters.files(matter), chats, reviews, *places)

        if self.matter:
            self._round, self._is_loading = self._round + 1, True
            show = partial(self._show, self._round)
            self._workspace.tasks.start(partial(read, self.matter.id), show, failed=show)

    def _show(self, round_: int, loaded: _Loaded | EarmarkError | Cancelled | None) -> None:
        if round_ != self._round or not self.matter:
            return
        self._is_loading = False
        if loaded is None:
            self.matter = None
            self.forget()
            self.vanished.emit()
        elif isinstance(loaded, Exception):
            self.banners.say("load", str(loaded), "error")
        elif loaded != self._loaded:
            is_typing = self.instructions.toPlainText().strip() != self.matter.instructions
            if not is_typing and loaded.matter.instructions != self.matter.instructions:
                self.instructions.setPlainText(loaded.matter.instructions)
            self._loaded, self.matter = loaded, loaded.matter
            self._name.setText(loaded.matter.name)
            self.documents.show_files(loaded.files)
            self._fill_lists(loaded)
            text = first_few(loaded.unavailable, "\n")
            self.banners.say("unavailable", text, "warning", closable=False)
            self._show_state()

    def _fill_lists(self, loaded: _Loaded) -> None:
        rows = self.work.currentRow(), self.places.currentRow()
        self.work.clear()
        chats = {chat.id: chat.title for chat in loaded.chats}
        for sign, titles in (("chat", chats), ("table", loaded.reviews)):
            for key, title in titles.items():
                QListWidgetItem(icon(sign), title, self.work).setData(_OPENS, key)
        self.places.clear()
        self.places.addItems([printable(str(path)) for path in loaded.watched])
        self.work.setCurrentRow(rows[0])
        self.places.setCurrentRow(rows[1])

    def _show_transfer(self, progress: Progress | None) -> None:
        self._transfer = progress
        self._show_state()

    def _show_state(self) -> None:
        watch, matter = self._watch, self.matter.id if self.matter else ""
        progress = self._transfer or (watch.progress if watch.matter == matter else None)
        self._busy.setVisible(progress is not None)
        if progress:
            self._words.setText(describe_progress(progress))
            self._meter.show_progress(progress)
        say = partial(self.banners.say, closable=False)
        stopped = "Reading was stopped, so this matter may be out of date." * (
            matter in watch.paused
        )
        say("paused", stopped, "warning", {"Go on": lambda: watch.look_at(matter)})
        say("sync", watch.errors.get(matter, ""), "error")
        names = first_few(watch.being_written.get(matter, ()))
        say("written", names and f"Still being written, so not read yet: {names}.")
        ticked = len(self.documents.ticked)
        self._new_chat.setText(
            f" Chat about {counted(ticked, 'file')}" if ticked else " New chat here"
        )
        self._new_review.setText(f" Review {counted(ticked, 'file')}" if ticked else " New review")
        self._new_review.setEnabled(bool(self._loaded and self._loaded.files))
        self._remove.setEnabled(self.places.currentRow() >= 0)
        for action in self._own.actions():
            action.setEnabled(self.isVisible())

    def stop_work(self) -> None:
        if self.commands.transfer:
            self.commands.transfer.stop()
        elif self.matter:
            self._watch.pause(self.matter.id)

    def _begin_chat(self, matter: Matter) -> None:
        self.save_instructions()
        only = set(self.documents.ticked) or None
        self._workspace.tasks.start(
            lambda _: Matters(self._workspace.task_store).new_chat(matter.id, only),
            self.chat_wanted.emit,
        )

    def _begin_review(self, matter: Matter) -> None:
        self.save_instructions()
        files = [file.attachment.id for file in self.documents.table.files.files]
        self.new_review_wanted.emit(matter, sorted(self.documents.ticked or files))

    def _open_work(self, item: QListWidgetItem) -> None:
        is_review = self._loaded and item.data(_OPENS) in self._loaded.reviews
        (self.review_wanted if is_review else self.chat_wanted).emit(item.data(_OPENS))

    def _remove_place(self, matter: Matter) -> None:
        if self._loaded and self.places.currentRow() >= 0:
            self.commands.remove(matter, str(self._loaded.watched[self.places.currentRow()]))
