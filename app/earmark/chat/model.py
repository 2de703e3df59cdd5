"""The model that chats run on: which one, and its engine, started when first needed."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from earmark import transfer
from earmark.engine.blocks import BlockStore
from earmark.engine.messages import Engine, Launch, Stop
from earmark.engine.process import EngineProcess
from earmark.errors import EarmarkError
from earmark.library import catalog
from earmark.library.shelf import HubRefused, InstalledModel, Shelf
from earmark.library.template import ChatTemplate
from earmark.paths import Paths
from earmark.progress import Report, format_bytes
from earmark.settings import Settings


@dataclass(frozen=True)
class RunningModel:
    name: str
    engine: Engine
    template: ChatTemplate


class ModelHost:
    """Give it new `settings` at any time: the engine restarts only if they concern it."""

    def __init__(
        self,
        paths: Paths,
        settings: Settings,
        start_engine: Callable[[Launch, Stop], Engine] = EngineProcess,
    ) -> None:
        self.paths, self.settings = paths, settings
        self.shelf = Shelf(paths.models)
        self._start_engine = start_engine
        self._running: RunningModel | None = None
        self._launch: Launch | None = None
        self._load_seconds = 0.0
        self._notices: list[str] = []

    @property
    def blocks(self) -> BlockStore:
        return BlockStore(self.paths.blocks, self.settings.cache_limit_bytes)

    @property
    def running(self) -> RunningModel | None:
        """The loaded model, if it is alive and is the one that the settings ask for."""
        if self._running and self._running.engine.alive:
            chosen = chosen_model(self.shelf, self.settings)
            if chosen and chosen.name == self._running.name and self._plan(chosen) == self._launch:
                return self._running
        return None

    def install_if_missing(self, report: Report, notify: Callable[[str], None]) -> None:
        """For callers with nobody to ask. If the hub refuses the default, the next is taken."""
        if chosen_model(self.shelf, self.settings):
            return
        entry = catalog.find(self.settings.model or catalog.DEFAULT)
        while entry:
            notify(announce(entry))
            try:
                self.shelf.add(entry.name, report=report)
                return
            except HubRefused as refusal:
                entry = catalog.after(entry.name)
                if self.settings.model or not entry:
                    raise
                notify(f"{refusal} Taking {entry.name} instead.")
        raise self._missing()

    def load(self, stop: Stop) -> RunningModel:
        if running := self.running:
            return running
        if self.settings.device not in ("auto", "cpu"):
            raise EarmarkError(
                f"This release runs models on the CPU only, not on {self.settings.device}. "
                "Choose the device auto or cpu."
            )
        chosen = chosen_model(self.shelf, self.settings)
        if not chosen:
            raise self._missing()
        began = time.perf_counter()
        died = self._running and not self._running.engine.alive
        self.unload()
        notices = ["The model's process had ended, so it was started again."] if died else []
        if not transfer.is_current(chosen.folder):
            from earmark.library.prepare import prepare  # slow to import, and rarely needed

            try:
                prepare(chosen.folder)
            except EarmarkError as error:
                notices.append(str(error))
        template = ChatTemplate.load(chosen.folder, chosen.installed)
        self._launch = self._plan(chosen)
        engine = self._start_engine(self._launch, stop)
        self._running = RunningModel(chosen.name, engine, template)
        self._load_seconds = time.perf_counter() - began
        self._notices = [*notices, *template.notes, *engine.loaded.notices]
        return self._running

    def take_news(self) -> tuple[float, list[str]]:
        """The seconds and the notices of a load that no reply has reported yet."""
        news = self._load_seconds, self._notices
        self._load_seconds, self._notices = 0.0, []
        return news

    def forget_if_dead(self) -> None:
        """For a caller that has itself reported why the engine ended."""
        if self._running and not self._running.engine.alive:
            self.unload()

    def flush(self) -> None:
        """Let pending blocks reach the disk, so that none appears after it was deleted."""
        if self._running and self._running.engine.alive:
            self._running.engine.flush()

    def clear_blocks(self) -> None:
        self.flush()
        self.blocks.clear()

    def unload(self) -> None:
        running, self._running = self._running, None
        if running:
            running.engine.close()

    def _plan(self, model: InstalledModel) -> Launch:
        settings = self.settings
        blocks = self.paths.blocks if settings.saved_cache else None
        return Launch(
            model.folder,
            model.fingerprint,
            settings.context,
            settings.threads,
            blocks,
            settings.cache_limit_bytes,
        )

    def _missing(self) -> EarmarkError:
        name = self.settings.model
        problem = f"The model {name} is not installed." if name else "No model is installed yet."
        return EarmarkError(
            f"{problem} `earmark models list` shows the choice, and `earmark models add` adds one."
        )


def chosen_model(shelf: Shelf, settings: Settings) -> InstalledModel | None:
    """The model named in the settings or, with none named, the best one that is installed."""
    if settings.model:
        return shelf.find(settings.model)
    rank = {entry.name: place for place, entry in enumerate(catalog.entries())}
    return min(shelf.installed(), key=lambda model: rank.get(model.name, len(rank)), default=None)


def announce(entry: catalog.Entry) -> str:
    return f"Installing {entry.name}: a download of {format_bytes(entry.download_bytes)}."
