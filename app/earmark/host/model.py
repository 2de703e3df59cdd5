"""The model that chats run on: which one, and its engine, started when first needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from earmark import graph_names
from earmark.engine.blocks import BlockStore
from earmark.engine.failover import FailoverEngine
from earmark.engine.messages import Engine, Launch, Stop, Target
from earmark.engine.process import EngineProcess
from earmark.engine.spec import free_memory, tokens_that_fit
from earmark.errors import EarmarkError
from earmark.host import compaction
from earmark.host.placement import Placement, Verdict, cpu_build, lacks_cpu_variant
from earmark.library import catalog, search_models
from earmark.library.installed import HubRefused, InstalledModel, ModelLibrary
from earmark.library.recommend import recommended
from earmark.library.template import ChatTemplate
from earmark.lock.access import Access
from earmark.lock.key import Key
from earmark.lock.key_file import read_key_file
from earmark.paths import Paths
from earmark.progress import Report, format_bytes
from earmark.settings import Settings


@dataclass(frozen=True)
class RunningModel:
    name: str
    engine: Engine
    template: ChatTemplate
    build: InstalledModel
    notices: tuple[str, ...] = ()
    """What the user should know about how it was loaded."""

    @property
    def entry(self) -> catalog.Entry | None:
        """What the catalogue knows of it, if anything."""
        return catalog.entry_of(self.build.name, self.build.source)


class ModelHost:
    """Give it new `settings` at any time: the engine restarts only if they concern it."""

    def __init__(
        self,
        paths: Paths,
        settings: Settings,
        start_engine: Callable[[Launch, Stop], Engine] = EngineProcess,
    ) -> None:
        self.paths, self.settings = paths, settings
        self.library = ModelLibrary(paths.models)
        self.placement = Placement(paths.probes)
        self._start_engine = start_engine
        self._running: RunningModel | None = None
        self._wanted: object = None
        self._access: Access | None = None
        """Held while the engine runs, since it writes blocks under `_key`."""
        self._key: Key | None = None
        self.needs_room = False
        """Whether the open chat's documents fit only with the compact cache."""
        self._contexts: dict[object, tuple[int, int]] = {}

    @property
    def blocks(self) -> BlockStore:
        with Access(self.paths, traceless=True) as access:
            return BlockStore(self.paths.blocks, self.settings.cache_limit_bytes, access.key())

    @property
    def running(self) -> RunningModel | None:
        """The loaded model, if it is alive and is the one that the settings ask for."""
        if self._running and self._running.engine.alive:
            chosen = chosen_model(self.library, self.settings)
            if chosen and self._want(chosen) == self._wanted:
                return self._running
        return None

    @property
    def contexts(self) -> tuple[int, int] | None:
        """The tokens that fit with each cache, if that is open to choice and would gain any.

        They are those of the first load, so that a chat's choice does not waver with free memory.
        """
        chosen = chosen_model(self.library, self.settings)
        if not chosen or self.settings.compact_cache != "auto":
            return None
        full, compact = self._contexts.get(self._place(chosen), (0, 0))
        return (full, compact) if compact > full else None

    def install_if_missing(self, report: Report, notify: Callable[[str], None]) -> None:
        """For callers with nobody to ask. If the hub refuses one model, the next best is taken."""
        if chosen_model(self.library, self.settings):
            return
        refused: list[str] = []
        entry = catalog.find(self.settings.model) if self.settings.model else _recommended(refused)
        if entry and not self.settings.model and entry.name != catalog.DEFAULT:
            notify(
                f"{catalog.DEFAULT} needs more memory than is free, so {entry.name} is taken. "
                f"`earmark models add {catalog.DEFAULT}` adds it all the same."
            )
        while entry:
            notify(announce(entry, self.library.folder))
            try:
                variant = self.placement.variant_for(self.settings.device, stop=lambda: False)
                self.library.add(entry.name, variant=variant, report=report)
                return
            except HubRefused as refusal:
                refused.append(entry.name)
                entry = _recommended(refused)
                if self.settings.model or not entry:
                    raise
                notify(f"{refusal} Taking {entry.name} instead.")
        raise self._missing()

    def load(self, stop: Stop) -> RunningModel:
        if running := self.running:
            return running
        chosen = chosen_model(self.library, self.settings)
        if not chosen:
            raise self._missing()
        died = self._running and not self._running.engine.alive
        self.unload()
        self._access = Access(self.paths, traceless=True)
        self._key = self._access.key() if self.settings.saved_cache else None
        builds = self.library.builds(chosen.name)
        verdict, problems = self.placement.choose(builds, self.settings.device, stop)
        running = None
        if verdict:
            try:
                running = self._start_on_device(verdict, builds, stop)
                notices = [f"{problem} The next device is used." for problem in problems]
            except EarmarkError as failure:
                problems.append(_failed(verdict, failure))
        if not running:
            running, notices = self._start_on_cpu(builds, problems, stop)
        self._contexts.setdefault(self._place(chosen), running.engine.loaded.contexts)
        self._wanted = self._want(chosen)
        if died:
            notices.insert(0, "The model's process had ended, so it was started again.")
        notices += [*running.template.notes, *running.engine.loaded.notices]
        self._running = replace(running, notices=tuple(notices))
        return self._running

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
        if self._access:
            self._access.close()
            self._access = None

    def _start_on_device(
        self, verdict: Verdict, builds: Sequence[InstalledModel], stop: Stop
    ) -> RunningModel:
        def rescue(failure: EarmarkError, stop: Stop) -> tuple[Engine, str]:
            on_cpu, notices = self._start_on_cpu(builds, [_failed(verdict, failure)], stop)
            self._running = replace(on_cpu, engine=engine)
            return on_cpu.engine, " ".join(notices)

        assert verdict.build
        running = self._start(verdict.build, verdict.target, stop)
        engine = FailoverEngine(running.engine, rescue)
        return replace(running, engine=engine)

    def _start_on_cpu(
        self, builds: Sequence[InstalledModel], problems: list[str], stop: Stop
    ) -> tuple[RunningModel, list[str]]:
        """`problems` say why no other device is used."""
        if not (build := cpu_build(builds)):
            raise EarmarkError(" ".join([*problems, lacks_cpu_variant(builds[0])]))
        notices = [" ".join([*problems, "The model runs on the CPU instead."])] if problems else []
        if not graph_names.is_prepared(build.folder):
            from earmark.library.rewrite.prepare import prepare  # slow to import, and rarely needed

            try:
                prepare(build.folder)
            except EarmarkError as error:
                notices.append(str(error))
        compact = self._compacts()
        if compact and (refusal := compaction.prepare(build.folder, stop)):
            notices.append(refusal)
            compact, self._contexts[self._place(build)] = False, (0, 0)
        elif compact and self.settings.compact_cache == "auto":
            notices.append(compaction.CHOSEN)
        return self._start(build, None, stop, compact=compact), notices

    def _start(
        self, build: InstalledModel, target: Target | None, stop: Stop, *, compact: bool = False
    ) -> RunningModel:
        s = self.settings
        blocks = self.paths.blocks if s.saved_cache else None
        launch = Launch(
            build.folder,
            build.fingerprint,
            s.context,
            s.threads,
            blocks,
            s.cache_limit_bytes,
            target,
            compact=compact,
            key=self._key,
        )
        template = ChatTemplate.load(build.folder, build.installed)
        return RunningModel(build.name, self._start_engine(launch, stop), template, build)

    def _want(self, model: InstalledModel) -> object:
        """All that a running engine depends on."""
        s, builds = self.settings, self.library.builds(model.name)
        # One that began before anything was stored has not kept the lock from being turned on.
        key_file = read_key_file(self.paths)
        saving = s.saved_cache, s.cache_limit_bytes, key_file and key_file.fingerprint
        return builds, s.device, s.context, s.threads, saving, self._compacts()

    def _place(self, model: InstalledModel) -> object:
        return model.name, self.settings.device, self.settings.context

    def _compacts(self) -> bool:
        return self.settings.compact_cache == "always" or (self.needs_room and bool(self.contexts))

    def _missing(self) -> EarmarkError:
        name = self.settings.model
        problem = f"The model {name} is not installed." if name else "No model is installed yet."
        return EarmarkError(
            f"{problem} `earmark models list` shows the choice, and `earmark models add` adds one."
        )


def chosen_model(library: ModelLibrary, settings: Settings) -> InstalledModel | None:
    """The model named in the settings or, with none named, the best one that is installed."""
    if settings.model:
        return library.find(settings.model)
    rank = {entry.name: place for place, entry in enumerate(catalog.entries())}
    return min(library.installed(), key=lambda model: rank.get(model.name, len(rank)), default=None)


def announce(entry: catalog.Entry, models: Path) -> str:
    search = sum(model.download_bytes for model in search_models.missing(models))
    rest = f", and {format_bytes(search)} for the search models" if search else ""
    return f"Installing {entry.name}: a download of {format_bytes(entry.download_bytes)}{rest}."


def _recommended(refused: Sequence[str]) -> catalog.Entry | None:
    return recommended(free_memory(), tokens_that_fit, refused)


def _failed(verdict: Verdict, failure: EarmarkError) -> str:
    assert verdict.target
    return f"{verdict.target.device} failed. {str(failure).rstrip('.')}."
