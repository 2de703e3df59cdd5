"""The page of the open chat, which puts its parts together."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QDragEnterEvent, QDragLeaveEvent, QDropEvent, QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QSplitter

from earmark.answer.reply import Source, describe_place
from earmark.answer.request import PLAIN, Job
from earmark.gui.chat.activity import Activity
from earmark.gui.chat.chips import Chips
from earmark.gui.chat.composer import Composer
from earmark.gui.chat.file_actions import FileActions
from earmark.gui.chat.header import Header
from earmark.gui.chat.job_actions import JobActions
from earmark.gui.chat.next_questions import NextQuestions
from earmark.gui.chat.transcript import Transcript
from earmark.gui.chat.turn import TurnActions
from earmark.gui.chat.welcome import Welcome
from earmark.gui.state import sample
from earmark.gui.state.conversation import Conversation
from earmark.gui.state.installs import Installs
from earmark.gui.state.read_ahead import ReadAhead
from earmark.gui.state.workspace import Workspace
from earmark.gui.viewer.pane import Pane
from earmark.gui.viewer.read_status import describe_shortfall, read_statuses
from earmark.gui.widgets.banners import Banner, Banners, Steps
from earmark.gui.widgets.controls import column, counted, frame, label, readable, row
from earmark.gui.widgets.dropping import take_files
from earmark.storage.tree import Turn

_SHARES = {False: [5800, 4200], True: [3800, 6200]}
"""The chat's and the pane's, by whether the pane is widened. Only their ratio counts."""


class ChatPage(QFrame):
    models_wanted = Signal()
    settings_wanted = Signal()
    pane_toggled = Signal(bool)

    def __init__(
        self,
        workspace: Workspace,
        conversation: Conversation,
        read_ahead: ReadAhead,
        installs: Installs,
    ) -> None:
        super().__init__()
        self._conversation, self._read_ahead = conversation, read_ahead
        self._displaced: tuple[str, str] | None = None
        """The question that a rewind put into the composer, and the draft that made way."""
        self._window_width = 0
        self.header = Header(workspace, conversation, read_ahead)
        self.pane = Pane(workspace, conversation, read_ahead)
        self.chips = Chips(lambda: read_statuses(conversation, read_ahead))
        self.welcome, self.composer = Welcome(), Composer()
        self.banners, self.activity = Banners(), Activity(conversation, read_ahead)
        self.job_actions = JobActions(
            self, workspace, conversation, self.banners, lambda text: self._suggest(text, PLAIN)
        )
        actions = TurnActions(
            self.rewind,
            self._ask_instead,
            self._remove,
            self._switch,
            self.pane.show_source,
            self.job_actions.show_side_by_side,
            self.job_actions.export_list,
        )
        self.next_questions = NextQuestions(
            conversation, installs, self.pane.show_source, lambda text: self._suggest(text, PLAIN)
        )
        self.transcript = Transcript(conversation, actions, self.next_questions)
        conversation.opened.connect(
            self._opened
        )  # before FileActions, whose banners it would clear
        self.file_actions = FileActions(
            self, workspace, conversation, self.banners, self.pane.show_list
        )
        self._lay_out()
        self._connect()

    def send(self, *, passages: bool = False) -> None:
        editor = self.composer.editor
        question = editor.toPlainText()
        if question.strip():
            if self._conversation.ask(question, None, self.composer.answer_type, passages=passages):
                editor.load_text(self._displaced[1] if self._displaced else "")
                self._sent()
        elif passages:
            self.banners.say("hint", "Type your question first.")
            editor.setFocus()

    def open_sample(self) -> None:
        """In a chat of its own, unless the open one is still empty and in no matter."""
        conversation, chat = self._conversation, self._conversation.chat
        if chat and (chat.attachments or chat.turns or chat.matter):
            conversation.open(None)
        conversation.add_files([sample.CONTRACT])

    def rewind(self, turn: Turn) -> None:
        editor, chat = self.composer.editor, self._conversation.chat
        if chat and not self._conversation.live:
            draft = editor.toPlainText()
            if self._displaced and draft == self._displaced[0]:
                draft = self._displaced[1]
            self._displaced = turn.question, draft
            kept = len(chat.path_to(turn.parent))
            self._conversation.edit(lambda store, chat: store.rewind(chat, kept))
            editor.replace_text(turn.question)
            editor.setFocus()
            self.transcript.scroll_to_end()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if take_files(event):
            self._drop_sign.setGeometry(self.rect().adjusted(14, 14, -14, -14))
            self._drop_sign.show()
            self._drop_sign.raise_()

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._drop_sign.hide()

    def dropEvent(self, event: QDropEvent) -> None:
        self._drop_sign.hide()
        self._conversation.add_files(take_files(event))
        self.composer.editor.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.pane.isVisible():
            self.pane.hide()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """A window that is made narrower must find room for the pane again."""
        before, self._window_width = self._window_width, self.window().width()
        if self.pane.isVisible() and self._window_width < before:
            QTimer.singleShot(0, self, lambda: self.pane_toggled.emit(not self.pane.isHidden()))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.ShowToParent, QEvent.Type.HideToParent):
            self.pane_toggled.emit(event.type() == QEvent.Type.ShowToParent)
        return False

    def _lay_out(self) -> None:
        self._library = frame(row(self.chips, margins=(16, 0, 16, 10)))
        text = "Temporary chat. Nothing in it is saved, and it is gone when the window closes."
        self._temporary = frame(row(Banner(text, icon="temporary"), margins=(16, 0, 16, 10)))
        self._temporary.hide()
        foot = readable(column(self.banners, self.activity, self.composer), (28, 4, 28, 18))
        rule = frame(name="rule")
        head = column(self.header, self._temporary, gap=0)
        stack = column(head, self._library, rule, self.transcript, self.welcome, foot, gap=0)
        stack.setStretch(3, 1)
        stack.setStretch(4, 1)
        split = QSplitter(childrenCollapsible=False, handleWidth=1)
        split.addWidget(frame(stack))
        split.addWidget(self.pane)
        split.setSizes(_SHARES[False])
        self.pane.width_wanted.connect(lambda is_wide: split.setSizes(_SHARES[is_wide]))
        self.pane.width_wanted.connect(lambda: self.pane_toggled.emit(True))
        self.pane.hide()
        self.setLayout(row(split))
        self.setAcceptDrops(True)
        self._drop_sign = label("Drop to add to this chat")
        self._drop_sign.setObjectName("drop")
        self._drop_sign.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._drop_sign.setParent(self)
        self._drop_sign.hide()

    def _connect(self) -> None:
        conversation, editor = self._conversation, self.composer.editor
        conversation.changed.connect(self._show_chat)
        conversation.importer.moved.connect(self._show_guidance)
        conversation.vanished.connect(
            lambda: self.banners.say("vanished", "That chat was deleted outside this window.")
        )
        conversation.draft_replaced.connect(editor.replace_text)
        self._read_ahead.changed.connect(self._show_outlook)
        self._read_ahead.noticed.connect(lambda text: self.banners.say(text, text))
        editor.textChanged.connect(
            lambda: conversation.drafts.keep(conversation.id, editor.toPlainText())
        )
        self.composer.send_wanted.connect(self.send)
        self.composer.stop_wanted.connect(conversation.stop)
        self.composer.files_wanted.connect(self.file_actions.choose_files)
        self.activity.passages_wanted.connect(self._answer_now)
        self.header.models_wanted.connect(self.models_wanted)
        self.welcome.sample_wanted.connect(self.open_sample)
        self.welcome.files_wanted.connect(self.file_actions.choose_files)
        self.welcome.folder_wanted.connect(self.file_actions.choose_folder)
        self.welcome.suggested.connect(self._suggest)
        self.welcome.comparison_wanted.connect(self.job_actions.compare_last_two)
        self.chips.receipt_wanted.connect(self.pane.show_receipt)
        self.chips.list_wanted.connect(self.pane.show_list)
        self.chips.removal_wanted.connect(self.file_actions.remove)
        self.pane.viewer.removal_wanted.connect(self.file_actions.remove)
        self.pane.viewer.read_again_wanted.connect(self.file_actions.read_again)
        self.pane.viewer.question_wanted.connect(self._quote)
        self.pane.viewer.take_keys_from(self)
        self.pane.installEventFilter(self)

    def _opened(self) -> None:
        self._displaced = None
        self.banners.clear()
        self._temporary.setVisible(self._conversation.temporary)
        self.composer.editor.load_text(self._conversation.drafts.of(self._conversation.chat))

    def _show_chat(self) -> None:
        chat, live = self._conversation.chat, self._conversation.live
        self.composer.set_replying(live is not None)
        text = ""
        if chat and not live and chat.children(chat.head):
            later = len(chat.path_to(chat.latest_leaf(chat.head))) - len(chat.branch)
            text = f"Rewound, with {counted(later, 'later turn')} kept."
        self.banners.say("rewound", text, steps={"Undo rewind": self._unwind}, closable=False)
        self._show_outlook()

    def _show_guidance(self) -> None:
        conversation, has_model = self._conversation, self._read_ahead.model is not None
        if conversation.chat and conversation.chat.turns:
            self.welcome.show_step("rewound", has_model=has_model)
        else:
            names = [each.name for each in conversation.attachments if not each.failure]
            given = names or conversation.importer.progress(conversation.id)
            is_sample = sample.is_only_sample(conversation.attachments)
            self.welcome.suggest_for(names, is_sample=is_sample, has_model=has_model)
            self.welcome.show_step("question" if given else "documents", has_model=has_model)
        begun = bool(conversation.turns or conversation.waiting.of(conversation.id))
        self.welcome.setVisible(not begun)
        self.transcript.setVisible(begun)

    def _show_outlook(self) -> None:
        read_ahead, attachments = self._read_ahead, self._conversation.attachments
        context_use, turns = read_ahead.context_use, self._conversation.turns
        self._library.setVisible(bool(attachments))
        self.chips.show_documents(attachments)
        self.composer.offer_types(any(not attachment.failure for attachment in attachments))
        self.composer.context_bar.show_outlook(context_use)
        about = "Ask about the documents" if attachments else "Ask a question"
        self.composer.editor.setPlaceholderText(about)
        last = turns[-1].dropped if turns else 0
        self.transcript.mark_memory(context_use.coverage.dropped_turns if context_use else last)
        details: Steps = {"Details": self.pane.show_list}
        replies = (turn.reply for turn in reversed(turns))
        shortfall = describe_shortfall(context_use, attachments, next(filter(None, replies), None))
        self.banners.say("coverage", shortfall, "warning", details, closable=False)
        remedies: Steps = {
            "Try again": read_ahead.look_again,
            "Models": self.models_wanted.emit,
            "Settings": self.settings_wanted.emit,
        }
        self.banners.say("load", read_ahead.error, "error", remedies, closable=False)
        if read_ahead.model:
            self.banners.drop("model")
        self._show_guidance()

    def _has_model(self) -> bool:
        if not self._read_ahead.model:
            steps: Steps = {"Choose a model": self.models_wanted.emit}
            self.banners.say("model", "There is no model to answer yet.", "warning", steps)
        return self._read_ahead.model is not None

    def _sent(self) -> None:
        self._displaced = None
        self.banners.dismiss()
        self.transcript.scroll_to_end()
        if waiting := list(self.next_questions.views.values()):
            self.transcript.scroll_to(waiting[-1])  # its best passage is the first
        self.composer.editor.setFocus()

    def _suggest(self, question: str, job: Job) -> bool:
        if taken := self._conversation.ask(question, job=job):
            self._sent()
        return taken

    def _quote(self, selection: Source) -> None:
        """Puts the selected text before what has been typed. The user adds the question."""
        editor = self.composer.editor
        quotation = f"About this passage of {describe_place(selection)}:\n“{selection.text}”"
        editor.replace_text(f"{quotation}\n\n{editor.toPlainText()}")
        editor.setFocus()

    def _answer_now(self) -> None:
        if self._conversation.live:
            self._conversation.answer_from_passages()
        else:
            self.send(passages=True)

    def _ask_instead(self, question: str, turn: Turn, job: Job) -> bool:
        wanted = self.composer.answer_type if job.name in ("auto", "answer", "calculate") else None
        if taken := self._has_model() and self._conversation.ask(question, turn, wanted, job=job):
            self._sent()
        return taken

    def _unwind(self) -> None:
        editor, chat = self.composer.editor, self._conversation.chat
        if self._displaced and editor.toPlainText() == self._displaced[0]:
            editor.replace_text(self._displaced[1])
        self._displaced = None
        head = chat.head if chat else None
        self._conversation.edit(lambda store, chat: store.switch(chat, head))

    def _switch(self, turn: int) -> None:
        self._conversation.edit(lambda store, chat: store.switch(chat, turn))
        if chat := self._conversation.chat:
            self.transcript.focus_turn(len(chat.path_to(turn)))

    def _remove(self, turn: Turn) -> None:
        def undo() -> None:
            self.banners.drop("removed")
            self._conversation.edit(lambda store, chat: store.switch(chat, head))

        if chat := self._conversation.chat:
            head, number = chat.head, len(chat.path_to(turn.id))
            self._conversation.edit(lambda store, chat: store.remove_turn(chat, number))
            if turn.id != head:  # without its last turn, a chat is simply rewound
                text = f"Turn {number} is left out. The version that has it is kept."
                self.banners.say("removed", text, steps={"Undo": undo})
