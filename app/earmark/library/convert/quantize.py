"""Symmetric quantisation in blocks, laid out as MatMulNBits reads it."""

import numpy as np
from numpy.typing import NDArray

from earmark.errors import EarmarkError

ZERO_POINT = 128
BLOCK_SIZES = {8: 128, 4: 32}
"""The weights that share a scale, by their bits. Larger blocks are faster, and less exact."""
_SMALLEST_BLOCK = 16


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
