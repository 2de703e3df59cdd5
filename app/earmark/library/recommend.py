"""Which catalogue model suits this computer's memory."""

from collections.abc import Callable, Collection

from earmark.library import catalog

_USEFUL_TOKENS = 4096  # less leaves no room for a document beside a few turns

TokensThatFit = Callable[[int, int], int]
"""The engine's rule for how many tokens fit, from the free bytes and the bytes a token."""


def context_here(entry: catalog.Entry, free_bytes: int, tokens_that_fit: TokensThatFit) -> int:
    fitting = tokens_that_fit(free_bytes - entry.installed_bytes, entry.cache_bytes_per_token)
    return min(entry.context, fitting)


def fits(entry: catalog.Entry, free_bytes: int, tokens_that_fit: TokensThatFit) -> bool:
    return context_here(entry, free_bytes, tokens_that_fit) >= min(entry.context, _USEFUL_TOKENS)


def recommended(
    free_bytes: int, tokens_that_fit: TokensThatFit, refused: Collection[str] = ()
) -> catalog.Entry | None:
    """The best model that fits or, where none does, the smallest. None if all were refused."""
    offered = [entry for entry in catalog.entries() if entry.name not in refused]
    smallest = min(offered, key=lambda entry: entry.installed_bytes, default=None)
    return next((e for e in offered if fits(e, free_bytes, tokens_that_fit)), smallest)
