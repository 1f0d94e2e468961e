"""Linear filters along one axis, as banded matrices.

A matrix product runs many times faster than a convolution loop, and cutting the band into blocks
spares it the zeros. Resizing, blurring and pyramids are all built on this.
"""

import numpy as np

from scenegaze.core.map import Array

_BLOCK_ROWS = 32


class Filter:
    """Makes output i from inputs ``taps[i]``, weighted by ``weights[i]``. Taps may repeat."""

    def __init__(self, taps: Array, weights: Array) -> None:
        self.length = len(taps)
        self._blocks = []
        # In shrinking, each row of a block adds many zeros.
        block_rows = _BLOCK_ROWS // 4 if np.ptp(taps) > 3 * self.length else _BLOCK_ROWS
        for start in range(0, self.length, block_rows):
            rows = slice(start, start + block_rows)
            low, span = taps[rows].min(), np.ptp(taps[rows]) + 1
            count = len(taps[rows])
            cells = taps[rows] - low + span * np.arange(count)[:, None]
            block = np.bincount(cells.ravel(), weights[rows].ravel(), count * span)
            self._blocks.append(
                (rows, slice(low, low + span), block.reshape(count, span).astype(np.float32))
            )

    def down_columns(self, values: Array) -> Array:
        """Filter along the second-last axis."""
        shape = (*values.shape[:-2], self.length, values.shape[-1])
        result = np.empty(shape, np.result_type(values, np.float32))
        for rows, inputs, block in self._blocks:
            np.matmul(block, values[..., inputs, :], out=result[..., rows, :])
        return result

    def along_rows(self, values: Array) -> Array:
        """Filter along the last axis."""
        lines = values.reshape(-1, values.shape[-1])
        result = np.empty((len(lines), self.length), np.result_type(values, np.float32))
        for rows, inputs, block in self._blocks:
            np.matmul(lines[:, inputs], block.T, out=result[:, rows])
        return result.reshape(*values.shape[:-1], self.length)


def separable(values: Array, vertical: Filter, horizontal: Filter) -> Array:
    """Filter the last two axes. The vertical pass is the faster, so it takes the larger array."""
    if vertical.length <= values.shape[-2]:
        return horizontal.along_rows(vertical.down_columns(values))
    return vertical.down_columns(horizontal.along_rows(values))


def mirror(indices: Array, length: int) -> Array:
    """Fold indices into ``range(length)``, as if the array were mirrored at its edges."""
    folded = indices % (2 * length)
    return np.minimum(folded, 2 * length - 1 - folded)
