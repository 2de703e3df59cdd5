"""The installed models: one folder a variant, which appears and disappears in a single rename."""

import contextlib
import logging
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from earmark.devices import PROVIDERS
from earmark.errors import EarmarkError
from earmark.library import search_models
from earmark.library.job import Install, run_job
from earmark.library.manifest import VARIANT_MARK, InstalledModel, read_manifest
from earmark.library.model_files import MANIFEST
from earmark.library.sources import HubRefused, Origin, Repository, is_valid_name, resolve
from earmark.paths import make_private, rename
from earmark.progress import Progress, Report, ignore

__all__ = ["HubRefused", "InstalledModel", "ModelLibrary"]

_log = logging.getLogger(__name__)


class ModelLibrary:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder).absolute()

    def installed(self) -> list[InstalledModel]:
        """The usable models, by name. `damaged` has the others."""
        models = []
        for name in self._names():
            try:
                models += self.builds(name)[:1]
            except EarmarkError as error:
                _log.warning("%s", error)
        return models

    def damaged(self) -> dict[str, str]:
        """The models whose record cannot be read, each with the reason."""
        reasons = {}
        for name in self._names():
            try:
                self.builds(name)
            except EarmarkError as error:
                reasons[name] = str(error)
        return reasons

    def unfinished(self) -> list[str]:
        """The names whose download was begun and can go on."""
        return sorted({path.parent.name for path in self.folder.glob(".partial/*/download*")})

    def downloads(self, name: str) -> list[Path]:
        """The folders that hold what has arrived of an unfinished download."""
        return list(self._work_folder(name).glob("download*"))

    def find(self, name: str) -> InstalledModel | None:
        """Raises if the model is here but damaged, so that it is not taken for missing."""
        return next(iter(self.builds(name)), None)

    def builds(self, name: str) -> list[InstalledModel]:
        """Each installed variant of a model, the CPU's first."""
        return [read_manifest(folder) for folder in self._folders(name)]

    def add(
        self,
        source: str,
        *,
        name: str | None = None,
        variant: str = "cpu",
        report: Report = ignore,
        allow_native_code: bool = False,
        int4: bool = False,
        search: bool = True,
    ) -> InstalledModel:
        """Install a catalogue name, a repository or a folder: its `variant`, or what it has.

        A repository that is already installed is not fetched again. A folder is read again, and
        replaces the earlier copy. With `search`, the search models follow a download.
        """
        origin, usual_name = resolve(source, variant)
        if name is None:
            name = f"{usual_name}-int4" if int4 else usual_name
        _check_name(name)
        if isinstance(origin, Path) and self.folder.resolve().is_relative_to(origin):
            raise EarmarkError(f"{origin} holds Earmark's own models. Give one model's folder.")
        with self._lock(name, report):
            same = [build for build in self.builds(name) if build.source == str(origin)]
            fetched = {build.variant: build for build in same if isinstance(origin, Repository)}
            if variant in fetched:
                return fetched[variant]
            if isinstance(origin, Repository):  # better refused before a download than after
                self._occupant(name, variant, origin)
            work = self._work_folder(name)
            downloads = work / _folder_name("download", variant)
            job = Install(
                origin,
                name,
                downloads,
                work / "staging",
                allow_native_code,
                variant,
                frozenset(fetched),
                int4,
            )
            try:
                run_job(job, _install, report)
                model = self._put_up(job) if (job.staging / MANIFEST).exists() else same[0]
            except BaseException:
                # What was downloaded stays, for the next attempt to go on from.
                shutil.rmtree(job.staging, ignore_errors=True)
                with contextlib.suppress(OSError):
                    work.rmdir()
                raise
            shutil.rmtree(work)
        if search and isinstance(origin, Repository) and model not in same:
            notes = search_models.add_if_possible(self.folder, report)
            return replace(model, notes=model.notes + notes)
        return model

    def remove(self, name: str, *, download_only: bool = False) -> None:
        """Delete any unfinished download of the model, and its variants."""
        _check_name(name)
        work = self._work_folder(name)
        if not self._folders(name) and not work.exists():
            raise EarmarkError(f"No model named {name} is installed.")

        def refuse_to_wait(progress: Progress) -> None:
            raise EarmarkError(f"{name} is being installed. Stop that first.")

        with self._lock(name, refuse_to_wait):
            for folder in () if download_only else self._folders(name):
                self._take_down(name, folder)
            if work.exists():
                shutil.rmtree(work)

    def _put_up(self, job: Install) -> InstalledModel:
        staged = read_manifest(job.staging)
        place = self.folder / _folder_name(job.name, staged.variant)
        if self._occupant(job.name, staged.variant, job.source):
            self._take_down(job.name, place)
        rename(job.staging, place)
        return read_manifest(place)

    def _occupant(self, name: str, variant: str, origin: Origin) -> InstalledModel | None:
        """The earlier install from `origin`, if any. Raises if something else is in its place."""
        place = self.folder / _folder_name(name, variant)
        if not place.exists():
            return None
        if not (place / MANIFEST).is_file():
            raise EarmarkError(
                f"{place} is in the way, and Earmark did not put it there. "
                "Move it, or choose another name."
            )
        if (present := read_manifest(place)).source != str(origin):
            raise EarmarkError(
                f"A model named {name} is already installed, from {present.source}. "
                "Remove it first, or choose another name."
            )
        return present

    def _take_down(self, name: str, folder: Path) -> None:
        """Move a variant among the work files, so that it is never seen half deleted."""
        old = make_private(self._work_folder(name)) / "old"
        shutil.rmtree(old, ignore_errors=True)
        rename(folder, old)

    def _names(self) -> list[str]:
        folders = (manifest.parent.name for manifest in self.folder.glob(f"*/{MANIFEST}"))
        return sorted(filter(is_valid_name, {name.partition(VARIANT_MARK)[0] for name in folders}))

    def _folders(self, name: str) -> list[Path]:
        if not is_valid_name(name):
            return []
        folders = (self.folder / _folder_name(name, variant) for variant in ("cpu", *PROVIDERS))
        return [folder for folder in folders if (folder / MANIFEST).is_file()]

    def _work_folder(self, name: str) -> Path:
        return self.folder / ".partial" / name

    @contextlib.contextmanager
    def _lock(self, name: str, report: Report) -> Iterator[None]:
        """Keeps other threads and processes off this name. The system frees it if we die."""
        import filelock  # brings asyncio with it, which listing models should not wait for

        lock = filelock.FileLock(make_private(make_private(self.folder) / ".locks") / name)
        try:
            while not lock.is_locked:
                try:
                    lock.acquire(timeout=0.25)
                except filelock.Timeout:
                    report(Progress(f"Waiting for another install of {name}"))
            yield
        except OSError as error:
            raise EarmarkError(
                f"Cannot change the model {name}: {error}. If it is in use, close Earmark first."
            ) from error
        finally:
            lock.release()


def _install(job: Install, report: Report) -> None:
    from earmark.library.install import install  # only the child loads numpy and onnx

    install(job, report)


def _folder_name(name: str, variant: str) -> str:
    return name if variant == "cpu" else f"{name}{VARIANT_MARK}{variant}"


def _check_name(name: str) -> None:
    if not is_valid_name(name):
        raise EarmarkError(
            f"{name!r} cannot be a model's name. Use up to 64 ASCII letters and digits, with dots, "
            "hyphens or underscores between them."
        )
