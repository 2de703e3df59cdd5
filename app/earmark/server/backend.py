"""What the server needs from the program that owns the model."""

from collections.abc import Callable
from dataclasses import dataclass

from earmark.answer.pipeline import Pipeline
from earmark.engine.messages import Stop
from earmark.server.documents import ServedDocuments

Work = Callable[[Pipeline, Stop], None]


@dataclass(frozen=True)
class Backend:
    """Each of these is called from any thread."""

    lend: Callable[[Work], object]
    """Queues work for the thread that owns the model, so that there is only one generator."""
    model_name: Callable[[], str | None]
    log: Callable[[str], object] = lambda _: None
    """Is given counts and causes, and nothing that a client or the model wrote."""
    documents: ServedDocuments | None = None
