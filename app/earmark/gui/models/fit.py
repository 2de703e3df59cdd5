"""Says in words how a catalogue model suits this computer's memory."""

from earmark.engine.spec import in_pages, tokens_that_fit
from earmark.library import catalog
from earmark.library.recommend import context_here, fits


def describe_fit(entry: catalog.Entry, free_bytes: int) -> str:
    context = context_here(entry, free_bytes, tokens_that_fit)
    if context == entry.context:
        return "Fits this computer's memory"
    if fits(entry, free_bytes, tokens_that_fit):
        return f"Fits this computer's memory, with room for {in_pages(context)}"
    if context:
        return f"Tight for this computer's free memory: room for only {in_pages(context)}"
    return "Too large for this computer's free memory"
