"""Runs an install in a child process.

There it cannot take the GIL from the window, its memory is given back at the end, and it can be
stopped at once, even while it waits on a silent server.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.library.sources import Origin, Repository
from earmark.processes import Channel, Child, Disconnected
from earmark.progress import Progress, Report

_BEAT = 0.25
_LEAST_GAP = 0.1
# A download's first report should carry its size, so the hub gets this long to give it.
_TIME_TO_LIST = 5.0


@dataclass(frozen=True)
class Install:
    """Build the model from `source` in `staging`, keeping fetched files in `downloads`."""

    source: Origin
    name: str
    downloads: Path
    staging: Path
    allow_native_code: bool
    variant: str = "cpu"
    """The one to take, if the source has it."""
    present: frozenset[str] = frozenset()
    """Variants that need no fetching. If the source comes down to one, nothing is staged."""
    int4: bool = False


def run_job(job: Install, steps: Callable[[Install, Report], None], report: Report) -> None:
    """`steps` is a module-level function, which the child calls to do the work."""
    if isinstance(job.source, Repository):
        message, patience = Progress(f"Looking up {job.source.id}"), _TIME_TO_LIST
    else:
        message, patience = Progress(f"Checking {job.name}"), _BEAT
    child = Child(_serve)
    try:
        child.send((job, steps))
        while True:
            try:
                message = child.receive(patience)
            except TimeoutError:
                report(message)
            else:
                if message is None:
                    return
                if isinstance(message, Exception):
                    raise message
                report(message)
                child.send("go on")
            patience = _BEAT
    except Disconnected:
        raise EarmarkError(f"Installing {job.name} failed: {child.cause_of_death()}.") from None
    finally:
        child.close()


def _serve(channel: Channel) -> None:
    label, sent = "", 0.0

    def report(progress: Progress) -> None:
        nonlocal label, sent
        finished = progress.done == progress.total
        if progress.label != label or finished or time.monotonic() - sent >= _LEAST_GAP:
            channel.send(progress)
            # Waiting means that whoever stops at the sight of the size has fetched nothing.
            channel.receive()
            label, sent = progress.label, time.monotonic()

    try:
        job, steps = channel.receive()
        steps(job, report)
    except EarmarkError as error:
        channel.send(error)
    else:
        channel.send(None)
