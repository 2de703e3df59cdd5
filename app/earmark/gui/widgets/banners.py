"""Messages that appear in place, each with its next step."""

from collections.abc import Callable, Mapping
from typing import Literal

from PySide6.QtWidgets import QFrame

from earmark.gui.widgets.controls import button, column, discard, glyph, label, row

Tone = Literal["info", "warning", "error"]
Steps = Mapping[str, Callable[[], object]]


class Banner(QFrame):
    def __init__(
        self, text: str, tone: Tone = "info", steps: Steps | None = None, icon: str = "info"
    ) -> None:
        super().__init__()
        self.text = text
        self.setObjectName("banner")
        self.setProperty("tone", tone)
        self.setAccessibleName(text)
        sign = glyph(icon) if tone == "info" else glyph("warning", tone)
        buttons = (button(name, act, "link") for name, act in (steps or {}).items())
        self.line = row(sign, label(text, wrap=True), *buttons, margins=(12, 7, 8, 7), grow=1)
        self.setLayout(self.line)


class Banners(QFrame):
    """At most one banner for each subject."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: dict[str, Banner] = {}
        self._closable: set[str] = set()
        self._stack = column(gap=6)
        self.setLayout(self._stack)
        self.hide()

    def say(
        self,
        subject: str,
        text: str,
        tone: Tone = "info",
        steps: Steps | None = None,
        *,
        closable: bool = True,
    ) -> None:
        """An empty `text` takes the subject's banner away."""
        if not closable and subject in self._shown and self._shown[subject].text == text:
            return
        self.drop(subject)
        if text:
            banner = self._shown[subject] = Banner(text, tone, steps)
            if closable:
                self._closable.add(subject)
                close = button("", lambda: self.drop(subject), "flat", "close", "Dismiss")
                banner.line.addWidget(close)
            self._stack.addWidget(banner)
            self.show()

    def drop(self, subject: str) -> None:
        if banner := self._shown.pop(subject, None):
            discard(banner)
        self.setVisible(bool(self._shown))

    def dismiss(self) -> None:
        """Take away those that the user could close."""
        for subject in self._closable & self._shown.keys():
            self.drop(subject)

    def clear(self) -> None:
        for subject in list(self._shown):
            self.drop(subject)
