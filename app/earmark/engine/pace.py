"""Sizes prefill slices by the clock, and estimates the time that is left."""

import statistics
from collections import deque

_SLICE_SECONDS = 0.5
_SMALLEST, _FIRST, _LARGEST = 16, 48, 256
# Each slice reads all the weights once, so short ones waste much of a large model's time. A slice
# of up to this many tokens may therefore take longer, which is then how long Stop can take.
_EFFICIENT, _LONGEST_SECONDS = 128, 2.0


class Pace:
    def __init__(self) -> None:
        self._slices: deque[tuple[float, float]] = deque(maxlen=200)
        """The depth of each recent slice, and its seconds a token."""

    def record(self, depth: int, tokens: int, seconds: float) -> None:
        # A shorter slice is mostly fixed cost, and says little about the rate.
        if tokens >= _SMALLEST:
            self._slices.append((depth + tokens / 2, max(seconds, 1e-9) / tokens))

    def slice(self, remaining: int, longest: int) -> int:
        """How many tokens to take next. A small remainder is not left for a pass of its own."""
        size = _FIRST
        if self._slices:
            rate = 1 / self._slices[-1][1]
            size = int(max(_SLICE_SECONDS * rate, min(_EFFICIENT, _LONGEST_SECONDS * rate)))
        size = max(_SMALLEST, min(_LARGEST, size - size % 8))
        return min(remaining if remaining < size + _SMALLEST else size, max(_SMALLEST, longest))

    def seconds(self, start: int, end: int) -> float | None:
        """The time to prefill from `start` to `end`. Each token costs more than the one before."""
        if not self._slices:
            return None
        depths, costs = zip(*self._slices, strict=True)
        slope = 0.0
        if max(depths) - min(depths) >= 512:
            slope = max(0.0, statistics.linear_regression(depths, costs).slope)
        usual = statistics.fmean(costs)
        cost = usual + slope * ((start + end) / 2 - statistics.fmean(depths))
        return (end - start) * max(cost, min(costs))
