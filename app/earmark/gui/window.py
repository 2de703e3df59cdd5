"""The main window: the sidebar, and one page at a time beside it."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, Signal
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QApplication, QPushButton, QStackedWidget, QWidget

from earmark.gui.frame import Frame
from earmark.gui.widgets.controls import button, column, frame, in_reading_order, row
from earmark.gui.widgets.theme import apply_theme, icon
from earmark.paths import Paths
from earmark.progress import Progress

if TYPE_CHECKING:
    from earmark.gui.state.workspace import Workspace
    from earmark.matters.matters import Matter

_ROOM_FOR_THREE_COLUMNS = 1200


class Window(Frame):
    """It is empty until `furnish` builds its pages. Closing it closes its workspace."""

    closed = Signal()
    start_page_toggled = Signal(bool)

    def __init__(self, paths: Paths) -> None:
        self._in_use = self._sidebar_made_way = False
        super().__init__(paths)
        self._page_buttons: dict[QWidget, QPushButton] = {}

    def furnish(self, workspace: "Workspace") -> None:
        # These take longer to import than the frame takes to appear.
        from earmark.gui.chat.chat_actions import ChatActions
        from earmark.gui.chat.chat_page import ChatPage
        from earmark.gui.matters.matter_page import MatterPage
        from earmark.gui.menus import Menus, WindowActions
        from earmark.gui.models.install_status import InstallStrip
        from earmark.gui.models.models_page import ModelsPage
        from earmark.gui.models.start_page import StartPage
        from earmark.gui.review.review_page import ReviewPage
        from earmark.gui.sidebar import Sidebar
        from earmark.gui.state.conversation import Conversation
        from earmark.gui.state.idle_reading import IdleReading
        from earmark.gui.state.matter_watch import MatterWatch
        from earmark.gui.state.read_ahead import ReadAhead
        from earmark.gui.widgets.banners import Banners

        apply_theme(workspace.settings.theme)
        self.setWindowIcon(icon("earmark"))
        workspace.setParent(self)
        self.workspace = workspace
        self.conversation = Conversation(workspace)
        self.read_ahead = ReadAhead(workspace, self.conversation)
        self.sidebar = Sidebar(workspace, self.conversation)
        self.models_page = models = ModelsPage(workspace)
        self.chat_page = ChatPage(workspace, self.conversation, self.read_ahead, models.installs)
        self.start_page = StartPage(workspace, models.installs, models.free_bytes, models.install)
        self.install_strip = InstallStrip(workspace, models.installs, models.install)
        self.review_page = ReviewPage(workspace)
        self.matter_watch = MatterWatch(workspace)
        self.idle_reading = IdleReading(workspace, self.read_ahead, self.matter_watch)
        self.matter_page = MatterPage(workspace, self.matter_watch)
        self.chat_actions = ChatActions(self, workspace, self.conversation, self.sidebar.banners)
        actions = WindowActions(
            self.new_chat,
            self.new_temporary_chat,
            self.show_chat,
            self.open_settings,
            self.search,
            self.toggle_sidebar,
        )
        self._menus = Menus(
            self, actions, self.conversation, self.chat_page, self.chat_actions, self.sidebar.list
        )
        self._pages, self._troubles = QStackedWidget(), Banners()
        self.banners, self.file_menu = self._troubles, self._menus.file
        self._pages.addWidget(self.chat_page)
        self._troubles.setContentsMargins(12, 8, 12, 8)
        main = column(self._troubles, self._pages, gap=0, grow=1)
        columns = row(self.sidebar, main, gap=0, grow=1)
        self.setCentralWidget(frame(column(columns, self.install_strip, gap=0, grow=0)))
        self.sidebar.pages.addWidget(button("Settings", self.open_settings, "page", "settings"))
        self.add_page(self.models_page, "Models", "model", "Ctrl+Shift+M")
        self.add_page(self.review_page, "Reviews", "table", "Ctrl+Shift+T")
        self._pages.addWidget(self.matter_page)
        self._pages.addWidget(self.start_page)
        self._connect_models()
        self._connect_matters()
        self._connect()
        self._in_use = True
        models.installs.resume()
        self._restore()
        self.review_page.run.resume()

    def add_page(self, page: QWidget, title: str, icon_name: str, keys: str = "") -> None:
        """Give a page its button in the sidebar and its entry in the View menu."""
        link = button(title, lambda: self.show_page(page), "page", icon_name)
        link.setCheckable(True)
        self._page_buttons[page] = link
        self.sidebar.pages.insertWidget(0, link)
        self._pages.addWidget(page)
        self._menus.add_view(title, lambda: self.show_page(page), keys)

    def show_page(self, page: QWidget) -> None:
        self._pages.setCurrentWidget(page)
        self.install_strip.give_way(page is self.start_page)
        self.start_page_toggled.emit(page is self.start_page)
        self.matter_page.save_instructions()
        self.sidebar.mark(None)
        for each, link in self._page_buttons.items():
            link.setChecked(each is page)
        if page is not self.chat_page:
            self.sidebar.show()  # it is the way back
            page.setFocus()
        elif self.chat_page.pane.isHidden():  # the sidebar may have made way on another page
            self._make_room(False)

    def show_chat(self) -> None:
        self.show_page(self.chat_page)
        self.chat_page.composer.editor.setFocus()

    def show_matter(self, matter: str) -> None:
        with self.workspace.tasks.reporting():
            self.matter_page.open(matter)
            self.show_page(self.matter_page)
            self.sidebar.mark(matter)
        self.sidebar.refresh()

    def new_chat(self) -> None:
        self.conversation.open(None)
        self.show_chat()

    def new_temporary_chat(self) -> None:
        self.conversation.open_temporary()
        self.show_chat()

    def open_documents(self, paths: Sequence[Path]) -> None:
        """Start a chat about these files, as when they are named on the command line."""
        if paths:
            self.conversation.open(None)
            self.conversation.add_files(paths)
            self.show_chat()

    def open_settings(self) -> None:
        from earmark.gui.preferences import Preferences

        Preferences(self, self.workspace).open()

    def search(self) -> None:
        for words in (self.review_page.panel.filter, self.matter_page.documents.search):
            if words.isVisible():
                words.setFocus()
                words.selectAll()
                return
        self.sidebar.show()
        self.sidebar.search.setFocus()
        self.sidebar.search.selectAll()

    def toggle_sidebar(self) -> None:
        self._sidebar_made_way = False
        self.sidebar.setVisible(self.sidebar.isHidden())

    def show_trouble(self, text: str) -> None:
        self._troubles.say("trouble", text, "error")

    def focusNextPrevChild(self, forward: bool) -> bool:
        # Qt's own order is that of creation, and turns are built from the last one upwards.
        for first, second in itertools.pairwise(in_reading_order(self.centralWidget() or self)):
            QWidget.setTabOrder(first, second)
        return super().focusNextPrevChild(forward)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        activated = event.type() == QEvent.Type.ActivationChange and self.isActiveWindow()
        if activated and self._in_use:  # the user may be back from editing a document
            self.chat_page.file_actions.check_originals()
            self.matter_watch.look_at_all()
            if self.review_page.isVisible():
                self.review_page.shown.look_at_files()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._in_use:
            self._in_use = False
            self.remember_place()
            self.hide()
            self.matter_page.save_instructions()
            self.matter_watch.close()
            self.idle_reading.close()
            self.read_ahead.close()
            self.conversation.close()
            self.chat_actions.erase_deleted()
            self.sidebar.stop_refreshing()
            self.workspace.close()
        event.accept()
        self.closed.emit()

    def _connect(self) -> None:
        page = self.chat_page
        self.workspace.tasks.trouble.connect(self.show_trouble)
        self.workspace.settings_changed.connect(self._apply_theme)
        QApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self.sidebar.chosen.connect(self._open_chat)
        self.sidebar.new_chat_wanted.connect(self.new_chat)
        self.sidebar.temporary_chat_wanted.connect(self.new_temporary_chat)
        self.sidebar.menu_wanted.connect(self._menus.of_chat.popup)
        page.header.more.setMenu(self._menus.of_chat)
        page.header.sidebar_wanted.connect(self.toggle_sidebar)
        page.models_wanted.connect(lambda: self.show_page(self.models_page))
        page.settings_wanted.connect(self.open_settings)
        page.pane_toggled.connect(self._make_room)
        reviews = self.review_page
        self._menus.add_menu(reviews.menu)
        reviews.headway.connect(self._show_headway)
        reviews.panel.pane_toggled.connect(self._make_room)
        reviews.panel.cell_commands.chat_started.connect(self._go_on_in_chat)

    def _connect_models(self) -> None:
        start, models, chat = self.start_page, self.models_page, self.chat_page
        start.models_wanted.connect(lambda: self.show_page(models))
        for signal, act in (
            (start.sample_wanted, chat.open_sample),
            (start.files_wanted, chat.file_actions.choose_files),
        ):
            signal.connect(self.show_chat)
            signal.connect(act)
        start.dropped.connect(self.open_documents)
        models.first_model_begun.connect(self._show_first_download)
        models.first_model_ready.connect(self._show_first_model)
        models.installs.noted.connect(self._show_install_note)
        self.install_strip.details_wanted.connect(
            lambda: self.show_page(models if self.read_ahead.model else start)
        )

    def _show_first_download(self) -> None:
        if self._pages.currentWidget() is self.models_page:
            self.show_page(self.start_page)

    def _show_first_model(self) -> None:
        """Whoever has gone on to a matter or a review is left there."""
        if self._pages.currentWidget() in (self.start_page, self.models_page):
            self.show_chat()
        elif self._pages.currentWidget() is not self.chat_page:
            self._troubles.say("ready", "The model is ready.")

    def _show_install_note(self, note: str) -> None:
        steps = {"Models": lambda: self.show_page(self.models_page)}
        self._troubles.say("install", note, "warning", steps)

    def _connect_matters(self) -> None:
        page, commands, idle = self.matter_page, self.matter_page.commands, self.idle_reading
        self._menus.add_menu(page.menu)
        self.sidebar.new_matter_wanted.connect(commands.create)
        for signal in (
            self.sidebar.matter_chosen,
            self.chat_page.header.matter_wanted,
            commands.made,
        ):
            signal.connect(self.show_matter)
        for signal in (self.sidebar.review_chosen, page.review_wanted):
            signal.connect(self._open_review)
        page.chat_wanted.connect(self._go_on_in_chat)
        page.new_review_wanted.connect(self._begin_review)
        page.vanished.connect(lambda: self.show_chat() if page.isVisible() else None)
        page.documents.pane_toggled.connect(self._make_room)
        commands.moved.connect(self._show_transfer)
        commands.deleting.connect(self._let_go_of_matter)
        commands.changed.connect(idle.read_again)
        for signal in (commands.changed, self.matter_watch.changed):
            signal.connect(lambda _: self.conversation.refresh())
        self.matter_watch.moved.connect(self._show_sync)
        self.review_page.commands.list_changed.connect(self.sidebar.refresh)
        self.conversation.changed.connect(idle.note_activity)
        self.chat_page.composer.editor.textChanged.connect(idle.note_activity)

    def _show_transfer(self, progress: Progress | None) -> None:
        """An import has no page until it is done."""
        text = f"{progress.label}…" if progress and not self.matter_page.isVisible() else ""
        steps = {"Stop": self.matter_page.stop_work}
        self.sidebar.banners.say("transfer", text, steps=steps, closable=False)

    def _show_sync(self) -> None:
        chat, watch = self.conversation.chat, self.matter_watch
        is_behind = bool(watch.progress and chat and chat.matter == watch.matter)
        text = "This matter's files are being read. A reply uses those that are read so far."
        self.chat_page.banners.say("sync", text * is_behind, closable=False)

    def _open_review(self, review: str | None) -> None:
        self.review_page.show_review(review)
        self.show_page(self.review_page)
        self.sidebar.mark(review)

    def _begin_review(self, matter: "Matter", files: list[int]) -> None:
        self.review_page.form.begin_in(matter, files)
        self._open_review(None)

    def _let_go_of_matter(self, matter: str) -> None:
        from earmark.matters.matters import Matters

        store, reviews = self.workspace.store, self.review_page
        with self.workspace.tasks.reporting():
            for chat in store.summaries(matter=matter):
                self.conversation.let_go(chat.id)
            own = Matters(store).reviews(matter)
            for review in own:
                reviews.run.forget(review)
            if reviews.run.review in own:
                reviews.run.stop()
            if reviews.review in own:
                reviews.show_review(None)
        if reviews.form.matter and reviews.form.matter.id == matter:
            reviews.form.forget_files()
        self.matter_page.forget()
        self.show_chat()

    def _show_headway(self, words: str) -> None:
        self._page_buttons[self.review_page].setText(" Reviews" + f" · {words}" * bool(words))

    def _go_on_in_chat(self, chat: str) -> None:
        self.conversation.open(chat)
        self.sidebar.refresh()
        self.show_chat()

    def _restore(self) -> None:
        self.conversation.reopen(str(self.workspace.remembered.value("chat", "")))
        conversation = self.conversation
        if self.read_ahead.model:
            self.show_chat()
        elif self.workspace.library.damaged():
            self.show_page(self.models_page)
        elif conversation.attachments or conversation.waiting.of(conversation.id):
            self.show_chat()
        else:
            self.show_page(self.start_page)

    def _open_chat(self, chat: str) -> None:
        if chat != self.conversation.id:
            self.conversation.open(chat)
        self.show_page(self.chat_page)

    def _apply_theme(self) -> None:
        apply_theme(self.workspace.settings.theme)

    def _make_room(self, pane_shown: bool) -> None:
        is_tight = self.width() < _ROOM_FOR_THREE_COLUMNS or self.chat_page.pane.is_widened
        if pane_shown and is_tight and self.sidebar.isVisible():
            self._sidebar_made_way = True
            self.sidebar.hide()
        elif not (pane_shown and is_tight) and self._sidebar_made_way:
            self._sidebar_made_way = False
            self.sidebar.show()
