"""What a chat with no turns shows: what to do next."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame

from earmark.answer.jobs.choice import is_spreadsheet
from earmark.answer.request import Job
from earmark.gui.widgets.controls import button, column, frame, glyph, label, row

_SUGGESTIONS = {
    "Summarise this.": Job("summarise", ""),
    "List all the deadlines.": Job("extract"),
}
_FOR_A_TABLE = {"How many entries are there?": Job("calculate")}


class Welcome(QFrame):
    files_wanted = Signal()
    folder_wanted = Signal()
    models_wanted = Signal()
    comparison_wanted = Signal()
    suggested = Signal(str, object)

    def __init__(self) -> None:
        super().__init__()
        self._title, self._words = label("", "title", wrap=True), label("", "quiet", wrap=True)
        for line in (self._title, self._words):
            line.setAlignment(Qt.AlignmentFlag.AlignCenter)
        choose = button("Choose a model", self.models_wanted.emit, "primary")
        files = button("Choose files", self.files_wanted.emit, "primary", "document")
        folder = button("Choose a folder", self.folder_wanted.emit, "", "folder")
        jobs = _SUGGESTIONS | _FOR_A_TABLE
        self._ideas = {text: self._suggestion(text, job) for text, job in jobs.items()}
        self._comparing = button("Compare the two versions", self.comparison_wanted.emit)
        ideas = (row(None, idea, None) for idea in (*self._ideas.values(), self._comparing))
        self._steps = {
            "model": frame(row(None, choose, None)),
            "documents": frame(row(None, files, folder, None)),
            "question": frame(column(*ideas)),
            "rewound": frame(),
        }
        logo = row(None, glyph("earmark", size=52), None)
        parts = (self._title, self._words, frame(), *self._steps.values())
        self.setLayout(column(None, logo, *parts, None, gap=12, margins=(32, 8, 32, 8)))

    def show_step(self, step: str) -> None:
        title, words = {
            "model": (
                "First, a model",
                "Earmark answers with a model that runs on this computer.\nIt is downloaded once.",
            ),
            "documents": (
                "Ask about your documents",
                "Drop files or a folder here, or just type a question.\n"
                "Nothing you add or ask leaves this computer.",
            ),
            "question": (
                "What would you like to know?",
                "You can ask while the model is still reading.\n"
                "Check what matters against the sources under each reply.",
            ),
            "rewound": ("Back at the start", "Ask something else. The earlier turns are kept."),
        }[step]
        self._title.setText(title)
        self._words.setText(words)
        for name, controls in self._steps.items():
            controls.setVisible(name == step)

    def suggest_for(self, names: Sequence[str]) -> None:
        """Offer the jobs that suit these documents."""
        tables = [is_spreadsheet(name) for name in names]
        for text in _FOR_A_TABLE:
            self._ideas[text].setVisible(any(tables))
        for text, job in _SUGGESTIONS.items():
            self._ideas[text].setVisible(job.name == "summarise" or not (tables and all(tables)))
        self._comparing.setVisible(len(names) == 2)

    def _suggestion(self, text: str, job: Job) -> QFrame:
        return frame(row(button(text, lambda: self.suggested.emit(text, job))))
