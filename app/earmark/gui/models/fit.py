"""Whether a catalogue model suits this computer's memory, and which one to recommend."""

from collections.abc import Collection

from earmark.engine.spec import in_pages, tokens_that_fit
from earmark.library import catalog

_USEFUL_TOKENS = 4096  # less leaves no room for a document beside a few turns


def context_here(entry: catalog.Entry, free_bytes: int) -> int:
    fitting = tokens_that_fit(free_bytes - entry.installed_bytes, entry.cache_bytes_per_token)
    return min(entry.context, fitting)


def fits(entry: catalog.Entry, free_bytes: int) -> bool:
    return context_here(entry, free_bytes) >= min(entry.context, _USEFUL_TOKENS)


def describe_fit(entry: catalog.Entry, free_bytes: int) -> str:
    context = context_here(entry, free_bytes)
    if context == entry.context:
        return "Fits this computer's memory"
    if fits(entry, free_bytes):
        return f"Fits this computer's memory, with room for {in_pages(context)}"
    if context:
        return f"Tight for this computer's free memory: room for only {in_pages(context)}"
    return "Too large for this computer's free memory"


def recommended(free_bytes: int, refused: Collection[str]) -> catalog.Entry | None:
    """The best that fits or, where none does, the smallest."""
    offered = [entry for entry in catalog.entries() if entry.name not in refused]
    smallest = min(offered, key=lambda entry: entry.installed_bytes, default=None)
    return next((entry for entry in offered if fits(entry, free_bytes)), smallest)
