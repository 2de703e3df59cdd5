"""Rounds a matrix to 4 bits, so that its products with typical inputs change as little as can be.

A row is rounded block by block. Each block is first shifted to cancel the error that the earlier
ones made, as in GPTQ. The inputs' covariance is taken to be its diagonal plus a few principal
directions, so the error to be cancelled is a short vector and no large matrix is inverted.
"""

import numpy as np
from numpy.typing import NDArray

from earmark.library.convert.safetensors import Floats

_DIRECTIONS = 256
_LOUDEST_TOKEN = 4  # times the median's energy; a text's first token can have a million times it
_REACHES = np.array([7.0, 7.4, 7.8, 8.2, 8.6, 9.0], np.float32)[:, None, None]
_TINY = 1e-30


class FourBitRounder:
    """`inputs` has one row for each token of the calibration text."""

    def __init__(self, inputs: Floats, block: int) -> None:
        energies = np.square(inputs).mean(axis=1, keepdims=True) + _TINY
        inputs = inputs / np.sqrt(np.maximum(energies, _LOUDEST_TOKEN * np.median(energies)))
        # A channel that this text leaves quiet may matter in another, so none counts for nothing.
        importance = np.square(inputs).sum(axis=0)
        importance += np.median(importance) + 1e-6
        whitened = inputs / np.sqrt(importance)
        mixtures = np.linalg.eigh(whitened @ whitened.T)[1][:, -_DIRECTIONS:]
        self._importance = importance.reshape(-1, block)
        self._directions = (inputs.T @ mixtures).reshape(*self._importance.shape, -1)
        self._corrections = _corrections(self._directions, self._importance)

    def __call__(self, rows: Floats) -> tuple[NDArray[np.uint8], Floats]:
        """Two codes a byte, the first in its low half, and scales: value = (code - 8) * scale."""
        # With the rows along the last axis, numpy works on long runs instead of short blocks.
        blocks = np.ascontiguousarray(rows.T).reshape(*self._importance.shape, len(rows))
        codes = np.empty(blocks.shape, np.uint8)
        scales = np.empty((len(blocks), len(rows)), np.float32)
        error = np.zeros((self._directions.shape[2], len(rows)), np.float32)
        for index, block in enumerate(blocks):
            wanted = block - self._corrections[index] @ error
            steps, scales[index] = _round_block(wanted, self._importance[index])
            error += self._directions[index].T @ (steps * scales[index] - block)
            codes[index] = steps + 8
        packed = codes[:, ::2] | codes[:, 1::2] << np.uint8(4)
        return packed.transpose(2, 0, 1), scales.T


def _corrections(directions: Floats, importance: Floats) -> Floats:
    """For each block, its least-squares share in cancelling an error along the directions.

    The blocks after it take the rest, so they are added from the last, by Woodbury's identity.
    """
    corrections, inverse = np.empty_like(directions), np.eye(directions.shape[2])
    for index in reversed(range(len(directions))):
        reach = directions[index] @ inverse
        share = np.linalg.inv(np.diag(importance[index]) + reach @ directions[index].T) @ reach
        inverse -= reach.T @ share
        corrections[index] = share
    return corrections


def _round_block(block: Floats, importance: Floats) -> tuple[Floats, Floats]:
    """Steps from -8 to 7 for a block [channels, rows], and a scale for each row.

    A scale's sign sends the largest value to -8, which has no positive twin. Of a few ways to
    round, each row takes the one whose least-squares scale leaves the least weighted error.
    """
    highest, lowest = block.max(axis=0), block.min(axis=0)
    largest = np.where(highest > -lowest, highest, lowest)
    units = block / np.where(largest, -largest, np.float32(1))
    tried = np.rint(units * _REACHES).clip(-8, 7)
    matches = importance @ (tried * block)
    scales = matches / (importance @ np.square(tried) + _TINY)
    best = (matches * scales).argmax(axis=0)
    return np.rint(units * _REACHES[best, 0, 0]).clip(-8, 7), scales[best, np.arange(len(best))]
