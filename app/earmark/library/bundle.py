"""A catalogue model and the search models as one download, with one size and one time left.

The search models come first. They are small, and a user can search while the rest arrives.
"""

import math
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.library import catalog, search_models
from earmark.library.installed import ModelLibrary
from earmark.library.search_models import SearchModel
from earmark.library.sources import ConnectionFailed
from earmark.progress import Progress, Report, format_bytes

USUAL_MEGABITS = 100
"""The connection that the bar's shares assume. The time left uses the measured one."""
_PREPARED_BYTES_A_SECOND = 50e6
"""Until this computer's pace is known. It errs on the slow side, for a laptop that is in use."""
_PAUSES_SECONDS = 4
_FINISHING_SHARE = 0.15
"""Of preparing a checkpoint, what follows its conversion. A ready-made model needs only this."""
_STEPS = 1000
_MEMORY_SECONDS, _LEAST_SECONDS = 30, 2


class NoRoom(EarmarkError):
    """The disk cannot hold what is still to come."""


@dataclass
class _Part:
    download_bytes: int
    installed_bytes: int
    is_converted: bool
    fetched: int
    prepared: float = 0
    """The share that is done of all that follows its download."""
    pauses: float = 0
    """The seconds in which nothing moved, as a process started or a hash was checked."""

    @property
    def work(self) -> float:
        """How much there is to prepare, in bytes of a checkpoint."""
        return self.download_bytes * (1 if self.is_converted else _FINISHING_SHARE)


class _Pace:
    """An amount a second, in which the last half minute counts most."""

    def __init__(self, amount: float = 0, seconds: float = 0) -> None:
        self._amount, self._seconds = amount, seconds

    def add(self, amount: float, seconds: float) -> None:
        kept = math.exp(-seconds / _MEMORY_SECONDS)
        self._amount, self._seconds = self._amount * kept + amount, self._seconds * kept + seconds

    def seconds_for(self, amount: float) -> float | None:
        if not amount:
            return 0
        known = self._amount >= 1 and self._seconds >= _LEAST_SECONDS
        return amount * self._seconds / self._amount if known else None


