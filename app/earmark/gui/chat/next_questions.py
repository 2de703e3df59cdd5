"""Below a chat's turns: the questions that wait for a model, and those to try on the sample."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QSizePolicy

from earmark.answer.reply import Source, describe_place
from earmark.gui.chat.reply_footer import OpenSource
from earmark.gui.state import sample
from earmark.gui.state.conversation import Conversation
from earmark.gui.state.installs import Installs
from earmark.gui.state.waiting import WaitingQuestion
from earmark.gui.widgets.controls import (
    Elided,
    Tile,
    button,
    column,
    describe_progress,
    discard,
    empty,
    fold,
    frame,
    glyph,
    label,
    row,
)

_FIRST_PASSAGES, _LONGEST_EXCERPT, _LONGEST_QUESTION = 3, 260, 600


class NextQuestions(QFrame):
    def __init__(
        self,
        conversation: Conversation,
        installs: Installs,
        open_source: OpenSource,
        suggest: Callable[[str], object],
    ) -> None:
        super().__init__()
        self._conversation, self._installs, self._open_source = conversation, installs, open_source
        self.views: dict[WaitingQuestion, WaitingView] = {}
        self._waiting = column(gap=26)
        self._ideas = {
            text: frame(row(button(text, partial(suggest, text), "link", "ask"), None))
            for text in sample.QUESTIONS
        }
        self._trying = frame(column(label("Also try", "small"), *self._ideas.values(), gap=2))
        self._trying.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setLayout(column(self._waiting, self._trying, gap=16))
        for signal in (conversation.changed, conversation.waiting.changed, installs.changed):
            signal.connect(self._show)

    def _show(self) -> None:
        conversation = self._conversation
        waiting = conversation.waiting.of(conversation.id)
        for gone in [question for question in self.views if question not in waiting]:
            discard(self.views.pop(gone))
        if conversation.live:
            when = "This question is answered after the one above."
        elif self._installs.running:
            when = "The answer comes here as soon as the model is ready."
        else:
            when = "The answer comes here once a model has been downloaded."
        for question in waiting:
            if question not in self.views:
                drop = partial(conversation.withdraw, question)
                self.views[question] = WaitingView(question, self._open_source, drop)
                self._waiting.addWidget(self.views[question])
                self.views[question].show()
            self.views[question].show_state(when, with_passages=not conversation.live)
        asked = {turn.question for turn in conversation.turns} | {each.text for each in waiting}
        for text, idea in self._ideas.items():
            idea.setVisible(text not in asked)
        is_due = sample.is_only_sample(conversation.attachments) and not conversation.live
        self._trying.setVisible(is_due := is_due and not asked.issuperset(self._ideas))
        self.setVisible(is_due or bool(waiting))
        self.setContentsMargins(0, 18 if conversation.turns else 0, 0, 0)


class WaitingView(QFrame):
    def __init__(
        self, question: WaitingQuestion, open_source: OpenSource, drop: Callable[[], object]
    ) -> None:
        super().__init__()
        self._question, self._open_source = question, open_source
        self._shown: Sequence[Source] | None = None
        self.setAccessibleName("Waiting question")
        words = label(_shortened(question.text, _LONGEST_QUESTION), "reading", wrap=True)
        words.ensurePolished()
        bubble = frame(row(words, margins=(14, 9, 14, 9)), "bubble")
        bubble.setMaximumWidth(words.fontMetrics().horizontalAdvance(words.text()) + 40)
        asked = row(None, bubble, margins=(48, 0, 0, 8))
        asked.setStretch(1, 1000)
        self._when, self._found = label("", "quiet", wrap=True), label("", "small", wrap=True)
        self._problem, self._tiles = label("", "warning", wrap=True), column(gap=6)
        tip = "Put this question back in the composer, unanswered."
        status = row(self._when, button("Take back", drop, "flat", "rewind", tip), grow=0)
        self._results = frame(column(self._found, self._tiles, self._problem, gap=6))
        self.setLayout(column(asked, status, self._results, gap=6))

    def show_state(self, when: str, *, with_passages: bool) -> None:
        question = self._question
        self._when.setText(when)
        self._found.setText(_describe_search(question))
        self._problem.setText(question.problem)
        self._problem.setVisible(bool(question.problem))
        self._results.setVisible(with_passages and bool(self._found.text() or question.problem))
        if (passages := question.passages or []) == self._shown:
            return
        self._shown = passages
        empty(self._tiles)
        tiles = [_passage_tile(each, passages, self._open_source) for each in passages]
        for tile in tiles[:_FIRST_PASSAGES]:
            self._tiles.addWidget(tile)
        if rest := tiles[_FIRST_PASSAGES:]:
            self._tiles.addWidget(fold(f"{len(rest)} more", frame(column(*rest, gap=6))))


def _describe_search(question: WaitingQuestion) -> str:
    if question.passages is None:
        searching = describe_progress(question.progress) if question.progress else "Searching…"
        return searching if question.task else ""
    if question.passages:
        how = ", by their words" if question.by_words_alone else ""
        more = " · still searching…" if question.task else ""
        return f"Meanwhile, the passages that match best{how}{more}"
    return "No passage has these words." if question.by_words_alone else "No passage matches."


def _passage_tile(passage: Source, among: Sequence[Source], open_source: OpenSource) -> Tile:
    """There is no answer to read yet, so it shows more of the text than a reply's source does."""
    place = describe_place(passage)
    excerpt = label(_shortened(passage.text, _LONGEST_EXCERPT), wrap=True)
    excerpt.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)
    words = column(excerpt, Elided(place, "small"), gap=3)
    content = row(glyph("document", "accent", 20), words, gap=10, margins=(10, 8, 12, 8), grow=1)
    tile = Tile(f"Passage: {place}", content, lambda: open_source(passage, among))
    tile.setAccessibleDescription(excerpt.text())
    tile.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
    return tile


def _shortened(text: str, most: int) -> str:
    words = " ".join(text.split())
    return words if len(words) <= most else textwrap.wrap(words[: most + 1], most)[0] + "…"
