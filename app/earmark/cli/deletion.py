"""What the commands that delete text have in common."""

import contextlib
from collections.abc import Iterator

from earmark.answer.pipeline import Pipeline
from earmark.host.model import ModelHost
from earmark.paths import Paths
from earmark.settings import Settings
from earmark.storage.erase import deleting
from earmark.storage.store import Store

FINISHED = "Finished the deletion, which had been cut off."


def sweeper() -> contextlib.closing[Pipeline]:
    """A pipeline that only erases, and so needs neither a model nor the user's settings."""
    return contextlib.closing(Pipeline(ModelHost(Paths.locate(), Settings()), index_on_disk=True))


@contextlib.contextmanager
def deletion(name: str) -> Iterator[tuple[Store, Pipeline]]:
    """The body ends early, with no error, if an earlier try has already taken `name` out."""
    with (
        contextlib.closing(Store(Paths.locate().database)) as store,
        sweeper() as pipeline,
        deleting(store, pipeline, name),
    ):
        yield store, pipeline
