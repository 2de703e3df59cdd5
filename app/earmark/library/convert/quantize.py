"""Symmetric quantisation in blocks, laid out as MatMulNBits reads it."""

import numpy as np
from numpy.typing import NDArray

from earmark.errors import EarmarkError

ZERO_POINT = 128
BLOCK_SIZES = {8: 128, 4: 32}
"""The weights that share a scale, by their bits. Larger blocks are faster, and less exact."""
_SMALLEST_BLOCK = 16
_REACHES = (7.2, 7.6, 8.0, 8.5)


def block_size_for(width: int, bits: int) -> int:
    """The largest block, up to the preferred size, that divides a row evenly."""
    block = BLOCK_SIZES[bits]
    while width % block:
        block //= 2
    if block < _SMALLEST_BLOCK:
        raise EarmarkError(
            f"The model has a layer {width} wide. Quantising needs a multiple of {_SMALLEST_BLOCK}."
        )
    return block


def quantize(
    rows: NDArray[np.float32], block: int
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Codes [rows, blocks, block] and scales [rows, blocks]: value = (code - 128) * scale."""
    blocks = rows.reshape(len(rows), -1, block)
    scales = np.abs(blocks).max(axis=2) / np.float32(127)
    codes = blocks / np.where(scales > 0, scales, np.float32(1))[:, :, None]
    np.rint(codes, out=codes)
    np.clip(codes, -127, 127, out=codes)  # a scale rounds coarsely when it is subnormal
    codes += ZERO_POINT
    return codes.astype(np.uint8), scales


def quantize_to_nibbles(
    rows: NDArray[np.float32], block: int
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Two codes a byte, the first in its low half: value = (code - 8) * scale.

    A scale's sign sends the block's largest value to -8, which has no positive twin. Of a few
    ways to round, the block takes the one whose least-squares scale leaves the least error.
    """
    blocks = rows.reshape(len(rows), -1, block)
    largest = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=2, keepdims=True), axis=2)
    units = blocks / np.where(largest, -largest, np.float32(1))
    tried = np.stack([np.rint(units * np.float32(reach)).clip(-8, 7) for reach in _REACHES])
    matches = np.einsum("trbk,rbk->trb", tried, blocks)
    scales = matches / np.maximum(np.einsum("trbk,trbk->trb", tried, tried), 1)
    best = (matches * scales).argmax(axis=0, keepdims=True)
    codes = (np.take_along_axis(tried, best[..., None], axis=0)[0] + 8).astype(np.uint8)
    return codes[..., ::2] | codes[..., 1::2] << 4, np.take_along_axis(scales, best, axis=0)[0]
