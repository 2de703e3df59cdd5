"""One model on the Models page."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtWidgets import QFrame, QWidget

from earmark.engine.spec import in_pages, tokens_that_fit
from earmark.gui.models.fit import describe_fit
from earmark.gui.models.install_status import describe_install
from earmark.gui.state.installs import Install
from earmark.gui.state.workspace import model_title
from earmark.gui.widgets.banners import Banner
from earmark.gui.widgets.controls import (
    Elided,
    Meter,
    button,
    column,
    glyph,
    label,
    row,
)
from earmark.library import catalog
from earmark.library.installed import HubRefused, InstalledModel
from earmark.library.recommend import fits
from earmark.progress import Progress, format_bytes


@dataclass(frozen=True)
class Offer:
    """All that is known about a model, whether it is in the catalogue, here, or on its way."""

    name: str
    installed: InstalledModel | None
    damage: str | None
    install: Install | None
    default: bool
    recommended: bool
    free_bytes: int
    download_bytes: int
    disk_bytes: int
    """Both count any search models that would come with it."""


@dataclass(frozen=True)
class CardActions:
    install: Callable[[str], object]
    pause: Callable[[str], object]
    remove: Callable[[str], object]
    use: Callable[[str], object]


class ModelCard(QFrame):
    def __init__(self, offer: Offer, actions: CardActions) -> None:
        super().__init__()
        self.offer, self._actions, self._entry = offer, actions, catalog.find(offer.name)
        self._progress, self._meter = Elided("", "small"), Meter("Install progress")
        self.setObjectName("card")
        self.setProperty("chosen", offer.default or offer.recommended)
        self.setAccessibleName(model_title(offer.name))

        badges = {"Default": offer.default, "Recommended": offer.recommended}
        named = (label(text, "badge") for text, due in badges.items() if due)
        words = column(row(Elided(model_title(offer.name), "strong"), *named, None), gap=5)
        if entry := self._entry:
            words.addWidget(label(entry.summary, wrap=True))
        if facts := self._facts():
            words.addWidget(label(facts, "small", wrap=True))
        if entry:
            suits = fits(entry, offer.free_bytes, tokens_that_fit)
            sign = glyph("check", "accent") if suits else glyph("warning", "warning")
            fit = label(describe_fit(entry, offer.free_bytes), "small", wrap=True)
            words.addLayout(row(sign, fit, gap=5, grow=1))
        for note in offer.installed.notes if offer.installed else ():
            words.addWidget(label(note, "warning", wrap=True))
        top = row(words, *self._buttons(), grow=0)
        stack = column(top, self._progress, self._meter, margins=(18, 14, 18, 14))
        self.setLayout(stack)
        if problem := self._problem():
            stack.addWidget(problem)
        self.show_progress(offer.install.progress if offer.install else None)

    def show_progress(self, progress: Progress | None) -> None:
        install = self.offer.install
        words = describe_install(replace(install, progress=progress)) if install else ""
        self._progress.setText(words)
        self._progress.setVisible(bool(words))
        self._meter.setVisible(progress is not None)
        if progress:
            self._meter.show_progress(progress)

    def _facts(self) -> str:
        entry, installed = self._entry, self.offer.installed
        if installed:
            size, context = f"{format_bytes(installed.size_bytes)} on disk", installed.context
        elif entry:
            size, context = f"{format_bytes(self.offer.download_bytes)} download", entry.context
            size += f" · needs {format_bytes(self.offer.disk_bytes)} of disk"
        else:
            return ""
        licence = [f"{entry.licence} licence"] if entry else []
        return " · ".join([size, f"reads {in_pages(context)} at once", *licence])

    def _buttons(self) -> list[QWidget]:
        offer, act = self.offer, self._actions
        name, install = offer.name, offer.install
        if install and install.task:
            return [button("Pause", partial(act.pause, name))]
        if install:
            again = "Try again" if install.error else "Resume"
            drop = button("Discard", partial(act.remove, name), "flat")
            return [drop, button(again, partial(act.install, install.source))]
        if not offer.installed and not offer.damage:
            role = "primary" if offer.recommended else ""
            return [button("Install", partial(act.install, name), role)]
        remove = button("Remove", partial(act.remove, name), "flat", "trash")
        if offer.default or offer.damage:
            return [remove]
        return [remove, button("Set as default", partial(act.use, name))]

    def _problem(self) -> Banner | None:
        error = self.offer.install and self.offer.install.error
        if isinstance(error, HubRefused) and (other := catalog.after(self.offer.name)):
            step = f"Install {other.title}"
            return Banner(str(error), "warning", {step: partial(self._actions.install, other.name)})
        problem = str(error) if error else self.offer.damage
        return Banner(problem, "error") if problem else None
