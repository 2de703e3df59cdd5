"""What a chat with no turns shows: what to do next."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame

from earmark.answer.jobs.choice import is_spreadsheet
from earmark.answer.request import PLAIN, Job
from earmark.gui.state import sample
from earmark.gui.widgets.controls import Scroller, button, column, frame, glyph, label, row

_ROOM_FOR_THE_LOGO, _ROOM_FOR_THE_TITLE = 320, 250
_SUGGESTIONS = {
    "Summarise this.": Job("summarise", ""),
    "List all the deadlines.": Job("extract"),
}
_FOR_THE_SAMPLE = dict.fromkeys(sample.QUESTIONS, PLAIN)
_FOR_A_TABLE = {"How many entries are there?": Job("calculate")}


class Welcome(Scroller):
    files_wanted = Signal()
    folder_wanted = Signal()
    sample_wanted = Signal()
    comparison_wanted = Signal()
    suggested = Signal(str, object)

    def __init__(self) -> None:
        content = frame()
        super().__init__(content, "What to do next")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._title, self._words = label("", "title", wrap=True), label("", "quiet", wrap=True)
        for line in (self._title, self._words):
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
        trial = button("Try the sample contract", self.sample_wanted.emit, "link")
        files = button("Choose files", self.files_wanted.emit, "primary", "document")
        folder = button("Choose a folder", self.folder_wanted.emit, "", "folder")
        jobs = _FOR_THE_SAMPLE | _SUGGESTIONS | _FOR_A_TABLE
        self._ideas = {text: self._suggestion(text, job) for text, job in jobs.items()}
        self._comparing = button("Compare the two versions", self.comparison_wanted.emit)
        ideas = (*self._ideas.values(), frame(row(None, self._comparing, None)))
        self._steps = {
            "documents": frame(column(row(None, files, folder, None), row(None, trial, None))),
            "question": frame(column(*ideas)),
            "rewound": frame(),
        }
        self._logo = frame(row(None, glyph("earmark", size=52), None))
        parts = (self._logo, self._title, self._words, frame(), *self._steps.values())
        content.setLayout(column(None, *parts, None, gap=12, margins=(22, 8, 11, 8)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """In a low window, the buttons matter most."""
        self._logo.setVisible(self.height() >= _ROOM_FOR_THE_LOGO)
        self._title.setVisible(self.height() >= _ROOM_FOR_THE_TITLE)
        super().resizeEvent(event)

    def show_step(self, step: str, *, has_model: bool) -> None:
        title, words = {
            "documents": (
                "Ask about your documents",
                "Drop files or a folder here, or just type a question.\n"
                "Nothing you add or ask leaves this computer.",
            ),
            "question": (
                "What would you like to know?",
                "You can ask while the model is still reading.\n"
                "Check what matters against the sources under each reply."
                if has_model
                else "A question shows the matching passages at once,\n"
                "and is answered when the model is ready.",
            ),
            "rewound": ("Back at the start", "Ask something else. The earlier turns are kept."),
        }[step]
        self._title.setText(title)
        self._words.setText(words)
        for name, controls in self._steps.items():
            controls.setVisible(name == step)

    def suggest_for(self, names: Sequence[str], *, is_sample: bool, has_model: bool) -> None:
        """Offer what suits these documents. A job has nothing to show until there is a model."""
        for text in _FOR_THE_SAMPLE:
            self._ideas[text].setVisible(is_sample)
        tables = [is_spreadsheet(name) for name in names]
        for text in _FOR_A_TABLE:
            self._ideas[text].setVisible(has_model and any(tables))
        for text, job in _SUGGESTIONS.items():
            suits = job.name == "summarise" or not (tables and all(tables))
            self._ideas[text].setVisible(suits and has_model and not is_sample)
        self._comparing.setVisible(len(names) == 2)

    def _suggestion(self, text: str, job: Job) -> QFrame:
        role = "primary" if text == sample.QUESTIONS[0] else ""
        idea = button(text, lambda: self.suggested.emit(text, job), role)
        idea.setMinimumWidth(1)  # or a long one would keep the pane from opening in a small window
        return frame(row(None, idea, None))