class Bundle:
    """It reads from the disk how far an earlier attempt got. Only `install` uses the network."""

    def __init__(
        self,
        library: ModelLibrary,
        entry: catalog.Entry,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.entry, self._library, self._clock = entry, library, clock
        models = library.folder
        self._missing = search_models.missing(models)
        # Those that have arrived still count, so that the total is the same after a restart.
        counted = search_models.USUAL if self._missing or not library.installed() else ()
        self._search = {model: self._search_part(model) for model in counted}
        fetched = min(entry.download_bytes, _bytes_in(library.downloads(entry.name)))
        self._chat = _Part(entry.download_bytes, entry.installed_bytes, not entry.folder, fetched)
        self._parts = [*self._search.values(), self._chat]
        self._fetching = _Pace()
        self._preparing = _Pace(_PREPARED_BYTES_A_SECOND * _LEAST_SECONDS, _LEAST_SECONDS)
        self._heard_at, self._doing = clock(), ""

    @property
    def download_bytes(self) -> int:
        return sum(part.download_bytes for part in self._parts)

    @property
    def bytes_to_fetch(self) -> int:
        return self.download_bytes - sum(part.fetched for part in self._parts)

    @property
    def installed_bytes(self) -> int:
        return sum(part.installed_bytes for part in self._parts)

    @property
    def disk_bytes(self) -> int:
        """The free space that the rest needs. Each checkpoint is deleted once it is converted."""
        held = most = 0
        for part in (part for part in self._parts if part.prepared < 1):
            converted = part.installed_bytes if part.is_converted else 0
            most = max(most, held + part.download_bytes - part.fetched + converted)
            held += part.installed_bytes - part.fetched
        return most + catalog.SPARE_BYTES

    def seconds_at(self, megabits: float) -> float:
        """How long the rest would take on such a connection, with its conversion."""
        return _seconds(self.bytes_to_fetch, self._work_left, megabits)

    def shortage(self) -> NoRoom | None:
        folder = self._library.folder
        try:
            free = shutil.disk_usage(next(f for f in (folder, *folder.parents) if f.exists())).free
        except (OSError, StopIteration):  # the install says what is wrong with the folder
            return None
        if free >= self.disk_bytes:
            return None
        return NoRoom(
            f"The download needs {format_bytes(self.disk_bytes)} of free disk space, and there is "
            f"{format_bytes(free)}. Make room on the disk that holds {folder}, and try again."
        )

    def progress(self, label: str, seconds_left: float | None = None) -> Progress:
        whole = _seconds(self.download_bytes, sum(p.work for p in self._parts), USUAL_MEGABITS)
        share = 1 - self.seconds_at(USUAL_MEGABITS) / whole
        return Progress(label, int(_STEPS * share), _STEPS, "steps", seconds_left)

    def describe_fetched(self) -> str:
        fetched = self.download_bytes - self.bytes_to_fetch
        return f"{format_bytes(fetched)} of {format_bytes(self.download_bytes)}"

    def install(self, variant: str, report: Report, arrived: Callable[[], object]) -> list[str]:
        """`arrived` is called after each search model. Gives a note if one could not be had."""
        if shortage := self.shortage():
            raise shortage
        notes, models = [], self._library.folder
        try:
            for model in self._missing:
                part = self._search[model]
                try:
                    search_models.add(models, model, report=partial(self._hear, part, report))
                except EarmarkError as error:
                    if isinstance(error, ConnectionFailed) or self.shortage():
                        raise
                    notes.append(str(error))  # answers do not depend on it, so the rest goes on
                part.fetched, part.prepared = part.download_bytes, 1
                arrived()
            hear = partial(self._hear, self._chat, report)
            self._library.add(self.entry.name, variant=variant, report=hear, search=False)
        except EarmarkError as error:
            if shortage := self.shortage():  # something else has filled the disk meanwhile
                raise shortage from error
            raise
        is_short = notes and search_models.missing(models)  # another install may have added it
        return [f"Search is {search_models.describe(models)}. {notes[0]}"] if is_short else []

    @property
    def _work_left(self) -> float:
        return sum(part.work * (1 - part.prepared) for part in self._parts)

    def _search_part(self, model: SearchModel) -> _Part:
        size, is_missing = model.download_bytes, model in self._missing
        fetched = min(size, _bytes_in([model.work_folder(self._library.folder) / "download"]))
        return _Part(
            size,
            model.installed_bytes,
            True,
            fetched if is_missing else size,
            float(not is_missing),
        )

    def _hear(self, part: _Part, report: Report, step: Progress) -> None:
        """The time since the last report goes to whatever that report was doing."""
        now, fetched, prepared = self._clock(), part.fetched, part.prepared
        seconds, self._heard_at = now - self._heard_at, now
        if step.unit == "bytes" and step.total:
            part.fetched, part.download_bytes = step.done, step.total
        elif step.total:
            part.prepared = (1 - _FINISHING_SHARE) * step.done / step.total
        if self._doing == "fetching":
            self._fetching.add(max(0, part.fetched - fetched), seconds)
        elif self._doing == "converting":
            self._preparing.add(part.work * (part.prepared - prepared), seconds)
        elif self._doing != "waiting":
            part.pauses += seconds

        if step.label.startswith("Waiting"):
            self._doing = "waiting"
            report(self.progress(step.label, step.seconds_left))
            return
        is_moving = step.total and step.done < step.total
        self._doing = "" if not is_moving else "fetching" if step.unit == "bytes" else "converting"
        if part.fetched < part.download_bytes:
            label = f"Downloading: {self.describe_fetched()}"
        else:
            label = "Preparing the model" if part is self._chat else "Preparing search"
        report(self.progress(label, self._seconds_left()))

    def _seconds_left(self) -> float | None:
        fetching = self._fetching.seconds_for(self.bytes_to_fetch)
        preparing = self._preparing.seconds_for(self._work_left)
        if fetching is None or preparing is None:
            return None
        measured = [part.pauses for part in self._parts if part.prepared == 1 and part.pauses]
        usual = sum(measured) / len(measured) if measured else _PAUSES_SECONDS
        pauses = sum(max(0, usual - part.pauses) for part in self._parts if part.prepared < 1)
        return fetching + preparing + pauses


def _seconds(fetched: float, prepared: float, megabits: float) -> float:
    return fetched * 8 / (megabits * 1e6) + prepared / _PREPARED_BYTES_A_SECOND


def _bytes_in(folders: list[Path]) -> int:
    try:
        return sum(f.stat().st_size for each in folders for f in each.rglob("*") if f.is_file())
    except OSError:  # another process is installing it, and has just moved a file
        return 0
