"""Gets a model ready for the compact cache, the first time that it is needed."""

from pathlib import Path

from earmark import graph_names
from earmark.engine import kernels
from earmark.engine.messages import Stop
from earmark.errors import EarmarkError, ticker
from earmark.processes import call_in_child

CHOSEN = (
    "The documents would not fit in memory otherwise, so the compact cache is used. "
    "It is a little slower and less exact."
)
_SECONDS = 3600


def prepare(folder: Path, stop: Stop) -> str | None:
    """Why the compact cache cannot be used, or None where it can."""
    if kernels.for_model(folder).used:  # their cache is int8 already
        return None
    obstacle = graph_names.obstacle(folder)
    if not obstacle and not graph_names.is_current(folder, graph_names.COMPACT):
        failure = "The compact cache could not be prepared"
        try:
            call_in_child(_prepare, folder, seconds=_SECONDS, failure=failure, tick=ticker(stop))
        except EarmarkError as error:
            return str(error)
    obstacle = obstacle or graph_names.obstacle(folder, graph_names.COMPACT)
    return obstacle and f"The compact cache cannot be used, because {obstacle}."


def _prepare(folder: Path) -> None:
    from earmark.library.rewrite.compact import prepare_compact  # loads the runtime

    prepare_compact(folder)
