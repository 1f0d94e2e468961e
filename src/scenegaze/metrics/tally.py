"""Exact counts of the values below a few thresholds, without sorting all the values."""

import numpy as np

from scenegaze.core.map import Array
from scenegaze.maps.matching import byte_counts

_QUICK_TO_SORT = 4000
_OCTAVES = 16
_BITS_OF_ONE = 0x3F800000


class Tally:
    """A set of uint8 or float values, each counting for 1 or for its weight.

    Floats go into fine bins. Whole bins are counted, and only the few values that share a bin
    with a threshold are sorted.

    Attributes
    ----------
    counts
        The weight in each bin; for uint8, of each value.
    """

    def __init__(self, values: Array, weights: Array | None = None) -> None:
        self._values, self._weights = values.ravel(), weights
        self.total = float(values.size if weights is None else weights.sum())
        if values.dtype == np.uint8:
            many = weights is None and values.size > _QUICK_TO_SORT
            self.counts = byte_counts(values) if many else np.bincount(self._values, weights, 256)
        elif values.size > _QUICK_TO_SORT:
            self._low, self._high = values.min(), values.max()
            self._dropped_bits = 11 if values.size > 200_000 else 13
            self._bins = self._bin(self._values)
            self.counts = np.bincount(self._bins, weights)

    def _bin(self, values: Array) -> Array:
        """A non-decreasing function. A float's leading bits are close to its logarithm, which
        spreads out a peaked density as well as a flat map."""
        shifted = values - self._low
        shifted *= 2.0**_OCTAVES / max(float(self._high - self._low), 1e-30)
        shifted += 1
        bits = shifted.astype(np.float32, copy=False).view(np.int32)
        bits -= _BITS_OF_ONE
        bits >>= self._dropped_bits
        return bits.astype(np.intp)

    def below(self, thresholds: Array) -> Array:
        """The weight strictly below each threshold. Floats must be of the values' own type."""
        if self._values.dtype == np.uint8:
            return np.concatenate([[0], self.counts.cumsum()])[thresholds]
        if self._values.size <= _QUICK_TO_SORT:
            return _below_by_sorting(self._values, self._weights, thresholds)
        bins = self._bin(thresholds.clip(self._low, self._high))
        shared = np.zeros(len(self.counts), bool)
        shared[bins] = True
        near = np.flatnonzero(shared.take(self._bins, mode="clip"))
        weights = None if self._weights is None else self._weights[near]
        whole_bins = np.where(shared, 0, self.counts).cumsum()[bins]
        return whole_bins + _below_by_sorting(self._values[near], weights, thresholds)

    def midway(self, lower: Array, upper: Array) -> Array:
        """The weight below `lower`, plus half of that from `lower` to `upper`."""
        past = upper.astype(int) + 1 if upper.dtype == np.uint8 else np.nextafter(upper, np.inf)
        return self.below(np.concatenate([lower, past])).reshape(2, -1).sum(axis=0) / 2


def _below_by_sorting(values: Array, weights: Array | None, thresholds: Array) -> Array:
    if weights is None:
        return np.sort(values).searchsorted(thresholds)
    order = values.argsort()
    return np.concatenate([[0], weights[order].cumsum()])[values[order].searchsorted(thresholds)]
