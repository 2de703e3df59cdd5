"""The installed models: one folder each, which appears and disappears in a single rename."""

import contextlib
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.library.job import Job, run_job
from earmark.library.layout import MANIFEST
from earmark.library.manifest import InstalledModel, read_manifest
from earmark.library.sources import HubRefused, Repository, is_valid_name, resolve
from earmark.paths import make_private
from earmark.progress import Progress, Report, ignore

__all__ = ["HubRefused", "InstalledModel", "Shelf"]

_log = logging.getLogger(__name__)


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = Path(folder).absolute()

    def installed(self) -> list[InstalledModel]:
        """The usable models, by name. `damaged` has the others."""
        models = []
        for name in self._names():
            try:
                models.append(read_manifest(self.folder / name))
            except EarmarkError as error:
                _log.warning("%s", error)
        return models

    def damaged(self) -> dict[str, str]:
        """The models whose record cannot be read, each with the reason."""
        reasons = {}
        for name in self._names():
            try:
                read_manifest(self.folder / name)
            except EarmarkError as error:
                reasons[name] = str(error)
        return reasons

    def unfinished(self) -> list[str]:
        """The names whose download was begun and can go on."""
        return sorted(path.parent.name for path in (self.folder / ".partial").glob("*/download"))

    def find(self, name: str) -> InstalledModel | None:
        """Raises if the model is here but damaged, so that it is not taken for missing."""
        return read_manifest(self.folder / name) if self._holds(name) else None

    def add(
        self,
        source: str,
        *,
        name: str | None = None,
        report: Report = ignore,
        allow_native_code: bool = False,
    ) -> InstalledModel:
        """Install a catalogue name, a repository or a folder.

        A repository that is already installed is not fetched again. A folder is read again, and
        replaces the earlier copy if it has changed.
        """
        origin, usual_name = resolve(source)
        name = usual_name if name is None else name
        _check_name(name)
        if isinstance(origin, Path) and self.folder.resolve().is_relative_to(origin):
            raise EarmarkError(f"{origin} holds Earmark's own models. Give one model's folder.")
        with self._lock(name, report):
            present = self.find(name)
            if present and present.source != str(origin):
                raise EarmarkError(
                    f"A model named {name} is already installed, from {present.source}. "
                    "Remove it first, or choose another name."
                )
            if present and isinstance(origin, Repository):
                return present
            if not present and (self.folder / name).exists():
                raise EarmarkError(
                    f"{self.folder / name} is in the way, and Earmark did not put it there. "
                    "Move it, or choose another name."
                )
            work = self._work_folder(name)
            job = Job(origin, name, work / "download", work / "staging", allow_native_code)
            try:
                run_job(job, report)
                staged = read_manifest(job.staging)
                if not present or present.fingerprint != staged.fingerprint:
                    self._take_down(name)
                    job.staging.rename(self.folder / name)
            except BaseException:
                # What was downloaded stays, for the next attempt to go on from.
                shutil.rmtree(job.staging, ignore_errors=True)
                with contextlib.suppress(OSError):
                    work.rmdir()
                raise
            shutil.rmtree(work)
            return read_manifest(self.folder / name)

    def remove(self, name: str) -> None:
        """Delete the model, and any unfinished download of it."""
        _check_name(name)
        work = self._work_folder(name)
        if not self._holds(name) and not work.exists():
            raise EarmarkError(f"No model named {name} is installed.")

        def refuse_to_wait(progress: Progress) -> None:
            raise EarmarkError(f"{name} is being installed. Stop that first.")

        with self._lock(name, refuse_to_wait):
            self._take_down(name)
            if work.exists():
                shutil.rmtree(work)

    def _take_down(self, name: str) -> None:
        """Move the model among the work files, so that it is never seen half deleted."""
        if self._holds(name):
            old = make_private(self._work_folder(name)) / "old"
            shutil.rmtree(old, ignore_errors=True)
            (self.folder / name).rename(old)

    def _names(self) -> list[str]:
        folders = (manifest.parent for manifest in self.folder.glob(f"*/{MANIFEST}"))
        return sorted(folder.name for folder in folders if is_valid_name(folder.name))

    def _holds(self, name: str) -> bool:
        return is_valid_name(name) and (self.folder / name / MANIFEST).is_file()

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


def _check_name(name: str) -> None:
    if not is_valid_name(name):
        raise EarmarkError(
            f"{name!r} cannot be a model's name. Use up to 64 ASCII letters and digits, with dots, "
            "hyphens or underscores between them."
        )
